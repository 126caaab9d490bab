"""The same ocean gives the same store however it was saved."""

import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from made_up_sources import LON, coordinate, plain_ocean, prepared, saved

from halocline import HaloclineError
from halocline.data.sources import short_cuts
from halocline.data.sources.files import open_files
from halocline.data.sources.hints import Hints
from halocline.data.sources.source import Source
from halocline.data.sources.units import conversion

STATE = ["zos", "thetao", "so", "uo", "vo"]
REGION = {"lat": 50 + np.arange(8) / 12, "lon": -0.5 + np.arange(12) / 12}


def converted(ocean, **changes):
    for name, (units, scale, offset) in changes.items():
        values = ocean[name].variable.astype(float) * scale + offset
        ocean = ocean.assign({name: (values.dims, values.data, {"units": units})})
    return ocean


def relabelled(ocean, name, change):
    return ocean.assign_coords(
        {name: ocean[name].variable.to_base_variable().copy(data=change(ocean[name].values))}
    )


def encoded(ocean, **encoding):
    for name in STATE:
        ocean[name].encoding = dict(encoding)
    return ocean


def packed(ocean):
    for name in STATE:
        offset = float(np.floor(ocean[name].min()))
        ocean[name].encoding = {
            "dtype": "i2", "scale_factor": 2.0**-10, "add_offset": offset, "_FillValue": -32767,
        }  # fmt: skip
    return ocean


def by_standard_name(ocean):
    ocean["thetao"].attrs["standard_name"] = "sea_water_potential_temperature"
    ocean["depth"].attrs["standard_name"] = "depth"
    return ocean.rename(thetao="var1", lat="row", lon="column", depth="k", time="when")


def land_by_mask(ocean):
    wet = ocean["so"].isel(time=0, drop=True).notnull()
    return ocean.fillna(3.0).assign(tmask=wet.astype("i1").drop_attrs())


def two_dimensional_positions(ocean):
    lat, lon = xr.broadcast(ocean["lat"], ocean["lon"])
    ocean = ocean.drop_vars(["lat", "lon"]).rename(lat="y", lon="x")
    return ocean.assign_coords(nav_lat=(("y", "x"), lat.values), nav_lon=(("y", "x"), lon.values))


def time_in_32_bits(ocean):
    ocean["time"].encoding = {"units": "seconds since 1970-01-01", "dtype": "f4"}
    return ocean


WAYS = {
    "model names": lambda o: o.rename(thetao="votemper", so="salt", zos="SSH", uo="U", vo="V"),
    "capitals": lambda o: o.rename({name: name.upper() for name in o.variables}),
    "standard names": by_standard_name,
    "axes reversed": lambda o: o.transpose("lon", "lat", "depth", "time"),
    "all descending": lambda o: o.isel({dim: slice(None, None, -1) for dim in o.dims}),
    "shuffled": lambda o: o.isel(time=[3, 0, 5, 1, 4, 2], depth=[1, 2, 0]),
    "heights": lambda o: relabelled(o, "depth", np.negative),
    "from -180": lambda o: relabelled(o, "lon", lambda x: (x + 180) % 360 - 180).sortby("lon"),
    "from 0": lambda o: relabelled(o, "lon", lambda x: x % 360).sortby("lon"),
    "past 360": lambda o: relabelled(o, "lon", lambda x: x + 360),
    "repeats": lambda o: o.isel(lon=[*range(12), 0, 1], lat=[*range(8), 7], time=[0, *range(6)]),
    "other units": lambda o: converted(
        o,
        thetao=("Kelvin", 1, 273.15),
        so=("kg/kg", 1e-3, 0),
        zos=("cm", 100, 0),
        uo=("centimeter/s", 100, 0),
        depth=("cm", 100, 0),
    ),
    "other spellings": lambda o: converted(
        o, thetao=("degrees_C", 1, 0), so=("PSU", 1, 0), zos=("METERS", 1, 0), uo=("m s**-1", 1, 0)
    ),
    "no units": lambda o: converted(o, thetao=("", 1, 273.15)).drop_attrs(),
    "packed": packed,
    "fill of 1e20": lambda o: encoded(o, _FillValue=1e20),
    "undeclared fill": lambda o: o.fillna(9.96921e36),
    "undeclared -999": lambda o: o.fillna(-999),
    "undeclared -99.9": lambda o: o.fillna(-99.9),
    "undeclared -1e10": lambda o: o.fillna(-1e10),
    "land as zero": lambda o: o.fillna(0),
    "zero kelvin": lambda o: converted(o, thetao=("K", 1, 273.15)).fillna(0),
    "packed zero": lambda o: encoded(
        o.fillna(0), dtype="i4", scale_factor=1e-6, add_offset=7.0000003, _FillValue=-(2**31)
    ),
    "land by mask": land_by_mask,
    "32-bit coordinates": lambda o: time_in_32_bits(
        o.assign_coords({name: o[name].astype("f4") for name in ("lat", "lon", "depth")})
    ),
    "2-D positions": two_dimensional_positions,
    "fixed maps": lambda o: o.assign(
        mdt=o["zos"].isel(time=0, drop=True).assign_attrs(standard_name="sea_surface_height"), crs=0
    ),
    "spare dimension": lambda o: o.expand_dims(member=1),
}
WAYS_OF_COORDINATES = ["from 0", "past 360", "repeats", "32-bit coordinates", "2-D positions"]


