"""Shares of an answer's tokens under teacher forcing, as EasyEdit and the zsRE benchmark count them.

A share is averaged over a case's probes of one kind, and then over the kinds, as in KnowEdit.
"""

from collections import defaultdict
from collections.abc import Sequence
from math import isnan, nan
from operator import eq
from statistics import fmean
from typing import ClassVar

from editsuite.contracts import Answers, Case, Column, Metric, Probe, Score


class Accuracy(Metric):
    group: ClassVar[str]

    def probes(self, case: Case) -> Sequence[Probe]:
        return case.probes.get(self.group, ())

    def queries(self, case: Case) -> list[Score]:
        return [Score(probe.prompt, probe.answer) for probe in self.probes(case)]

    def expected(self, probe: Probe, answers: Answers) -> Sequence[int]:
        return answers[Score(probe.prompt, probe.answer)].tokens

    def compute(self, case: Case, answers: Answers) -> dict[str, float | None]:
        shares = defaultdict(list)
        for probe in self.probes(case):
            scored = answers[Score(probe.prompt, probe.answer)]
            share = fmean(map(eq, scored.likeliest, self.expected(probe, answers)))
            shares[probe.kind].append(nan if isnan(scored.nll) else share)  # a NaN fails the case
        name, means = self.columns[0].name, {kind: fmean(each) for kind, each in shares.items()}
        by_kind = {f"{name}.{kind}": mean for kind, mean in means.items() if kind}
        return {name: fmean(means.values()) if means else None, **by_kind}


class TokenAccuracy(Accuracy):
    columns = (Column("token_accuracy", "Share of the new target's tokens that are the likeliest", True),)

    def probes(self, case: Case) -> Sequence[Probe]:
        return [Probe(request.prompt, request.target_new) for request in case.requests]


class ParaphraseAccuracy(Accuracy):
    group = "paraphrase"
    columns = (Column("paraphrase_accuracy", "Token accuracy on paraphrases", True),)


class Portability(Accuracy):
    group = "portability"
    columns = (Column("portability", "Token accuracy on what follows from the edit", True),)


class LocalityAccuracy(Accuracy):
    group = "locality"
    columns = (Column("locality_accuracy", "Token accuracy on unrelated questions", True),)


class Locality(Accuracy):
    """What counts is the unedited model's choice, right or wrong."""

    group = "locality"
    columns = (Column("locality", "Share of likeliest tokens kept on unrelated questions", True),)

    def queries(self, case: Case) -> list[Score]:
        before = [Score(probe.prompt, probe.answer, edited=False) for probe in self.probes(case)]
        return [*before, *super().queries(case)]

    def expected(self, probe: Probe, answers: Answers) -> Sequence[int]:
        return answers[Score(probe.prompt, probe.answer, edited=False)].likeliest
