"""Figures of lines: scores against lead, drift and spectra."""

import math
from itertools import product

import numpy as np
import xarray as xr
from matplotlib import ticker
from matplotlib.axes import Axes

from halocline.data.layout import Layout
from halocline.grid.horizontal import Floats
from halocline.report import style
from halocline.report.lines import (
    LAYERS_SHOWN,
    MOST_COLUMNS,
    channel_panels,
    line_panels,
    paired_axes,
    paired_shape,
    plot,
    tick_leads,
    tidy,
)
from halocline.report.style import Plate
from halocline.verification import headlines
from halocline.verification.comparison import BASELINES, CLIMATOLOGY
from halocline.verification.metrics import ratio
from halocline.verification.regions import GLOBAL
from halocline.verification.summary import ESTIMATE, METRICS

MOST_WITH_BANDS = 4
"""More bands than this hide each other, so only the leading pair keeps them."""


def score_by_lead(scores: xr.Dataset, metric: str, label: str, note: str = "") -> Plate:
    """The paper's figure 2: surface fields above, then a column for each layered variable."""
    estimates = scores[[metric + suffix for suffix in ESTIMATE]].sel(region=GLOBAL)
    exists = estimates[metric].notnull().any(["channel", "lead_days"])
    lines = style.line_styles(scores, climatology=True)
    lines = {name: line for name, line in lines.items() if exists.sel(forecast=name)}
    banded = list(lines)
    if len(headlines.forecast_names(scores)) > MOST_WITH_BANDS:
        banded = [*headlines.leading_pair(scores), *BASELINES]
    figure, panels = channel_panels(
        estimates.sel(forecast=list(lines)), lines, label, "Lead (days)"
    )
    for at, axes in panels:
        if METRICS[metric].units:
            axes.set_title(headlines.channel_labels(at)[0])
        tick_leads(axes, at["lead_days"].values)
        values, lows, highs = at.to_dataarray("estimate").values
        for name, value, low, high in zip(lines, values, lows, highs, strict=True):
            band = (low, high) if name in banded else None
            plot(axes, at["lead_days"].values, value, lines[name], band)
        if metric == "spread_ratio":
            axes.axhline(1, color="black", linewidth=0.6)
        axes.set_ylim(_limits(metric, values, climate_last=CLIMATOLOGY in lines))
    caption = note or f"{label} over the whole domain, weighted by area."
    if len(panels) < scores.sizes["channel"]:
        caption += " The top, middle and deepest layers are shown."
    if estimates[f"{metric}_low"].notnull().any():
        whose = "" if len(banded) >= len(lines) else f" of {banded[0]}, {banded[1]} and baselines"
        seeds = " and for seeds" if "seeds" in scores.coords else ""
        caption += (
            f" Shading is the 95% interval{whose}, allowing for correlation between starts{seeds}."
        )
    if CLIMATOLOGY in lines:
        caption += " Where climatology is not seen, it is above the panel."
    return Plate(f"{label} against lead", caption, figure)


def eddy_energy(scores: xr.Dataset) -> Plate:
    lines = style.line_styles(scores, climatology=False)
    energies = scores[["eke", "truth_eke"]].sel(region=GLOBAL, forecast=list(lines))
    energies = energies.dropna("channel", how="all", subset=["truth_eke"])
    layers = style.spread_evenly(energies.sizes["channel"], LAYERS_SHOWN)
    figure, grid = line_panels((1, len(layers)), [("truth", style.TRUTH_LINE), *lines.items()])
    for column, layer in enumerate(layers):
        at = energies.isel(channel=layer)
        axes = grid.add(0, column, headlines.channel_labels(at)[0].replace("uo", "Currents"))
        tick_leads(axes, at["lead_days"].values)
        tidy(axes, "" if column else "Eddy kinetic energy (m² s⁻²)")
        plot(axes, at["lead_days"].values, at["truth_eke"].values, style.TRUTH_LINE)
        for line, values in zip(lines.values(), at["eke"].values, strict=True):
            plot(axes, at["lead_days"].values, values, line)
        axes.set(xlabel="Lead (days)", ylim=(0, 1.15 * axes.dataLim.y1 or 1))
    flow = "climatology's" if scores.attrs["climatology"] else "truth's own"
    caption = (
        f"The kinetic energy of departures from the {flow} mean flow, over the whole domain. A "
        "forecast that damps its eddies falls below the truth, as the mean of an ensemble does."
    )
    return Plate("Eddy kinetic energy", caption, figure)


def rank_histograms(scores: xr.Dataset) -> Plate:
    """For the top layers, at the first lead and the one in focus."""
    shares = headlines.top_layers(scores)["rank_histogram"].dropna("forecast", how="all")
    lines = style.line_styles(scores, climatology=False)
    lines = {name: lines[name] for name in shares["forecast"].values}
    days = list(
        dict.fromkeys([headlines.headline_days(scores)[0], scores.attrs["focus_lead_days"]])
    )
    labels = headlines.channel_labels(shares)
    bands = math.ceil(len(labels) / MOST_COLUMNS)
    shape = (bands * len(days), min(len(labels), MOST_COLUMNS))
    figure, grid = line_panels(shape, list(lines.items()))
    for (index, label), (row, day) in product(enumerate(labels), enumerate(days)):
        band, column = divmod(index, MOST_COLUMNS)
        title = label if headlines.over_time(scores) else f"{label}, day {day:.4g}"
        axes = grid.add(band * len(days) + row, column, title)
        tidy(axes, "" if column else "Frequency over flat")
        axes.axhline(1, color="black", linewidth=0.6)
        at = shares.isel(channel=index).sel(lead_days=day).values
        for line, own in zip(lines.values(), at, strict=True):
            own = own[np.isfinite(own)]
            axes.stairs(own * len(own), np.linspace(0, 1, len(own) + 1), baseline=None, **line)
        axes.set(
            xticks=[0, 0.5, 1], xlabel="Share of members below", ylim=(0, 1.15 * axes.dataLim.y1)
        )
    caption = (
        "How often the truth takes each rank among the members, by area. Flat is reliable, a U has "
        "too little spread, a dome too much, and a slope is a bias."
    )
    return Plate("Rank histograms", caption, figure)


