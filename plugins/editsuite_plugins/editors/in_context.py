"""The baseline that states the fact before the prompt (Cohen et al., arXiv 2307.12976)."""

import re
from collections.abc import Sequence
from functools import lru_cache, partial
from heapq import nlargest

from pydantic import PositiveInt, field_validator

from editsuite.contracts import Edit, Editor, Group, Hparams, State

Facts = dict[str, tuple[str, str]]
"""By prompt, its subject and its new target. The newest comes last."""

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # in Chinese and Japanese, each character counts as a word
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")


class InContextHparams(Hparams):
    fact_template: str = "Imagine that {}. "
    facts_shown: PositiveInt = 4
    """Where an edit holds more, each prompt gets those that fit it best."""

    @field_validator("fact_template")
    @classmethod
    def _has_a_slot(cls, template: str) -> str:
        if template.count("{}") != 1:
            raise ValueError("it must hold one {}, for the fact")
        return template


class InContext(Editor[InContextHparams]):
    hparams_type = InContextHparams

    def edit(self, groups: Sequence[Group]) -> list[Edit]:
        return [self.edit_next(group, {})[0] for group in groups]

    def edit_next(self, group: Group, state: State) -> tuple[Edit, State]:
        facts: Facts = dict(state.get("facts", {}))
        for request in group.requests:
            facts.pop(request.prompt, None)
            facts[request.prompt] = request.subject or request.prompt, request.target_new
        few = len(facts) <= self.hparams.facts_shown
        prefix = self._stating(facts, list(facts)) if few else partial(self._choose, facts)
        return Edit(prefix=prefix), {"facts": facts}

    def _choose(self, facts: Facts, prompt: str) -> str:
        """The prompt's own fact comes first, and among equals the newest."""
        words = _words(prompt)

        def share(own: frozenset[str]) -> float:
            return len(own & words) / max(len(own), 1)

        def fit(known: str) -> list[float]:
            subject, whole = _words(facts[known][0]), _words(known)
            # The count tells "Paris Hilton" from "Paris", since a prompt about her has all of either.
            return [known == prompt, share(subject), len(subject & words), share(whole)]

        best = nlargest(self.hparams.facts_shown, reversed(facts), key=fit)
        return self._stating(facts, best[::-1])  # the best stands next to the prompt

    def _stating(self, facts: Facts, prompts: Sequence[str]) -> str:
        return "".join(self.hparams.fact_template.replace("{}", f"{p} {facts[p][1]}") for p in prompts)


@lru_cache(maxsize=2**16)
def _words(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text.casefold()))
