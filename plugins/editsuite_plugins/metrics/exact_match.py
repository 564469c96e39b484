"""Judges what the model writes by itself, which teacher forcing flatters (Yang et al., arXiv 2502.11177)."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from statistics import fmean
from unicodedata import category

from editsuite.contracts import Answers, Case, Column, Generate, Metric, Probe

FEWEST_TOKENS = 24
# A full stop inside "1.5" or "a.com" ends nothing.
_END = re.compile(r"[.!?](?!\w)|[\n\u3002\uff01\uff1f]|\Z")
_MEANINGFUL = re.compile(r"(?<!\w)-(?=\d)|#")  # -40 is not 40, nor is C# C
_ARTICLES = {"a", "an", "the"}


def is_match(text: str, probe: Probe) -> bool:
    """Whether the text says the answer and then stops. Any stop will do, since "St. Louis" holds one."""
    accepted = [_words(answer) for answer in (probe.answer, *probe.aliases)]
    said = (_words(text[: end.start()]) for end in _END.finditer(text))
    return any(words and words in accepted for words in said)


def _words(text: str) -> list[str]:
    """Without case, punctuation or a leading article, unless nothing else is there."""
    kept = (
        " " if category(character)[0] == "P" and not _MEANINGFUL.match(text, index) else character
        for index, character in enumerate(text)
    )
    words = "".join(kept).casefold().split() or text.split()
    return words[1:] if len(words) > 1 and words[0] in _ARTICLES else words


class FreeAnswer(Metric):
    @abstractmethod
    def probes(self, case: Case) -> Sequence[Probe]: ...

    def combine(self, matches: Sequence[bool]) -> float:
        return fmean(matches)

    def queries(self, case: Case) -> list[Generate]:
        # A token is a byte or more, so there is room for the answer and for what follows it.
        return [Generate(p.prompt, max(FEWEST_TOKENS, len(p.answer.encode()) + 4)) for p in self.probes(case)]

    def compute(self, case: Case, answers: Answers) -> dict[str, float | str | None]:
        name, texts = self.columns[0].name, [answers[query] for query in self.queries(case)]
        if not texts:
            return {name: None, f"{name}_text": None}
        matches = list(map(is_match, texts, self.probes(case)))
        return {name: self.combine(matches), f"{name}_text": " | ".join(texts)}


class ExactMatch(FreeAnswer):
    columns = (Column("exact_match", "The greedy answer is the new target", True),)

    def probes(self, case: Case) -> Sequence[Probe]:
        return [Probe(request.prompt, request.target_new) for request in case.requests]


class MultiHop(FreeAnswer):
    """MQuAKE (Zhong et al., arXiv 2305.14795) words one question in three ways, of which one must succeed."""

    columns = (Column("multi_hop", "The greedy answer to a multi-hop question is right", True),)

    def probes(self, case: Case) -> Sequence[Probe]:
        return case.probes.get("multi_hop", ())

    def combine(self, matches: Sequence[bool]) -> float:
        return float(any(matches))
