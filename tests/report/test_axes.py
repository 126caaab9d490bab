import matplotlib.style
import numpy as np
import pytest
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from halocline.report import style
from halocline.report.axes import PlainAxes

SETUPS = {
    "automatic": lambda axes: None,
    "named": lambda axes: axes.set_yticks([-0.1, 0.5], ["one", "two"]),
    "bare": lambda axes: axes.set(xticks=[], yticks=[]),
    "reversed": lambda axes: axes.invert_xaxis(),
    "right": lambda axes: axes.yaxis.set(label_position="right", ticks_position="right"),
}


def pixels(kind, setup):
    figure = Figure(figsize=(3, 2))
    axes = figure.add_axes((0.2, 0.2, 0.6, 0.6), axes_class=kind)
    axes.plot([1, 10], [-0.25, 0.5])
    axes.tick_params(length=2.5, labelsize=7)
    axes.tick_params("y", pad=2)
    setup(axes)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())


@pytest.mark.parametrize("setup", SETUPS.values(), ids=SETUPS)
def test_plain_axes_look_exactly_like_matplotlibs(setup):
    with matplotlib.style.context(style.SETTINGS, after_reset=True):
        np.testing.assert_array_equal(pixels(PlainAxes, setup), pixels(Axes, setup))
