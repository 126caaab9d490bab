"""The ocean model itself: it starts an ocean and advances it."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from halocline.physics import scheme
from halocline.physics.basin import Basin, Parameters
from halocline.physics.compilation import Compiled
from halocline.physics.external import External, Held, plan_runs, substeps
from halocline.physics.metrics import Metrics
from halocline.physics.operators import as_cells
from halocline.physics.seawater import density
from halocline.physics.state import Ocean, Surface

STEPS_PER_CHECKPOINT = 4


class Core:
    """Batched and differentiable, in the precision and on the device that it is given.

    Gradients reach the state, the surface fluxes, and any tensor of `basin` or `parameters`.
    """

    def __init__(
        self,
        basin: Basin,
        parameters: Parameters,
        dtype: torch.dtype = torch.float32,
        device: torch.device | str = "cpu",
        compiled: bool = False,
    ) -> None:
        self.basin, self.dtype, self.device = basin, dtype, torch.device(device)
        self.fsm, self.dum, self.dvm = map(self.convert, (basin.fsm, basin.dum, basin.dvm))
        self.solved = self.convert(basin.fsm * basin.interior)
        """1 in the wet cells inside the ring."""
        self.h, self.area = self.convert(basin.h), self.convert(basin.dx * basin.dy)
        self.dz = self.convert(basin.dz[:, None, None])
        self._depth = self.convert(-basin.zz[:, None, None] * basin.h)
        self.metrics = Metrics(basin, parameters, self.convert)
        self.parameters = parameters
        self.compiled = compiled

        def part(function: Callable[..., Any], *more: bool) -> Callable[..., Any]:
            fixed = (self.metrics, parameters, *more)
            return (
                Compiled(function, fixed, len(self.metrics.h))
                if compiled
                else partial(function, *fixed)
            )

        self._lateral_forces = part(scheme.lateral_forces)
        self._internal_mode = part(scheme.internal_mode)
        alike = cache(lambda renews, _length: part(substeps, renews))
        self._runs = [
            (alike(renews, len(run.end_weights)), run)
            for run, renews in plan_runs(parameters, self.fsm)
        ]

    def convert(self, a: Tensor) -> Tensor:
        return a.to(self.device, self.dtype if a.is_floating_point() else a.dtype).contiguous()

    def density(self, t: Tensor, s: Tensor) -> Tensor:
        return self.fsm * density(t, s, self._depth, self.parameters)

    def depth_mean(self, layers: Tensor) -> Tensor:
        return (layers * self.dz).sum(1)

    def with_increments(self, o: Ocean, u: Tensor, v: Tensor, t: Tensor, s: Tensor) -> Ocean:
        """Both time levels move alike, or leapfrog would turn the change into an oscillation."""
        return o._replace(
            u=o.u + u,
            ub=o.ub + u,
            v=o.v + v,
            vb=o.vb + v,
            t=o.t + t,
            tb=o.tb + t,
            s=o.s + s,
            sb=o.sb + s,
            rho=self.density(o.t + t, o.s + s),
        )

    def cold_start(self, u: Tensor, v: Tensor, t: Tensor, s: Tensor, el: Tensor) -> Ocean:
        """An ocean with both time levels alike and hardly any turbulence."""
        p, basin = self.parameters, self.basin
        u, v, t, s, el = map(self.convert, (u, v, t, s, el))
        ua, va, none = self.depth_mean(u), self.depth_mean(v), torch.zeros_like(el)
        length = 0.1 * (self.h + el)[:, None].expand(-1, len(basin.z), -1, -1)
        q2b = torch.full_like(length, p.small)
        q2 = q2b * self.convert(basin.z[:, None, None] > -1)
        mixing = length * p.small**0.5
        return Ocean(
            *(u, u, v, v, t, t, s, s),
            *(self.density(t, s), torch.zeros_like(t) + p.aam_init, torch.zeros_like(length)),
            *(q2, q2b, q2 * length, q2b * length, mixing, mixing, mixing),
            *(el, el, el, el, none, ua, ua, va, va, none, none, none, none),
        )

    def advance(
        self,
        ocean: Ocean,
        surface: Surface | Callable[[int], Surface],
        steps: int,
        *,
        cold: bool = False,
        recompute: bool | None = None,
    ) -> Ocean:
        """`steps` later. `surface` is steady, or a function of the step, counted from 0.

        The first step from a `cold` start moves only the external mode. With `recompute`, a
        backward pass keeps every few states and computes the rest again. That is the default
        when eager; a compiled core keeps no more than one state for each step anyway.
        """
        shapes = [field.shape for field in ocean]
        ocean = ocean.map(lambda field: self._flat(field, len(field)))
        batch = len(ocean.el)

        def flat(air: Surface) -> Surface:
            return Surface(*(self._flat(f.expand(batch, *self.fsm.shape), batch) for f in air))

        steady = flat(surface(0) if callable(surface) else surface)

        def run(first: int, last: int, ocean: Ocean) -> Ocean:
            for step in range(first, last):
                air = flat(surface(step)) if callable(surface) else steady
                ocean = self._step(ocean, air, cold and step == 0)
            return ocean

        keeps_less = torch.is_grad_enabled() and (
            not self.compiled if recompute is None else recompute
        )
        for first in range(0, steps, STEPS_PER_CHECKPOINT):
            stretch = partial(run, first, min(first + STEPS_PER_CHECKPOINT, steps))
            ocean = (
                checkpoint(stretch, ocean, use_reentrant=False) if keeps_less else stretch(ocean)
            )
        return Ocean(
            *(
                field[..., : self.fsm.numel()].reshape(shape)
                for field, shape in zip(ocean, shapes, strict=True)
            )
        )

    def _flat(self, field: Tensor, batch: int) -> Tensor:
        return as_cells(self.convert(field).reshape(batch, -1, *self.fsm.shape))

    def _step(self, o: Ocean, air: Surface, external_only: bool) -> Ocean:
        forces = self._lateral_forces(o, air)
        none, held = torch.zeros_like(o.el), Held(*forces[5:])
        external = External(o.el, o.elb, o.ua, o.uab, o.va, o.vab, *forces[3:5], *[none] * 4)
        for substeps_of, run in self._runs:
            external = substeps_of(external, held, run)
        layered = {} if external_only else self._internal_mode(o, air, forces, external)._asdict()
        return scheme.with_external(o._replace(aam=forces.aam, **layered), external)
