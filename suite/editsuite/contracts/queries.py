"""The questions that can be put to a model, and their answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import overload


@dataclass(frozen=True)
class Score:
    """How likely is `target`, after a space, as the continuation of `prompt`?"""

    prompt: str
    target: str
    edited: bool = True


@dataclass(frozen=True)
class Generate:
    """What does the model write after `prompt`? It stops at its end-of-text token."""

    prompt: str
    max_new_tokens: int
    top_k: int | None = 1
    """1 is greedy; None samples from the whole vocabulary."""
    seed: int = 0
    edited: bool = True


Query = Score | Generate


@dataclass(frozen=True)
class Scored:
    token_nlls: tuple[float, ...]
    """The negative log-likelihood of each token of the target, in nats."""

    @property
    def nll(self) -> float:
        """The mean over the target's tokens."""
        return fmean(self.token_nlls)


class Answers:
    """`answers[Score(...)]` is a `Scored`, and `answers[Generate(...)]` the new text."""

    def __init__(self, answers: Mapping[Query, Scored | str]) -> None:
        self._answers = answers

    @overload
    def __getitem__(self, query: Score) -> Scored: ...
    @overload
    def __getitem__(self, query: Generate) -> str: ...
    def __getitem__(self, query: Query) -> Scored | str:
        return self._answers[query]
