"""Which samples each step takes. The order follows from the seed and the step's number alone, so
a resumed run, and any number of ranks, see the same batches."""

import os
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from halocline.base.prefetch import prefetched
from halocline.base.ranks import Ranks
from halocline.base.runtime import Machine
from halocline.data.windows import Batch, Windows
from halocline.models.config import TrainingSettings
from halocline.training.spans import Spans

Perturb = Callable[[Batch, tuple[int, ...]], None]
"""Changes a batch in place, by chance that follows from the key."""


@dataclass(frozen=True)
class Feed:
    singles: Windows
    rollouts: Windows
    steps: int
    rollout_share: float
    batch_size: int
    pieces: int
    seed: int
    ranks: Ranks
    perturb: Perturb | None
    ahead: int = 0
    pinned: bool = False

    @classmethod
    def make(
        cls,
        spans: Spans,
        training: TrainingSettings,
        pieces: int,
        streaming: bool,
        machine: Machine,
        ranks: Ranks,
        perturb: Perturb | None = None,
    ) -> Self:
        assert training.steps is not None
        assert training.batch_size is not None
        on_gpu = machine.device.type == "cuda"
        return cls(
            singles=spans.singles,
            rollouts=spans.rollouts,
            steps=training.steps,
            rollout_share=training.rollout_share,
            batch_size=training.batch_size,
            pieces=pieces,
            seed=training.seed,
            ranks=ranks,
            perturb=perturb,
            ahead=min(os.cpu_count() or 1, 12) if on_gpu else int(streaming),
            pinned=on_gpu,
        )

    @property
    def single_steps(self) -> int:
        share = self.rollout_share if self.rollouts.reach.steps > 1 else 0
        return self.steps - round(self.steps * share)

    @property
    def model_steps(self) -> int:
        """How often the whole run steps one sample."""
        late = (self.steps - self.single_steps) * self.rollouts.reach.steps
        return self.batch_size * (self.single_steps + late)

    def windows(self, step: int) -> Windows:
        return self.singles if step <= self.single_steps else self.rollouts

    def chosen(self, step: int) -> NDArray[np.intp]:
        """The windows of the whole batch, for steps counted from 1."""
        count = len(self.windows(step))
        places = range((step - 1) * self.batch_size, step * self.batch_size)
        return np.array(
            [_order(self.seed, place // count, count)[place % count] for place in places]
        )

    def batches(self, done: int) -> Generator[Batch, None, None]:
        """This rank's pieces, step by step, after `done` steps."""
        pieces = (
            (step, piece)
            for step in range(done + 1, self.steps + 1)
            for piece in np.split(self.chosen(step)[self.ranks.share], self.pieces)
        )
        return prefetched(self._read, pieces, self.ahead)

    def _read(self, piece: tuple[int, NDArray[np.intp]]) -> Batch:
        step, chosen = piece
        batch = self.windows(step).read(chosen)
        if self.perturb:
            self.perturb(batch, (self.seed, step))
        return batch.pinned() if self.pinned else batch


@lru_cache(maxsize=2)
def _order(seed: int, epoch: int, count: int) -> NDArray[np.intp]:
    return np.random.default_rng([seed, epoch]).permutation(count)
