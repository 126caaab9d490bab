from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.interpolate import RegularGridInterpolator
from synthetic import GLOBAL, REGIONAL, make_layout

from halocline.data.layout import Layout
from halocline.data.observations.operator import Operator
from halocline.data.observations.stencils import locate
from halocline.data.observations.table import Observations
from halocline.data.variables import Variable

LAYOUT = make_layout()


def at(variable, lat, lon, depth=0.0):
    return Observations.of(variable, time=0, lat=lat, lon=lon, depth=depth, value=0, error=1)


def anywhere(count=2000):
    random = np.random.default_rng(0)
    lat, lon, depth = random.uniform([-75, -400, 0], [75, 400, 200], (count, 3)).T
    return at(random.choice(["zos", "tos", "thetao", "so"], count), lat, lon, depth)


def ocean(layout=LAYOUT, batch=()):
    return np.random.default_rng(1).normal(size=(*batch, *layout.wet.shape)).astype(np.float32)


def test_open_water_matches_scipy_across_the_seam():
    layout = replace(LAYOUT, masks={name: wet | True for name, wet in LAYOUT.masks.items()})
    rows, fields = anywhere(), ocean(layout)
    rows = rows[rows.variable == "so"]
    maps = np.pad(layout.unpack(fields, layout.state[2]), [(0, 0), (0, 0), (1, 1)], mode="wrap")
    oracle = RegularGridInterpolator((layout.depth, GLOBAL.lat, np.arange(-10, 371, 20)), maps)
    expected = oracle(np.c_[rows.depth.clip(5, 125), rows.lat, rows.lon % 360])
    np.testing.assert_allclose(locate(rows, layout).sample(fields), expected, atol=1e-5)


def test_land_never_reaches_a_result_and_constants_survive():
    stencils = locate(anywhere(), LAYOUT)
    constants = np.array([-1, 20, 20, 20, 35, 35, 35], np.float32)
    seen = stencils.sample(np.where(LAYOUT.wet, constants, np.nan))
    expected = stencils.observations.variable.map({"zos": -1, "tos": 20, "thetao": 20, "so": 35})
    np.testing.assert_allclose(seen, np.asarray(expected, float), rtol=1e-6)
    assert (stencils.weights >= 0).all()
    assert stencils.observations.reasons().keys() == {"on land", "below the sea floor"}


def test_beside_a_coast_the_wet_neighbours_share_the_weight():
    # A quarter of a cell north and east of the centre at row 2, column 3. Row 3, column 4 is land.
    stencils = locate(at("zos", -45 + 15 / 4, 70 + 20 / 4), LAYOUT)
    fields = torch.zeros(LAYOUT.wet.shape, requires_grad=True)
    Operator(stencils)(fields).sum().backward()
    weights = LAYOUT.unpack(fields.grad.numpy(), LAYOUT.state[0])
    np.testing.assert_allclose(weights[2:4, 3:5], np.array([[9, 3], [3, np.nan]]) / 15, rtol=1e-6)
    assert LAYOUT.describe_point(stencils.column[0]) == "latitude -45, longitude 70"


def test_an_isthmus_separates_diagonal_neighbours():
    wet = np.ones(GLOBAL.shape, bool)
    wet[0, 1] = wet[1, 0] = False
    layout = Layout(GLOBAL, LAYOUT.state[:1], {"zos": wet})
    fields = ocean(layout)
    assert locate(at("zos", -70, 18), layout).sample(fields) == pytest.approx(fields[0, 0])


def test_rejections_are_counted_and_change_nothing_else():
    layout = make_layout(REGIONAL)
    good = at("thetao", [30.2, 35.7], [356.1, 3.7], [200, 0])
    bad = [
        at("thetao", 32, -1.5),
        at("so", 32, -0.5, 30),
        at("thetao", [29, 33], [0, 4.0]),
        at("thetao", 35, 0, 201),
        at("oxygen", 35, 0),
    ]
    stencils = locate(Observations.concatenate([*bad, good]), layout)
    assert stencils.observations.rejected == {
        ("thetao", "on land"): 1,
        ("so", "below the sea floor"): 1,
        ("thetao", "outside the domain"): 2,
        ("thetao", "below the deepest layer"): 1,
        ("oxygen", "variable not in the model"): 1,
    }
    fields = ocean(layout)
    np.testing.assert_array_equal(stencils.sample(fields), locate(good, layout).sample(fields))
    checked = stencils.reject(np.array([True, False]), "background check")
    assert checked.observations.reasons().total() == 7
    assert checked.sample(fields) == stencils.sample(fields)[1:]


def test_surface_temperature_and_the_top_layer_stand_in_for_each_other():
    assert locate(at("tos", 60, 30), LAYOUT).channel.tolist() == [1]
    wet = LAYOUT.masks["zos"]
    tos = Variable("tos", "state", "degC")
    both = replace(LAYOUT, state=(*LAYOUT.state, tos), masks={**LAYOUT.masks, "tos": wet})
    assert locate(at(["tos", "thetao"], 60, 30), both).channel.tolist() == [7, 1]
    shallow = locate(at("thetao", 60, 30, [1, 50]), Layout(GLOBAL, (tos,), {"tos": wet}))
    assert shallow.observations.depth.tolist() == [1]


def test_a_deep_current_is_not_compared_with_a_model_of_the_surface():
    state = (Variable("zos", "state", "m"), Variable("uo", "state", "m s-1"))
    layout = Layout(GLOBAL, state, dict.fromkeys(("zos", "uo"), LAYOUT.masks["zos"]))
    kept = locate(at(["zos", "uo", "uo"], 60, 30, [500, 500, 1]), layout).observations
    assert (kept.depth.tolist(), kept.reasons()) == ([500, 1], {"below the deepest layer": 1})


def test_tensors_match_arrays_and_pass_the_dot_product_test():
    stencils = locate(anywhere(), LAYOUT)
    fields = torch.tensor(ocean(batch=(2, 3)), dtype=torch.float64, requires_grad=True)
    seen = Operator(stencils)(fields)
    np.testing.assert_allclose(seen.detach(), stencils.sample(fields.detach().numpy()), atol=1e-12)
    probe = torch.randn(seen.shape, dtype=seen.dtype, generator=torch.Generator().manual_seed(0))
    (adjoint,) = torch.autograd.grad(seen, fields, probe)
    assert (adjoint * fields).sum().item() == pytest.approx((probe * seen).sum().item())
    assert not adjoint.numpy()[..., ~LAYOUT.wet].any()


def test_no_observations_give_no_values():
    stencils = locate(Observations.none("noleap"), LAYOUT)
    fields = torch.tensor(ocean(batch=(2,)), requires_grad=True)
    seen = Operator(stencils)(fields)
    seen.sum().backward()
    assert seen.shape == (2, 0)
    assert not fields.grad.any()
