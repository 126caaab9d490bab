"""The report: what it says, what it holds, and what a browser makes of it."""

import html
import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from browser import CHROMIUM, open_page
from cmocean import cm
from made_up_forecasts import make_ensemble, make_forecast, score, truth_as_forecast, with_currents
from synthetic import REGIONAL, make_store

import halocline
from halocline.data.store import FLAGS, Store
from halocline.grid.horizontal import Grid
from halocline.report import scorecard, verdict
from halocline.report.viewer import viewer_data
from halocline.verification.comparison import Comparison
from halocline.verification.forecast_file import ForecastFile

PLAIN = (
    *("rmse_by_lead", "acc_by_lead", "scorecard", "rmse_maps", "spatial_correlations"),
    *("drift", "spectra", "mesh_imprint", "sigma"),
)
AWKWARD = "_$\\x$ </script><b>&"
TIMES = {"starts": range(370, 410, 4), "leads": [1, 2, 3]}
SIGMA = {"channels": ["zos", "so_0", "so_1"], "matrix": [[1, 0, 0], [0, 1, 0.5], [0, 0.5, 1]]}


@pytest.fixture(scope="module")
def store():
    return make_store(420)


@pytest.fixture(scope="module")
def forecasts(store):
    attrs = {
        "sigma": json.dumps(SIGMA),
        "boundary": "outer.zarr",
        "model_settings": "loss: <mse>",
        "training_period": "2001/2002-01-07",
    }
    return {
        "control": make_forecast(store, 0.6, **TIMES).assign_attrs(attrs),
        AWKWARD: make_forecast(store, 0.3, seed=1, **TIMES),
    }


