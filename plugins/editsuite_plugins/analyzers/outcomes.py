"""Counts the edits that went wrong, which a mean hides."""

from collections.abc import Sequence

from editsuite.contracts import Analysis, Analyzer, LabelledRun, Row, Table
from editsuite_plugins.analyzers.family import attempt
from editsuite_plugins.analyzers.units import NotApplicable, Unit, after_edit

FAULTS = {
    "efficacy_score": ("not taken", "The new target does not beat the true one after {} of {} edits"),
    "search_converged": ("not converged", "The value search did not converge in {} of {} edits"),
}
"""By the column that is under 1 where there is such a fault: a heading, and a sentence."""


class Outcomes(Analyzer):
    headline = True

    def analyze(self, runs: Sequence[LabelledRun]) -> Analysis:
        units = after_edit(runs)
        counts, skipped = attempt(units, _count)
        findings = []
        for column, (_, sentence) in FAULTS.items():
            tallies = [each[column] for each in counts.values() if column in each]
            if faults := sum(faults for faults, _ in tallies):
                several = f", over {len(tallies)} runs" if len(tallies) > 1 else ""
                findings.append(sentence.format(faults, sum(n for _, n in tallies)) + f"{several}.")
        if repeats := sum(len(unit.runs) - 1 for unit in units):
            findings.append(
                f"Of the runs, {repeats} repeated another's settings on the same cases. No case is counted "
                "twice: each analysis but that of seeds uses the run with the most cases and the lowest seed."
            )
        rows: list[Row] = [
            {**unit.label, "n": len(unit.cases), **{FAULTS[column][0]: each[column][0] for column in each}}
            for unit, each in counts.items()
        ]
        note = "To see these cases, search the report's cases for efficacy_score<1 or search_converged<1."
        return Analysis(findings, [Table("Counts of edits", rows, note)], skipped=skipped)


def _count(unit: Unit) -> dict[str, tuple[int, int]]:
    """By column: the faults, and the cases that have a value."""
    cases = unit.having().filter(list(FAULTS)).dropna(axis="columns", how="all")
    if cases.columns.empty:
        raise NotApplicable(f"no case has a value for {' or '.join(FAULTS)}")
    return {str(name): (int((values < 1).sum()), int(values.count())) for name, values in cases.items()}
