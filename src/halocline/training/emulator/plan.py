"""From what the user asked for and what the stores hold, to a run with nothing left open."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from halocline.base import times
from halocline.base.errors import HaloclineError
from halocline.base.ranks import Ranks
from halocline.base.settings import merge, validate
from halocline.data.layout import Layout
from halocline.data.record import Record, common_layout, require_one_calendar
from halocline.data.statistics import Statistics
from halocline.data.store import Store
from halocline.data.windows import Reach, Windows
from halocline.emulator.scaling import sea_level_channel
from halocline.emulator.sizing import sized
from halocline.grid.mesh import Mesh, build_mesh
from halocline.losses.columns import variable_weights
from halocline.losses.settings import LossSettings
from halocline.models.config import Config
from halocline.models.emulator import EmulatorModel
from halocline.training.spans import Spans, step_interval

SHORT_RECORD_YEARS = 0.5
HELD_SEA_LEVEL = 0.01
"""Mean sea level counts as held if it wanders less than this share of a local daily change."""

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class EmulatorPlan:
    config: Config
    spans: Spans
    pairs: Windows
    """Single steps with no history: what statistics are taken over."""
    parent: EmulatorModel | None

    @classmethod
    def make(
        cls, stores: Sequence[Store], config: Config, parent: EmulatorModel | None, ranks: Ranks
    ) -> Self:
        """Settle everything that needs no pass over the data, and refuse what cannot work."""
        require_one_calendar(stores)
        layout = parent.layout if parent else common_layout(stores)
        records = [Record(store, layout) for store in stores]
        emulator = config.emulator
        interval = step_interval(emulator.time_step, stores)
        reach = Reach(interval, 1, emulator.input_states, 1 + emulator.forcing_at_both_ends)
        spans, network = Spans.find(records, config, reach), sized(config.network, layout)
        settled = spans.settled | {
            "emulator.time_step": times.format_duration(interval),
            "network": network.model_dump(exclude_none=True),
            "loss": _loss(config.loss, layout),
        }
        open_choices = _inputs(spans.singles) | spans.budget(config.training, ranks)
        open_choices["optimiser.learning_rate"] = _learning_rate(config, network.sizes[0], parent)
        config = validate(
            Config, merge(open_choices, config.model_dump(exclude_none=True), settled)
        )
        return cls(config, spans, Windows.find(records, spans.period, Reach(interval)), parent)

    @cached_property
    def mesh(self) -> Mesh:
        if self.parent:
            return self.parent.mesh
        return build_mesh(self.pairs.records[0].layout.points, int(self.config.network.mesh or 0))

    def model(self, statistics: Statistics) -> EmulatorModel:
        """The model to train: new, or with the weights of the parent."""
        layout, store = self.pairs.records[0].layout, self.pairs.records[0].store
        _name_constants(layout, statistics)
        level = sea_level_channel(layout)
        held = level is not None and bool(
            statistics.wander[level] < HELD_SEA_LEVEL * statistics.tendency[level]
        )
        if self.config.emulator.hold_sea_level and level is None:
            raise HaloclineError("emulator.hold_sea_level needs zos, which the store lacks.")
        tree = merge({"emulator.hold_sea_level": held}, self.config.model_dump(exclude_none=True))
        return EmulatorModel(
            config=validate(Config, tree),
            layout=layout,
            mesh=self.mesh,
            statistics=statistics,
            spacing=store.spacing,
            trained_on=self.spans.trained_on(self.parent),
            weights=self.parent.weights if self.parent else None,
        )


def _loss(settings: LossSettings, layout: Layout) -> dict[str, object]:
    variable_weights(settings, layout)  # A wrong name is refused before the pass over the data.
    mode = settings.supervision_mode or "pointwise_baseline"
    changed = [key for key in settings.model_dump(exclude_defaults=True) if "multiscale" in key]
    if changed and mode != "multiscale_lowpass":
        log.warning(
            f"loss.{changed[0]} has no effect without --supervision-mode multiscale_lowpass."
        )
    return {"root": settings.takes_root, "supervision_mode": mode}


def _inputs(singles: Windows) -> dict[str, object]:
    """A clock helps only if the record shows its cycle more than once. Otherwise it lets the
    network memorise dates, and then fail on those that it has not seen. In a record of a few
    months, so does all that is learned or measured about each point."""
    years = np.ptp(singles.starts) / (365 * times.DAY)
    long = bool(years > SHORT_RECORD_YEARS)
    return {
        "network.learned_places": long,
        "emulator.derived_inputs": long,
        "emulator.time_of_year": bool(years > 3),
        "emulator.time_of_day": len(np.unique(singles.starts % times.DAY)) > 1,
    }


def _learning_rate(config: Config, width: int, parent: EmulatorModel | None) -> float:
    rate = (6e-3 if config.optimiser.name == "muon" else 2e-3) * min(math.sqrt(96 / width), 1)
    return rate / 10 if parent else rate


def _name_constants(layout: Layout, statistics: Statistics) -> None:
    if not statistics.tendency.any():
        raise HaloclineError("The ocean never changes in the training period. Check the store.")
    changing = zip(layout.channels, statistics.tendency > 0, strict=True)
    if names := [str(channel) for channel, changes in changing if not changes]:
        log.warning(f"Constant in training, and so held constant: {', '.join(names)}.")
    varying = zip(layout.forcing, statistics.forcing_spread > 0, strict=True)
    if names := [variable.name for variable, varies in varying if not varies]:
        log.warning(f"Constant in training, and so ignored as forcing: {', '.join(names)}.")
