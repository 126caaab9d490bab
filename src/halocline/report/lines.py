"""Panels for lines, laid out by channel or in pairs, and the lines in them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from halocline.grid.horizontal import Floats
from halocline.report import style
from halocline.verification import headlines

LAYERS_SHOWN = 3
MOST_COLUMNS = 5


def line_panels(
    shape: Sequence[int], lines: list[tuple[str, dict[str, Any]]]
) -> tuple[Figure, style.Panels]:
    rows, columns = shape
    size = (3.6, 2.0) if columns == 1 else (1.9, 1.3) if columns < MOST_COLUMNS else (1.45, 1.2)
    legend = style.Legend(lines, width=columns * (size[0] + 0.55))
    figure, grid = style.panels(
        (rows, columns), size, (0.55, 0.62), (0.7, 0.45, 0.2, 0.25 + legend.height)
    )
    legend.draw(figure)
    return figure, grid


def channel_panels(
    scores: xr.Dataset, lines: dict[str, dict[str, Any]], label: str, along: str
) -> tuple[Figure, Sequence[tuple[xr.Dataset, Axes]]]:
    """A panel for each surface field, and for the top, middle and deepest layers of the others."""
    columns = [
        [own[index] for index in style.spread_evenly(len(own), LAYERS_SHOWN)]
        for own in headlines.channels_by_variable(scores).values()
    ]
    places = _places(columns)
    figure, grid = line_panels(np.max(list(places), axis=0) + 1, list(lines.items()))
    panels = []
    for (row, column), channel in places.items():
        at = scores.isel(channel=channel)
        axes = grid.add(row, column, style.channel_title(at))
        tidy(axes, "" if column else label)
        axes.set_xlabel("" if (row + 1, column) in places else along)
        panels.append((at, axes))
    return figure, panels


def paired_shape(count: int) -> tuple[int, int]:
    return 2 * math.ceil(count / MOST_COLUMNS), min(count, MOST_COLUMNS)


def paired_axes(
    grid: style.Panels, index: int, title: str, labels: Sequence[str]
) -> Sequence[Axes]:
    """Two panels, one above the other."""
    band, column = divmod(index, MOST_COLUMNS)
    pair = [grid.add(2 * band, column, title), grid.add(2 * band + 1, column)]
    for axes, label in zip(pair, labels, strict=True):
        tidy(axes, label if column == 0 else "")
    return pair


def tidy(axes: Axes, label: str) -> None:
    axes.set_ylabel(label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.yaxis.set(
        major_locator=ticker.MaxNLocator(4, steps=[1, 2, 5, 10], min_n_ticks=3),
        major_formatter=style.tick_label,
    )


def tick_leads(axes: Axes, days: Floats) -> None:
    rounded = ticker.MaxNLocator(5, steps=[1, 2, 3, 5, 10], integer=True)
    axes.xaxis.set_major_locator(rounded if len(days) > 1 else ticker.FixedLocator(days.tolist()))


def plot(
    axes: Axes, x: Floats, y: Floats, line: dict[str, Any], band: Sequence[Floats] | None = None
) -> None:
    """A line through the values that exist, since a forecast may hold only some leads."""
    held = np.isfinite(y)
    axes.plot(x[held], y[held], marker="o" if held.sum() < 3 else None, markersize=3, **line)
    if band is not None and held.sum() == 1:
        axes.vlines(x[held], band[0][held], band[1][held], color=line["color"], linewidth=1)
    elif band is not None:
        axes.fill_between(
            x[held], band[0][held], band[1][held], color=line["color"], alpha=0.18, lw=0
        )


def _places(columns: list[list[int]]) -> dict[tuple[int, int], int]:
    """The channel at each (row, column)."""
    single = [[own[0]] for own in columns if len(own) == 1]
    layered = [own for own in columns if len(own) > 1]
    width = min(max(len(layered), min(len(single), 3)), MOST_COLUMNS)
    places: dict[tuple[int, int], int] = {}
    top = 0
    for group in (single, layered):
        for first in range(0, len(group), width):
            band = group[first : first + width]
            for column, own in enumerate(band):
                places |= {(top + row, column): channel for row, channel in enumerate(own)}
            top += max(map(len, band))
    return places
