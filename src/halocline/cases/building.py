"""From a case's settings to its basin and first state."""

import math
from dataclasses import replace
from itertools import product

import numpy as np
import torch
from torch import Tensor

from halocline.base.errors import HaloclineError
from halocline.base.runtime import require_memory
from halocline.base.times import DAY
from halocline.cases.case import Case
from halocline.cases.fluxes import HEAT_CAPACITY
from halocline.cases.settings import Bathymetry, CaseSettings, Decay, GridSettings, Initial, Profile
from halocline.cases.stability import with_stable_steps
from halocline.cases.weather import build_weather
from halocline.grid.horizontal import EARTH_RADIUS, EARTH_ROTATION, Grid
from halocline.physics import Basin, Core, Outside, Parameters, Surface
from halocline.physics.basin import LAND_DEPTH, RING, Side
from halocline.physics.seawater import density

BYTES_PER_CELL = 600
"""What a run needs at the least."""
_PLAUSIBLE = {"temperature": (-5, 50, "°C"), "salinity": (0, 60, "parts per thousand")}


def build_case(settings: CaseSettings, name: str) -> Case:
    grid = grid_with_ring(settings.grid)
    layers = [1.0] * settings.layers if isinstance(settings.layers, int) else settings.layers
    cells = (len(layers) + 1) * len(grid.lat) * len(grid.lon)
    require_memory(
        f"{name}, with {cells:,} cells,",
        BYTES_PER_CELL * cells,
        torch.device("cpu"),
        "Lower grid.cells or layers.",
    )
    h = _walled(_depths(settings, grid), settings.open)
    levels = torch.tensor([0, *layers], dtype=torch.float64).cumsum(0)
    z = -levels / levels[-1]
    zz = (z[1:] + z[:-1]) / 2
    depth, initial = -zz[:, None, None] * h, settings.initial
    t, s = (_first_field(initial, quantity, depth) for quantity in _PLAUSIBLE)

    given = settings.parameters.model_dump(exclude_none=True)  # type: ignore[attr-defined]
    defaults = {"dte": 1.0, "tbias": 10.0, "sbias": 35.0, "hmax": float(h.max())}
    p = Parameters(**defaults | given)
    wet = h > LAND_DEPTH
    t, s = wet * (t - p.tbias), wet * (s - p.sbias)
    lat = torch.from_numpy(np.radians(grid.lat))[:, None].expand_as(h)
    dx, dy = (EARTH_RADIUS * np.radians(axis[1] - axis[0]) for axis in (grid.lon, grid.lat))
    basin = Basin(
        *(z, zz, dx * lat.cos(), torch.full_like(h, dy), h, 2 * EARTH_ROTATION * lat.sin()),
        *(wet * density(t, s, depth, p), t, s),
    )
    basin = replace(
        basin, outside={side: _outside(basin, p, initial, side) for side in basin.open_sides}
    )
    u, v = (part.expand_as(t) for part in _first_velocity(basin, initial))
    fields = (field[None] for field in (u, v, t, s, torch.zeros_like(h)))
    case = Case(
        name=name,
        basin=basin,
        parameters=p,
        surface=_steady_surface(settings, basin, p),
        ocean=Core(basin, p, torch.float64).cold_start(*fields),
        grid=grid,
        start=settings.start,
        weather=build_weather(settings.weather, grid, settings.start),
        settings=settings.to_yaml(),
    )
    if "dte" in given:
        return case
    return _fitted_to_weather(with_stable_steps(case, given.get("isplit")))


def grid_with_ring(settings: GridSettings) -> Grid:
    def centres(edges: tuple[float, float], cells: int) -> np.ndarray:
        return edges[0] + (edges[1] - edges[0]) * (np.arange(cells + 2) - 0.5) / cells

    return Grid(centres(settings.lat, settings.cells[1]), centres(settings.lon, settings.cells[0]))


def _fitted_to_weather(case: Case) -> Case:
    """With a step that is no longer, and divides both the weather's interval and a day."""
    if not case.weather:
        return case
    p, whole = case.parameters, math.gcd(case.weather.every, DAY)
    step = whole / math.ceil(whole / p.dti - 1e-9)
    return replace(case, parameters=p._replace(dte=step / p.isplit))


