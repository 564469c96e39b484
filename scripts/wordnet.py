"""Reads the noun hierarchy from WordNet's database files."""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path


def rows(path: Path) -> Iterator[list[str]]:
    """Yield the fields of each entry of a WordNet file, without its gloss or the indented licence header."""
    for line in path.read_text(encoding="utf-8").splitlines():
        if not line.startswith(" "):
            yield line.partition(" | ")[0].split()


class WordNet:
    """The noun hierarchy. A synset is identified by its offset in data.noun."""

    def __init__(self, directory: Path) -> None:
        self.index = {row[0]: row[-int(row[2]) :] for row in rows(directory / "index.noun")}
        self.parents = {
            row[0]: [row[i + 1] for i, field in enumerate(row) if field in ("@", "@i")]
            for row in rows(directory / "data.noun")
        }
        self._above: dict[str, dict[str, int]] = {}

    def senses(self, term: str) -> list[str]:
        """Return the synsets of a term, which may start with an article."""
        return self.index.get(re.sub(r"^an? ", "", term.lower()).replace(" ", "_"), [])

    def synset(self, name: str) -> str | None:
        """Resolve a name such as dog.n.01, the first noun sense of "dog"."""
        lemma, _, number = name.rpartition(".n.")
        return {f"{i:02d}": s for i, s in enumerate(self.index.get(lemma, []), 1)}.get(number)

    def above(self, synset: str) -> dict[str, int]:
        """Return the synset and all that lie above it, each with the fewest links that lead there."""
        if synset not in self._above:
            links = {synset: 0}
            for parent in self.parents[synset]:
                for other, count in self.above(parent).items():
                    links[other] = min(count + 1, links.get(other, count + 1))
            self._above[synset] = links
        return self._above[synset]

    def within(self, synset: str, other: str) -> bool:
        """Tell whether synset is other or lies below it."""
        return other in self.above(synset)

    def within_in_any_sense(self, term: str, other: str) -> bool:
        return any(self.within(a, b) for a in self.senses(term) for b in self.senses(other))

    def distance(self, synset: str, other: str) -> int:
        """Count the links on the shortest path through a common ancestor."""
        first, second = self.above(synset), self.above(other)
        return min(first[common] + second[common] for common in first.keys() & second.keys())


def parse_with_wordnet(parser: argparse.ArgumentParser) -> tuple[argparse.Namespace, WordNet]:
    """Parse a command line that may name WordNet's directory, and read it."""
    parser.add_argument(
        "wordnet", nargs="?", type=Path, default="/usr/share/wordnet", help="default: %(default)s"
    )
    args = parser.parse_args()
    try:
        return args, WordNet(args.wordnet)
    except OSError as error:
        parser.error(f"cannot read WordNet (on Debian, install wordnet-base): {error}")
