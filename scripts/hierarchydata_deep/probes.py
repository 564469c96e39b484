"""The prompts that test one edit."""

from collections.abc import Iterable, Iterator, Sequence
from random import Random
from typing import Any

from hierarchydata_deep.taxonomy import Taxonomy, Term

PROMPT = "{} is a kind of"
PARAPHRASES = (
    "{} is a type of",
    "{} is a sort of",
    "{} is one variety of",
    "Everyone knows that {} is a form of",
)
NEIGHBORS = 2
DISTANCES = (1, 2)


class Probes:
    def __init__(self, subject: Term, new: Term, taxonomy: Taxonomy, random: Random) -> None:
        self.subject, self.new, self.taxonomy, self.random = subject, new, taxonomy, random

    def fields(self) -> dict[str, Any]:
        siblings = self._shuffled(self.subject.beside(1))
        siblings.sort(key=self._echoes)
        # Without a sibling to compare with, what follows could not be told from what leaks.
        control = siblings[0] if not self._echoes(siblings[0]) else None
        return {
            "paraphrase_prompts": [
                template.format(self.subject.subject).capitalize()
                for template in self.random.sample(PARAPHRASES, 2)
            ],
            "neighborhood_prompts": [PROMPT.format(term.subject) for term in siblings[:NEIGHBORS]],
            "portability": list(self._following(control)) if control else [],
            "locality": list(self._staying(control)),
        }

    def _following(self, control: Term) -> Iterator[dict[str, str]]:
        for steps in DISTANCES:
            for term in self._first(self._shuffled(self.subject.below(steps))):
                yield _probe(f"descendant_{steps}", term, self.new)
        for steps, ancestor in zip(DISTANCES, self.new.lineage[1:], strict=False):
            if all(self.taxonomy.is_false(term, ancestor) for term in (self.subject, control)):
                yield _probe(f"ancestor_{steps}", self.subject, ancestor)

    def _staying(self, control: Term | None) -> Iterator[dict[str, str]]:
        realms = (self.subject.realm, self.new.realm)
        foils = [term for term in self.taxonomy.classes if term.realm not in realms and term.depth]
        # The unrelated term's class is the rival of the ancestors, so it must be false of the subject.
        strangers = (
            term
            for foil in self._shuffled(foils)
            if self.taxonomy.is_false(self.subject, foil)
            for term in self._shuffled(foil.children)
        )
        reversible = self.new.parent and self.taxonomy.is_false(self.new, self.subject)
        kinds = {
            "sibling_1": [control] if control else [],
            "sibling_2": self._first(self._shuffled(self.subject.beside(2))),
            "reverse": [self.new] if reversible else [],
            "unrelated": self._first(strangers),
        }
        for kind, terms in kinds.items():
            yield from (_probe(kind, term, term.lineage[1]) for term in terms)

    def _first(self, terms: Iterable[Term]) -> list[Term]:
        """The first term that the new target is false of, if there is one."""
        for term in terms:
            if not self._echoes(term) and self.taxonomy.is_false(term, self.new):
                return [term]
        return []

    def _echoes(self, term: Term) -> bool:
        """An edit of "boat" may reach "lifeboat" by its spelling alone, which is no inference."""
        return any(a in b or b in a for a in term.word.split() for b in self.subject.word.split())

    def _shuffled(self, terms: Sequence[Term]) -> list[Term]:
        return self.random.sample(terms, len(terms))


def _probe(kind: str, subject: Term, answer: Term) -> dict[str, str]:
    return {"kind": kind, "prompt": PROMPT.format(subject.subject), "answer": answer.word}
