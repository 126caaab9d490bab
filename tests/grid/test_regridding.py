import shutil
import subprocess

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from made_up_sources import coordinate, prepared, saved, tilted

from halocline.grid.horizontal import Grid
from halocline.grid.native import NativeGrid, ascending_longitude
from halocline.grid.regridding import ANY_WET, HALF_WET, Regridder
from halocline.grid.targets import Region, gaussian_grid, regular_grid

GLOBE = Region(0, 360, -90, 90)


def regrid(source, target, values, least_wet=ANY_WET):
    values = values.astype(np.float32)
    return Regridder.between(source, target, ~np.isnan(values))(values, least_wet)


def native(grid):
    return NativeGrid(grid.lat, grid.lon)


def smooth(lat, lon):
    lat, lon = np.radians(lat), np.radians(lon)
    return np.cos(lat) * np.sin(lon) + np.sin(lat)


def tilted_globe(degrees=3):
    grid = regular_grid(degrees, GLOBE)
    return NativeGrid(*tilted(grid.lat, grid.lon, 31)), grid.area


@given(st.sampled_from([4, 7.5, 10, 45]), st.integers(12, 30))
def test_coarsening_preserves_the_area_mean(degrees, rows):
    source, target = gaussian_grid(2 * rows), regular_grid(degrees, GLOBE)
    edges = np.r_[-90, source.lat_edges[1:-1], 90]
    area = np.diff(np.sin(np.radians(edges)))[:, None] * np.ones(source.shape)
    values = np.random.default_rng(rows).normal(size=source.shape) + source.lat[:, None] / 30
    result = regrid(native(source), target, values)
    assert np.average(result, weights=target.area) == pytest.approx(
        np.average(values, weights=area), abs=2e-4
    )


@pytest.mark.parametrize("curvilinear", [False, True])
def test_land_and_uncovered_cells_never_leak_into_the_water(curvilinear):
    lat, lon = np.arange(10.25, 20, 0.5), np.arange(-5.25, 5, 0.5)
    source = NativeGrid(*tilted(lat, lon + 20, 5)) if curvilinear else NativeGrid(lat, lon + 20)
    salinity = np.full(source.shape, 35.0)
    salinity[5:14, 5:14] = np.nan
    result = regrid(source, regular_grid(2, Region(0, 40, 0, 30)), salinity, HALF_WET)
    assert np.nanmin(result) == pytest.approx(35) == np.nanmax(result)
    assert 15 <= np.isfinite(result).sum() <= 26  # 85 square degrees of water in cells of 4


def test_curvilinear_cells_tile_the_sphere_even_at_its_poles():
    source, area = tilted_globe()
    target = regular_grid(5, GLOBE)
    weights = Regridder.between(source, target, np.ones(source.shape, bool)).weights
    np.testing.assert_allclose(weights.sum(axis=1), 1, atol=0.02)
    own_area = (target.area.ravel() @ weights).reshape(source.shape)
    away_from_poles = abs(source.lat) < 70
    away_from_poles[:8] = away_from_poles[-8:] = False  # nor those of the source
    np.testing.assert_allclose(own_area[away_from_poles], area[away_from_poles], rtol=0.01)


@pytest.mark.parametrize("degrees", [1, 5])
@pytest.mark.parametrize("source", [native(regular_grid(3, GLOBE)), tilted_globe()[0]])
def test_a_smooth_field_has_no_stripe_at_the_seam(source, degrees):
    target = regular_grid(degrees, GLOBE)
    lat, lon = (source.lat, source.lon) if source.curvilinear else (source.lat[:, None], source.lon)
    result = regrid(source, target, smooth(lat, lon))
    np.testing.assert_allclose(result, smooth(target.lat[:, None], target.lon), atol=0.06)


def test_refining_interpolates_and_leaves_no_steps():
    source = Grid(np.arange(0.0, 10, 2), np.arange(-6.0, 6, 2))
    target = Grid(np.arange(1.0, 7, 0.25), np.arange(355.0, 362, 0.25))
    result = regrid(native(source), target, source.lat[:, None] + 3 * source.lon)
    np.testing.assert_allclose(result, target.lat[:, None] + 3 * (target.lon - 360), atol=1e-5)


