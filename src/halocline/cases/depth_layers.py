"""The core's state as a store holds it: at the centres of cells, on layers of fixed depth."""

import numpy as np
import torch
from torch import Tensor

from halocline.cases.case import Fluxes
from halocline.cases.fluxes import FORCING
from halocline.data.layout import Layout
from halocline.data.variables import Variable, in_order
from halocline.grid.horizontal import Floats, Grid
from halocline.physics import Basin, Core, Ocean
from halocline.stepping.protocol import Fields

LEAST_WATER = 0.5
"""The share of a layer that must be above the bed for it to be wet, except at the top."""

STATE = (
    Variable("zos", "state", "m", "Sea surface height", "sea_surface_height_above_geoid"),
    *(
        Variable(name, "state", units, meaning, standard_name, layered=True)
        for name, units, meaning, standard_name in (
            ("thetao", "degC", "Potential temperature", "sea_water_potential_temperature"),
            ("so", "1e-3", "Salinity", "sea_water_salinity"),
            ("uo", "m s-1", "Eastward velocity", "eastward_sea_water_velocity"),
            ("vo", "m s-1", "Northward velocity", "northward_sea_water_velocity"),
        )
    ),
)


def store_layout(basin: Basin, grid: Grid, edges: Floats | None = None) -> Layout:
    """Without the ring. By default the layers are those of the deepest column."""
    edges = -basin.z.numpy() * float(basin.h.max()) + 0 if edges is None else edges
    h, sea = basin.h.numpy()[1:-1, 1:-1], basin.fsm.numpy()[1:-1, 1:-1] > 0
    needed = np.append(0, edges[1:-1] + LEAST_WATER * np.diff(edges)[1:])
    reached = int((needed <= h.max()).sum())
    edges, wet = edges[: reached + 1], sea & (h >= needed[:reached, None, None])
    return Layout(
        grid=Grid(grid.lat[1:-1], grid.lon[1:-1]),
        state=STATE,
        masks={variable.name: wet if variable.layered else sea for variable in STATE},
        forcing=tuple(sorted(FORCING, key=lambda variable: in_order(variable.name))),
        depth=(edges[1:] + edges[:-1]) / 2,
        depth_bounds=np.c_[edges[:-1], edges[1:]],
    )


class DepthLayers:
    """Converts between a core's fields and those of a `store_layout`."""

    def __init__(self, core: Core, layout: Layout) -> None:
        self.core, basin = core, core.basin
        cells = torch.from_numpy(np.flatnonzero(np.pad(layout.columns, 1)))
        levels = -basin.z[:, None] * basin.h.flatten()[cells]
        tops, bottoms = torch.tensor(layout.depth_bounds).T[..., None, None]
        shared = torch.minimum(bottoms, levels[1:]) - torch.maximum(tops, levels[:-1])
        shared = shared.clamp_min(0)
        shared *= torch.from_numpy(layout.masks["thetao"][:, layout.columns])[:, None]
        self.cells = core.convert(cells)
        # Both are on (depth layer, sigma layer, point).
        self.to_depth = core.convert(shared / shared.sum(1, keepdim=True).clamp_min(1e-30))
        self.to_sigma = core.convert(shared / shared.sum(0, keepdim=True).clamp_min(1e-30))
        names = [variable.name for variable in layout.forcing]
        self.flux_order = [names.index(variable.name) for variable in FORCING]

    def show(self, o: Ocean) -> Fields:
        p = self.core.parameters
        u, v = (o.u + o.u.roll(-1, -1)) / 2, (o.v + o.v.roll(-1, -2)) / 2
        layered = self._points(torch.stack([o.t + p.tbias, o.s + p.sbias, u, v], dim=1))
        on_depths = torch.einsum("lkp,bvkp->bpvl", self.to_depth, layered).flatten(2)
        return torch.cat([self._points(o.el)[..., None], on_depths], dim=-1).float()

    def add(self, o: Ocean, increment: Fields) -> Ocean:
        """Moves both time levels, and the external mode with the depth mean."""
        core, increment = self.core, self.core.convert(increment)
        layered = increment[..., 1:].unflatten(-1, (4, -1))
        t, s, u, v = self._maps(torch.einsum("lkp,bpvl->vbkp", self.to_sigma, layered))
        u, v = core.dum * (u + u.roll(1, -1)) / 2, core.dvm * (v + v.roll(1, -2)) / 2
        el, ua, va = self._maps(increment[..., 0]), core.depth_mean(u), core.depth_mean(v)
        mean_flow = {"ua": ua, "uab": ua, "utb": ua * (core.h + core.h.roll(1, -1)) / 2}
        mean_flow |= {"va": va, "vab": va, "vtb": va * (core.h + core.h.roll(1, -2)) / 2}
        mean_flow |= dict.fromkeys(("el", "elb", "et", "etb", "egb"), el)
        moved = {name: getattr(o, name) + change for name, change in mean_flow.items()}
        return core.with_increments(o._replace(**moved), u, v, t, s)

    def fluxes(self, forcing: Tensor) -> Fluxes:
        """From a store's forcing, on (batch, point, forcing)."""
        return self._maps(self.core.convert(forcing)[..., self.flux_order].mT)

    def _points(self, maps: Tensor) -> Tensor:
        return maps.flatten(-2)[..., self.cells]

    def _maps(self, points: Tensor) -> Tensor:
        empty = points.new_zeros(*points.shape[:-1], self.core.h.numel())
        return empty.index_copy(-1, self.cells, points).unflatten(-1, self.core.h.shape)
