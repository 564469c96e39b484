"""CounterFact's scores (Meng et al., arXiv 2202.05262): which of two targets has the lower mean NLL?

A score is the share of a case's prompts on which the right target wins, after the edit. Its magnitude is
the mean of P(right) - P(rival), with P = exp(-NLL).
"""

from abc import abstractmethod
from collections.abc import Iterator
from math import exp
from statistics import fmean

from editsuite.contracts import Answers, Case, Column, Metric, Probe, Request, Score

Contest = tuple[str, str, str | None]
"""A prompt, the target that should win there, and its rival."""


def _columns(stem: str, description: str) -> tuple[Column, Column]:
    return (
        Column(f"{stem}_score", description, higher_is_better=True),
        Column(f"{stem}_magnitude", "Its margin in probability", higher_is_better=True),
    )


def _with_edits(case: Case, group: str) -> list[tuple[Probe, Request]]:
    """Each probe with the edit that it tests. Among several, that is the one with the probe's answer."""
    return [
        (probe, request)
        for probe in case.probes.get(group, ())
        for request in case.requests
        if len(case.requests) == 1 or request.implied_answer(group) == probe.answer
    ]


class Preference(Metric):
    @abstractmethod
    def contests(self, case: Case) -> list[Contest]: ...

    def _real_contests(self, case: Case) -> list[tuple[str, str, str]]:
        """zsRE has edits toward the true target, which could never beat itself."""
        return [
            (prompt, right, rival) for prompt, right, rival in self.contests(case) if rival and rival != right
        ]

    def queries(self, case: Case) -> Iterator[Score]:
        for prompt, *targets in self._real_contests(case):
            yield from (Score(prompt, target) for target in targets)

    def compute(self, case: Case, answers: Answers) -> dict[str, float | None]:
        score, magnitude = (column.name for column in self.columns)
        nlls = [
            (answers[Score(prompt, right)].nll, answers[Score(prompt, rival)].nll)
            for prompt, right, rival in self._real_contests(case)
        ]
        if not nlls:
            return {score: None, magnitude: None}
        return {
            score: fmean(right < rival for right, rival in nlls),
            magnitude: fmean(exp(-right) - exp(-rival) for right, rival in nlls),
        }


class EfficacyScore(Preference):
    columns = _columns("efficacy", "The new target beats the true one")

    def contests(self, case: Case) -> list[Contest]:
        return [(r.prompt, r.target_new, r.target_true) for r in case.requests]


class ParaphraseScore(Preference):
    columns = _columns("paraphrase", "The new target wins on paraphrases")

    def contests(self, case: Case) -> list[Contest]:
        return [(p.prompt, p.answer, edit.target_true) for p, edit in _with_edits(case, "paraphrase")]


class NeighborhoodScore(Preference):
    columns = _columns("neighborhood", "The true target still wins on neighbours")

    def contests(self, case: Case) -> list[Contest]:
        return [(p.prompt, p.answer, edit.target_new) for p, edit in _with_edits(case, "neighborhood")]


class NeighborhoodPlusScore(Preference):
    """CounterFact+ (Hoelscher-Obermaier et al., arXiv 2305.17553)."""

    columns = _columns("neighborhood_plus", "The true target wins on neighbours after the edited sentence")

    def contests(self, case: Case) -> list[Contest]:
        return [
            (f"{edit.prompt} {edit.target_new}. {p.prompt}", p.answer, edit.target_new)
            for p, edit in _with_edits(case, "neighborhood")
        ]
