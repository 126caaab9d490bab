"""The stretches of the records that a run trains and validates on."""

import logging
import math
from collections.abc import Sequence
from typing import NamedTuple, Self

from halocline.base import times
from halocline.base.errors import HaloclineError
from halocline.base.ranks import Ranks
from halocline.data.record import Record
from halocline.data.store import Store
from halocline.data.windows import Reach, Windows
from halocline.models.config import AnyConfig, TrainingSettings
from halocline.models.folder import Trained
from halocline.training import periods

POINTS_PER_BATCH = 5000
"""Fewer points than this in a step leave the hardware idle."""
FEWEST_STEPS = 500

log = logging.getLogger(__name__)


class Spans(NamedTuple):
    period: times.Period
    validation_period: times.Period | None
    singles: Windows
    rollouts: Windows
    validation: Windows | None

    @classmethod
    def find(cls, records: Sequence[Record], config: AnyConfig, reach: Reach) -> Self:
        training, validation = periods.split([record.store for record in records], config.periods)
        singles = Windows.find(records, training, reach)
        if len(singles) < 2:
            raise HaloclineError(
                f"The training period {training} has {len(singles)} whole steps of "
                f"{times.format_duration(reach.interval)} with their forcing, and at least 2 are "
                "needed. Check --train and --time-step against the record."
            )
        longest = reach._replace(steps=config.training.rollout)
        rollouts = Windows.longest(records, training, longest, count=len(singles) // 4 + 1)
        if rollouts.reach.steps < config.training.rollout:
            log.info(f"Rollouts are cut to {rollouts.reach.steps} steps, to fit the record.")
        checks = _validation_windows(records, validation, reach, config)
        return cls(training, validation if checks else None, singles, rollouts, checks)

    @property
    def settled(self) -> dict[str, object]:
        """The settings that these decide, whatever was asked."""
        return {
            "periods.training": str(self.period),
            "periods.validation": str(self.validation_period) if self.validation else None,
            "training.rollout": self.rollouts.reach.steps,
        }

    def budget(self, training: TrainingSettings, ranks: Ranks) -> dict[str, object]:
        """The batch size, steps and steps between validations, where they were left open."""
        singles, checks = self.singles, self.validation
        per_rank = min(max(POINTS_PER_BATCH // len(singles.records[0].layout.wet), 1), 16)
        batch = training.batch_size or per_rank * ranks.size
        if batch % (ranks.size * (training.accumulate or 1)):
            raise HaloclineError(
                f"The batch size, {batch}, must be a multiple of the ranks ({ranks.size}) times "
                f"training.accumulate ({training.accumulate or 1}). Change --batch-size."
            )
        steps = math.ceil(training.epochs * len(singles) / batch)
        steps = training.steps or (
            steps if "epochs" in training.model_fields_set else max(steps, FEWEST_STEPS)
        )
        # A validation step costs a third of a training step. Spend about 3% of the run on them,
        # but look often enough to catch the best weights before a short record is memorised.
        check = min(len(checks), training.validation_starts) * checks.reach.steps if checks else 0
        every = min(max(math.ceil(steps / 20), 10 * check // batch), max(steps // 10, 100), steps)
        return {
            "training.batch_size": batch,
            "training.steps": steps,
            "training.validate_every": every,
        }

    def __str__(self) -> str:
        return (
            f"Training on {self.period} ({len(self.singles)} samples), validating on "
            f"{self.validation_period or 'nothing'}."
        )

    def trained_on(self, parent: Trained | None) -> str:
        calendar, seen = self.period.calendar, [self.period]
        if parent:
            seen.append(times.Period.parse(parent.trained_on, calendar, nearest=True))
        return str(times.Period(min(p.first for p in seen), max(p.last for p in seen), calendar))


def step_interval(time_step: str | None, stores: Sequence[Store]) -> int:
    spacing = math.lcm(*(store.spacing for store in stores))
    interval = times.parse_duration(time_step) if time_step else times.default_step(spacing)
    if interval % spacing:
        raise HaloclineError(
            f"The time step, {time_step}, must be a multiple of the record's spacing, "
            f"{times.format_duration(spacing)}."
        )
    return interval


def _validation_windows(
    records: Sequence[Record], period: times.Period | None, reach: Reach, config: AnyConfig
) -> Windows | None:
    longest = reach._replace(steps=config.training.validation_steps)
    windows = Windows.longest(records, period, longest, count=3) if period else None
    if not windows and config.periods.validation:
        raise HaloclineError(
            f"The validation period {config.periods.validation} holds no whole step with its "
            "forcing. Lengthen it."
        )
    if not windows:
        log.warning("No times are left to validate on, so the last weights will be kept.")
    return windows or None
