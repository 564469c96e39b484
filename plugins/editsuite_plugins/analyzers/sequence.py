"""Forgetting and collapse in sequential runs: each score right after its edit, and again at checkpoints."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from math import ceil
from typing import TYPE_CHECKING

from editsuite.contracts import (
    AT_END,
    EDITS_APPLIED,
    WEIGHT_CHANGE,
    Analysis,
    Analyzer,
    Cell,
    Figure,
    Interval,
    LabelledRun,
    Skip,
    Table,
    format_cell,
)
from editsuite_plugins.analyzers.estimators import mean_or_bare, point
from editsuite_plugins.analyzers.panels import grid
from editsuite_plugins.analyzers.units import grouped

if TYPE_CHECKING:
    import matplotlib.figure
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

COLLAPSE = 10
"""A model has collapsed when its perplexity on ordinary text is this many times the unedited model's."""
AT_ONCE = " at once"
OF_THE_MODEL = {"perplexity": "perplexity", WEIGHT_CHANGE: "weight_change, relative"}
NOTE = (
    "Each score is the mean over the n cases edited so far, scored again at that checkpoint, without those "
    "that failed then or at their edit. The same cases' mean right after their own edits is marked 'at "
    "once'. The 95% jackknife intervals are over the cases of this one sequence; another order or seed can "
    "differ by more. weight_change is the Frobenius norm of all edits together, over that of the edited "
    "matrices."
)
Curve = list[dict[str, Cell]]
"""A row for each checkpoint."""


class EditSequence(Analyzer):
    headline = True

    def analyze(self, runs: Sequence[LabelledRun]) -> Analysis:
        if not (sequences := [run for run in runs if run.config.sequential]):
            return Analysis(skipped=[Skip("no run is sequential", applicable=False)])
        scores = list(dict.fromkeys(score for run in sequences for score in _scores(run)))
        shown = [score for score in scores if score.endswith("_score")] or scores
        curves = {run: list(_checkpoints(run, scores)) for run in sequences}
        rows = [{**run.label, "seed": run.config.seed, **row} for run in curves for row in curves[run]]
        keys = ("model", "task", "editor", "seed", EDITS_APPLIED)
        brief = ("n", *["failed"] * any(run.failed for run in sequences), *shown, *OF_THE_MODEL)
        table = Table("Scores at checkpoints", rows, NOTE, keys=keys, brief=brief)
        findings = [
            text for run in curves for text in _findings(run, _name(run, sequences), curves[run], shown)
        ]
        panels = grouped(
            (run for run in curves if curves[run]), lambda run: (run.label["model"], run.label["task"])
        )
        figures = [_figure({run: curves[run] for run in alike}, shown, len(panels) > 1) for alike in panels]
        return Analysis(findings, [table], figures)


def _scores(run: LabelledRun) -> Iterator[str]:
    """Those that the run takes again, which an unfinished one names too."""
    for name in run.record.aggregates:
        if name + AT_END in run.record.aggregates and name not in OF_THE_MODEL and _has(run.ok, name):
            yield name


def _checkpoints(run: LabelledRun, scores: Sequence[str]) -> Iterator[dict[str, Cell]]:
    for edits in sorted(set(run.checkpoints.get(EDITS_APPLIED, ()))):
        scored = run.checkpoints[run.checkpoints[EDITS_APPLIED] == edits]
        if len(scored) < edits:  # stopped midway: it has only the oldest edits, the most forgotten ones
            continue
        cases = scored[(scored["status"] == "ok") & scored["case_id"].isin(run.ok["case_id"])]
        at_once = run.ok[run.ok["case_id"].isin(cases["case_id"])]
        row: dict[str, Cell] = {
            EDITS_APPLIED: int(edits),
            "n": len(cases),
            "failed": len(scored) - len(cases),
        }
        for score in scores:
            row |= {score: _mean(cases, score), score + AT_ONCE: _mean(at_once, score)}
        for column in OF_THE_MODEL:  # a failed row has the weights' change too
            row[column] = float(scored[column].mean()) if _has(scored, column) else None
        yield row


def _has(cases: pd.DataFrame, column: str) -> bool:
    return column in cases and bool(cases[column].notna().any())


def _mean(cases: pd.DataFrame, column: str) -> Cell:
    return mean_or_bare(cases.dropna(subset=[column]), column) if _has(cases, column) else None


