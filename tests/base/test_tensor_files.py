import pytest
import safetensors.torch
import torch

from halocline import HaloclineError
from halocline.base.tensor_files import load_checkpoint, load_tensors, save_tensors

TENSORS = {
    "weights": torch.arange(6.0).reshape(2, 3),
    "half": torch.ones(2, dtype=torch.bfloat16),
    "scalar": torch.tensor(3),
    "none": torch.zeros(0, 2),
}


def test_tensors_and_notes_come_back(tmp_path):
    save_tensors(tmp_path / "a", TENSORS, position=(7, float("inf"), None))
    tensors, notes = load_checkpoint(tmp_path / "a")
    torch.testing.assert_close(tensors, TENSORS, rtol=0, atol=0)
    assert notes == {"position": [7, float("inf"), None]}


def test_any_changed_bit_of_the_values_is_found(tmp_path):
    save_tensors(path := tmp_path / "a", TENSORS)
    whole = path.read_bytes()
    for place in range(1, 1 + sum(tensor.nbytes for tensor in TENSORS.values())):
        changed = bytearray(whole)
        changed[-place] ^= 1 << place % 8
        path.write_bytes(changed)
        with pytest.raises(HaloclineError, match=r"a is damaged .*checksum"):
            load_tensors(path)


def test_a_changed_note_is_found(tmp_path):
    save_tensors(path := tmp_path / "a", TENSORS, step=777)
    path.write_bytes(path.read_bytes().replace(b": 777,", b": 776,"))
    with pytest.raises(HaloclineError, match=r"checksum.* Delete"):
        load_checkpoint(path)


def test_a_file_that_another_program_saved_has_no_checksum_and_opens(tmp_path):
    safetensors.torch.save_file(TENSORS, tmp_path / "a")
    torch.testing.assert_close(load_tensors(tmp_path / "a"), TENSORS)
