"""What a new user tries first: other spellings, and arguments in the wrong place."""

import datetime

import numpy as np
import pytest
import small
import xarray as xr
from synthetic import make_store, save

import halocline


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first-hour")
    store = save(make_store(), folder / "ocean.zarr")
    make_store(count=4)[["zos"]].drop_attrs(deep=False).to_netcdf(folder / "raw.nc")
    model = small.train(store, folder / "model")
    halocline.forecast(model, store, folder / "forecast.nc", starts="2001-02-25", days=1).close()
    return folder


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("forecast ocean.zarr model --out f.nc --starts 2001 --days 1", "model is a model, and"),
        ("verify forecast.nc ocean.zarr --out scores", "forecast.nc is a forecast, and"),
        ("verify ocean.zarr model --out scores", "model is a model, and a forecast"),
        ("inspect model", "model is a model, not data"),
        ("train raw.nc --out other", "one file, not a Zarr folder"),
        ("forecast model ocean.zarr --out f.nc --starts 2002 --days 1", "2001-01-01 to 2001-03-01"),
    ],
)
def test_a_misplaced_argument_is_named(folder, command, monkeypatch, line, cause):
    monkeypatch.chdir(folder)
    status, printed = command(*line.split())
    assert (status, cause in printed) == (2, True), printed


def test_the_ocean_needs_no_option(folder, tmp_path, command):
    assert command("prepare", folder / "raw.nc", "--out", tmp_path / "a.zarr")[0] == 0
    same = halocline.prepare(folder / "raw.nc", tmp_path / "b.zarr")
    xr.testing.assert_identical(xr.open_zarr(tmp_path / "a.zarr"), xr.open_zarr(same))


def test_a_tilde_is_the_home_folder(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.chdir(tmp_path)
    (folder / "settings.yaml").write_text("network: {width: 8}")
    halocline.train("~/ocean.zarr", "~/at-home", config="~/settings.yaml", set="training.steps=2")
    options = {"starts": "2001-02-25", "days": 1, "members": 2}
    made = halocline.forecast("~/at-home", "~/ocean.zarr", "~/at-home.zarr", **options)
    plain = halocline.forecast(folder / "at-home", "~/ocean.zarr", "~/plain.zarr", **options)
    xr.testing.assert_equal(made, plain)
    halocline.verify("~/ocean.zarr", "~/at-home.zarr", "~/home-scores", report=False)
    halocline.observe("~/ocean.zarr", "~/seen.csv", period="2001-01-01", set={"profiles": 1})
    assert {"home-scores", "seen.csv"} <= {path.name for path in folder.iterdir()}
    assert not list(tmp_path.iterdir())
    with pytest.raises(halocline.HaloclineError, match="overlaps the input"):
        halocline.forecast(
            "persistence", "~/ocean.zarr", folder / "ocean.zarr", overwrite=True, **options
        )


@pytest.mark.parametrize(
    "starts",
    [
        datetime.date(2001, 1, 3),
        np.datetime64("2001-01-03"),
        make_store(count=3)["time"][-1],
        make_store(count=3, calendar="noleap")["time"][-1:],
    ],
)
def test_starts_may_be_dates(folder, tmp_path, starts):
    store = folder / "ocean.zarr"
    made = halocline.forecast("persistence", store, tmp_path / "f.zarr", starts=starts, days=1)
    assert list(made["init_time"].values) == [np.datetime64("2001-01-03")]


def test_a_tilde_is_home_only_before_a_slash(folder, tmp_path, command, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(folder))
    (tmp_path / "~draft.nc").write_bytes((folder / "raw.nc").read_bytes())
    assert command("inspect", "~draft.nc")[0] == 0
    assert command("verify", "~/ocean.zarr", "mine=~/forecast.nc", "--out", "scores")[0] == 0
    assert "\nmine," in (tmp_path / "scores" / "scores.csv").read_text()
