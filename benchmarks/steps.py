"""The time and memory of one forecast step and one training step, for us and for others."""

import itertools
import resource
import statistics
import time
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import oceans
import torch
from plain_graphcast import plain_graphcast
from rival import build_rival
from torch.utils.flop_counter import FlopCounterMode

from halocline.base.runtime import Machine
from halocline.base.settings import merge, validate
from halocline.data.statistics import Statistics
from halocline.data.windows import Batch
from halocline.emulator.acceleration import accelerate, compile_module
from halocline.emulator.sizing import sized
from halocline.grid.mesh import build_mesh
from halocline.losses import build_loss
from halocline.losses.settings import LossSettings
from halocline.models.config import PRESETS, Config
from halocline.models.emulator import EmulatorModel
from halocline.stepping.cuda_graph import Replayed
from halocline.training.objective import Objective
from halocline.training.optimiser import Optimiser

PAPER_SIZE = {"width": 256, "blocks": 12, "mesh": 5}
# What a record of more than half a year gets by default.
LONG_RECORD = {"emulator.derived_inputs": True, "network.learned_places": True}


@dataclass(frozen=True)
class Case:
    network: str
    """lean, graphcast, fme or plain."""
    compiled: bool = True
    grid: str = "paper"
    batch: int = 1
    precision: str = "bf16"
    device: str = "cpu"
    recompute: bool = False
    repeats: int = 3

    def config(self, layout):
        """At the paper's size on the paper's grid, and at our default size on others."""
        ours = "lean" if self.network == "lean" else "graphcast"
        tree = merge(
            LONG_RECORD,
            {"emulator.time_step": "24h", "optimiser.learning_rate": 1e-4},
            {}
            if ours == "lean"
            else {"optimiser": PRESETS["paper"]["optimiser"], "emulator.derived_inputs": False},
            {"network": {"name": ours} | (PAPER_SIZE if self.grid == "paper" else {})},
        )
        config = validate(Config, tree)
        return config.model_copy(update={"network": sized(config.network, layout)})


class Timing(NamedTuple):
    forecast: float
    training: float
    peak_gb: float
    """Of the whole process, or of the GPU."""


def seconds(work, repeats, warm_up=1):
    """The median of several runs."""
    times = []
    for _ in range(warm_up + repeats):
        began = time.perf_counter()
        work()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - began)
    return statistics.median(times[warm_up:])


def measure(case):
    forecast, train = (_rival if case.network == "fme" else _ours)(case)
    with torch.no_grad():
        forecasting = seconds(forecast(), case.repeats)
    training = seconds(train, case.repeats)
    peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak = torch.cuda.max_memory_allocated() if case.device == "cuda" else peak
    return Timing(forecasting, training, peak / 1e9)


def training_flop(case):
    with FlopCounterMode(display=False) as counter:
        _ours(replace(case, compiled=False))[1]()
    return counter.get_total_flops()


def matrix_rate(device):
    """The best bf16 FLOP/s over several shapes."""
    Machine.choose(device, "bf16", "off")
    rates = []
    for rows, width in [(2048, 2048), (8192, 512), (4096, 256)] + [(8192, 8192)] * (
        device == "cuda"
    ):
        left, right = (torch.randn(n, width, device=device).bfloat16() for n in (rows, width))
        rates.append(2 * rows * width**2 / seconds(lambda: left @ right, 9))  # noqa: B023
    return max(rates)


def loss_seconds(name, sigma="global"):
    """Forward and backward through the compiled loss alone."""
    Machine.choose("cpu", "auto", "on")
    model, batch = _problem(Case("lean"))
    loss = _loss(model, name, sigma)
    compile_module(loss)
    forecast = batch.history[:, 0].requires_grad_()
    return seconds(
        lambda: loss(forecast, batch.truth[:, 0], batch.month[:, 0]).total.backward(), 20
    )


def _loss(model, name="mahalanobis", sigma="global"):
    shape = 4 if "seasonal" in sigma else 1, len(model.layout.wet) if "local" in sigma else 1
    sigmas = model.statistics.sigma.expand(*shape, -1, -1)
    return build_loss(LossSettings(name=name, sigma=sigma), model.layout, model.statistics, sigmas)


def _problem(case):
    layout = oceans.make_layout(oceans.GRIDS[case.grid])
    config, (points, channels), forcings = (
        case.config(layout),
        layout.wet.shape,
        len(layout.forcing),
    )
    local, overall, weather = (
        torch.ones(points, channels),
        torch.ones(channels),
        torch.ones(forcings),
    )
    sigma = 0.5 + torch.eye(channels) / 2
    scales = Statistics(*[local] * 3, *[overall] * 5, weather, weather, sigma)
    model = EmulatorModel(
        config, layout, build_mesh(layout.points, config.network.mesh), scales, 86400, ""
    )
    fields = (torch.randn(case.batch, 1, points, size) for size in (channels, forcings, channels))
    time = torch.zeros(case.batch, dtype=torch.long)
    return model, Batch(time, *fields, month=time[:, None] + 1)


def _ours(case):
    """Whole steps: scaling, network and state; in training also the loss and the optimiser."""
    machine = Machine.choose(case.device, case.precision, "on")
    model, batch = _problem(case)
    stepper, batch = model.build("noleap"), batch.to(machine.device)
    loss = _loss(model).to(machine.device)
    accelerate(stepper, machine.device, machine.dtype, case.compiled, case.recompute)
    if case.compiled:
        compile_module(loss)
    if case.network == "plain":
        net, autocast = stepper.network, torch.autocast(case.device, torch.bfloat16)
        net.constants, net.forward = lambda _: {}, autocast(lambda x, _: plain_graphcast(net, x))
    objective, steps = Objective(stepper, loss), itertools.count(1)
    optimiser = Optimiser(stepper, model.config.optimiser, 10**6, machine.dtype)

    def forecast():
        runner = Replayed(stepper) if case.device == "cuda" and case.network != "plain" else stepper
        state = runner.start(batch.history, batch.time)
        return lambda: runner.step(state, batch.forcing)

    def train():
        objective(batch).total.backward()
        gradient = optimiser.take_gradient()
        optimiser.update(next(steps), gradient, float(gradient.norm()))

    return forecast, train


def _rival(case):
    """The bare network; in training with an unweighted MSE and AdamW."""
    layout = oceans.make_layout(oceans.GRIDS[case.grid])
    dtype = torch.bfloat16 if case.precision == "bf16" else torch.float32
    channels = len(layout.channels)
    inputs = channels + len(layout.forcing) + len(np.unique(layout.wet, axis=1).T)
    net = build_rival(layout, inputs, case.config(layout).network, dtype)
    for part in (net.encoder, *net.processor.layers, net.decoder) if case.compiled else ():
        part.compile(dynamic=False)
    maps = torch.randn(case.batch, inputs, *layout.grid.shape).to(dtype)
    optimiser = torch.optim.AdamW(net.parameters(), 1e-4)

    def train():
        optimiser.zero_grad()
        (net(maps) - maps[:, :channels]).float().square().mean().backward()
        optimiser.step()

    return lambda: lambda: net(maps), train
