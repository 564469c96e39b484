"""Breaks the scores down by whatever labels the cases carry, such as the spare columns of a user's file."""

from collections.abc import Sequence
from functools import partial

from editsuite.contracts import Analysis, Analyzer, Cell, LabelledRun, Row, Skip, Table
from editsuite_plugins.analyzers.estimators import mean_or_bare
from editsuite_plugins.analyzers.family import attempt
from editsuite_plugins.analyzers.units import NotApplicable, Unit, by_editor, edit_scores

FEWEST_PER_VALUE = 3
NOTE = "Means with 95% jackknife intervals, unless the cases are too few or all alike. They are not tested."


class Labels(Analyzer):
    def analyze(self, runs: Sequence[LabelledRun]) -> Analysis:
        units, scores = by_editor(runs), ["perplexingness", *edit_scores(runs)]
        labels = dict.fromkeys(label for run in runs for label in run.config.task.labels)
        parts = [] if labels else [Analysis(skipped=[Skip("the cases have no labels", applicable=False)])]
        for label in labels:
            measured, skipped = attempt(units, partial(_by_value, label=label, scores=scores))
            rows = [row for rows in measured.values() for row in rows]
            table = Table(f"Scores by {label}", rows, NOTE, label, ("model", "task", "editor", "value"))
            parts.append(Analysis(tables=[table], skipped=skipped))
        return Analysis.joined(parts)


def _by_value(unit: Unit, label: str, scores: Sequence[str]) -> list[Row]:
    cases = unit.having(label)
    groups = cases.groupby(label)
    if not 1 < groups.ngroups <= len(cases) / FEWEST_PER_VALUE:
        raise NotApplicable(f"{label} has {groups.ngroups} value(s) among {len(cases)} cases")
    rows: list[Row] = []
    for value, group in groups:
        # A whole number becomes a float in a column with gaps.
        name = f"{value:.15g}" if isinstance(value, float) else str(value)
        row: dict[str, Cell] = {**unit.label, "value": name, "n": len(group)}
        for score in scores:
            if score in group and len(having := group.dropna(subset=score)):
                row[score] = mean_or_bare(having, score)
                row |= {f"n {score}": len(having)} if len(having) < len(group) else {}
        rows.append(row)
    return rows
