"""Figures of maps: RMSE and its change, and the imprint of the mesh."""

import math
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.colors import Colormap
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from halocline.grid.horizontal import Floats, Grid
from halocline.report import style
from halocline.report.style import Plate
from halocline.verification import headlines
from halocline.verification.alignment import Indices
from halocline.verification.comparison import PERSISTENCE
from halocline.verification.metrics import ratio

MOST_PIXELS = 400
"""Along either side of a panel, which is under three inches."""


def rmse_maps(scores: xr.Dataset, grid: Grid) -> Plate:
    """The paper's figure 3, for the top layer of every variable."""
    forecast, reference = headlines.leading_pair(scores)
    maps = headlines.top_layers(scores)["rmse_map"].sel(forecast=[reference, forecast])
    figure, panels = _map_panels(grid, (maps.sizes["channel"], 3))
    for row, label in enumerate(headlines.channel_labels(maps)):
        pair = maps.values[:, row]
        colours = {"cmap": style.MAGNITUDE, "vmin": 0, "vmax": style.robust_limit(pair)}
        for column, name in enumerate((reference, forecast)):
            axes = panels.add(row, column, f"{label}: {name}")
            image = _draw_map(axes, grid, pair[column], (row, column), panels, colours)
        style.add_colour_bar(
            axes, image, style.with_units("RMSE", maps["units"].values[row]), "max"
        )
        # Where neither has any error nothing has changed, and the cell must not pass for land.
        change = np.where(pair[0] == 0, 100 * np.sign(pair[1]), 100 * ratio(pair[1], pair[0]) - 100)
        limit = style.percent_limit(change)
        axes = panels.add(row, 2, f"{label}: change")
        colours = {"cmap": style.DIVERGING, "vmin": -limit, "vmax": limit}
        style.add_colour_bar(
            axes, _draw_map(axes, grid, change, (row, 2), panels, colours), "%", "both"
        )
    caption = (
        f"RMSE {headlines.when(scores)} for {reference} and for "
        f"{forecast}, and the change as a percentage of the first. Blue is where {forecast} is "
        "better. Land is grey."
    )
    return Plate("Where the errors are", caption, figure)


def imprint_maps(scores: xr.Dataset, grid: Grid) -> Plate:
    """The channel with the strongest imprint, in the forecasts that have most and least of it."""
    # Seeds are taken one by one, since their honeycombs may cancel in a mean.
    pools = scores["pool"].values if "pool" in scores.coords else ()
    names = [name for name in headlines.forecast_names(scores) if name not in pools]
    shares = scores["mesh_imprint"].sel(forecast=names).max("mesh").fillna(0)
    at = scores.isel(channel=int(shares.max("forecast").values.argmax()))
    order = np.argsort(-shares.sel(channel=at["channel"]).values, kind="stable")
    shown = list(dict.fromkeys([names[order[0]], names[order[-1]], PERSISTENCE]))
    maps = at["fine_error_map"].sel(forecast=shown).values
    limit = style.robust_limit(maps[:-1])
    figure, panels = _map_panels(grid, (1, len(shown)), gap=0.4, width=8.4 / len(shown))
    for column, (name, values) in enumerate(zip(shown, maps, strict=True)):
        axes = panels.add(0, column, name)
        colours = {"cmap": style.DIVERGING, "vmin": -limit, "vmax": limit}
        image = _draw_map(axes, grid, values, (0, column), panels, colours)
    style.add_colour_bar(axes, image, style.pretty_units(at["units"].item()), "both")
    caption = (
        f"The fine-scale error of {headlines.channel_labels(at)[0]} at day "
        f"{scores.attrs['focus_lead_days']:.4g}, averaged over starts: each cell's error minus the "
        "mean of its four neighbours'. An imprint of the mesh shows as a honeycomb. This is the "
        "channel where it is strongest. Land, and cells that lack a neighbour, are grey."
    )
    return Plate("Imprint of the mesh", caption, figure)


def magnitudes(
    grid: Grid, fields: Floats, titles: list[str], units: list[str], colours: Colormap
) -> Figure:
    """Maps of values that cannot be negative, each with a scale of its own."""
    columns = 2 if len(fields) == 4 else min(len(fields), 3)
    figure, panels = _map_panels(grid, (math.ceil(len(fields) / columns), columns))
    for index, (values, title, label) in enumerate(zip(fields, titles, units, strict=True)):
        place = divmod(index, columns)
        scale = {"cmap": colours, "vmin": 0, "vmax": style.robust_limit(values)}
        axes = panels.add(*place, title)
        style.add_colour_bar(
            axes, _draw_map(axes, grid, values, place, panels, scale), label, "max"
        )
    return figure


def pixels(edges: Floats, most: int) -> Indices:
    """The cell under each of a row of equal pixels, so that uneven cells are drawn in place."""
    count = min(round(np.ptp(edges) / np.percentile(np.diff(edges), 10)), most)
    centres = np.linspace(edges[0], edges[-1], 2 * count + 1)[1::2]
    return np.searchsorted(edges, centres) - 1


def aspect(grid: Grid) -> float:
    """Height over width of a map that is true to scale at its middle latitude."""
    stretch = 1 if grid.periodic else np.cos(np.radians(grid.lat.mean()))
    return float(np.clip(np.ptp(grid.lat_edges) / np.ptp(grid.lon_edges) / stretch, 0.25, 1.5))


def latitude_label(degrees: float) -> str:
    return f"{abs(degrees):.4g}°" + ("N" if degrees > 0 else "S" if degrees < 0 else "")


def longitude_label(degrees: float) -> str:
    degrees = (degrees + 180) % 360 - 180
    return f"{abs(degrees):.4g}°" + ("" if degrees in (0, -180) else "E" if degrees > 0 else "W")


def ticks(edges: Floats) -> Floats:
    """Round degrees along one side of a map."""
    steps = [1, 3, 6, 9, 10] if np.ptp(edges) > 100 else [1, 2, 5, 10]
    values = np.round(ticker.MaxNLocator(4, steps=steps).tick_values(edges[0], edges[-1]), 6)
    return values[(values >= edges[0]) & (values <= edges[-1])]


def _map_panels(
    grid: Grid, shape: tuple[int, int], gap: float = 0.8, width: float = 2.6
) -> tuple[Figure, style.Panels]:
    size = (width, max(width * aspect(grid), 0.9))
    return style.panels(shape, size, (gap, 0.35), (0.55, 0.35, 0.8, 0.3))


def _draw_map(
    axes: Axes,
    grid: Grid,
    values: Floats,
    place: tuple[int, int],
    panels: style.Panels,
    colours: dict[str, Any],
) -> AxesImage:
    rows, columns = pixels(grid.lat_edges, MOST_PIXELS), pixels(grid.lon_edges, MOST_PIXELS)
    extent: Any = (*grid.lon_edges[[0, -1]], *grid.lat_edges[[0, -1]])
    image = axes.imshow(values[np.ix_(rows, columns)], extent=extent, aspect="auto", **colours)
    lon = ticks(grid.lon_edges) if place[0] == len(panels.corners) - 1 else np.empty(0)
    lat = ticks(grid.lat_edges) if place[1] == 0 else np.empty(0)
    axes.set_xticks(lon, [longitude_label(degrees) for degrees in lon])
    axes.set_yticks(lat, [latitude_label(degrees) for degrees in lat])
    return image
