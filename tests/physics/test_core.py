import pytest
import torch
from basins import advanced, gyre, island

from halocline.cases.seamount import seamount
from halocline.physics import Basin, Core, Surface
from halocline.physics.vertical import mix


def test_a_closed_basin_keeps_its_volume():
    case = island()
    ocean, area = advanced(case, 20), case.basin.dx * case.basin.dy
    assert ocean.el.abs().max() > 1e-3
    assert abs((ocean.el * area).sum() / area.sum()) < 1e-15


def test_the_heat_content_changes_by_the_surface_flux():
    case, steps = island(), 30
    b = case.basin

    def heat(o):
        return (o.t * b.dz[:, None, None] * (b.h + o.et) * b.dx * b.dy).sum()

    core, start = case.core(torch.float64), advanced(case, 30)
    lost = heat(start) - heat(core.advance(start, case.surface, steps))
    expected = (case.surface.wtsurf * b.dx * b.dy).sum() * steps * case.parameters.dti
    assert float(lost) == pytest.approx(float(expected), rel=0.02)


def test_a_run_in_two_parts_equals_an_unbroken_one():
    case = seamount(9, 7, (1, 2, 3))
    resumed = case.core(torch.float64).advance(advanced(case, 3), case.surface, 2)
    torch.testing.assert_close(resumed, advanced(case, 5), rtol=0, atol=0)


def test_each_ocean_of_a_batch_has_its_own_varying_forcing():
    case = island()
    core = case.core(torch.float64)
    strengths = torch.tensor([1.0, -2.0])[:, None, None]

    def weather(strength):
        return lambda step: Surface(*(flux * strength * step for flux in case.surface))

    both = core.advance(
        case.ocean.map(lambda a: torch.cat([a, a])), weather(strengths), 4, cold=True
    )
    alone = case.ocean
    for step in range(4):
        alone = core.advance(alone, weather(-2.0)(step), 1, cold=step == 0)
    torch.testing.assert_close(both.map(lambda a: a[1:]), alone, rtol=1e-12, atol=1e-18)
    assert not torch.allclose(both.u[0], both.u[1])


def test_open_sides_in_the_south_and_north_mirror_those_in_the_west_and_east():
    case = seamount(9, 7, (1, 2, 3, 4))
    b, o, air = case.basin, case.ocean.map(lambda a: a.mT), case.surface
    mirrored = Basin(
        *(b.z, b.zz, b.dy.T, b.dx.T, b.h.T, -b.cor.T, b.rmean.mT, b.tclim.mT, b.sclim.mT),
        outside={"south": b.outside["west"], "north": b.outside["east"]},
    )
    core = Core(mirrored, case.parameters, torch.float64)
    start = core.cold_start(o.v, o.u, o.t, o.s, o.el)
    ours = core.advance(start, Surface(air.wvsurf.T, air.wusurf.T, air.wtsurf.T), 6, cold=True)
    theirs = advanced(case, 6)
    for name, twin in {"u": "v", "v": "u", "t": "t", "el": "el", "km": "km", "q2": "q2"}.items():
        torch.testing.assert_close(
            getattr(ours, name).mT, getattr(theirs, twin), rtol=1e-8, atol=1e-12
        )


@pytest.mark.parametrize(("isplit", "ispadv"), [(7, 1), (12, 12), (13, 6), (4, 9)])
def test_any_split_of_the_substeps_converges_on_the_same_flow(isplit, ispadv):
    def flow(isplit, ispadv):
        changes = {"parameters": {"dte": 600 / isplit, "isplit": isplit, "ispadv": ispadv}}
        return advanced(gyre(**changes), 4).ua

    usual = flow(10, 5)
    assert 0 < (flow(isplit, ispadv) - usual).abs().max() < 0.01 * usual.abs().max()


def test_mixing_solves_its_system_and_has_the_right_gradient():
    generator = torch.Generator().manual_seed(0)
    mass, exchange, unmixed = (
        torch.rand(rows, 3, generator=generator, dtype=torch.float64).requires_grad_()
        for rows in (5, 4, 5)
    )
    links = torch.diag(exchange[:, 1], 1) + torch.diag(exchange[:, 1], -1)
    matrix = torch.diag(mass[:, 1] + links.sum(1)) - links
    expected = torch.linalg.solve(matrix, (mass * unmixed)[:, 1])
    torch.testing.assert_close(mix(mass, exchange, unmixed)[:, 1], expected)
    assert torch.autograd.gradcheck(mix, (mass, exchange, unmixed))


def test_uniform_salinity_stays_uniform_in_32_bits():
    case = gyre(**{"initial.salinity": 35})
    assert not advanced(case, 10, torch.float32).s.any()


def test_the_masks_are_exposed():
    core = island().core()
    assert core.fsm[3].tolist() == [0, 1, 1, 1, 0, 0, 1, 1, 1, 0]
    assert core.dum[3].tolist() == [0, 0, 1, 1, 0, 0, 0, 1, 1, 0]
    assert core.dvm[:, 4].tolist() == [0, 0, 1, 0, 0, 1, 1, 0]


@pytest.mark.parametrize(("isplit", "ispadv"), [(30, 5), (30, 8), (13, 6), (7, 3)])
def test_a_compiled_part_always_gets_the_shapes_that_it_was_compiled_for(
    monkeypatch, isplit, ispadv
):
    shapes = []

    def watched(function, fixed, cells):
        shapes.append(seen := set())

        def call(*groups):
            seen.add(tuple(a.shape for group in groups for a in group))
            return function(*fixed, *groups)

        return call

    monkeypatch.setattr("halocline.physics.core.Compiled", watched)
    case = island()
    core = Core(case.basin, case.parameters._replace(isplit=isplit, ispadv=ispadv), compiled=True)
    core.advance(case.ocean, case.surface, 1)
    assert set(map(len, shapes)) == {1}
