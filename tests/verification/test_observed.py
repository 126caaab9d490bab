"""Forecasts against observations."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from made_up_forecasts import make_forecast, score, truth_as_forecast
from synthetic import make_store, save

import halocline

# Variable, day of January, latitude, longitude, depth, and by how much the truth exceeds it.
SIGHTINGS = [
    ("zos", "02T00:00", 0, 30, 0, 3.0),
    ("zos", "02T11:00", 45, 30, 0, 1.0),
    ("zos", "05T13:00", 0, 50, 0, -2.0),
    ("zos", "03T00:00", 0, 50, 0, 5.0),
    ("tos", "06T00:00", 15, 250, 0, 0.5),
    ("thetao", "10T00:00", 15, 250, 30, -1.5),
]


@pytest.fixture(scope="module")
def store():
    return make_store()


@pytest.fixture(scope="module")
def sightings(store, tmp_path_factory):
    rows = [("2001-01-02", 0, 110, 0, "zos", 9.0, 0.1)]  # on the island
    for name, day, lat, lon, depth, miss in SIGHTINGS:
        field = store["zos" if name == "zos" else "thetao"]
        place = {"time": f"2001-01-{day}", "lat": lat, "lon": lon, "depth": depth}
        true = field.sel({dim: place[dim] for dim in field.dims}, method="nearest").item()
        rows.append((*place.values(), name, true - miss, 0.1))
    path = tmp_path_factory.mktemp("observed") / "sightings.csv"
    columns = ["time", "lat", "lon", "depth", "variable", "value", "error"]
    pd.DataFrame(rows, columns=columns).to_csv(path, index=False)
    return path


def test_each_observation_counts_once_at_the_nearest_valid_time(store, sightings):
    perfect = truth_as_forecast(store, starts=[0, 4, 8], leads=[1, 2])
    scores = score(store, perfect, observations=sightings).sel(forecast="forecast")
    assert scores["rmse"].max() == 0
    first = scores.sel(observation_lead_days=1, region="global")
    assert first["observation_channel"].values.tolist() == ["zos", "tos", "thetao_1"]
    assert first["observation_count"].values.tolist() == [3, 1, 1]
    np.testing.assert_allclose(first["observation_rmse"], [np.sqrt(14 / 3), 0.5, 1.5], rtol=1e-5)
    np.testing.assert_allclose(first["observation_bias"], [2 / 3, 0.5, -1.5], rtol=1e-5)
    tropics = scores["observation_mae"].sel(region="tropics", observation_channel="zos")
    np.testing.assert_allclose(tropics, [2.5, 5], rtol=1e-5)
    assert "1 on land" in scores.attrs["observation_source"]


def test_what_was_observed_from_too_few_starts_has_no_interval(store, sightings):
    forecast = make_forecast(store, starts=[0, 1, 4, 8], leads=[1])
    scores = score(store, forecast, observations=sightings).sel(region="global").squeeze()
    assert scores["observation_count"].values.tolist() == [4, 1, 1]
    for name in ("rmse", "bias_difference"):
        low = scores[f"observation_{name}_low"].sel(forecast="forecast")
        assert low.notnull().values.tolist() == [True, False, False]
    assert scores["observation_skill_ratio_low"].isnull().all()


def test_a_shorter_forecast_leaves_the_others_their_skill_ratio(store, sightings):
    long = make_forecast(store, starts=[0, 4, 8], leads=[1, 2])
    alone, beside = (
        score(store, forecasts, observations=sightings)["observation_skill_ratio"]
        for forecasts in ({"long": long}, {"long": long, "short": long.isel(lead_time=[0])})
    )
    xr.testing.assert_equal(alone.sel(forecast="long"), beside.sel(forecast="long"))


def test_a_real_forecast_needs_only_its_start_and_the_observations(store, command, tmp_path):
    halocline.observe(store, tmp_path / "seen.nc", period="2001-01")
    save(store.isel(time=[0]), tmp_path / "start.zarr")
    forecast = make_forecast(store, 0.2, starts=[0])
    forecast.to_netcdf(tmp_path / "real.nc")
    files = (tmp_path / "start.zarr", tmp_path / "real.nc", "--out", tmp_path / "out")
    status, printed = command("verify", *files, "--observations", tmp_path / "seen.nc")
    assert (status, "RMSE against observations" in printed) == (0, True), printed
    table = pd.read_csv(tmp_path / "out" / "scores.csv")
    rows = table.query("region == 'global' & metric == 'observation_rmse' & reference.isna()")
    with_truth = score(store, forecast, observations=tmp_path / "seen.nc")["observation_rmse"]
    np.testing.assert_allclose(rows["value"], with_truth.sel(region="global").values.ravel(), 1e-6)
    page = (tmp_path / "out" / "report.html").read_text()
    assert "all scores are against observations" in page
    assert 'id="observation_rmse-figure"' in page


def test_observations_of_another_time_are_refused(store, sightings):
    with pytest.raises(halocline.HaloclineError, match="observations"):
        score(store, make_forecast(store, starts=[30]), observations=sightings)
