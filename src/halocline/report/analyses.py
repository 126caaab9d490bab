"""The words, the table and the figures that only a report on analyses has."""

import math
from collections.abc import Iterator

import numpy as np
import xarray as xr
from cmocean import cm

from halocline.base.times import DAY, parse_duration, to_seconds
from halocline.data.layout import Layout
from halocline.grid.horizontal import Floats, Grid
from halocline.report import maps, style, tables, verdict
from halocline.report.lines import MOST_COLUMNS, channel_panels, line_panels, plot, tidy
from halocline.report.style import Plate
from halocline.verification import headlines
from halocline.verification.comparison import BASELINES
from halocline.verification.headlines import OBSERVED, UNOBSERVED

MOST_FINDINGS = 6

_FITS = {
    "background_rmse": ("observation minus background", {"color": "#0072b2"}),
    "analysis_rmse": ("observation minus analysis", {"color": "#e69f00"}),
    "expected": ("expected of the background", {"color": "#0072b2", "linestyle": "--"}),
    "assumed_error": ("observation error", {"color": "#555555", "linestyle": ":"}),
}


def headline(scores: xr.Dataset) -> str:
    name, reference = headlines.leading_pair(scores)
    if OBSERVED not in scores["group"] or UNOBSERVED not in scores["group"]:
        ratios = headlines.standing(scores, name, 0, reference).ratios
        if not ratios.size:
            return f"{reference} has no error here, so nothing can be ranked against it."
        return f"{name} has {verdict.error_change(ratios.mean().item())} {reference}."
    at = headlines.in_focus(scores).sel(forecast=name, reference=reference)["rmse_ratio"]
    seen, unseen = (verdict.error_change(at.sel(group=g).item()) for g in (OBSERVED, UNOBSERVED))
    unseen = unseen.removesuffix(" error than") if "%" in unseen else f"{unseen} {reference}"
    return f"{name} has {seen} {reference} in what was observed, and {unseen} in the rest."


def findings(scores: xr.Dataset) -> Iterator[str]:
    """What was scored, then a sentence on each pair."""
    spin_up = scores.attrs.get("spin_up")
    after = f", after a spin-up of {spin_up}" if spin_up else ""
    yield f"The scores are over {scores['n'].item()} times{after}."
    for name, reference in _pairs(scores)[:MOST_FINDINGS]:
        standing = headlines.standing(scores, name, 0, reference)
        sentence = f"Against {reference}, {name} {verdict.count(standing, scores, 0)}."
        if UNOBSERVED in scores["group"]:
            at = headlines.in_focus(scores).sel(
                forecast=name, reference=reference, group=UNOBSERVED
            )
            ratio = verdict.estimate(at, "rmse_ratio", ".2f")
            sentence += f" In the unobserved channels the ratio of their errors is {ratio}."
        yield sentence


def summaries(scores: xr.Dataset) -> Iterator[tables.Table]:
    at, pairs = headlines.in_focus(scores), _pairs(scores)
    ratios = [
        tables.estimates(at.sel(forecast=name, reference=reference), "rmse_ratio")
        for name, reference in pairs
    ]
    caption = (
        "The ratio of RMSEs, averaged over each group of channels. Lower is better. Brackets hold "
        "the 95% interval."
    )
    header = ["Channels", *(f"{name} over {reference}" for name, reference in pairs)]
    groups = at["group"].values
    yield tables.Table(caption, header, np.column_stack([groups, *ratios]).tolist())
    if scores.sizes["region"] > 1:
        name, reference = pairs[0]
        at = scores.sel(forecast=name, reference=reference, lead_days=0)
        rows = np.c_[groups, tables.estimates(at, "rmse_ratio", ".2f").T]
        header = ["Channels", *at["region"].values]
        yield tables.Table(f"{name} over {reference}, by region.", header, rows.tolist())


