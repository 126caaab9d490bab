"""The few operations that every equation is made of.

Inside a step the two horizontal dimensions are one, row after row, so a neighbour is a fixed
offset away and each loop is long and contiguous. Fields are on (batch, layer or level or 1, cell).
Results on the outermost cells mean nothing, and masks or the boundary conditions replace them.
"""

from itertools import accumulate

import torch
from torch import Tensor
from torch.nn.functional import pad

from halocline.physics.basin import Number
from halocline.physics.halos import VECTOR


class Axis:
    """Means and differences along x or y. A cell shares its index with its west and south face."""

    def __init__(self, stride: int) -> None:
        self.stride = stride

    def to_face(self, a: Tensor) -> Tensor:
        return (a + a.roll(self.stride, -1)) * 0.5

    def to_centre(self, a: Tensor) -> Tensor:
        return (a.roll(-self.stride, -1) + a) * 0.5

    def diff_to_face(self, a: Tensor) -> Tensor:
        return a - a.roll(self.stride, -1)

    def diff_to_centre(self, a: Tensor) -> Tensor:
        return a.roll(-self.stride, -1) - a

    def diff_centred(self, a: Tensor) -> Tensor:
        """Half the difference between the two neighbours."""
        return (a.roll(-self.stride, -1) - a.roll(self.stride, -1)) * 0.5


def as_cells(a: Tensor) -> Tensor:
    """Maps as the equations take them. The last cell, which is land, repeats to fill a vector."""
    cells = a.flatten(-2)
    spare = -cells.shape[-1] % VECTOR
    return torch.cat([cells, cells[..., -1:].expand(*cells.shape[:-1], spare)], dim=-1)


def upper(a: Tensor) -> Tensor:
    return a[..., :-1, :]


def lower(a: Tensor) -> Tensor:
    return a[..., 1:, :]


def inner(a: Tensor) -> Tensor:
    """Without the surface and the bed."""
    return a[..., 1:-1, :]


def mean_z(a: Tensor) -> Tensor:
    return (upper(a) + lower(a)) * 0.5


def diff_z(a: Tensor) -> Tensor:
    """Upper less lower."""
    return upper(a) - lower(a)


def closed(a: Tensor) -> Tensor:
    """From the inner levels to all, with 0 at the surface and the bed."""
    return pad(a, (0, 0, 1, 1))


def sum_downward(a: Tensor) -> Tensor:
    """The running sum from the surface. Compiled, this is several times faster than `cumsum`."""
    return torch.stack(list(accumulate(a.unbind(-2))), dim=-2)


def root(a: Tensor) -> Tensor:
    """A square root whose gradient is finite at 0, where still water and land sit."""
    return torch.where(a > 0, a.clamp_min(torch.finfo(a.dtype).tiny ** 0.8).sqrt(), 0)


def filtered(before: Tensor, now: Tensor, after: Tensor, strength: Number) -> Tensor:
    """Asselin's filter, which keeps the two leapfrog levels together."""
    return now + strength / 2 * (before - 2 * now + after)
