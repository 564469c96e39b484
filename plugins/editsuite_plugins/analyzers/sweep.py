"""Each score, and the paper's correlation, as a curve over the one setting in which runs differ."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from math import ceil
from typing import TYPE_CHECKING, Any

from editsuite.contracts import (
    Analysis,
    Analyzer,
    Cell,
    Figure,
    Interval,
    LabelledRun,
    Skip,
    Table,
    digest,
    format_cell,
)
from editsuite_plugins.analyzers.estimators import point
from editsuite_plugins.analyzers.panels import grid
from editsuite_plugins.analyzers.scores import CORRELATION, CORRELATION_NOTE, Series, side_by_side
from editsuite_plugins.analyzers.units import Unit, after_edit, grouped

if TYPE_CHECKING:
    import matplotlib.figure
    from matplotlib.axes import Axes

NOTE = (
    "On the n cases that succeeded under every value, with 95% jackknife intervals where the cases differ. "
    f"The comparison of editors tests the values against each other. {CORRELATION_NOTE}"
)


class Sweep(Analyzer):
    headline = True

    def analyze(self, runs: Sequence[LabelledRun]) -> Analysis:
        sweeps = list(_sweeps(after_edit(runs)))
        if not sweeps:
            return Analysis(skipped=[Skip("it takes runs that differ in one setting", applicable=False)])
        names = [f"{key}_{number}" if len(sweeps) > 1 else key for number, (key, _) in enumerate(sweeps, 1)]
        return Analysis.joined([_analyze(*sweep, name) for sweep, name in zip(sweeps, names, strict=True)])


def _analyze(key: str, units: Sequence[Unit], name: str) -> Analysis:
    series, skipped = side_by_side(units)
    if not series:
        return Analysis(skipped=skipped)
    values = [unit.config.editor.hparams[key] for unit in units]
    subject = "{} of {} ({model}, {task})".format(key, units[0].config.editor.name, **units[0].label)
    most = max(n for curve in series.values() for _, n in curve)
    rows: list[dict[str, Cell]] = [{key: _text(value), "n": most} for value in values]
    ends = []
    for score, curve in series.items():
        for row, (estimate, n) in zip(rows, curve, strict=True):
            row |= {score: estimate} if n == most else {score: estimate, f"n {score}": n}
        if score in ("efficacy", CORRELATION):
            first, last = (format_cell(point(curve[end][0])) for end in (0, -1))
            ends.append(f"{score} from {first} to {last}")
    finding = f"As {subject} goes from {_text(values[0])} to {_text(values[-1])}: {'; '.join(ends)}."
    table = Table(f"Sweep over {subject}", rows, NOTE, name, keys=(key,), brief=list(rows[0]))
    figures = [_curves(key, values, series, f"Scores over {subject}, with 95% intervals.", name)]
    if series.keys() >= {"neighborhood_score", "paraphrase_score"}:
        caption = f"Paraphrase against neighbourhood score, by {subject}, with 95% intervals."
        figures.append(Figure(caption, partial(_trade_off, values, series), (3.4, 3.0), f"{name}_trade_off"))
    return Analysis([finding] if ends else [], [table], figures, skipped)


def _sweeps(units: Sequence[Unit]) -> Iterator[tuple[str, list[Unit]]]:
    """Each setting with the units that differ in nothing else, in the order of its values."""
    for key in dict.fromkeys(key for unit in units for key in unit.config.editor.hparams):
        having = [unit for unit in units if key in unit.config.editor.hparams]
        for group in grouped(having, partial(_all_but, key)):
            values = {_text(unit.config.editor.hparams[key]) for unit in group}
            if len(values) == len(group) > 1:
                yield key, sorted(group, key=partial(_position, key))


def _all_but(key: str, unit: Unit) -> str:
    editor = unit.config.editor
    others = {**editor.hparams, key: None, "edits_per_update": unit.config.edits_per_update}
    return digest([{**unit.label, "editor": editor.name}, others, unit.config.sequential])


def _position(key: str, unit: Unit) -> tuple[list[float], str]:
    value = unit.config.editor.hparams[key]
    parts = value if isinstance(value, list) else [value]
    return [part for part in parts if isinstance(part, int | float)], _text(value)


def _text(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _curves(key: str, values: Sequence[Any], series: Mapping[str, Series], caption: str, name: str) -> Figure:
    columns = min(len(series), 3)

    def draw(canvas: matplotlib.figure.Figure) -> None:
        for axes, (score, curve) in zip(grid(canvas, len(series), columns), series.items(), strict=True):
            _curve(axes, values, [estimate for estimate, _ in curve])
            axes.set(title=score, xlabel=key)

    return Figure(caption, draw, (2.4 * columns, 2.1 * ceil(len(series) / columns)), name)


def _trade_off(values: Sequence[Any], series: Mapping[str, Series], canvas: matplotlib.figure.Figure) -> None:
    xs, ys = (
        [estimate for estimate, _ in series[f"{kind}_score"]] for kind in ("neighborhood", "paraphrase")
    )
    axes = canvas.add_subplot(xlabel="Neighbourhood score", ylabel="Paraphrase score")
    axes.plot(list(map(point, xs)), list(map(point, ys)), "o-", markersize=3.5)
    for value, x, y in zip(values, xs, ys, strict=True):
        axes.annotate(
            _text(value), (point(x), point(y)), (4, 4), textcoords="offset points", fontsize="small"
        )
        if isinstance(x, Interval):
            axes.hlines(point(y), x.low, x.high, linewidth=1, alpha=0.4)
        if isinstance(y, Interval):
            axes.vlines(point(x), y.low, y.high, linewidth=1, alpha=0.4)


def _curve(axes: Axes, values: Sequence[Any], estimates: Sequence[Interval | float]) -> None:
    numeric = all(type(value) in (int, float) for value in values)
    places = values if numeric else range(len(values))
    axes.plot(places, [point(estimate) for estimate in estimates], "o-" if numeric else "o", markersize=3.5)
    for place, estimate in zip(places, estimates, strict=True):
        if isinstance(estimate, Interval):
            axes.vlines(place, estimate.low, estimate.high, linewidth=1)
    if numeric and 0 < 10 * min(values) <= max(values):
        axes.set_xscale("log")
        axes.minorticks_off()
    labels = [textwrap.fill(_text(value), 12) for value in values]
    axes.set_xticks(places, labels, rotation=45 if len(values) > 4 else 0)
