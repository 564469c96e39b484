"""The numbers by which runs that differ in one respect are set side by side."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from editsuite.contracts import Interval, Skip
from editsuite_plugins.analyzers.correlation import paper_correlation
from editsuite_plugins.analyzers.estimators import mean_or_bare, regression
from editsuite_plugins.analyzers.family import attempt
from editsuite_plugins.analyzers.levels import paired_levels
from editsuite_plugins.analyzers.units import Unit, edit_scores, on_common_cases

CORRELATION = "correlation"
LEVEL_EFFECT = "level effect"
CORRELATION_NOTE = (
    "The correlation is Pearson's r of perplexingness and efficacy. The level effect, where cases have "
    "levels, is the efficacy of abstract facts less that of specific ones, in nats."
)
Series = list[tuple[Interval | float, int]]
"""An estimate and its n for each unit."""


def side_by_side(units: Sequence[Unit]) -> tuple[dict[str, Series], list[Skip]]:
    """Each score and the paper's two effects, on the cases that succeeded in all of the units."""
    units = on_common_cases(units)

    def measure(unit: Unit, score: str) -> tuple[Interval | float, int]:
        if score == CORRELATION:
            return paper_correlation(unit)
        if score == LEVEL_EFFECT:
            cases = paired_levels(unit, "efficacy")
            return regression(cases, "abstract", "efficacy"), len(cases)
        cases = unit.having(score)
        return mean_or_bare(cases, score), len(cases)

    series, skipped = {}, []
    levels = [LEVEL_EFFECT] if all("level" in unit.cases for unit in units) else []
    for score in [*edit_scores(unit.runs[0] for unit in units), CORRELATION, *levels]:
        measured, reasons = attempt(units, partial(measure, score=score))
        skipped += [replace(skip, reason=f"{score}: {skip.reason}") for skip in reasons]
        if not reasons:
            series[score] = list(measured.values())
    return series, skipped
