"""A hybrid through the commands, on a gyre and its restriction."""

import shutil
import signal

import numpy as np
import pandas as pd
import pytest
import small
import torch
import yaml
from basins import gyre
from synthetic import make_store, save

import halocline
from halocline.data.store import Store
from halocline.data.windows import Reach, Windows
from halocline.losses import DEFAULT_FIELD_WEIGHTS
from halocline.models.loading import load_model, load_stepper
from halocline.training.objective import forecasts
from halocline.training.optimiser import Optimiser

CASE = yaml.safe_load(gyre((12, 12)).settings) | {"parameters": {"dte": 360, "isplit": 10}}
SETTINGS = {
    "periods": {
        "training": "2000-01-01T06/2000-01-03",
        "validation": "2000-01-04T00/2000-01-04T12",
    },
    "network": {"name": "hybrid", "width": 8, "blocks": 2},
    "hybrid": {"time_step": "3h"},
    "training": {
        "steps": 12,
        "batch_size": 4,
        "rollout": 2,
        "rollout_share": 0.25,
        "validation_steps": 2,
    },
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hybrid")
    for name, tree in (("case", CASE), ("train", SETTINGS)):
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(tree))
    halocline.simulate(
        folder / "case.yaml", folder / "ref.zarr", days=5, save_every="3h", coarsen=3
    )
    halocline.train(folder / "ref.zarr", folder / "model", config=SETTINGS, precision="32")
    return folder


def arguments(folder, out):
    options = ["--config", folder / "train.yaml", "--precision", 32, "--device", "cpu"]
    return ["train", folder / "ref.zarr", "--out", out, *options]


def test_training_logs_every_field_and_ends_on_rollouts(folder):
    metrics = pd.read_csv(folder / "model" / "metrics.csv")
    parts = sum(weight * metrics[f"loss_{key}"] for key, weight in DEFAULT_FIELD_WEIGHTS.items())
    np.testing.assert_allclose(metrics["loss"], parts, rtol=1e-5)
    assert metrics["rollout"].tolist() == [1] * 9 + [2] * 3
    assert load_model(folder / "model").config.loss.supervision_mode == "multiscale_lowpass"


def test_a_hybrid_learns_the_errors_of_its_core_and_can_be_moved(folder, tmp_path):
    longer = {"training.steps": 80, "training.rollout": 1, "training.validate_every": 80}
    longer["loss.field_weights.t"] = 1e5  # Its errors here are too small to count otherwise.
    model = halocline.train(folder / "ref.zarr", tmp_path / "m", config=SETTINGS, set=longer)
    moved = shutil.move(model, tmp_path / "moved")
    core = load_stepper(folder / "case.yaml", Store.open(folder / "ref.zarr"), 10800)
    hybrid = load_stepper(moved, core.record.store)
    windows = Windows.find(
        [core.start_record], core.record.store.period("2000-01-02"), Reach(10800)
    )
    batch = windows.read(windows.evenly(4))
    truth = torch.from_numpy(core.record.states(batch.time.numpy() + 10800))
    ours, bare = (
        (next(forecasts(m.stepper, batch)) - truth)[..., 1:4].std() for m in (hybrid, core)
    )
    assert ours < 0.8 * bare
    for name in ("errors", "anomalies"):
        assert hybrid.samples[name].shape[1:] == truth.shape[1:]


def test_a_hybrid_named_from_home_keeps_its_samples(folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder))
    assert load_stepper("~/model", Store.open(folder / "ref.zarr")).samples["errors"].any()


@pytest.mark.parametrize("after", [4, 10])
def test_an_interrupted_run_resumes_exactly(folder, tmp_path, command, monkeypatch, after):
    update = Optimiser.update

    def signalling(self, step, *rest):
        update(self, step, *rest)
        if step == after:
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(Optimiser, "update", signalling)
    assert command(*arguments(folder, tmp_path))[0] == 130
    assert command(*arguments(folder, tmp_path))[0] == 0
    torch.testing.assert_close(
        small.weights(tmp_path), small.weights(folder / "model"), rtol=0, atol=0
    )


def test_two_ranks_train_as_one_does(folder, tmp_path):
    done = small.torchrun(*arguments(folder, tmp_path))
    assert done.returncode == 0, done.stderr
    for column in ("loss", "loss_el", "skill_mean"):
        ours, alone = (small.metrics(model, column) for model in (tmp_path, folder / "model"))
        np.testing.assert_allclose(ours, alone, rtol=1e-3)


def test_run_chains_it_all_with_the_core_as_a_baseline(folder, tmp_path):
    experiment = {
        "store": str(folder / "ref.zarr"),
        "train": SETTINGS | {"training.steps": 2},
        "variants": {"first": {}, "then": {"from": "first", "hybrid.through_physics": False}},
        "baselines": {"core": str(folder / "case.yaml")},
        "forecast": {"starts": "2000-01-05", "every": "1d", "days": 1, "save_every": "1d"},
        "verify": {"references": ["core"]},
    }
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(experiment, sort_keys=False))
    halocline.run(tmp_path / "study.yaml")
    scores = pd.read_csv(tmp_path / "study/scores/scores.csv")
    assert {"first", "then", "core"} <= set(scores["forecast"])
    assert "core" in set(scores["reference"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--mesh", 3], "no setting network.mesh"),
        (["--loss", "mahalanobis"], "loss.name"),
        (["--set", "loss.shrinkage=0.5"], "has no Σ"),
        (["--set", "loss.sigma=local"], "has no Σ"),
        (["--time-step", "4h"], "multiple of the record's spacing"),
        (["--set", "hybrid.parameters.dte=2160"], "is unstable"),
        (["--set", "loss.field_weights.zos=2"], "field_weights"),
    ],
)
def test_mistakes_are_refused(folder, tmp_path, command, words, message):
    status, printed = command(*arguments(folder, tmp_path), *words)
    assert (status, message in printed) == (2, True), printed


def test_a_store_that_was_not_simulated_is_refused(tmp_path, command):
    store = save(make_store(), tmp_path / "store.zarr")
    status, printed = command("train", store, "--out", tmp_path / "m", "--network", "hybrid")
    assert (status, "halocline simulate" in printed) == (2, True)
