"""Figures with a panel for each unit."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Sequence
from math import ceil, floor, log10
from typing import TYPE_CHECKING

from editsuite.contracts import Figure
from editsuite_plugins.analyzers.units import Unit, grouped

if TYPE_CHECKING:
    import matplotlib.figure
    import pandas as pd
    from matplotlib.axes import Axes

MOST_COLUMNS = 4
LOG_AXIS = "An axis is logarithmic where a few values dwarf the rest."
AXIS_LABELS = {"perplexingness": "Perplexingness (nats)", "efficacy": "Efficacy (nats, lower is better)"}


def per_task(
    units: Sequence[Unit],
    draw: Callable[[Axes, Unit], None],
    caption: str,
    name: str = "",
    x: str = "",
    y: str = "",
    single_size: tuple[float, float] = (3.4, 2.6),
    same_scale: bool = False,
) -> list[Figure]:
    """A figure for each task. Where models and editors form a grid, so do the panels."""
    tasks = grouped(units, lambda unit: unit.label["task"])

    def figure(members: Sequence[Unit]) -> Figure:
        lengths = {len(row) for row in grouped(members, lambda unit: unit.label["model"])}
        in_rows = len(lengths) == 1 and 1 < min(lengths) <= MOST_COLUMNS
        columns = min(lengths) if in_rows else min(len(members), MOST_COLUMNS)
        label = members[0].label
        shared = {key: label[key] for key in label if all(unit.label[key] == label[key] for unit in members)}

        def fill(canvas: matplotlib.figure.Figure) -> None:
            panels = grid(canvas, len(members), columns)
            for axes, unit in zip(panels, members, strict=True):
                if same_scale and axes is not panels[0]:
                    axes.sharey(panels[0])
                parts = [value for key, value in unit.label.items() if key not in shared]
                # A line may end before a setting's value, which would otherwise run off the figure.
                title = ", ".join(parts).replace("=", " = ")
                axes.set_title(textwrap.fill(title, 90 // columns, break_long_words=False))
                draw(axes, unit)
            if len(panels) == 1:
                panels[0].set(xlabel=x, ylabel=y)
            else:
                canvas.supxlabel(x, fontsize="medium")
                canvas.supylabel(y, fontsize="medium")

        size = (min(2.7 * columns, 7.5), 0.5 + 1.8 * ceil(len(members) / columns))
        about = ", ".join(f"{key} {value}" for key, value in shared.items())
        stem = f"{name}_{label['task']}" if len(tasks) > 1 else name
        return Figure(f"{caption} For {about}.", fill, single_size if len(members) == 1 else size, stem)

    return [figure(members) for members in tasks]


def spread_out(axes: Axes, values: pd.Series[float]) -> None:
    """Makes the y axis logarithmic where a few failed edits would press all others onto the zero line."""
    if values.max() > 20 * values.median():
        # Linear below the threshold, since an NLL can round to 0.
        axes.set_yscale("symlog", linthresh=10 ** floor(log10(max(values.min(), 1e-6))), linscale=0.3)
        axes.yaxis.set_major_formatter("{x:g}")


def grid(canvas: matplotlib.figure.Figure, count: int, columns: int) -> list[Axes]:
    return [canvas.add_subplot(ceil(count / columns), columns, place + 1) for place in range(count)]
