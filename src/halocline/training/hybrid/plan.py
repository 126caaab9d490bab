"""From what the user asked for and what the stores hold, to a hybrid's run with nothing open."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from halocline.base.ranks import Ranks
from halocline.base.settings import merge, validate
from halocline.base.times import format_duration
from halocline.cases.native import NativeRecord
from halocline.data.store import Store
from halocline.data.windows import Reach, Windows
from halocline.losses import DEFAULT_FIELD_WEIGHTS
from halocline.models.config import HybridConfig
from halocline.models.hybrid import HybridModel
from halocline.training.spans import Spans, step_interval

LEARNING_RATES = {"muon": 4e-3, "adamw": 1e-3}


@dataclass(frozen=True, eq=False)
class HybridPlan:
    config: HybridConfig
    spans: Spans
    model: HybridModel
    """New, or with the weights of the model that is fine-tuned."""

    @classmethod
    def make(
        cls, stores: Sequence[Store], config: HybridConfig, parent: HybridModel | None, ranks: Ranks
    ) -> Self:
        config.loss.weights_for(DEFAULT_FIELD_WEIGHTS)
        layout = parent.layout if parent else stores[0].layout
        records = [NativeRecord(store, layout) for store in stores]
        case = parent.case if parent else records[0].case
        for record in records:
            record.require_core_of(case)
        interval = step_interval(config.hybrid.time_step, stores)
        spans = Spans.find(records, config, Reach(interval))
        open_choices = spans.budget(config.training, ranks)
        rate = LEARNING_RATES[config.optimiser.name]
        open_choices["optimiser.learning_rate"] = rate / 4 if parent else rate
        settled = spans.settled | {"hybrid.time_step": format_duration(interval)}
        tree = merge(open_choices, config.model_dump(exclude_none=True), settled)
        config = validate(HybridConfig, tree)
        weights = parent.weights if parent else None
        model = HybridModel(config, layout, case, spans.trained_on(parent), weights)
        model.build()  # An unstable or uneven time step is refused before any work.
        return cls(config, spans, model)

    @property
    def pairs(self) -> Windows:
        """Single steps with no history."""
        return self.spans.singles
