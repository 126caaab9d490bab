"""Figures of matrices: Σ, spatial correlations and the scorecard."""

import math
import re
from collections.abc import Sequence
from itertools import groupby

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from halocline.grid.horizontal import Floats
from halocline.report import scorecard, style
from halocline.report.axes import PlainAxes
from halocline.report.style import Plate
from halocline.verification import headlines
from halocline.verification.forecast_file import Sigma

WEAKEST_CORRELATION = 0.05
"""A relative error means little where the true correlation is weaker than this."""
MOST_COLUMNS = 4

_ORDER = "Within a variable, layers deepen to the right and upwards."


def sigma(models: Sequence[tuple[list[str], Sigma]]) -> Plate:
    """The paper's figure 1, for each distinct Σ and the forecasts that share it."""
    figure, grid = _square_panels(len(models))
    conditions = []
    for index, (names, (channels, matrix)) in enumerate(models):
        title = " and ".join(names) if len(names) < 3 else f"{names[0]} and {len(names) - 1} more"
        axes = grid.add(*divmod(index, MOST_COLUMNS), title)
        variables = [re.sub(r"_\d+$", "", name) for name in channels]
        image = _draw_matrix(axes, matrix, variables, limit=1)
        if index == min(len(models), MOST_COLUMNS) - 1:
            style.add_colour_bar(axes, image, "Correlation")
        conditions.append(f"{np.linalg.cond(matrix):.3g}")
    caption = (
        "The correlation of tendencies between channels over the model's training period, which "
        f"the Mahalanobis loss inverts. {_ORDER} Condition number: {', '.join(conditions)}."
    )
    return Plate("Correlations of tendencies, Σ", caption, figure)


def spatial_correlations(scores: xr.Dataset) -> Plate:
    """The paper's figure 4."""
    names, variables = headlines.forecast_names(scores), scores["variable"].values.tolist()
    truth = scores["truth_spatial_correlation"].values
    strong = np.where(np.abs(truth) < WEAKEST_CORRELATION, np.nan, truth)
    errors = 100 * (scores["spatial_correlation"].sel(forecast=names).values - truth) / strong
    limit = style.robust_limit(errors)
    figure, grid = _square_panels(1 + len(names), gap=1.15)
    axes = grid.add(0, 0, "Truth\n")
    style.add_colour_bar(axes, _draw_matrix(axes, truth, variables, limit=1), "Correlation")
    for index, (name, error) in enumerate(zip(names, errors, strict=True), start=1):
        sizes = np.abs(error[np.isfinite(error) & ~np.eye(len(error), dtype=bool)])
        median = f"median size {np.median(sizes):.2g}%" if sizes.size else ""
        axes = grid.add(*divmod(index, MOST_COLUMNS), f"{name}\n{median}")
        image = _draw_matrix(axes, error, variables, limit)
        if index == min(len(names), MOST_COLUMNS - 1):
            style.add_colour_bar(axes, image, "Relative error (%)", extend="both")
    caption = (
        f"The mean correlation between the maps of each pair of channels {headlines.when(scores)}, "
        "and each forecast's "
        f"relative error in it: red is too strong, blue too weak. {_ORDER} Grey marks true "
        f"correlations below {WEAKEST_CORRELATION:g}."
    )
    return Plate("Spatial correlations between variables", caption, figure)


def scorecards(scores: xr.Dataset) -> Plate:
    """The page's scorecard for the best forecast and the leading pair, as a figure."""
    cards = [scorecard.build(scores, *pair) for pair in scorecard.leading_pairs(scores)]
    labels = headlines.channel_labels(scores)
    size = (max(0.24 * len(cards[0].days), 2.4), max(0.15 * len(labels), 0.8))
    margins = (0.25 + 0.06 * max(map(len, labels)), 0.45, 0.8, 0.45)
    figure, grid = style.panels((1, len(cards)), size, (1.0, 0), margins)
    for column, card in enumerate(cards):
        axes = grid.add(0, column, f"{card.forecast}\nagainst {card.reference}")
        colours = {"cmap": style.DIVERGING, "vmin": -card.limit, "vmax": card.limit}
        image = axes.imshow(card.change, aspect="auto", origin="upper", **colours)
        rows, leads = np.nonzero(card.sign)
        axes.scatter(leads, rows, s=9, c="white", edgecolors="black", linewidths=0.4)
        axes.set_xticks(range(len(card.days)), [f"{day:.3g}" for day in card.days])
        axes.set_yticks(*((range(len(labels)), labels) if column == 0 else ([], [])))
        axes.set_xlabel("Lead (days)")
        for edge in _edges(scores["variable"].values.tolist())[1:-1]:
            axes.axhline(edge, color="black", linewidth=0.6)
        style.add_colour_bar(axes, image, "Change in RMSE (%)")
    caption = "Blue is better than the reference. Dots mark differences significant at 95%."
    return Plate("Scorecard by depth and lead", caption, figure)


def _square_panels(count: int, gap: float = 0.6) -> tuple[Figure, style.Panels]:
    shape = (math.ceil(count / MOST_COLUMNS), min(count, MOST_COLUMNS))
    side = 3.2 if count == 1 else 2.5 if count <= 3 else 1.8
    return style.panels(shape, (side, side), (gap, 0.95), (0.55, 0.55, 0.8, 0.45))


def _draw_matrix(axes: PlainAxes, matrix: Floats, variables: list[str], limit: float) -> AxesImage:
    image = axes.imshow(matrix, cmap=style.DIVERGING, vmin=-limit, vmax=limit)
    edges = _edges(variables)
    names = [style.shorten(name, 8) for name, _ in groupby(variables)]
    middles = (edges[1:] + edges[:-1]) / 2
    axes.set_xticks(middles, names)
    axes.set_yticks(middles, names)
    axes.xaxis.tick_rotation = 90
    axes.xaxis.tick_length = axes.yaxis.tick_length = 0
    for draw in (axes.hlines, axes.vlines):
        draw(edges[1:-1], edges[0], edges[-1], color="black", linewidth=0.5)
    axes.set(xlim=edges[[0, -1]], ylim=edges[[0, -1]])
    return image


def _edges(variables: list[str]) -> Floats:
    """Where one variable's block of channels ends and the next begins."""
    return np.cumsum([0, *(len(list(block)) for _, block in groupby(variables))]) - 0.5
