"""Where simulated instruments look, one day after another."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from numpy.random import Generator
from pydantic import Field
from scipy.ndimage import gaussian_filter

from halocline.base.settings import Settings
from halocline.base.times import DAY
from halocline.data.layout import Layout, Mask, Values
from halocline.data.observations import cells
from halocline.data.observations.table import Observations
from halocline.data.sources.quantities import TEMPERATURES
from halocline.grid.horizontal import EARTH_RADIUS, Floats

METRES_PER_DEGREE = np.radians(EARTH_RADIUS)
WORLD_OCEAN_AREA = 3.6e14


class Sampling(Settings):
    """How much is observed each time, and the standard deviation of the noise."""

    sst_share: float = Field(0.5, gt=0, le=1)
    """The share of the sea's area that is free of cloud."""
    sst_error: float = Field(0.2, gt=0)
    """In K."""
    ssh_share: float = Field(0.3, gt=0, le=1)
    """The share of the sea's area under the altimeter's tracks."""
    ssh_error: float = Field(0.01, gt=0)
    """In m."""
    profiles: int | None = Field(None, ge=1, le=100_000)
    """By default 300 for the world ocean, and as dense in a smaller sea, but at least 3."""
    temperature_error: float = Field(0.05, gt=0)
    """Of a profile, in K."""
    salinity_error: float = Field(0.01, gt=0)
    """Of a profile."""


class Network(ABC):
    needs: ClassVar[tuple[str, ...]]
    """The variables that it can observe. A store must have one of them."""

    def __init__(self, layout: Layout, sampling: Sampling) -> None:
        self.layout = layout
        self.sampling = sampling

    @abstractmethod
    def sites(self, time: int, ocean: Values, random: Generator) -> Observations:
        """What is measured at this time, with errors but no values yet. Times only go forward."""

    def _surface(self) -> Mask:
        """Where the first variable that it needs is wet at the top, on (lat, lon)."""
        wet = next(self.layout.masks[name] for name in self.needs if name in self.layout.masks)
        return wet[0] if wet.ndim == 3 else wet

    def _cell_means(
        self, name: str, time: int, rank: Floats, share: float, error: float
    ) -> Observations:
        """The centres of the wet cells of lowest rank that make up a share of the sea's area."""
        grid, wet = self.layout.grid, np.flatnonzero(self._surface())
        wet = wet[np.argsort(rank.flat[wet], kind="stable")]
        area = grid.area.flat[wet]
        chosen = np.sort(wet[area.cumsum() - area < share * area.sum()])
        rows, columns = np.unravel_index(chosen, grid.shape)
        lat, lon = grid.lat[rows], grid.lon[columns]
        return Observations.of(name, time=time, lat=lat, lon=lon, value=0, error=error)


class Radiometer(Network):
    """Surface temperature between clouds, which are new each time."""

    needs = ("tos", "thetao")
    CLOUD_DEGREES = 4.0
    """The width of the filter that shapes clouds. A small sea gets smaller ones."""

    def sites(self, time: int, ocean: Values, random: Generator) -> Observations:
        grid = self.layout.grid
        widths = [
            min(self.CLOUD_DEGREES / np.diff(axis).mean(), len(axis) / 20)
            for axis in (grid.lat, grid.lon)
        ]
        # Reflection would give the edges more variance, and wrapping treats every cell alike.
        cloud = gaussian_filter(random.normal(size=grid.shape), widths, mode="wrap")
        return self._cell_means(
            "tos", time, cloud, self.sampling.sst_share, self.sampling.sst_error
        )


class Altimeter(Network):
    """Sea level along rising and falling tracks, about a cell wide, which shift each time."""

    needs = ("zos",)
    SLANT = 0.45
    """Columns crossed by a track for each row."""

    def sites(self, time: int, ocean: Values, random: Generator) -> Observations:
        rows, columns = np.indices(self.layout.grid.shape)
        share, width = self.sampling.ssh_share, columns.shape[1]
        # Two families of tracks overlap where they cross. A whole number of them closes the seam.
        tracks = max(round(width * (1 - np.sqrt(1 - share))), 1)
        phases = [
            (columns + slant * rows) * tracks / width + random.random()
            for slant in (self.SLANT, -self.SLANT)
        ]
        distance = abs(np.array(phases) % 1 - 0.5).min(axis=0)
        return self._cell_means("zos", time, distance, share, self.sampling.ssh_error)


