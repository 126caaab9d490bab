"""Axes that look like Matplotlib's own and take a third of the time.

Matplotlib builds five artists for every tick, and a report has hundreds of ticks. Here an axis
draws all its marks as one line, and all their labels with one text.
"""

from typing import Any

import numpy as np
from matplotlib import markers
from matplotlib.axes import Axes
from matplotlib.axis import Axis, Tick, XAxis, YAxis
from matplotlib.backend_bases import RendererBase
from matplotlib.lines import Line2D
from matplotlib.text import Text

# In points.
_LABEL_SIZE, _MARK_WIDTH, _GAPS = 7, 0.8, {"x": 3.5, "y": 2}
_MARKS: dict[str, Any] = {
    "bottom": markers.TICKDOWN,
    "left": markers.TICKLEFT,
    "right": markers.TICKRIGHT,
}


class _PlainAxis(Axis):
    """Major ticks only, on the side of its label, which stays where it is put."""

    axis_name: str
    majorTicks: Any = ()
    minorTicks: Any = ()
    tick_length = 2.5
    tick_rotation = 0

    def get_major_ticks(self, numticks: int | None = None) -> list[Tick]:
        return []

    def draw(self, renderer: RendererBase) -> None:
        low, high = sorted(self.get_view_interval())
        values, slack = np.asarray(self.get_majorticklocs()), 1e-9 * (high - low)
        values = values[(low - slack <= values) & (values <= high + slack)]
        if values.size:
            self._draw_ticks(renderer, values)
        self.label.draw(renderer)

    def _draw_ticks(self, renderer: RendererBase, values: np.ndarray) -> None:
        name, side = self.axis_name, str(self.get_label_position())
        far = side == "right"
        edge = np.full(len(values), float(far))
        x, y = (values, edge) if name == "x" else (edge, values)

        marks = Line2D(x, y, linestyle="", marker=_MARKS[side], markersize=self.tick_length)
        marks.set(
            color="black",
            markeredgewidth=_MARK_WIDTH,
            transform=getattr(self.axes, f"get_{name}axis_transform")(),
        )
        marks.draw(renderer)

        beside: Any = getattr(self.axes, f"get_{name}axis_text{1 + far}_transform")
        transform, vertical, horizontal = beside(self.tick_length + _GAPS[name])
        text = Text(
            size=_LABEL_SIZE,
            rotation=self.tick_rotation,
            verticalalignment=vertical,
            horizontalalignment=horizontal,
            transform=transform,
            figure=self.figure,
        )
        labels = self.get_major_formatter().format_ticks(values.tolist())
        for position, label in zip(zip(x, y, strict=True), labels, strict=True):
            text.set_position(position)
            text.set_text(label)
            text.draw(renderer)


class _PlainXAxis(_PlainAxis, XAxis):
    pass


class _PlainYAxis(_PlainAxis, YAxis):
    pass


class PlainAxes(Axes):
    xaxis: _PlainXAxis
    yaxis: _PlainYAxis

    def clear(self) -> None:
        super().clear()
        # Matplotlib leaves it to the first tick to put the spines on the edges.
        self.spines[:].set_position(("outward", 0))

    def _init_axis(self) -> None:
        """Where a custom projection supplies its axes."""
        self.xaxis, self.yaxis = _PlainXAxis(self, clear=False), _PlainYAxis(self, clear=False)