@pytest.fixture(scope="module")
def ocean_and_store(request, tmp_path_factory):
    ocean = plain_ocean(**(REGION if getattr(request, "param", "") == "region" else {}))
    return ocean, prepared(tmp_path_factory.mktemp("clean"), ocean)


def test_a_tidy_ocean_passes_unchanged(ocean_and_store):
    ocean, store = ocean_and_store
    for name in [*STATE, "time", "depth"]:
        np.testing.assert_array_equal(store[name], ocean[name])
    np.testing.assert_array_equal(store["depth_bnds"], [[0, 10], [10, 30], [30, 70]])
    xr.testing.assert_identical(ocean, plain_ocean(lat=ocean.lat.values, lon=ocean.lon.values))


@pytest.mark.parametrize(
    ("ocean_and_store", "way"),
    [("globe", way) for way in WAYS] + [("region", way) for way in WAYS_OF_COORDINATES],
    indirect=["ocean_and_store"],
)
def test_the_store_does_not_depend_on_how_the_file_was_saved(way, ocean_and_store, tmp_path):
    ocean, expected = ocean_and_store
    store = prepared(tmp_path, saved(WAYS[way](ocean.copy(deep=True)), tmp_path / "ocean.nc"))
    xr.testing.assert_allclose(store, expected, rtol=0, atol=4e-5)
    xr.testing.assert_identical(store.drop_vars(STATE), expected.drop_vars(STATE))


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_files_of_any_format_may_split_times_and_variables(ocean_and_store, tmp_path):
    ocean, expected = ocean_and_store
    late = WAYS["all descending"](WAYS["model names"](ocean.isel(time=slice(3, None))))
    files = [
        saved(late, tmp_path / "a.zarr", zarr_format=3, consolidated=False),
        saved(ocean.isel(time=0), tmp_path / "b.nc", format="NETCDF3_CLASSIC"),
        saved(ocean[STATE[:2]].isel(time=[1, 2, 3]), tmp_path / "c.zarr", zarr_format=2),
        ocean[STATE[2:]].isel(time=[1, 2]).chunk(time=1),
    ]
    xr.testing.assert_identical(prepared(tmp_path, files), expected)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize(
    ("file", "options", "layout"),
    [
        *(
            ("ocean.zarr", {"zarr_format": number}, {"chunks": chunks})
            for number in (2, 3)
            for chunks in [(1, 3, 8, 12), (4, 5, 8, 16), (1, 2, 3, 12)]
        ),
        ("ocean.nc", {}, {"contiguous": True}),
        ("ocean.nc", {}, {"zlib": True, "shuffle": False}),
        ("ocean.nc", {"unlimited_dims": ["time"]}, {"zlib": True, "chunksizes": (4, 2, 3, 5)}),
        ("ocean.nc", {}, {"zlib": True, "fletcher32": True}),
        ("ocean.nc", {"format": "NETCDF3_64BIT"}, {}),
    ],
)
def test_short_cuts_to_large_arrays_read_the_same_values(
    file, options, layout, tmp_path, monkeypatch
):
    ocean = plain_ocean()[["thetao", "so"]]
    ocean["so"][2] = np.nan  # a chunk that is never written
    packing = {"dtype": "i2", "scale_factor": 2.0**-10, "_FillValue": -1}
    path = saved(
        ocean, tmp_path / file, encoding={"thetao": layout | packing, "so": layout}, **options
    )
    monkeypatch.setattr(short_cuts, "LARGE_BYTES", 1)
    so = Source.scan(open_files(path, Hints()), Hints()).fields["so"]
    held = [so.read([record]) for record in range(6)]  # none may overwrite another
    np.testing.assert_array_equal(np.concatenate(held), ocean["so"])
    np.testing.assert_array_equal(so.read([0, 5], 2), ocean["so"][[0, 5], :2])
    xr.testing.assert_identical(prepared(tmp_path, path), prepared(tmp_path, ocean))


@pytest.mark.parametrize(
    ("found", "wanted", "scale"),
    [
        ("Kg/m2/s", "kg m-2 s-1", 1),
        ("CM/S", "m s-1", 0.01),
        ("ms-1", "m s-1", 1),
        ("Wm-2", "W m-2", 1),
        ("MJ m-2 s-1", "W m-2", 1e6),
        ("mW m-2", "W m-2", 1e-3),
        ("hpa", "Pa", 100),
        ("Newton meter-2", "Pa", 1),
        ("fraction (between 0 and 1)", "1", 1),
    ],
)
def test_units_as_producers_spell_them(found, wanted, scale):
    assert conversion(found, wanted) == (scale, 0, False)


