"""How far an edit of "a cat is a kind of animal" to "plant" reaches other statements.

Each statement is scored by its log-odds against a rival answer to the same prompt. Its probability alone
would mislead: a good edit leaves next to none for any other answer, the new target's ancestors included.
A shift is the log-odds after the edit less those before it.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from editsuite.contracts import Answers, Case, Column, Metric, Probe, Score

_KIND = re.compile(r"(descendant|ancestor|sibling)_[1-9][0-9]*|reverse|unrelated")
_SIBLING = "sibling_1"
_NET_COLUMNS = {"descendant": "descendant_ripple", "ancestor": "ancestor_ripple", "reverse": "reverse_leak"}


@dataclass(frozen=True)
class Statement:
    kind: str
    prompt: str
    answer: str
    rival: str
    controls: Sequence[str] = ()
    """Prompts about other subjects, on which the same two answers show what they gain regardless."""

    def scores(self, edited: bool) -> tuple[Score, Score]:
        return Score(self.prompt, self.answer, edited), Score(self.prompt, self.rival, edited)

    def on_controls(self) -> list["Statement"]:
        return [replace(self, prompt=prompt) for prompt in self.controls]

    def log_odds(self, answers: Answers, edited: bool) -> float:
        # Sums, since means would scale one change differently for answers of different lengths.
        answer, rival = (sum(answers[score].token_nlls) for score in self.scores(edited))
        return rival - answer

    def shift(self, answers: Answers) -> float:
        return self.log_odds(answers, True) - self.log_odds(answers, False)


class Ripple(Metric):
    columns = (
        Column("descendant_ripple", "Shift of descendants to the new target, beyond siblings'", True),
        Column(
            "ancestor_ripple", "Shift of the subject to the new target's ancestors, beyond siblings'", True
        ),
        Column("sibling_leak", "Shift of siblings to the new target", False),
        Column("reverse_leak", "Shift of the reversed statement, beyond an unrelated subject's", False),
    )

    def queries(self, case: Case) -> Iterator[Score]:
        for statement in _statements(case):
            for each in (statement, *statement.on_controls()):
                yield from (*each.scores(False), *each.scores(True))

    def compute(self, case: Case, answers: Answers) -> dict[str, float | None]:
        values: dict[str, list[float]] = {column.name: [] for column in self.columns}
        for statement in _statements(case):
            stem, relation = f"ripple.{statement.kind}", statement.kind.partition("_")[0]
            found = {
                f"{stem}.before": statement.log_odds(answers, False),
                f"{stem}.after": statement.log_odds(answers, True),
            }
            if controls := statement.on_controls():
                net = statement.shift(answers) - fmean(control.shift(answers) for control in controls)
                found |= {f"{stem}.net": net, _NET_COLUMNS[relation]: net}
            elif statement.kind == _SIBLING:
                found["sibling_leak"] = statement.shift(answers)
            for name, value in found.items():
                values.setdefault(name, []).append(value)
        return {name: fmean(each) if each else None for name, each in values.items()}


def _statements(case: Case) -> Iterator[Statement]:
    following, staying = _probes(case, "portability"), _probes(case, "locality")
    request, *others = case.requests
    if others or not request.target_true or not (following or staying):
        return
    new, true = request.target_new, request.target_true
    siblings = [probe.prompt for probe in staying if probe.kind == _SIBLING]
    unrelated = [probe for probe in staying if probe.kind == "unrelated"]

    yield Statement("edit", request.prompt, new, true)
    for probe in following:
        if probe.kind.startswith("descendant"):
            yield Statement(probe.kind, probe.prompt, probe.answer, true, siblings)
        elif probe.kind.startswith("ancestor"):
            # Against the true target, an edit that only erases the old fact would pass for inheritance.
            for foil in unrelated:
                yield Statement(probe.kind, probe.prompt, probe.answer, foil.answer, siblings)
    for probe in staying:
        if probe.kind.startswith(("sibling", "unrelated")):
            yield Statement(probe.kind, probe.prompt, new, probe.answer)
        elif probe.kind == "reverse" and request.subject:
            # The rival is the new target's own class, which an edit may raise everywhere along with it.
            subject = re.sub(r"^[Aa]n? ", "", request.subject)
            yield Statement(probe.kind, probe.prompt, subject, probe.answer, [p.prompt for p in unrelated])


def _probes(case: Case, group: str) -> list[Probe]:
    return [probe for probe in case.probes.get(group, ()) if _KIND.fullmatch(probe.kind)]