def errors_over_time(scores: xr.Dataset) -> Plate:
    lines, days = style.line_styles(scores, climatology=False), _days(scores)
    series = scores[[name for name in ("rmse_by_time", "spread_by_time") if name in scores]]
    figure, panels = channel_panels(series, lines, "RMSE", "Days")
    spin_up = parse_duration(scores.attrs["spin_up"]) / DAY if "spin_up" in scores.attrs else 0
    for at, axes in panels:
        if spin_up:
            axes.axvspan(0, spin_up, color="#eeeeee", linewidth=0)
        for name, line in lines.items():
            own = at.sel(forecast=name)
            plot(axes, days, own["rmse_by_time"].values, line)
            if "spread_by_time" in own:
                thin = line | {"linestyle": ":", "linewidth": 0.9}
                plot(axes, days, own["spread_by_time"].values, thin)
        top = at["rmse_by_time"].sel(forecast=headlines.forecast_names(scores)).fillna(0).max()
        axes.set_ylim(0, 1.25 * top.item() or 1)
    caption = f"RMSE over the whole domain in the days since {scores.attrs['origin']}."
    if "spread_by_time" in scores:
        caption += " Dotted lines are the spread of the members, which should match the error."
    if spin_up:
        caption += " The shaded spin-up is left out of the scores."
    return Plate("Errors over time", caption, figure)


def innovations(scores: xr.Dataset) -> Plate:
    at = _best(scores, "assimilated")
    at = at.isel(observed=at["assimilated"].sum("time") > 0)
    at["expected"] = np.hypot(at["background_spread"], at["assumed_error"])
    columns = min(at.sizes["observed"], MOST_COLUMNS)
    rows = math.ceil(at.sizes["observed"] / columns)
    figure, grid = line_panels((rows, columns), list(_FITS.values()))
    for index, name in enumerate(at["observed"].values):
        axes = grid.add(*divmod(index, columns), name)
        tidy(axes, "" if index % columns else "Root mean square")
        for fit, (_, line) in _FITS.items():
            plot(axes, _days(scores), at[fit].values[index], line)
        typical = np.nanmedian(at["background_rmse"].values[index])
        axes.set(xlabel="Days", ylim=(0, 2.5 * typical or 1))
    caption = (
        f"How closely {at['forecast'].item()} fits the observations that it assimilated, in their "
        "own units. In a well-tuned filter the background's misfit is the one expected from its "
        "spread and the observations' errors."
    )
    return Plate("Fit to the observations", caption, figure)


def coverage(scores: xr.Dataset, layout: Layout) -> Plate:
    at = _best(scores, "coverage")
    counts = at["coverage"].isel(observed=at["coverage"].sum(["lat", "lon"]) > 0)
    titles = [f"{own['observed'].item()}: {own.sum().item():,.0f}" for own in counts]
    rates = np.where(layout.columns, counts.values / scores.sizes["time"], np.nan)
    colours = cm.tempo.with_extremes(bad=style.LAND)
    figure = maps.magnitudes(
        layout.grid, rates, titles, ["per cell and time"] * len(rates), colours
    )
    caption = (
        f"The observations that {at['forecast'].item()} assimilated, over all depths: their total, "
        "and their mean number in each cell at each analysis. Land is grey."
    )
    return Plate("Observation coverage", caption, figure)


def increments(scores: xr.Dataset, grid: Grid) -> Plate:
    at = headlines.top_layers(_best(scores, "increment_map"))
    units = [style.pretty_units(units) for units in at["units"].values]
    figure = maps.magnitudes(
        grid, at["increment_map"].values, headlines.channel_labels(at), units, style.MAGNITUDE
    )
    caption = (
        f"The root mean square of the changes that {at['forecast'].item()} made to its background, "
        "in the top layers. Those of an unobserved variable come from its covariance with others."
    )
    return Plate("Increments", caption, figure)


def _pairs(scores: xr.Dataset) -> list[tuple[str, str]]:
    """The leading pair, then the others that involve no baseline."""
    compared = scores["rmse_ratio"].notnull().any(["region", "group", "lead_days"]).to_series()
    others = [pair for pair in compared.index[compared] if pair[1] not in BASELINES]
    return list(dict.fromkeys([headlines.leading_pair(scores), *others]))


def _best(scores: xr.Dataset, record: str) -> xr.Dataset:
    """The best of the analyses that have `record`."""
    held = scores[record].sel(forecast=headlines.ranking(scores)).dropna("forecast", how="all")
    return scores.sel(forecast=held["forecast"].values[0])


def _days(scores: xr.Dataset) -> Floats:
    seconds = to_seconds(scores["time"].values)
    return (seconds - seconds[0]) / DAY
