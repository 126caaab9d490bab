"""Conservative restriction of a case, and of its states, to a coarser C-grid."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from halocline.base.errors import HaloclineError
from halocline.cases.case import Case, Fluxes, Weather
from halocline.cases.fluxes import as_fluxes
from halocline.cases.stability import external_limit, internal_limit
from halocline.grid.horizontal import Floats, Grid
from halocline.physics import Basin, Core, Ocean, Outside, Surface
from halocline.physics.basin import LAND_DEPTH, RING
from halocline.physics.state import MEANINGS


class Restriction:
    """Each block of `factor` by `factor` cells inside the ring becomes one cell.

    Cells keep their volume and content, and faces their transport, so the coarse flow has exactly
    the fine one's divergence. That holds wherever a block is all sea; one that is mostly land
    becomes land, and any other all sea.
    """

    def __init__(self, case: Case, factor: int) -> None:
        fine = case.basin
        if factor < 1 or any((n - 2) % factor or n - 2 < 2 * factor for n in fine.h.shape):
            rows, columns = (n - 2 for n in fine.h.shape)
            raise HaloclineError(
                f"--coarsen {factor} must divide the {columns} x {rows} cells inside the ring of "
                f"{case.name}, and leave at least two each way."
            )
        self.fine, self.factor = fine, factor
        self.rows, self.columns = (self._blocks(n) for n in fine.h.shape)
        area, everywhere = fine.dx * fine.dy, torch.ones_like(fine.h)
        self.area = area * fine.fsm
        self.wet = self._sum(self.area) >= self._sum(area) / 2
        dy = factor * self._mean(fine.dy, everywhere)
        self.coarse = Basin(
            z=fine.z,
            zz=fine.zz,
            dx=factor**2 * self._mean(area, everywhere) / dy,
            dy=dy,
            h=torch.where(self.wet, self._mean(fine.h, self.area), LAND_DEPTH),
            cor=self._mean(fine.cor, area),
            rmean=self._mean(fine.rmean, self.area * fine.h),
            tclim=self._mean(fine.tclim, self.area * fine.h),
            sclim=self._mean(fine.sclim, self.area * fine.h),
        )
        outside = {}
        for side in self.coarse.open_sides:
            blocks = self.rows if side in ("west", "east") else self.columns
            depth = (fine.h * fine.fsm)[RING[side]]
            shares = blocks * depth / (blocks @ depth).clamp_min(1e-30)[:, None]
            outside[side] = Outside(*(values @ shares.T for values in fine.outside[side]))
        self.coarse = replace(self.coarse, outside=outside)
        self._core = Core(self.coarse, case.parameters, torch.float64)
        self._case = case

    def case(self, interval: float) -> Case:
        """With steps up to `factor` times as long that divide `interval` seconds."""
        fine, weather = self._case, self._case.weather
        coarse = replace(
            fine,
            basin=self.coarse,
            surface=self._surface(),
            ocean=self.ocean(fine.ocean),
            grid=Grid(*map(self._centres, (fine.grid.lat, fine.grid.lon))),
            weather=weather and Weather(weather.every, lambda n: self.cells(weather.over(n))),
        )
        p, steps = fine.parameters, fine.steps_in(interval, "--save-every")
        room = min(external_limit(coarse).seconds / p.dte, internal_limit(coarse).seconds / p.dti)
        most = min(self.factor, max(int(room), 1))
        longer = max(n for n in range(1, most + 1) if steps % n == 0)
        return replace(coarse, parameters=p._replace(dte=p.dte * longer), step=fine.step // longer)

    def cells(self, a: Tensor) -> Tensor:
        return self.wet * self._mean(a, self.area)

    def fluxes(self, fine: Fluxes) -> Fluxes:
        """The steady part is restricted on its faces, or it would differ beside walls."""
        weather = fine - as_fluxes(self._core, self._case.surface)
        return self.cells(weather) + as_fluxes(self._core, self._surface())

    def _surface(self) -> Surface:
        return Surface(*(self._field(n, a) for n, a in self._case.surface._asdict().items()))

    def ocean(self, fine: Ocean) -> Ocean:
        fields = {name: self._field(name, a) for name, a in fine._asdict().items()}
        surfaces = {"t s u v": "et", "tb sb ub vb": "etb", "ua va": "el", "uab vab": "elb"}
        for names, surface in surfaces.items():
            depths = self.fine.h + getattr(fine, surface), self.coarse.h + fields[surface]
            for name in names.split():
                a = getattr(fine, name)
                held = [depth if a.ndim == 3 else depth[:, None] for depth in depths]
                fields[name] = self._field(name, a, *held)
        everywhere = torch.ones_like(self.area)
        # These must stay positive on land, or be what the ring keeps.
        for name in ("q2", "q2b", "q2l", "q2lb", "aam"):
            on_land = self._mean(getattr(fine, name), everywhere)
            fields[name] = torch.where(self.wet, fields[name], on_land)
        return Ocean(**fields | {"rho": self._core.density(fields["t"], fields["s"])})

    def _field(
        self, name: str, a: Tensor, depth: Tensor | None = None, coarse_depth: Tensor | None = None
    ) -> Tensor:
        """Keeps the integral of `a`, times any depth, over each cell or along each face."""
        fine, coarse, position = self.fine, self.coarse, MEANINGS[name].position
        if depth is None or coarse_depth is None:
            depth, coarse_depth = torch.ones_like(fine.h), torch.ones_like(coarse.h)
        if position == "centre":
            return self.wet * self._mean(a, self.area * depth)

        def section(basin: Basin, depth: Tensor) -> Tensor:
            width, dim = (basin.dy, -1) if position == "west face" else (basin.dx, -2)
            return (width + width.roll(1, dim)) * (depth + depth.roll(1, dim))

        if position == "west face":
            through = self.rows @ (a * fine.dum * section(fine, depth))[..., self.columns.argmax(1)]
            return coarse.dum * through / section(coarse, coarse_depth)
        on_faces = (a * fine.dvm * section(fine, depth))[..., self.rows.argmax(1), :]
        through = on_faces @ self.columns.T
        return coarse.dvm * through / section(coarse, coarse_depth)

    def _blocks(self, count: int) -> Tensor:
        """On (coarse, fine): 1 where a fine row or column lies in a coarse one."""
        owners = (torch.arange(count) + self.factor - 1) // self.factor
        return torch.nn.functional.one_hot(owners).T.double()

    def _sum(self, a: Tensor) -> Tensor:
        return self.rows @ a @ self.columns.T

    def _mean(self, a: Tensor, weights: Tensor) -> Tensor:
        return self._sum(a * weights) / self._sum(weights).clamp_min(1e-30)

    def _centres(self, fine: Floats) -> Floats:
        inside = fine[1:-1].reshape(-1, self.factor).mean(axis=1)
        return np.pad(inside, 1, mode="reflect", reflect_type="odd")
