"""Arranges the vocabulary in trees by WordNet's links, and says which statements about it are false."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import yaml
from wordnet import WordNet

VOCABULARY = Path(__file__).with_name("vocabulary.yaml")


@dataclass(eq=False)
class Term:
    word: str
    article: str
    sense: int
    synset: str
    realm: str
    broad: bool
    parent: Term | None = None
    children: list[Term] = field(default_factory=list)

    @property
    def name(self) -> str:
        return f"{self.word.replace(' ', '_')}.n.{self.sense:02d}"

    @property
    def subject(self) -> str:
        return f"{self.article} {self.word}"

    @property
    def lineage(self) -> list[Term]:
        """The term, its parent, and so on up to the root."""
        return [self, *(self.parent.lineage if self.parent else [])]

    @property
    def depth(self) -> int:
        return len(self.lineage) - 1

    def below(self, steps: int) -> list[Term]:
        return [term for child in self.children for term in child.below(steps - 1)] if steps else [self]

    def beside(self, steps: int) -> list[Term]:
        """The terms of the same depth whose nearest common ancestor with this one is `steps` up."""
        if steps > self.depth:
            return []
        own, common = self.lineage[steps - 1 : steps + 1]
        return [term for term in common.below(steps) if own not in term.lineage]


class Taxonomy:
    def __init__(self, wordnet: WordNet) -> None:
        self.wordnet = wordnet
        self._vocabulary = yaml.safe_load(VOCABULARY.read_text(encoding="utf-8"))
        self._broad = set(self._vocabulary["broad"].split())
        obscure = self._vocabulary["obscure"].split()
        self._apart = [set(pair) for pair in self._vocabulary["apart"]]
        self.terms = [
            term
            for realm, roots in self._vocabulary["realms"].items()
            for root, entries in roots.items()
            for term in self._tree(realm, root, entries.split())
        ]
        self.classes = [t for t in self.terms if t.children and " " not in t.word and t.word not in obscure]
        """The words that may be a new target."""

    def is_false(self, subject: Term, target: Term) -> bool:
        """Whether neither is a kind of the other, on more evidence than a link that WordNet lacks."""
        if {subject.realm, target.realm} in self._apart or (subject.realm == target.realm and target.broad):
            return False
        nested = self.wordnet.within_in_any_sense
        return not (nested(subject.word, target.word) or nested(target.word, subject.word))

    def _tree(self, realm: str, root_entry: str, entries: list[str]) -> list[Term]:
        root = self._term(realm, root_entry, None)
        terms = [root, *(self._term(realm, entry, root) for entry in entries)]
        # From the top down, so that a word's parent can be the deepest of those above it.
        for term in sorted(terms[1:], key=lambda term: len(self.wordnet.above(term.synset))):
            term.parent = max(self._above(term, terms), key=lambda other: other.depth)
            term.parent.children.append(term)
        return terms

    def _above(self, term: Term, terms: list[Term]) -> Iterator[Term]:
        for other in terms:
            if other is not term and other.synset == term.synset:
                raise ValueError(f"{VOCABULARY.name}: {term.word!r} and {other.word!r} are synonyms")
            if other is not term and self.wordnet.within(term.synset, other.synset):
                yield other

    def _term(self, realm: str, entry: str, root: Term | None) -> Term:
        lemma, _, pinned = entry.partition(".")
        for sense, synset in enumerate(self.wordnet.senses(lemma), 1):
            if pinned in ("", str(sense)) and (root is None or self.wordnet.within(synset, root.synset)):
                article = self._vocabulary["articles"].get(lemma, "An" if lemma[0] in "aeiou" else "A")
                return Term(lemma.replace("_", " "), article, sense, synset, realm, lemma in self._broad)
        raise ValueError(f"{VOCABULARY.name}: WordNet has no sense of {entry!r} below its root")