def test_repeated_columns_and_rows_count_once():
    source, target = tilted_globe(6)[0], regular_grid(10, GLOBE)
    values = np.random.default_rng(0).normal(size=source.shape)
    corners = source.corners()
    rows, columns = np.r_[: source.shape[0], -2], np.r_[-1, : source.shape[1], 0]
    halo = np.ix_(rows, columns)
    padded = NativeGrid(source.lat[halo], source.lon[halo], corners[:, *halo])
    np.testing.assert_allclose(
        regrid(padded, target, values[halo]), regrid(source, target, values), atol=1e-5
    )


@given(st.integers(-720, 720), st.integers(2, 34))
def test_longitudes_do_not_depend_on_their_convention(west, count):
    lon = west + 10.0 * np.arange(count)
    shuffled = np.random.default_rng(count).permutation(lon)
    tidy, order = ascending_longitude(shuffled % 360)
    np.testing.assert_array_equal(tidy, ascending_longitude(shuffled)[0])
    np.testing.assert_array_equal(tidy % 360, shuffled[order] % 360)
    np.testing.assert_array_equal(np.diff(tidy), 10)


def cdo_remapped(path, store, folder):
    if not shutil.which("cdo"):
        pytest.skip("needs the program cdo")
    template = store[["cell_area"]].assign(store[["lat_bnds", "lon_bnds"]].reset_coords())
    grid = saved(template.drop_encoding(), folder / "grid.nc")
    subprocess.run(["cdo", "-s", f"remapcon,{grid}", path, folder / "cdo.nc"], check=True)
    return xr.load_dataset(folder / "cdo.nc", decode_times=False)["tos"].values


def test_gaussian_to_regular_agrees_with_cdo(tmp_path):
    grid = gaussian_grid(24)
    values = np.random.default_rng(0).normal(15, 3, (1, *grid.shape))
    values[:, 10:25, 20:47] = np.nan
    lat = coordinate("lat", grid.lat, "degrees_north", bounds="lat_bnds")
    ocean = xr.Dataset(
        {
            "tos": (("time", "lat", "lon"), values, {"units": "degC"}),
            "lat_bnds": (("lat", "bnds"), np.c_[grid.lat_edges[:-1], grid.lat_edges[1:]]),
        },
        {
            "time": coordinate("time", [0.0], "days since 2000-01-01"),
            "lat": lat,
            "lon": coordinate("lon", grid.lon, "degrees_east"),
        },
    )
    path = saved(ocean, tmp_path / "gaussian.nc")
    store = prepared(tmp_path, path, grid=10)
    wet = store["mask_tos"].values
    expected = cdo_remapped(path, store, tmp_path)
    np.testing.assert_allclose(store["tos"].values[:, wet], expected[:, wet], atol=1e-4)


def test_a_real_tripolar_grid_agrees_with_cdo(tmp_path, shared_data):
    path = shared_data / "samples" / "nemo_eorca1_tos.nc"
    store = prepared(tmp_path, path, grid=2)
    wet = store["mask_tos"].values
    errors = abs(store["tos"].values - cdo_remapped(path, store, tmp_path))[:, wet]
    assert wet[-1].all()  # the Arctic has no hole
    assert errors.max() < 0.02
    assert errors.mean() < 5e-4


def test_a_real_tripolar_grid_keeps_its_area(shared_data):
    cells = xr.load_dataset(shared_data / "samples" / "mom6_om4_tripolar_area.nc")
    source = NativeGrid(cells["lat"].values.astype(float), cells["lon"].values.astype(float))
    target = regular_grid(2, GLOBE)
    weights = Regridder.between(source, target, cells["areacello"].values > 0).weights
    area = target.area.ravel() @ weights.sum(axis=1) * (6378 / 6371) ** 2  # MOM6's radius
    assert area == pytest.approx(3.611109e14, rel=5e-4)


@pytest.mark.parametrize("grid", [gaussian_grid(2), gaussian_grid(48), regular_grid(5, GLOBE)])
def test_the_areas_of_a_global_grid_sum_to_the_sphere(grid):
    assert grid.area.sum() == pytest.approx(4 * np.pi * 6_371_000**2, rel=1e-12)
