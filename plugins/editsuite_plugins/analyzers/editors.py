"""Compares editors, or one editor's settings, on the cases that both edited."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from editsuite.contracts import Analysis, Analyzer, LabelledRun, Skip, Table
from editsuite_plugins.analyzers import pairs
from editsuite_plugins.analyzers.family import Family
from editsuite_plugins.analyzers.units import after_edit, edit_scores


class Editors(Analyzer):
    def analyze(self, runs: Sequence[LabelledRun]) -> Analysis:
        rivals = pairs.pairs(after_edit(runs), "editor", lambda u: (u.label["model"], u.config.task.name))
        if not rivals:
            return Analysis(skipped=[Skip("it takes two editors on one model and task", applicable=False)])
        return Analysis.joined([_compare(rivals, *score) for score in edit_scores(runs).items()])


def _compare(rivals: Sequence[pairs.Pair], score: str, higher_is_better: bool) -> Analysis:
    family = Family(rivals, partial(pairs.compare, column=score), "difference")
    title = f"Editors compared: {score}, where {'higher' if higher_is_better else 'lower'} is better"
    return Analysis(
        pairs.findings(family, "editor", f"a better {score}", higher_is_better),
        [Table(title, family.rows, pairs.NOTE, score, keys=("model", "task", "pair"))],
        skipped=[replace(skip, reason=f"{score}: {skip.reason}") for skip in family.skipped],
    )
