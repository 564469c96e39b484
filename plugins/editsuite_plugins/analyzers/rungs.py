"""A plot of estimates one below the other, each with its interval, beside a line at 0."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from editsuite.contracts import Cell, Interval
from editsuite_plugins.analyzers.estimators import point

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_rungs(
    axes: Axes, names: Sequence[str], cells: Sequence[Cell], colours: Sequence[str], secondary: bool = False
) -> None:
    """`secondary` marks are hollow, and hang just below the others."""
    for rung, (cell, colour) in enumerate(zip(cells, colours, strict=True)):
        height = rung + 0.35 * secondary
        if isinstance(cell, Interval):
            axes.hlines(height, cell.low, cell.high, colour, linewidth=1)
        if isinstance(value := point(cell), float):
            face = "white" if secondary else colour
            axes.plot(value, height, "o", color=colour, markerfacecolor=face, markersize=3.5)
    axes.axvline(0, color="grey", linewidth=0.5, zorder=0)
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
