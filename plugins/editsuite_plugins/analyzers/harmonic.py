"""CounterFact's "Score" (arXiv 2202.05262): the harmonic mean of three means, which no single case has."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from editsuite.contracts import AT_END, Analysis, Analyzer, Interval, LabelledRun, Row, Table
from editsuite_plugins.analyzers.clusters import FEWEST_CLUSTERS, Array, clusters
from editsuite_plugins.analyzers.estimators import from_replicates, mean_or_bare
from editsuite_plugins.analyzers.family import attempt
from editsuite_plugins.analyzers.units import Undefined, Unit, by_editor

PARTS = ["efficacy_score", "paraphrase_score", "neighborhood_score"]
NOTE = (
    "The score is the harmonic mean of the three means, on the n cases that have all three. Brackets are 95% "
    "jackknife intervals, left out where the cases are too few or all alike. A sequence is scored at its end."
)


class HarmonicScore(Analyzer):
    def analyze(self, runs: Sequence[LabelledRun]) -> Analysis:
        measured, skipped = attempt(by_editor(runs), _measure)
        table = Table("CounterFact's overall score", list(measured.values()), NOTE, brief=("n", "score"))
        return Analysis(tables=[table], skipped=skipped)


def _measure(unit: Unit) -> Row:
    end = AT_END if unit.config.sequential else ""
    cases = unit.having(*(part + end for part in PARTS))
    cases = cases.assign(**{part: cases[part + end] for part in PARTS})
    if cases.empty:
        raise Undefined("no case has all three scores (n = 0)")
    grouped = cases[PARTS].astype(float).groupby(clusters(cases))
    sums, sizes = grouped.sum().to_numpy(), grouped.size().to_numpy()[:, None]  # [clusters, 3], [clusters, 1]
    score: Interval | float = (value := float(_harmonic(sums.sum(0) / len(cases))))
    if len(sums) >= FEWEST_CLUSTERS:
        with suppress(Undefined):
            score = from_replicates(value, _harmonic((sums.sum(0) - sums) / (len(cases) - sizes)), len(cases))
    parts = {part: mean_or_bare(cases, part) for part in PARTS}
    return {**unit.label, "n": len(cases), "score": score, **parts}


def _harmonic(means: Array) -> Array:
    with np.errstate(divide="ignore"):  # a mean of 0 gives 0
        return np.asarray(1 / (1 / means).mean(-1))
