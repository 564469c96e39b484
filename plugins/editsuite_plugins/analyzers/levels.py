"""The paper's Tables 2 and 4 and its box plots, with a test that is paired by chain."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from math import sqrt
from typing import TYPE_CHECKING

import pandas as pd

from editsuite.contracts import Analysis, Analyzer, LabelledRun, Row, Table
from editsuite_plugins.analyzers.estimators import regression, t_tail
from editsuite_plugins.analyzers.family import METHOD, Family
from editsuite_plugins.analyzers.panels import AXIS_LABELS, LOG_AXIS, per_task, spread_out
from editsuite_plugins.analyzers.units import Undefined, Unit, after_edit, before_edit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LEVELS = ("specific", "abstract")
CLAIMS = {
    "perplexingness": (
        "Abstract facts are more perplexing than specific ones",
        "Abstract facts are less perplexing than specific ones",
        "Specific and abstract facts do not clearly differ in perplexingness",
    ),
    "efficacy": (
        "Abstract facts are edited less well than specific ones",
        "Abstract facts are edited better than specific ones",
        "Specific and abstract facts do not clearly differ in efficacy",
    ),
}
NOTE = (
    f"The difference is abstract minus specific, in nats, paired by chain where cases have one. {METHOD} "
    "d is Cohen's. p paper is the paper's test that specific is lower: one-sided, unpaired and uncorrected."
)


class Levels(Analyzer):
    headline = True

    def analyze(self, runs: Sequence[LabelledRun]) -> Analysis:
        return Analysis.joined(
            [_analyze("perplexingness", before_edit(runs)), _analyze("efficacy", after_edit(runs))]
        )


def _analyze(column: str, units: Sequence[Unit]) -> Analysis:
    family = Family(units, partial(compare_levels, column=column), "difference")
    brief = ("n", *LEVELS, "difference", "p Holm", "p paper")
    table = Table(f"Specific against abstract: {column}", family.rows, NOTE, column, brief=brief)
    caption = f"{column.capitalize()} by level: quartiles, whiskers to 1.5 IQR, and the mean (diamond)."
    caption += f" {LOG_AXIS}"
    same_scale = column == "perplexingness"  # editors' efficacies differ by orders of magnitude
    boxes = partial(_boxes, column=column)
    figures = per_task(family.units, boxes, caption, column, y=AXIS_LABELS[column], same_scale=same_scale)
    return Analysis(family.findings(*CLAIMS[column]), [table], figures, family.skipped)


def paired_levels(unit: Unit, *columns: str) -> pd.DataFrame:
    """The cases of the chains that have both levels equally often, with `abstract` as 0 or 1.

    On these, the coefficient of `abstract` is the mean difference within chains.
    """
    cases = unit.having("level", *columns)
    cases = cases[cases["level"].isin(LEVELS)]
    cases = cases.assign(abstract=(cases["level"] == "abstract").astype(float))
    if cases["abstract"].nunique() < len(LEVELS):
        raise Undefined(f"it takes cases of both levels, specific and abstract (n = {len(cases)})")
    if "chain" in cases and cases["chain"].notna().any():
        return cases[cases.groupby("chain")["abstract"].transform("mean") == 0.5]
    return cases


def compare_levels(unit: Unit, column: str, controls: Sequence[str] = ()) -> Row:
    cases = paired_levels(unit, column, *controls)
    difference = regression(cases, "abstract", column, controls)
    if controls:
        return {"n": len(cases), "difference": difference}
    specific, abstract = _by_level(cases, column)
    freedom = len(cases) - 2
    pooled = sqrt(sum(len(level) * level.var(ddof=0) for level in (specific, abstract)) / freedom)
    d = (abstract.mean() - specific.mean()) / pooled
    paper = t_tail(d / sqrt(1 / len(specific) + 1 / len(abstract)), freedom)
    means = {"specific": specific.mean(), "abstract": abstract.mean()}
    return {"n": len(cases), **means, "difference": difference, "d": d, "p paper": paper}


def _by_level(cases: pd.DataFrame, column: str) -> list[pd.Series[float]]:
    return [cases.loc[cases["level"] == level, column] for level in LEVELS]


def _boxes(axes: Axes, unit: Unit, column: str) -> None:
    cases = paired_levels(unit, column)
    spread_out(axes, cases[column])
    drawn = axes.boxplot(
        _by_level(cases, column),
        tick_labels=LEVELS,
        widths=0.55,
        patch_artist=True,
        showmeans=True,
        medianprops={"color": "black"},
        meanprops={"marker": "D", "markersize": 4, "markerfacecolor": "white", "markeredgecolor": "black"},
        flierprops={"markersize": 2.5, "markeredgewidth": 0.5},
    )
    for box, colour in zip(drawn["boxes"], ("C5", "C1"), strict=True):
        box.set_facecolor(colour)
