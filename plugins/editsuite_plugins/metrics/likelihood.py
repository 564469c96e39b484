"""The two measures of Ge, Rudzicz and Zhu (arXiv 2406.17253): the new target's NLL before and after the edit.

Each is the mean over the target's tokens. The sum and the first token's are stored beside it, since the
paper's conclusions depend on that choice.
"""

from collections.abc import Iterator
from statistics import fmean
from typing import ClassVar

from editsuite.contracts import Answers, Case, Column, Metric, Score


class TargetNll(Metric):
    """`columns` names the new target's NLL and then the true one's."""

    edited: ClassVar[bool]

    def _scores(self, case: Case) -> tuple[list[Score], list[Score]]:
        new = [Score(r.prompt, r.target_new, self.edited) for r in case.requests]
        return new, [Score(r.prompt, r.target_true, self.edited) for r in case.requests if r.target_true]

    def queries(self, case: Case) -> Iterator[Score]:
        for scores in self._scores(case):
            yield from scores

    def compute(self, case: Case, answers: Answers) -> dict[str, float | None]:
        row: dict[str, float | None] = {}
        for column, target, scores in zip(self.columns, ("new", "true"), self._scores(case), strict=True):
            nlls = [answers[score].token_nlls for score in scores]
            summaries: dict[str, list[float]] = {
                column.name: [fmean(tokens) for tokens in nlls],
                f"{column.name}_sum": [sum(tokens) for tokens in nlls],
                f"{column.name}_first": [tokens[0] for tokens in nlls],
                f"target_{target}_tokens": [len(tokens) for tokens in nlls],
            }
            row |= {name: fmean(values) if values else None for name, values in summaries.items()}
        return row


class Perplexingness(TargetNll):
    edited = False
    columns = (
        Column("perplexingness", "NLL of the new target before the edit"),
        Column("true_nll_before", "NLL of the true target before the edit"),
    )


class Efficacy(TargetNll):
    edited = True
    columns = (
        Column("efficacy", "NLL of the new target after the edit", higher_is_better=False),
        Column("true_nll_after", "NLL of the true target after the edit"),
    )