@pytest.fixture(scope="module")
def report(store, forecasts, tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    halocline.verify(store, forecasts, out, climatology="2001")
    return out


def figure_names(folder):
    return {path.stem for path in (folder / "figures").iterdir()}


def figure_texts(folder, name):
    return list(ElementTree.parse(folder / "figures" / f"{name}.svg").getroot().itertext())


def test_the_page_leads_with_the_verdict_and_holds_every_figure(report):
    page = (report / "report.html").read_text()
    sections = re.findall(r'<(?:header|section) id="([\w-]+)"', page)
    assert sections[:3] == ["verdict", "scorecard", "maps"]
    assert sections[-1] == "settings"
    assert sections[3:-1] == [f"{name}-figure" for name in PLAIN]
    assert figure_names(report) == set(PLAIN)
    assert "control: 1 of 10 starts lie in" in html.unescape(page)
    assert "control was given its rim by outer.zarr" in page
    assert "Condition number: 3." in page


def test_names_and_settings_stay_text(report):
    page = (report / "report.html").read_text()
    assert "<b>" not in page
    assert "<mse>" not in page
    assert "loss: <mse>" in html.unescape(page)
    for name in ("rmse_by_lead", "scorecard", "spatial_correlations"):
        assert AWKWARD in figure_texts(report, name)


def test_names_stay_text_with_ensembles_observations_and_regions(store, tmp_path):
    seen = halocline.observe(store, tmp_path / "seen.nc", period="2001-01", types=["ssh"])
    ensemble = make_ensemble(store, members=2, starts=[0, 4, 8], leads=[1, 2])[["zos"]]
    regions = {"<i>box": (0, 180, -50, 50)}
    halocline.verify(store, {AWKWARD: ensemble}, tmp_path, observations=seen, regions=regions)
    page = (tmp_path / "report.html").read_text()
    assert not re.search("<[bi]>", page)
    for words in (f"The spread of {AWKWARD} is", f"the skill ratio of {AWKWARD} is", "<i>box"):
        assert words in html.unescape(page)
    for name in ("crps_by_lead", "spread_by_lead", "rank_histograms", "observation_rmse"):
        assert AWKWARD in figure_texts(tmp_path, name)


def test_names_stay_text_in_a_report_on_analyses(tmp_path):
    truth, other = make_store(5), make_store(5, seed=1)
    halocline.verify(truth, {AWKWARD: other}, tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "<b>" not in page
    assert f"{AWKWARD} over persistence" in html.unescape(page)
    assert AWKWARD in figure_texts(tmp_path, "errors_over_time")


def test_a_format_that_is_not_kept_is_refused_before_the_work(store, forecasts, tmp_path):
    with pytest.raises(halocline.HaloclineError, match="pdf, png or both"):
        halocline.verify(store, forecasts, tmp_path, figure_formats=["jpg"])


def test_one_start_and_lead_of_a_surface_field_in_a_small_sea(tmp_path):
    store = make_store(5, grid=REGIONAL)
    halocline.verify(
        store, truth_as_forecast(store, [0], [1])[["zos"]], tmp_path, figure_formats=["pdf"]
    )
    left_out = {"acc_by_lead", "spatial_correlations", "drift", "sigma"}
    assert figure_names(tmp_path) == set(PLAIN) - left_out
    assert (tmp_path / "figures" / "rmse_maps.pdf").read_bytes().startswith(b"%PDF")
    text = (tmp_path / "report.html").read_text().partition('<section id="maps">')[0]
    assert "no intervals or significance marks" in text
    assert "because no climatology was given" in text
    assert not re.search(r"\bnan\b", text)


def test_many_unequal_forecasts_over_a_long_rollout(store, tmp_path):
    long = make_forecast(store, starts=[0, 100, 390], leads=range(1, 61))[["zos", "so"]].isel(
        depth=[0]
    )
    forecasts = {f"seed {seed}": long + seed / 100 for seed in range(11)}
    forecasts["short"] = long[["zos"]].isel(lead_time=[4, 9])
    halocline.verify(store, forecasts, tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "At day 60 the skill ratio of seed 0" in page
    assert page.count('<div class="card"') == 12 + 11


def test_pools_stand_in_for_their_seeds_with_ensembles_and_eddies(store, tmp_path):
    currents = with_currents(store)[["uo", "vo", "mask_uo", "mask_vo", *FLAGS, "depth_bnds"]]
    forecasts = {
        f"{name}-{seed}": make_ensemble(currents, error, seed=seed, leads=[1, 2]).isel(depth=[0])
        for name, error in (("mse", 0.8), ("other", 0.4))
        for seed in range(2)
    }
    halocline.verify(currents, forecasts, tmp_path, pools={"mse": "mse-*", "other": "other-*"})
    top = (tmp_path / "report.html").read_text().partition('<section id="maps">')[0]
    assert "other ranks first of 2" in top
    assert "other is significantly better than mse" in top
    assert "means over 2 seeds" in top
    assert "mse-1" not in top
    assert {"crps_by_lead", "spread_by_lead", "rank_histograms", "eke_by_lead"} < figure_names(
        tmp_path
    )


@pytest.mark.parametrize(
    ("error", "words"),
    [(0.2, r"8\d% less error than persistence\."), (3, r"3\.\d+ times the error of persistence\.")],
)
def test_the_headline_says_how_good_the_forecast_is(store, error, words):
    assert re.search(words, verdict.headline(score(store, make_forecast(store, error, leads=[1]))))


def test_the_verdict_and_scorecard_claim_only_what_is_significant(store):
    good, twin, poor = (make_forecast(store, e, seed) for seed, e in enumerate([0.5, 0.5, 0.7]))
    for other, words, marks in (
        (twin, "cannot be told apart from", 0),
        (poor, "is significantly worse than", 1),
    ):
        scores = score(store, {"good": good, "other": other})
        assert f"other {words} good" in list(verdict.findings(scores))[-1]
        assert scorecard.build(scores, "other", "good").sign.mean() == pytest.approx(
            marks, abs=0.15
        )
    assert "significantly better in 7 of 7 channels" in next(verdict.findings(scores))


@pytest.mark.parametrize(("budget", "thinned"), [(900_000, False), (140_000, True)])
def test_the_maps_fit_their_budget_even_for_noise(budget, thinned):
    store = make_store(15, grid=Grid(np.linspace(20, 50, 60), np.linspace(0, 50, 100)))
    file = ForecastFile.open(make_forecast(store, starts=[0], leads=range(1, 14)))
    comparison = Comparison.of(Store.open(store), {"forecast": file})
    labels = {channel.name: str(channel) for channel in comparison.layout.channels}
    data = viewer_data(comparison, labels, budget)
    assert 0.5 * budget < len(json.dumps(data)) < budget
    assert data["thinned"] == thinned
    assert data["days"][data["firstLead"]] == 10


CHOOSE = """(async (choices) => {
  for (const [id, index] of Object.entries(choices)) {
    const menu = document.getElementById(id);
    menu.selectedIndex = index;
    menu.dispatchEvent(new Event("change", { bubbles: true }));
  }
  const maps = document.getElementById("maps");
  while (maps.ariaBusy === "true") await new Promise(requestAnimationFrame);
  return [...document.querySelectorAll("canvas")].map((canvas) =>
    [...canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data]);
})(%s)"""


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on the PATH")
def test_in_a_browser_the_chosen_maps_are_drawn_offline(report, store, forecasts, tmp_path):
    with open_page(report / "report.html", tmp_path) as page:
        choices = {"forecast": 1, "variable": 1, "depth": 2, "lead": 1, "pair": 1}
        canvases = page.evaluate(CHOOSE % json.dumps(choices))
        texts = page.evaluate(
            "[...document.querySelectorAll('.maps figure')].map(f => f.innerText)"
        )
        cards = page.evaluate(
            "[...document.querySelectorAll('.card')].map(c => c.checkVisibility())"
        )
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert not page.reported("Runtime.exceptionThrown")
        urls = [sent["request"]["url"] for sent in page.reported("Network.requestWillBeSent")]
    assert [url for url in urls if not url.startswith("data:")] == [
        (report / "report.html").as_uri()
    ]
    assert np.flatnonzero(cards).tolist() == [1]
    assert texts[0].startswith("Truth: thetao at 125 m, day 2")
    assert texts[1].startswith(AWKWARD)
    assert "°C" in texts[2]

    truth, forecast = (
        fields["thetao"].values[-1, 1, 2, ::-1]
        for fields in (truth_as_forecast(store, **TIMES), forecasts[AWKWARD])
    )
    expected = ((truth, cm.thermal), (forecast, cm.thermal), (forecast - truth, cm.balance))
    for canvas, text, (values, colours) in zip(canvases, texts, expected, strict=True):
        pixels, wet = np.reshape(canvas, (*values.shape, 4)), ~np.isnan(values)
        np.testing.assert_array_equal(pixels[..., 3] > 0, wet)
        # Read the map back through its own colour bar, as a reader would.
        low, _, high = text.replace("−", "-").split("\n")[-3:]
        palette = colours(np.linspace(0, 1, 256), bytes=True)
        levels = abs(pixels[wet][:, None] - palette).sum(axis=-1).argmin(axis=-1)
        low, high = float(low), float(high)
        shown = low + (high - low) * levels / 255
        np.testing.assert_allclose(shown, values[wet].clip(low, high), atol=0.02 * (high - low))
