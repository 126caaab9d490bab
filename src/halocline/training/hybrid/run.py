"""Carrying out a hybrid's plan."""

import logging
import math
from dataclasses import replace
from pathlib import Path

import torch

from halocline.base import runtime
from halocline.base.errors import HaloclineError
from halocline.base.ranks import Ranks
from halocline.base.tensor_files import save_tensors
from halocline.cases.stepper import worth_compiling
from halocline.data.windows import Windows
from halocline.hybrid.stepper import Hybrid
from halocline.losses import Supervision, build_static_loss_masks
from halocline.models.folder import SAMPLES
from halocline.physics.core import STEPS_PER_CHECKPOINT
from halocline.training.feed import Feed
from halocline.training.fitting import fit
from halocline.training.hybrid.forecasts import Forecasted, core_forecasts
from halocline.training.hybrid.objective import HybridObjective
from halocline.training.hybrid.plan import HybridPlan
from halocline.training.memory import count_pieces, hold_in_memory
from halocline.training.samples import draw_samples

SAMPLES_FOR_SCALES = 256
STATES_PER_STEP = 2
"""What a backward pass keeps of one step of the core, at most."""

log = logging.getLogger(__name__)


def run_hybrid_training(
    plan: HybridPlan, folder: Path, machine: runtime.Machine, ranks: Ranks
) -> None:
    config, spans, model = plan.config, plan.spans, plan.model
    streaming, hybrid = not hold_in_memory(spans), model.build()
    pieces = _count_pieces(plan, hybrid, machine, ranks)
    feed = Feed.make(spans, config.training, pieces, streaming, machine, ranks)
    _announce(plan, hybrid, machine)
    piece, physics = feed.batch_size // (ranks.size * feed.pieces), hybrid.physics
    caches = _worth_caching(spans.singles, feed)
    intervals = feed.model_steps / feed.batch_size
    if caches:
        intervals += len(spans.singles) / piece - feed.single_steps
    compiled = worth_compiling(physics.case, machine, intervals * physics.steps, piece)
    hybrid.place(machine.device, machine.dtype, compiled, piece)
    physics.recompute = config.training.checkpoint_activations or None
    if model.weights is None:
        _measure_scales(hybrid, spans.singles)
    if caches:
        feed = replace(feed, singles=Forecasted.of(spans.singles, physics))
    ranks.by_leader(lambda: model.save_description(folder))
    loss = Supervision(build_static_loss_masks(physics.core), config.loss).to(machine.device)

    def shown(packed: torch.Tensor) -> torch.Tensor:
        return physics.show(physics.start(packed[:, None], packed.new_zeros(len(packed)).long()))

    objective, pretrained = HybridObjective(hybrid, loss), model.weights is not None
    fit(objective, feed, spans.validation, config, folder, machine, pretrained, shown)

    def save_samples() -> None:
        samples = draw_samples(spans, hybrid, folder, machine.device, shown)
        states = samples.pop("states")
        save_tensors(folder / SAMPLES, samples | {"anomalies": states - states.mean(dim=0)})

    ranks.by_leader(save_samples)


def _count_pieces(plan: HybridPlan, hybrid: Hybrid, machine: runtime.Machine, ranks: Ranks) -> int:
    training = plan.config.training
    kept: float = hybrid.physics.steps * (training.rollout - 1) * hybrid.settings.through_physics
    kept /= STEPS_PER_CHECKPOINT if training.checkpoint_activations else 1
    sample = STATES_PER_STEP * kept * plan.spans.singles.records[0].bytes_per_time
    return count_pieces(training, ranks, machine.device, sample, most=math.inf)


def _measure_scales(hybrid: Hybrid, singles: Windows) -> None:
    forecasts = core_forecasts(singles, singles.evenly(SAMPLES_FOR_SCALES), hybrid.physics)
    hybrid.corrector.measure(forecasts, hybrid.physics.core.fsm)
    if not (units := hybrid.corrector.units).isfinite().all():
        raise HaloclineError(
            "The uncorrected core blows up within one interval. Lower hybrid.parameters.dte, or "
            "raise hybrid.parameters.horcon."
        )
    log.info(
        "In one interval the core errs by {:.2g} m/s in u, {:.2g} in v, {:.2g} K and {:.2g} in "
        "salinity.".format(*units.tolist())
    )


def _worth_caching(singles: Windows, feed: Feed) -> bool:
    """If each rank meets a sample more than once, and a quarter of memory holds them all."""
    needed = len(singles) * singles.records[0].bytes_per_time
    repeats = feed.single_steps * feed.batch_size / feed.ranks.size > len(singles)
    return repeats and needed < runtime.available_memory(torch.device("cpu")) / 4


def _announce(plan: HybridPlan, hybrid: Hybrid, machine: runtime.Machine) -> None:
    config, case = plan.config, hybrid.physics.case
    (rows, columns), network, training = case.basin.h.shape, config.network, config.training
    weights = sum(part.numel() for part in hybrid.parameters())
    log.info(
        f"{plan.spans}\n"
        f"Core: {columns} x {rows} x {len(case.basin.z)} cells, corrected every "
        f"{config.hybrid.time_step}, which is {hybrid.physics.steps} steps.\n"
        f"Network: U-Net of width {network.width} on {network.blocks} grids, {weights:,} weights.\n"
        f"Run: {training.steps} steps of batch {training.batch_size}, "
        f"{config.loss.supervision_mode} supervision, on {machine}."
    )
