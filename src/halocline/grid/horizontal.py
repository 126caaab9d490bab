"""Latitude-longitude grids, global or regional."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from halocline.base.errors import HaloclineError

EARTH_RADIUS = 6_371_000.0
EARTH_ROTATION = 7.292e-5
# Coordinates saved in 32 bits are off by up to 3e-5 degrees.
ROUNDING_DEGREES = 1e-4

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Grid:
    """Cell centres in degrees, ascending. Rows may be unevenly spaced, as on a Gaussian grid."""

    lat: Floats
    lon: Floats

    def __post_init__(self) -> None:
        for name, centres in (("Latitude", self.lat), ("Longitude", self.lon)):
            if centres.ndim != 1 or len(centres) < 2 or not (np.diff(centres) > 0).all():
                raise HaloclineError(f"{name} must have at least two values, in ascending order.")

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.lat), len(self.lon)

    @cached_property
    def lat_edges(self) -> Floats:
        """A Gaussian grid's rows would stop a quarter of a row short of the poles."""
        edges = _edges(self.lat).clip(-90, 90)
        if (90 - edges[[0, -1]] * [-1, 1] < 0.4 * np.diff(edges)[[0, -1]]).all() and self.periodic:
            edges[[0, -1]] = -90, 90
        return edges

    @cached_property
    def lon_edges(self) -> Floats:
        return _edges(self.lon)

    @property
    def periodic(self) -> bool:
        """Whether the last column borders the first."""
        return bool(np.ptp(self.lon_edges) > 360 - np.diff(self.lon).min() / 2)

    @cached_property
    def area(self) -> Floats:
        """Cell areas in m², on (lat, lon)."""
        heights = np.diff(np.sin(np.radians(self.lat_edges)))
        return EARTH_RADIUS**2 * np.outer(heights, np.diff(np.radians(self.lon_edges)))

    @cached_property
    def positions(self) -> Floats:
        """Cell centres as unit vectors, on (lat, lon, 3)."""
        return unit_vectors(*np.meshgrid(self.lat, self.lon, indexing="ij"))

    def matches(self, other: "Grid") -> bool:
        """Whether two grids differ by rounding at most."""
        return self.shape == other.shape and all(
            np.allclose(ours, theirs, rtol=0, atol=ROUNDING_DEGREES)
            for ours, theirs in ((self.lat, other.lat), (self.lon, other.lon))
        )

    def __str__(self) -> str:
        return (
            f"{len(self.lat)} x {len(self.lon)} cells, latitude {self.lat[0]:g} to "
            f"{self.lat[-1]:g}, longitude {self.lon[0]:g} to {self.lon[-1]:g}"
        )


def unit_vectors(lat: Floats, lon: Floats) -> Floats:
    """Positions on the unit sphere, with x, y and z along a new last axis."""
    lat, lon = np.radians(lat), np.radians(lon)
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1)


def _edges(centres: Floats) -> Floats:
    middles = (centres[1:] + centres[:-1]) / 2
    return np.concatenate([[2 * centres[0] - middles[0]], middles, [2 * centres[-1] - middles[-1]]])
