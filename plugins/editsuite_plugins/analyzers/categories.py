"""Asks whether a fact's category matters."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
from scipy.special import fdtrc, ncfdtr, ncfdtrinc

from editsuite.contracts import Analysis, Analyzer, LabelledRun, Row, Table
from editsuite_plugins.analyzers.clusters import FEWEST_CLUSTERS, clusters
from editsuite_plugins.analyzers.estimators import ALPHA, Effect, mean_or_bare
from editsuite_plugins.analyzers.family import Family
from editsuite_plugins.analyzers.units import Undefined, Unit, after_edit, before_edit

SHARE = "share of rank variance"
NOTE = (
    "One-way analysis of variance on the ranks of the clusters' means, as a chain has one category. "
    "The share is adjusted for chance (epsilon squared); its approximate 95% interval comes from the "
    "noncentral F distribution, and is two-sided where p is not. p Holm is corrected over the rows."
)


class Categories(Analyzer):
    def analyze(self, runs: Sequence[LabelledRun]) -> Analysis:
        return Analysis.joined(
            [_analyze("perplexingness", before_edit(runs)), _analyze("efficacy", after_edit(runs))]
        )


def _analyze(column: str, units: Sequence[Unit]) -> Analysis:
    family = Family(units, partial(_measure, column=column), SHARE)
    differs = f"Categories differ in {column}"
    findings = family.findings(differs, differs, f"Categories do not clearly differ in {column}")
    means: list[Row] = [
        {**unit.label, "category": str(name), "n": len(group), "mean": mean_or_bare(group, column)}
        for unit in family.units
        for name, group in unit.having("category", column).groupby("category")
    ]
    note = "With a 95% jackknife interval, unless the cases are too few or all alike."
    keys = ("model", "task", "editor", "category")
    tables = [
        Table(f"The effect of category on {column}", family.rows, NOTE, column),
        Table(f"Mean {column} by category", means, note, f"{column}_means", keys),
    ]
    return Analysis(findings, tables, skipped=family.skipped)


def _measure(unit: Unit, column: str) -> Row:
    cases = unit.having("category", column)
    cluster = pd.Series(clusters(cases), index=cases.index)
    ranks = cases.groupby([cases["category"], cluster])[column].mean().rank()
    by_category = ranks.groupby(level=0)
    between, within = by_category.ngroups - 1, len(ranks) - by_category.ngroups
    if between < 1 or within < FEWEST_CLUSTERS:
        raise Undefined(f"too few categories, or too few independent cases in each (n = {len(cases)})")
    fitted = by_category.transform("mean")
    residual = ((ranks - fitted) ** 2).sum() / within
    if not residual:
        raise Undefined(f"{column} does not vary within categories (n = {len(cases)})")
    f = ((fitted - ranks.mean()) ** 2).sum() / between / residual

    def bound(probability: float) -> float:
        if ncfdtr(between, within, 0, f) <= probability:
            return 0.0
        noncentrality = float(ncfdtrinc(between, within, probability, f))
        return noncentrality / (noncentrality + len(ranks))

    share = max(0.0, 1 - residual / ranks.var())
    effect = Effect(share, bound(1 - ALPHA / 2), bound(ALPHA / 2), fdtrc(between, within, f))
    return {"n": len(cases), "clusters": len(ranks), "categories": by_category.ngroups, SHARE: effect}