class Profilers(Network):
    """Floats that drift with the deepest current and take turns to report a profile."""

    needs = ("thetao", "so", "bigthetao", "absso")
    TURNS = 10
    """As in Argo, where a float reports every tenth day."""
    ON_THE_GLOBE = 300
    FEWEST = 3
    WANDER_METRES = 5000.0
    """A day's random walk along each axis, for the eddies that a store does not resolve."""

    def __init__(self, layout: Layout, sampling: Sampling) -> None:
        super().__init__(layout, sampling)
        self._names = [v.name for v in layout.state if v.name in self.needs]
        self._turn = 0
        self._time: int | None = None
        self._lat = self._lon = np.empty(0)

    def sites(self, time: int, ocean: Values, random: Generator) -> Observations:
        if self._time is None:
            self._launch(random)
        else:
            self._drift(time - self._time, ocean, random)
        self._time, self._turn = time, (self._turn + 1) % self.TURNS
        lat, lon = (axis[self._turn :: self.TURNS, None] for axis in (self._lat, self._lon))
        layered = {variable.name for variable in self.layout.state if variable.layered}
        warm, salty = self.sampling.temperature_error, self.sampling.salinity_error
        return Observations.concatenate(
            [
                Observations.of(
                    name,
                    time=time,
                    lat=lat,
                    lon=lon,
                    depth=self.layout.depth if name in layered else 0,
                    value=0,
                    error=warm if name in TEMPERATURES else salty,
                )
                for name in self._names
            ]
        )

    def _profiles(self) -> int:
        """A regional sea gets the world ocean's density."""
        grid = self.layout.grid
        if grid.periodic and np.ptp(grid.lat_edges) >= 120:
            return self.ON_THE_GLOBE
        share = grid.area[self._surface()].sum() / WORLD_OCEAN_AREA
        return max(round(self.ON_THE_GLOBE * min(share, 1)), self.FEWEST)

    def _launch(self, random: Generator) -> None:
        grid, count = self.layout.grid, self.TURNS * (self.sampling.profiles or self._profiles())
        area = (grid.area * self._surface()).ravel()
        chosen = random.choice(len(area), count, p=area / area.sum())
        self._lat, self._lon = (
            random.uniform(edges[cell], edges[cell + 1])
            for edges, cell in zip(
                (grid.lat_edges, grid.lon_edges), np.unravel_index(chosen, grid.shape), strict=True
            )
        )

    def _drift(self, seconds: int, ocean: Values, random: Generator) -> None:
        grid = self.layout.grid
        here = cells.rows_of(self._lat, grid).own, cells.columns_of(self._lon, grid).own
        points = self.layout.point_map[here]
        metres = random.normal(0, self.WANDER_METRES * np.sqrt(seconds / DAY), (2, len(points)))
        for axis, name in enumerate(("vo", "uo")):
            if own := [i for i, c in enumerate(self.layout.channels) if c.variable.name == name]:
                deepest = (self.layout.wet[points][:, own].sum(axis=1) - 1).clip(0)
                metres[axis] += seconds * ocean[points, own[0] + deepest]
        lat = self._lat + metres[0] / METRES_PER_DEGREE
        lon = self._lon + metres[1] / METRES_PER_DEGREE / np.cos(np.radians(self._lat))
        rows, columns = cells.rows_of(lat, grid), cells.columns_of(lon, grid)
        # A float that would run aground, or leave the domain, waits.
        free = rows.inside & columns.inside & self._surface()[rows.own, columns.own]
        self._lat = np.where(free, lat, self._lat)
        self._lon = np.where(free, cells.in_range(lon, grid), self._lon)


NETWORKS: dict[str, type[Network]] = {"sst": Radiometer, "ssh": Altimeter, "argo": Profilers}
