"""Which cell and layer a position lies in, and which it lies between."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from halocline.data.layout import Layout, Mask
from halocline.grid.horizontal import Floats, Grid

Indices = NDArray[np.intp]

# Within this share of a cell, a position misses the centre only by rounding.
_ON_CENTRE = 1e-6


class Bracket(NamedTuple):
    """Positions along one axis."""

    own: Indices
    """The cell that holds each position, or the nearest for one outside the axis."""
    other: Indices
    """The neighbour on the position's side of its cell's centre."""
    share: Floats
    """That neighbour's weight in a linear interpolation; 0 beyond the first and last centres."""
    inside: Mask

    def take(self, positions: Indices) -> "Bracket":
        return Bracket._make(part[positions] for part in self)


def bracket(positions: Floats, centres: Floats, edges: Floats) -> Bracket:
    own = np.searchsorted(edges[1:-1], positions)
    offset = positions - centres[own]
    other = (own + np.where(offset < 0, -1, 1)).clip(0, len(centres) - 1)
    gap = centres[other] - centres[own]
    share = np.divide(offset, gap, out=np.zeros_like(offset), where=gap != 0)
    share[share < _ON_CENTRE] = 0
    return Bracket(own, other, share, (positions >= edges[0]) & (positions <= edges[-1]))


def rows_of(lat: Floats, grid: Grid) -> Bracket:
    return bracket(lat, grid.lat, grid.lat_edges)


def columns_of(lon: Floats, grid: Grid) -> Bracket:
    """Longitudes may be in any range. On a global grid the last column borders the first."""
    lon = in_range(lon, grid)
    if not grid.periodic:
        return bracket(lon, grid.lon, grid.lon_edges)
    centres = np.r_[grid.lon[-1] - 360, grid.lon, grid.lon[0] + 360]
    own, other, share, inside = bracket(lon, centres, Grid(grid.lat, centres).lon_edges)
    return Bracket((own - 1) % len(grid.lon), (other - 1) % len(grid.lon), share, inside)


def layers_of(depth: Floats, layout: Layout) -> Bracket:
    """The top layer reaches up to the surface, and above it."""
    return bracket(depth, layout.depth, np.r_[-np.inf, layout.depth_bounds[:, 1]])


def in_range(lon: Floats, grid: Grid) -> Floats:
    """The same longitudes, within 360 degrees east of the grid's western edge."""
    return lon - 360 * np.floor((lon - grid.lon_edges[0]) / 360)


def near(lon: Floats, centre: Floats) -> Floats:
    """The same longitudes, within 180 degrees of a centre."""
    return lon - 360 * np.rint((lon - centre) / 360)
