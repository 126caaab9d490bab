"""Small models of the synthetic ocean, quick enough to build in any test."""

import csv
import subprocess
import sys

import torch
from safetensors.torch import load_file

import halocline
from halocline.base.ranks import Ranks
from halocline.base.settings import merge, validate
from halocline.data.correlations import SigmaRecipe
from halocline.data.statistics import compute_statistics
from halocline.data.store import Store
from halocline.models.config import Config
from halocline.training.emulator.plan import EmulatorPlan

TINY = {
    "network.width": 16,
    "network.blocks": 1,
    "network.grid_blocks": 1,
    "network.learned_places": True,
    "emulator.derived_inputs": True,
    "training.batch_size": 2,
    "training.steps": 6,
    "training.validation_steps": 3,
}


def train(store, out, settings=None, **options):
    options = {"precision": "32", "device": "cpu", "compile": "off"} | options
    return halocline.train(store, out, config=merge(TINY, settings or {}), **options)


def arguments(**settings):
    """The command-line form of `train` above."""
    chosen = TINY | {key.replace("__", "."): value for key, value in settings.items()}
    pairs = [("--set", f"{key}={value}") for key, value in chosen.items()]
    return ["--precision", "32", "--device", "cpu", *(word for pair in pairs for word in pair)]


def plan(store, settings=None):
    return EmulatorPlan.make(
        [Store.open(store)], validate(Config, merge(TINY, settings or {})), None, Ranks()
    )


def untrained(store, settings=None):
    """A model, its stepper with random weights throughout, and a batch of two windows."""
    planned = plan(store, settings)
    model = planned.model(compute_statistics(planned.pairs, SigmaRecipe(), Ranks())[0])
    emulator = model.build(planned.spans.period.calendar)
    generator = torch.Generator().manual_seed(1)
    for parameter in emulator.parameters():
        parameter.data += 0.1 * torch.randn(parameter.shape, generator=generator)
    return model, emulator, planned.spans.rollouts.read(planned.spans.rollouts.evenly(2))


def weights(folder, name="model.safetensors"):
    return load_file(folder / name)


def metrics(folder, column):
    with (folder / "metrics.csv").open() as file:
        return [float(row[column]) for row in csv.DictReader(file) if row[column]]


def torchrun(*arguments):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    local = [
        "--rdzv-backend",
        "c10d",
        "--rdzv-endpoint",
        "127.0.0.1:0",
        "--local-addr",
        "127.0.0.1",
    ]
    words = [*launcher, *local, "-m", "halocline", *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, timeout=300)