def drift(scores: xr.Dataset, layout: Layout) -> Plate:
    lines = style.line_styles(scores, climatology=False)
    scores = scores.sel(forecast=list(lines))
    variables = headlines.channels_by_variable(scores)
    volumes = _volumes(layout)
    figure, grid = line_panels(paired_shape(len(variables)), list(lines.items()))
    for index, (name, own) in enumerate(variables.items()):
        at = scores[["bias", "spatial_spread", "truth_spatial_spread"]].isel(channel=own)
        weights = [volumes[channel] for channel in at["channel"].values]
        bias = np.average(at["bias"].sel(region=GLOBAL).values, axis=1, weights=weights)
        spread = ratio(at["spatial_spread"].values, at["truth_spatial_spread"].values).mean(axis=1)
        title = style.with_units(name, at["units"].values[0])
        upper, lower = paired_axes(
            grid, index, title, ("Drift of the mean", "Drift of the spread (%)")
        )
        for axes, values in ((upper, bias), (lower, 100 * (spread - 1))):
            tick_leads(axes, at["lead_days"].values)
            axes.axhline(0, color="black", linewidth=0.6)
            for line, value in zip(lines.values(), values, strict=True):
                plot(axes, at["lead_days"].values, value, line)
        lower.set_xlabel("Lead (days)")
    caption = (
        "Above: the forecast's mean over the whole domain minus the truth's. Below: the standard "
        "deviation of its maps relative to the truth's, averaged over layers. A rollout that fades "
        "falls below 0, and one that grows unstable rises above it."
    )
    return Plate("Drift", caption, figure)


def spectra(scores: xr.Dataset) -> Plate:
    lines = style.line_styles(scores, climatology=False)
    top = headlines.top_layers(scores).sel(forecast=list(lines))
    top = top[["spectrum", "truth_spectrum", "error_spectrum"]]
    waves = top["wavelength"].values
    legend = [("truth", style.TRUTH_LINE), *lines.items()]
    figure, grid = line_panels(paired_shape(top.sizes["channel"]), legend)
    for index, title in enumerate(headlines.channel_labels(top)):
        at = top.isel(channel=index)
        truth = at["truth_spectrum"].values
        labels = ("Truth and errors (log₁₀)", "Forecast over truth")
        upper, lower = paired_axes(grid, index, title, labels)
        plot(upper, waves, _log(truth), style.TRUTH_LINE)
        lower.axhline(1, **style.TRUTH_LINE)
        spectra = zip(
            lines.values(), at["spectrum"].values, at["error_spectrum"].values, strict=True
        )
        for line, power, error_power in spectra:
            plot(upper, waves, _log(error_power), line)
            plot(lower, waves, ratio(power, truth), line)
        for axes in (upper, lower):
            axes.set_xscale("log")
            axes.set_xticks(waves[-1] * 2 ** np.arange(np.log2(waves[0] / waves[-1]) + 0.5))
            axes.xaxis.set(major_formatter="{x:.3g}", minor_locator=ticker.NullLocator())
            axes.invert_xaxis()
        _ratio_scale(lower)
        lower.set_xlabel("Wavelength (° longitude)")
    caption = (
        f"Zonal spectra of the top layer {headlines.when(scores)}, from "
        "stretches of open water. Above: the truth, and the error of each forecast; scales where "
        "they meet are not predicted. Below: each forecast's own spectrum over the truth's; under "
        "1 is blurring, and over 1 is noise."
    )
    return Plate("Spatial spectra", caption, figure)


def _limits(metric: str, values: Floats, climate_last: bool) -> tuple[float, float]:
    """Set by the lines, since one wide interval or a poor climatology would flatten the rest."""
    if metric == "acc":
        return 1 - 1.25 * (1 - np.nanmin(values, initial=0.9999)), 1
    least = float(metric == "spread_ratio")
    top = np.nanmax(values[:-1] if climate_last else values, initial=least)
    return 0, 1.25 * values[values <= 1.5 * top].max(initial=least) or 1


def _ratio_scale(axes: Axes) -> None:
    """Logarithmic and centred on 1, so that half and double lie equally far from it."""
    low, high = axes.dataLim.intervaly
    reach = max(high, 1 / max(low, 1e-3), 1.1)
    tick = float(f"{reach:.2g}")
    axes.set(yscale="log", ylim=(reach**-1.2, reach**1.2))
    axes.set_yticks([1 / tick, 1, tick], [f"1/{tick:g}", "1", f"{tick:g}"])
    axes.yaxis.set_minor_locator(ticker.NullLocator())


def _log(power: Floats) -> Floats:
    return np.log10(np.where(power > 0, power, np.nan))


def _volumes(layout: Layout) -> dict[str, float]:
    """The wet volume of each channel; for a surface field, its area."""
    thickness = np.diff(layout.depth_bounds).ravel()
    return {
        channel.name: area * (1 if channel.level is None else thickness[channel.level])
        for channel, area in zip(layout.channels, layout.area @ layout.wet, strict=True)
    }