def _depths(settings: CaseSettings, grid: Grid) -> Tensor:
    """Inside the ring."""
    inside = Grid(grid.lat[1:-1], grid.lon[1:-1])
    if not isinstance(settings.bathymetry, Bathymetry):
        return torch.full(inside.shape, settings.bathymetry, dtype=torch.float64)
    # The readers of files take a second to load.
    from halocline.cases.bathymetry import read_depths

    depths = read_depths(settings.bathymetry, inside, settings.open)
    return torch.from_numpy(depths).nan_to_num(LAND_DEPTH)


def _walled(h: Tensor, open_sides: list[Side]) -> Tensor:
    """With a ring: land on closed sides and in the corners, and elsewhere the depths beside it."""
    walled = torch.nn.functional.pad(h[None], (1, 1, 1, 1), mode="replicate")[0]
    closed = [RING[side] for side in RING if side not in open_sides]
    for cells in (*closed, *product((0, -1), repeat=2)):
        walled[cells] = LAND_DEPTH
    return walled


def _first_field(initial: Initial, quantity: str, depth: Tensor) -> Tensor:
    field = _at_depths(getattr(initial, quantity), depth)
    least, most, units = _PLAUSIBLE[quantity]
    if not least <= field.min() <= field.max() <= most:
        raise HaloclineError(
            f"The setting initial.{quantity} runs from {field.min():.4g} to {field.max():.4g}, and "
            f"must lie between {least} and {most}, in {units}."
        )
    return field


def _at_depths(profile: Profile, depth: Tensor) -> Tensor:
    if isinstance(profile, Decay):
        return profile.deep + (profile.surface - profile.deep) * (-depth / profile.scale).exp()
    table = sorted(profile) if isinstance(profile, list) else [(0.0, profile)]
    return torch.from_numpy(np.interp(depth.numpy(), *np.transpose(table)))


def _outside(basin: Basin, p: Parameters, initial: Initial, side: Side) -> Outside:
    """The first state, with the slope along the side that balances the flow across it."""
    cells, across_x = RING[side], side in ("west", "east")
    velocity = initial.velocity[0 if across_x else 1] * basin.fsm[cells]
    rise = basin.cor[cells] * velocity / p.grav * (-basin.dy if across_x else basin.dx)[cells]
    el = rise.cumsum(0) - rise / 2 - rise.sum() / 2
    return Outside(el, velocity, basin.tclim[:, *cells], basin.sclim[:, *cells])


def _first_velocity(basin: Basin, initial: Initial) -> tuple[Tensor, Tensor]:
    noise = np.random.default_rng(initial.seed).standard_normal(tuple(basin.h.shape))
    at_sea = basin.dum * basin.dum.roll(1, 0)
    stream = initial.noise * torch.from_numpy(noise) * at_sea * basin.dx.mean() / 2**0.5
    u = initial.velocity[0] - (stream.roll(-1, 0) - stream) / basin.dy
    v = initial.velocity[1] + (stream.roll(-1, 1) - stream) / basin.dx
    return u * basin.dum, v * basin.dvm


def _steady_surface(settings: CaseSettings, basin: Basin, p: Parameters) -> Surface:
    rows = len(basin.h)

    def wind(y: Tensor, stress: float) -> Tensor:
        patterns = {
            "uniform": torch.ones_like(y),
            "single-gyre": -torch.cos(torch.pi * y),
            "double-gyre": 1 - torch.cos(2 * torch.pi * y),
        }
        return -stress * patterns[settings.wind.pattern][:, None] / p.rhoref

    south_faces = (torch.arange(rows, dtype=torch.float64) - 1) / (rows - 2)
    return Surface(
        wind(south_faces + 0.5 / (rows - 2), settings.wind.stress[0]) * basin.dum,
        wind(south_faces, settings.wind.stress[1]) * basin.dvm,
        -settings.heat / (p.rhoref * HEAT_CAPACITY) * basin.fsm,
    )
