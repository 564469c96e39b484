"""The paper's Tables 1 and 3 with their scatter plots, and the same test of the original fact."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import sqrt
from typing import TYPE_CHECKING

import numpy as np

from editsuite.contracts import Analysis, Analyzer, LabelledRun, PValue, Row, Table
from editsuite_plugins.analyzers.estimators import Effect, pearson, spearman, t_tail
from editsuite_plugins.analyzers.family import METHOD, Family
from editsuite_plugins.analyzers.panels import AXIS_LABELS, LOG_AXIS, per_task, spread_out
from editsuite_plugins.analyzers.units import Unit, after_edit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NOTE = (
    f"r is Pearson's. {METHOD} p classical is the textbook test of r, for independent normal cases. "
    "p Spearman is Holm-corrected too. The slope is in nats of efficacy per nat."
)


class Correlation(Analyzer):
    headline = True

    def analyze(self, runs: Sequence[LabelledRun]) -> Analysis:
        facts = "more perplexing facts"
        findings, rows, family = _correlate(runs, "perplexingness", "perplexingness", facts)
        brief = ("n", "r", "p Holm", "Spearman")
        table = Table("Correlation of perplexingness and efficacy", rows, NOTE, brief=brief)
        caption = "Each fact's NLL of the new target before and after its edit, with the least-squares line."
        x, y = AXIS_LABELS["perplexingness"], AXIS_LABELS["efficacy"]
        figures = per_task(family.units, _scatter, f"{caption} {LOG_AXIS}", x=x, y=y)
        return Analysis(findings, [table], figures, family.skipped)


class OriginalFact(Analyzer):
    def analyze(self, runs: Sequence[LabelledRun]) -> Analysis:
        facts = "facts whose true target was less likely"
        findings, rows, family = _correlate(runs, "true_nll_before", "the original fact's NLL", facts)
        table = Table("Correlation of the true target's NLL before the edit and efficacy", rows, NOTE)
        return Analysis(findings, [table], skipped=family.skipped)


def paper_correlation(unit: Unit, suffix: str = "", controls: Sequence[str] = ()) -> tuple[Effect, int]:
    """Pearson's r of perplexingness and efficacy, and its n."""
    x, y = f"perplexingness{suffix}", f"efficacy{suffix}"
    cases = unit.having(x, y, *controls)
    return pearson(cases, x, y, controls), len(cases)


def _correlate(
    runs: Sequence[LabelledRun], x: str, name: str, facts: str
) -> tuple[list[str], list[Row], Family[Unit]]:
    """`name` is `x` in words, and `facts` those where it is high."""
    linear = Family(after_edit(runs), partial(_linear, x), "r")
    ranked = Family(linear.units, partial(_ranked, x), "Spearman")
    linear.skipped += [
        replace(skip, reason=f"by rank, {skip.reason}") for skip in ranked.skipped if linear.units
    ]
    worse, better = f"{facts} are edited less well", f"{facts} are edited better"
    unclear = f"no clear linear relation between {name} and efficacy"
    findings = linear.findings(worse.capitalize(), better.capitalize(), f"There is {unclear}")
    # A few failed edits can make or hide r, so the ranks get a sentence wherever they say otherwise.
    signs = {outcome.unit: outcome.sign for outcome in linear.outcomes}
    disputed = [outcome.unit for outcome in ranked.outcomes if outcome.sign != signs[outcome.unit]]
    unclear = f"there is no clear relation between {name} and efficacy"
    worse, better, unclear = (f"By rank, however, {claim}" for claim in (worse, better, unclear))
    findings += ranked.findings(worse, better, unclear, only=disputed)
    ranks: dict[Unit, Row] = {
        each.unit: {"Spearman": each.effect, "p Spearman": each.adjusted} for each in ranked.outcomes
    }
    return findings, [{**linear.row(each), **ranks.get(each.unit, {})} for each in linear.outcomes], linear


def _linear(x: str, unit: Unit) -> Row:
    cases = unit.having(x, "efficacy")
    r, freedom = pearson(cases, x, "efficacy"), len(cases) - 2
    classical = PValue(2 * t_tail(abs(r.value) * sqrt(freedom / (1 - r.value**2)), freedom))
    slope = r.value * cases["efficacy"].std() / cases[x].std()
    return {"n": len(cases), "r": r, "p classical": classical, "slope": slope}


def _ranked(x: str, unit: Unit) -> Row:
    cases = unit.having(x, "efficacy")
    return {"n": len(cases), "Spearman": spearman(cases, x, "efficacy")}


def _scatter(axes: Axes, unit: Unit) -> None:
    cases = unit.having("perplexingness", "efficacy")
    x, y = cases["perplexingness"], cases["efficacy"]
    size, alpha = (9, 0.55) if len(cases) <= 500 else (3, 0.3)
    spread_out(axes, y)
    axes.scatter(x, y, s=size, alpha=alpha, linewidths=0)
    axes.set_ylim(axes.get_ylim())  # the points set the range, not the line
    along = np.linspace(x.min(), x.max())
    axes.plot(along, np.polyval(np.polyfit(x, y, 1), along), color="black", linewidth=1)
    axes.set_title(f"{axes.get_title()}\nr = {x.corr(y):.3f}, n = {len(cases)}".lstrip())
