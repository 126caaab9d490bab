"""What an increment may not do: move water or tracer, touch land, or grow without limit."""

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from halocline.physics import Core, Ocean

Layers = Float[Tensor, "batch layer j i"]
_NUDGE = 0.1


class Increment(NamedTuple):
    u: Layers
    v: Layers
    t: Layers
    s: Layers


def conserving(core: Core, o: Ocean, raw: Increment) -> Increment:
    """With no depth mean in the velocities, no volume mean in a tracer's layer, and 0 on land and
    on open sides."""
    solved = core.solved
    volume = solved * core.area * (core.h + o.et[:, None])
    shares = volume / volume.sum(dim=(-2, -1), keepdim=True)

    def sheared(velocity: Layers, dim: int) -> Layers:
        return solved * solved.roll(1, dim) * (velocity - core.depth_mean(velocity)[:, None])

    def moved(tracer: Layers) -> Layers:
        return solved * (tracer - (tracer * shares).sum(dim=(-2, -1), keepdim=True))

    return Increment(sheared(raw.u, -1), sheared(raw.v, -2), moved(raw.t), moved(raw.s))


def bounded(increment: Increment, limits: Float[Tensor, " 4"]) -> Increment:
    """Velocities and tracers each shrink as a whole, which keeps them conserving."""
    peaks = torch.stack([field.abs().amax(dim=(1, 2, 3)) for field in increment])
    excess = peaks / limits.clamp_min(1e-12)[:, None]
    shrink = excess.unflatten(0, (2, 2)).amax(1).clamp_min(1).repeat_interleave(2, dim=0)
    return Increment(
        *(a / by[:, None, None, None] for a, by in zip(increment, shrink, strict=True))
    )


def damped(core: Core, o: Ocean, raw: Increment, units: Tensor, kept: float) -> Increment:
    """Keeps a share of the part that changes density, and all of the part at right angles to it,
    with each tracer measured in its unit."""
    by_t, by_s = core.density(o.t + _NUDGE, o.s) - o.rho, core.density(o.t, o.s + _NUDGE) - o.rho
    along_t, along_s = by_t * units[2] ** 2, by_s * units[3] ** 2
    share = (by_t * raw.t + by_s * raw.s) / (by_t * along_t + by_s * along_s).clamp_min(1e-30)
    return raw._replace(
        t=raw.t - (1 - kept) * share * along_t, s=raw.s - (1 - kept) * share * along_s
    )
