"""CounterFact's scores (Meng et al., arXiv 2202.05262): which of two targets has the lower mean NLL?

Each is the share of a case's prompts on which the right target wins, after the edit.
"""

from abc import abstractmethod
from collections.abc import Iterator
from math import isnan, nan
from statistics import fmean

from editsuite.contracts import Answers, Case, Column, Metric, Score


class Preference(Metric):
    @abstractmethod
    def contests(self, case: Case) -> list[tuple[str, str, str]]:
        """(prompt, the target that should win, its rival)"""

    def queries(self, case: Case) -> Iterator[Score]:
        for prompt, *targets in self.contests(case):
            yield from (Score(prompt, target) for target in targets)

    def compute(self, case: Case, answers: Answers) -> dict[str, float | None]:
        margins = [
            answers[Score(p, rival)].nll - answers[Score(p, right)].nll
            for p, right, rival in self.contests(case)
        ]
        wins = [nan if isnan(margin) else margin > 0 for margin in margins]  # a NaN fails the case
        return {self.columns[0].name: fmean(wins) if wins else None}


class EfficacyScore(Preference):
    columns = (Column("efficacy_score", "The new target beats the true one", higher_is_better=True),)

    def contests(self, case: Case) -> list[tuple[str, str, str]]:
        return [(r.prompt, r.target_new, r.target_true) for r in case.requests if r.target_true]


class ParaphraseScore(Preference):
    columns = (Column("paraphrase_score", "The new target wins on paraphrases", higher_is_better=True),)

    def contests(self, case: Case) -> list[tuple[str, str, str]]:
        rival = case.requests[0].target_true
        return [(probe.prompt, probe.answer, rival) for probe in case.probes.get("paraphrase", ()) if rival]


class NeighborhoodScore(Preference):
    columns = (
        Column("neighborhood_score", "The true target still wins on neighbours", higher_is_better=True),
    )

    def contests(self, case: Case) -> list[tuple[str, str, str]]:
        rival = case.requests[0].target_new
        return [(probe.prompt, probe.answer, rival) for probe in case.probes.get("neighborhood", ())]
