"""Putting the loop together for any kind of model, and running it."""

import logging
import math
from collections.abc import Callable
from pathlib import Path

from torch import Tensor, nn

from halocline.base.runtime import Machine
from halocline.data.windows import Windows
from halocline.models.config import AnyConfig, Config
from halocline.models.folder import WEIGHTS
from halocline.stepping.protocol import Fields
from halocline.training.feed import Feed
from halocline.training.journal import Journal
from halocline.training.loop import Trainer
from halocline.training.optimiser import Optimiser
from halocline.training.validation import Validation

NO_SKILL = 0.98
"""From this skill ratio on, a model is hardly worth having."""

log = logging.getLogger(__name__)


def fit(
    objective: nn.Module,
    feed: Feed,
    checks: Windows | None,
    config: AnyConfig,
    folder: Path,
    machine: Machine,
    pretrained: bool,
    shown: Callable[[Tensor], Fields] = lambda fields: fields,
) -> None:
    """Leaves the best weights of `objective.stepper` in `folder`. `shown` is for `Validation`."""
    stepper, training, ranks = objective.get_submodule("stepper"), config.training, feed.ranks
    journal = Journal(folder, ranks.leads, training.tensorboard)
    if not (folder / WEIGHTS).exists():
        journal.keep_weights(stepper.state_dict())
    starts = training.validation_starts
    trainer = Trainer(
        objective=objective,
        optimiser=Optimiser(stepper, config.optimiser, feed.steps, machine.dtype),
        feed=feed,
        validation=Validation(checks, starts, ranks, machine.device, shown) if checks else None,
        validate_every=training.validate_every or feed.steps,
        journal=journal,
        device=machine.device,
        display_scale=config.loss.loss_display_scale,
    )
    end = trainer.run(pretrained)
    log.info(f"Trained for {end.seconds:.0f} s. The weights of step {end.best_step} are kept.")
    if NO_SKILL <= end.best_skill < math.inf:
        sees_no_motion = isinstance(config, Config) and config.emulator.input_states == 1
        log.warning(
            "This model is little or no better than persistence on the validation period. Try "
            "more --steps or a longer record"
            f"{', or --set emulator.input_states=2' if sees_no_motion else ''}."
        )
