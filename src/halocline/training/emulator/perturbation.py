"""Errors in the start of a training sample, which the target then lets fade.

A record shows only states that the ocean can reach. A long rollout strays from those, and a network
that has never seen such a state may push it further. Faint noise everywhere teaches it to damp
roughness as it begins, and large errors in a few columns to pull back one that has run away.
"""

from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from halocline.data.windows import Batch

CHANNEL_SHARE = 0.3
LARGEST_ERROR = 30.0
"""In typical tendencies. Sizes are spread evenly in their logarithm from 1 to this."""
KEPT_PER_STEP = 0.8


@dataclass(frozen=True)
class Perturbation:
    scale: Float[Tensor, "point channel"]
    share: float
    """Of the points, those that get a large error."""
    noise: float
    """In typical tendencies. Each sample gets between none and twice this."""

    def apply(self, batch: Batch, key: tuple[int, ...]) -> None:
        """Change `batch` in place. A sample's errors follow from `key` and its own time alone."""
        if not (self.share or self.noise):
            return
        fading = KEPT_PER_STEP ** torch.arange(1, batch.truth.shape[1] + 1)[:, None, None]
        for sample, time in enumerate(batch.time.tolist()):
            error = self._draw(np.random.default_rng([*key, abs(time)]))
            batch.history[sample] += error
            batch.truth[sample].addcmul_(error, fading)

    def _draw(self, rng: np.random.Generator) -> Tensor:
        points, channels = self.scale.shape
        error = rng.standard_normal((points, channels), np.float32)
        error *= 2 * self.noise * rng.random()
        struck = np.flatnonzero(rng.random(points) < self.share)
        shape = (len(struck), channels)
        size = LARGEST_ERROR ** rng.random((len(struck), 1)) * (rng.random(shape) < CHANNEL_SHARE)
        error[struck] += size * rng.normal(size=shape)
        return torch.from_numpy(error).mul_(self.scale)