def _name(run: LabelledRun, others: Sequence[LabelledRun]) -> str:
    parts = [
        value
        for key, value in run.label.items()
        if key == "editor" or any(other.label[key] != value for other in others)
    ]
    seeds = {other.config.seed for other in others}
    return "/".join(parts) + (f", seed {run.config.seed}" if len(seeds) > 1 else "")


def _collapse(run: LabelledRun) -> str | None:
    """The first sign of it. A perplexity that is not finite has failed its case, and is in the error."""
    rows = (row for frame in (run.samples, run.checkpoints) for row in frame.to_dict("records"))
    signs = []
    for row in rows:
        if row["status"] != "ok":
            if re.search(r"(^|; )perplexity is (inf|nan)", row["error"]):
                signs.append((row[EDITS_APPLIED], "Its perplexity is no longer finite."))
        elif "perplexity" in row and row["perplexity"] > COLLAPSE * row["perplexity_before"]:
            change = f"from {row['perplexity_before']:,.0f} to {_large(row['perplexity'])}"
            signs.append((row[EDITS_APPLIED], f"Its perplexity on ordinary text went {change}."))
    return "the model COLLAPSED by edit {:,.0f}. {}".format(*min(signs)) if signs else None


def _large(number: float) -> str:
    return f"{number:,.0f}" if number < 1e9 else f"{number:.1e}"


def _findings(run: LabelledRun, name: str, curve: Curve, scores: Sequence[str]) -> Iterator[str]:
    if collapse := _collapse(run):
        yield f"{name}: {collapse}"
    for last in curve[-1:]:
        pairs = {score: (last[score + AT_ONCE], last[score]) for score in scores if last[score] is not None}
        changes = [
            f"{s} {_brief(at_once)} at once and {_brief(now)} then" for s, (at_once, now) in pairs.items()
        ]
        if changes:
            without = f", without {last['failed']:,} failed case(s)" if last["failed"] else ""
            yield f"{name}, after {last[EDITS_APPLIED]:,} edits{without}: {'; '.join(changes)}."


def _brief(cell: Cell) -> str:
    return format_cell(point(cell))


def _figure(curves: Mapping[LabelledRun, Curve], scores: Sequence[str], named: bool) -> Figure:
    columns = [
        c for c in (*scores, *OF_THE_MODEL) if any(row[c] is not None for r in curves.values() for row in r)
    ]
    across, label = max(min(len(columns), 3), 1), next(iter(curves)).label

    def draw(canvas: matplotlib.figure.Figure) -> None:
        panels = grid(canvas, len(columns), across)
        for axes, column in zip(panels, columns, strict=True):
            for place, (run, curve) in enumerate(curves.items()):
                line = partial(_line, axes, curve, color=f"C{place}")
                line(column, style="o-", label=_name(run, list(curves)))
                if column in scores:
                    line(column + AT_ONCE, style=":", label=None)
            axes.set(title=OF_THE_MODEL.get(column, column), xlabel="Edits applied")
            axes.locator_params("x", integer=True)
            if (spread := axes.dataLim.xmax / axes.dataLim.xmin) >= 10:
                axes.set_xscale("log")
                _plain_ticks(axes.xaxis, spread)
            if column == "perplexity" and (spread := axes.dataLim.ymax / axes.dataLim.ymin) > COLLAPSE:
                axes.set_yscale("log")
                _plain_ticks(axes.yaxis, spread)
        for first in panels[:1]:
            first.legend()

    caption = (
        f"All cases so far, scored again at each checkpoint, with 95% intervals; dotted, the same cases "
        f"right after their own edits. For model {label['model']}, task {label['task']}."
    )
    size = (2.5 * across, 2.1 * max(ceil(len(columns) / across), 1))
    return Figure(caption, draw, size, f"{label['model']}_{label['task']}" if named else "")


def _plain_ticks(axis: Axis, spread: float) -> None:
    """A logarithmic axis would label its ticks in TeX, which the report's style shows as it is written."""
    from matplotlib.ticker import LogLocator, NullFormatter

    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if spread <= 30 else (1,)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def _line(axes: Axes, curve: Curve, column: str, color: str, style: str, label: str | None) -> None:
    cells = {row[EDITS_APPLIED]: row[column] for row in curve}
    known = {x: y for x, y in cells.items() if isinstance(x, int) and isinstance(y, Interval | float)}
    axes.plot(list(known), list(map(point, known.values())), style, color=color, markersize=3, label=label)
    for x, y in known.items():
        if label and isinstance(y, Interval):
            axes.vlines(x, y.low, y.high, color=color, linewidth=1, alpha=0.5)
