"""How much of the record, and of a batch, is in memory at once."""

import numpy as np
import torch

from halocline.base import runtime
from halocline.base.ranks import Ranks
from halocline.models.config import TrainingSettings
from halocline.training.spans import Spans

RECORD_SHARE = 1 / 3
"""The share of memory that the record may take."""


def hold_in_memory(spans: Spans) -> bool:
    """Read the training and validation times once, if memory holds them."""
    records = spans.singles.records
    used = [spans.singles] + ([spans.validation] if spans.validation else [])
    wanted = [
        np.unique(np.concatenate([windows.times_in(source) for windows in used]))
        for source in range(len(records))
    ]
    needed = sum(map(len, wanted)) * records[0].bytes_per_time
    if needed > RECORD_SHARE * runtime.available_memory(torch.device("cpu")):
        return False
    for record, seconds in zip(records, wanted, strict=True):
        store = record.store
        record.check(
            seconds[store.has_state(seconds)], seconds[record.has_forcing(seconds)], keep=True
        )
    return True


def count_pieces(
    training: TrainingSettings, ranks: Ranks, device: torch.device, sample: float, most: float
) -> int:
    """The fewest equal pieces of a rank's batch that fit in half the device's memory.

    A `sample` takes so many bytes, and a piece has at `most` so many samples if that can be.
    """
    runtime.require_memory(
        "One training sample",
        sample,
        device,
        "Lower --width, --blocks or --rollout, or use --set training.checkpoint_activations=true.",
    )
    batch = (training.batch_size or 1) // ranks.size
    most = min(most, runtime.available_memory(device) / 2 / max(sample, 1))
    fitting = (n for n in range(1, batch) if batch % n == 0 and batch / n <= most)
    return training.accumulate or next(fitting, batch)
