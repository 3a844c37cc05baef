"""Axes for the curves' `plot` methods. matplotlib comes with the extra "plot"."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def prepare(axes: "Axes | None", x: str, y: str) -> "Axes":
    if axes is None:
        from matplotlib import pyplot

        axes = pyplot.figure(layout="constrained").add_subplot()
    axes.set(xlabel=x, ylabel=y)
    return axes
