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
class Read:
    """How likely is each token of `text` after its first? No chat template applies."""

    text: str
    edited: bool = True


@dataclass(frozen=True)
class Divergence:
    """KL(unedited || edited) of the token that follows `prompt`, in nats."""

    prompt: str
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
    fixed_length: bool = False
    """Writes on past the end of text, and counts the prompt's tokens towards `max_new_tokens`."""


Query = Score | Read | Divergence | Generate


@dataclass(frozen=True)
class Scored:
    token_nlls: tuple[float, ...]
    """The negative log-likelihood of each token of the target, in nats."""
    tokens: tuple[int, ...]
    likeliest: tuple[int, ...]
    """The token that the model would have put in each place, given the right ones before it."""

    @property
    def nll(self) -> float:
        """The mean over the target's tokens."""
        return fmean(self.token_nlls)


Answer = Scored | float | str | Exception
"""An exception is raised when the answer is read, and so fails only the case that asked."""


class Answers:
    """Each query's answer: a `Scored`, a divergence or the new text."""

    def __init__(self, answers: Mapping[Query, Answer]) -> None:
        self._answers = answers

    @overload
    def __getitem__(self, query: Score | Read) -> Scored: ...
    @overload
    def __getitem__(self, query: Divergence) -> float: ...
    @overload
    def __getitem__(self, query: Generate) -> str: ...
    def __getitem__(self, query: Query) -> Scored | float | str:
        if isinstance(answer := self._answers[query], Exception):
            raise answer
        return answer