def test_loading_the_units_logs_nothing():
    script = (
        "import logging; logging.basicConfig(level='INFO')\n"
        "from halocline.data.sources.units import conversion\n"
        "assert conversion('cm', 'm').scale == 0.01"
    )
    assert not subprocess.run(
        [sys.executable, "-c", script], capture_output=True, check=True
    ).stderr


@pytest.mark.parametrize(("name", "units", "scale"), [("zos", "", 100), ("so", "1", 1e-3)])
def test_values_that_suggest_other_units_are_named(name, units, scale, tmp_path, caplog):
    prepared(tmp_path, converted(plain_ocean()[[name]], **{name: (units, scale, 0)}))
    assert f"--units {name}=UNITS" in caplog.text


@pytest.mark.parametrize(
    ("given", "calendar"), [("gregorian", "julian"), ("365.0 days in every year", "noleap")]
)
def test_model_years_keep_their_dates(given, calendar, tmp_path):
    time = coordinate("time", np.arange(6.0), "days since 0001-02-01", calendar=given)
    store = prepared(tmp_path, plain_ocean()[["zos"]].assign_coords(time=time))
    assert store["time"].dt.calendar == calendar
    assert store["time"].dt.day.values.tolist() == [1, 2, 3, 4, 5, 6]


def test_one_deep_level_is_no_surface_temperature(tmp_path):
    ocean = plain_ocean()[["thetao"]]
    assert "thetao" in prepared(tmp_path, ocean.isel(depth=2))
    assert "tos" in prepared(tmp_path, ocean.isel(depth=0))


def test_another_variable_takes_the_land_of_the_ocean(tmp_path):
    ocean = plain_ocean()[["zos"]]
    store = prepared(tmp_path, ocean.assign(chl=ocean["zos"].fillna(-1)))
    np.testing.assert_array_equal(store["chl"], ocean["zos"])


@pytest.mark.parametrize("calendar", ["noleap", "360_day", "julian"])
def test_calendars_survive(calendar, tmp_path):
    dates = xr.date_range("0004-02-27", periods=6, calendar=calendar, use_cftime=True)
    store = prepared(tmp_path, saved(plain_ocean().assign_coords(time=dates), tmp_path / "o.nc"))
    assert list(store["time"].values) == list(dates)


def test_a_lone_surface_temperature_is_tos_and_other_variables_keep_their_names(tmp_path):
    surface = plain_ocean().isel(depth=0, drop=True)
    ocean = surface[["thetao"]].rename(thetao="temp").fillna(0)
    ocean["chl"] = surface["uo"].fillna(0).assign_attrs(units="mg m-3")
    ocean["aice"] = (101 * surface["uo"]).where(surface["uo"] > 0.5).assign_attrs(units="%")
    store = prepared(tmp_path, ocean)
    np.testing.assert_array_equal(store["tos"], surface["thetao"])
    np.testing.assert_array_equal(store["chl"], surface["uo"])
    ice = (1.01 * surface["uo"]).where(~(surface["uo"] <= 0.5), 0).clip(0, 1)
    np.testing.assert_allclose(store["siconc"], ice, rtol=1e-6)
    assert store["siconc"].attrs["limits"] == [0, 1]


@pytest.mark.parametrize(
    ("spoil", "message", "remedy"),
    [
        (lambda o: converted(o, thetao=("degC", 1, 273.15)), "mislabelled", {"units": "thetao=K"}),
        (lambda o: converted(o, zos=("blorp", 1, 0)), "--units zos=", {"units": {"zos": "m"}}),
        (
            lambda o: o.assign_coords(time=("time", np.arange(6.0), {"units": "days"})),
            "no origin",
            {"units": "time=days since 2001-01-01"},
        ),
        (
            lambda o: o.rename(lat="a", lon="b").drop_attrs(),
            "--rename NAME=lat",
            {"rename": ["a=lat", "b=lon"]},
        ),
    ],
)
def test_what_is_ambiguous_is_refused_with_an_option_that_settles_it(
    spoil, message, remedy, tmp_path
):
    path = saved(spoil(plain_ocean()), tmp_path / "ocean.nc")
    with pytest.raises(HaloclineError, match=rf"(?s)ocean\.nc.*{message}"):
        prepared(tmp_path, path)
    settled = prepared(tmp_path, path, **remedy)
    xr.testing.assert_allclose(settled, prepared(tmp_path, plain_ocean()), atol=4e-5)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (plain_ocean(start="2001-01-06"), "both hold 2001-01-06, with different values"),
        (plain_ocean(2, "2001-01-07T12"), "2001-01-07T12:00:00 is out of step"),
        (plain_ocean(start="2002", lon=LON + 1), "differ in their grids"),
        (plain_ocean(start="2002").convert_calendar("noleap"), "differ in their calendars"),
        (plain_ocean().isel(depth=[]), "is empty"),
        (plain_ocean(start="2002").expand_dims(member=2), "dimension 'member' of 2"),
    ],
)
def test_files_that_contradict_each_other_are_refused(second, message, tmp_path):
    with pytest.raises(HaloclineError, match=message):
        prepared(tmp_path, [plain_ocean(), second])
