"""Figures with a panel for each unit."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Sequence
from math import ceil
from typing import TYPE_CHECKING

from editsuite.contracts import Figure
from editsuite_plugins.analyzers.units import Unit, grouped

if TYPE_CHECKING:
    import matplotlib.figure
    from matplotlib.axes import Axes

MOST_COLUMNS = 4
AXIS_LABELS = {"perplexingness": "Perplexingness (nats)", "efficacy": "Efficacy (nats, lower is better)"}


def per_task(
    units: Sequence[Unit],
    draw: Callable[[Axes, Unit], None],
    caption: str,
    name: str = "",
    x: str = "",
    y: str = "",
    single_size: tuple[float, float] = (3.4, 2.6),
) -> list[Figure]:
    """A figure for each task. Where models and editors form a grid, so do the panels."""
    tasks = grouped(units, lambda unit: unit.label["task"])

    def figure(members: Sequence[Unit]) -> Figure:
        lengths = {len(row) for row in grouped(members, lambda unit: unit.label["model"])}
        in_rows = len(lengths) == 1 and 1 < min(lengths) <= MOST_COLUMNS
        columns = min(lengths) if in_rows else min(len(members), MOST_COLUMNS)
        rows = ceil(len(members) / columns)

        def fill(canvas: matplotlib.figure.Figure) -> None:
            for axes, unit in zip(grid(canvas, len(members), columns), members, strict=True):
                axes.set_title(_title(unit, 90 // columns))
                draw(axes, unit)
            if len(members) == 1:
                axes.set(xlabel=x, ylabel=y)
            else:
                canvas.supxlabel(x, fontsize="medium")
                canvas.supylabel(y, fontsize="medium")

        task = members[0].label["task"]
        size = single_size if len(members) == 1 else (min(2.7 * columns, 7.5), 0.5 + 1.8 * rows)
        return Figure(f"{caption} Task: {task}.", fill, size, f"{name}_{task}" if len(tasks) > 1 else name)

    return [figure(members) for members in tasks]


def grid(canvas: matplotlib.figure.Figure, count: int, columns: int) -> list[Axes]:
    return [canvas.add_subplot(ceil(count / columns), columns, place + 1) for place in range(count)]


def _title(unit: Unit, width: int) -> str:
    parts = [value for key, value in unit.label.items() if key != "task"]
    line = ", ".join(parts)
    return line if len(line) <= width else "\n".join(textwrap.fill(part, width) for part in parts)
