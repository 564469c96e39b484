"""Tests the path that the paper draws: level -> perplexingness -> efficacy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from editsuite.contracts import Analysis, Analyzer, Interval, LabelledRun, Row, Table, format_cell
from editsuite_plugins.analyzers.clusters import RESAMPLES, Array, Clustered, partial
from editsuite_plugins.analyzers.estimators import ALPHA, Effect, jackknife, slope
from editsuite_plugins.analyzers.family import Family
from editsuite_plugins.analyzers.levels import paired_levels
from editsuite_plugins.analyzers.panels import per_task
from editsuite_plugins.analyzers.units import Undefined, Unit, after_edit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FEWEST_CHAINS = 10
"""With fewer, a percentile interval is far too narrow."""
NOTE = (
    "a: abstract minus specific in perplexingness. b: the slope of efficacy on perplexingness within a "
    "level. The total difference in efficacy is indirect (a times b) plus direct. Brackets are 95% "
    f"intervals: for indirect, percentiles of {RESAMPLES:,} bootstrap resamples of chains, with chains that "
    "share a subject kept together; for the rest, from the jackknife. p is the larger of a's and b's. The "
    "path is causal only if nothing else moves both perplexingness and efficacy, which these data "
    "cannot show."
)


class Mediation(Analyzer):
    headline = True

    def analyze(self, runs: Sequence[LabelledRun]) -> Analysis:
        family = Family(after_edit(runs), mediate, "indirect")
        path = "The data are consistent with a path through perplexingness by which abstract facts are edited"
        unclear = "There is no clear evidence of a path from level through perplexingness to efficacy"
        rows = dict(zip(family.units, family.rows, strict=True))
        caption = (
            "The path from level to efficacy, in nats. An arrow is dotted where its 95% interval holds 0."
        )
        figures = per_task(
            family.units, lambda axes, u: _diagram(axes, rows[u]), caption, single_size=(3.4, 2)
        )
        table = Table("Mediation of the difference between levels by perplexingness", family.rows, NOTE)
        findings = family.findings(f"{path} less well", f"{path} better", unclear)
        return Analysis(findings, [table], figures, family.skipped)


def mediate(unit: Unit, suffix: str = "", controls: Sequence[str] = ()) -> Row:
    columns = [f"perplexingness{suffix}", f"efficacy{suffix}"]
    sample = Clustered(paired_levels(unit, *columns, *controls), [*columns, "abstract"], controls)
    if sample.count < FEWEST_CHAINS:
        raise Undefined(f"too few cases (n = {sample.n}; it takes {FEWEST_CHAINS} independent chains)")
    a, b = jackknife(sample, _a), jackknife(sample, _b)
    resamples = sample.bootstrapped()
    low, high = np.quantile(_a(resamples) * _b(resamples), [ALPHA / 2, 1 - ALPHA / 2])
    return {
        "n": sample.n,
        "indirect": Effect(a.value * b.value, low, high, max(a.p, b.p)),
        "a": a,
        "b": b,
        "direct": jackknife(
            sample, lambda covariances: _total(covariances) - _a(covariances) * _b(covariances)
        ),
        "total": jackknife(sample, _total),
    }


# Each takes the covariances of perplexingness, efficacy and `abstract`, in that order.
def _a(covariances: Array) -> Array:
    return slope(covariances, x=2, y=0)


def _b(covariances: Array) -> Array:
    return slope(partial(covariances, kept=2))


def _total(covariances: Array) -> Array:
    return slope(covariances, x=2, y=1)


def _diagram(axes: Axes, row: Row) -> None:
    axes.set_axis_off()
    box = {"boxstyle": "round,pad=0.3", "facecolor": "white", "edgecolor": "C0"}
    nodes = {"abstract": (0.17, 0.3), "perplexingness": (0.5, 0.87), "efficacy": (0.83, 0.3)}
    for name, (x, y) in nodes.items():
        axes.text(x, y, name, ha="center", va="center", bbox=box)
    arrows = {  # tail, head, and where the label goes
        "a": ((0.24, 0.39), (0.44, 0.78), (0.29, 0.63, "right")),
        "b": ((0.56, 0.78), (0.76, 0.39), (0.71, 0.63, "left")),
        "direct": ((0.36, 0.3), (0.64, 0.3), (0.5, 0.14, "center")),
    }
    for name, (tail, head, (x, y, alignment)) in arrows.items():
        if isinstance(path := row[name], Interval):
            style = {"arrowstyle": "-|>", "color": "black", "linewidth": 0.8}
            axes.annotate(
                "", head, tail, arrowprops={**style, "linestyle": ":" if path.low < 0 < path.high else "-"}
            )
            axes.text(x, y, f"{name}\n{format_cell(path.value)}", ha=alignment, va="center", ma="center")
