"""Check every is-a link of HierarchyData against WordNet 3.0.

Prints one line per failure and exits with status 1 if there is any.
"""

import argparse
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

DATA = Path(__file__).resolve().parents[1] / "data" / "hierarchydata" / "test.jsonl"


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

    def senses(self, term: str) -> list[str]:
        """Return the synsets of a term, which may start with an article."""
        return self.index.get(re.sub(r"^an? ", "", term.lower()).replace(" ", "_"), [])

    def synset(self, name: str) -> str | None:
        """Resolve a name such as dog.n.01, the first noun sense of "dog"."""
        lemma, _, number = name.rpartition(".n.")
        return {f"{i:02d}": s for i, s in enumerate(self.index.get(lemma, []), 1)}.get(number)

    def within(self, synset: str, other: str) -> bool:
        """Tell whether synset is other or lies below it."""
        return synset == other or any(self.within(parent, other) for parent in self.parents[synset])


def failures(record: dict[str, Any], wordnet: WordNet) -> Iterator[str]:
    """Yield what is wrong with one fact."""
    pins = record["wordnet"]
    suffix = record["prompt"].format("")
    neighbors = [prompt.removesuffix(suffix) for prompt in record["neighborhood_prompts"]]
    if len(neighbors) != len(pins["neighbors"]):
        yield f"{len(neighbors)} neighbours but {len(pins['neighbors'])} synsets for them"
        return

    keys = ("target_true", "target_new", "subject")
    terms = [record[key] for key in keys] + neighbors
    synsets = []
    for term, name in zip(terms, [pins[key] for key in keys] + pins["neighbors"], strict=True):
        synset = wordnet.synset(name)
        if synset is not None and synset in wordnet.senses(term):
            synsets.append(synset)
        else:
            yield f"{term!r} is not a lemma of {name}"
    if len(synsets) != len(terms):
        return

    true, new = terms[:2]
    true_synset, _, subject_synset = synsets[:3]
    for term, synset in zip(terms[2:], synsets[2:], strict=True):
        if synset == true_synset or not wordnet.within(synset, true_synset):
            yield f"true link does not hold: {term!r} -> {true!r}"
        if any(wordnet.within(a, b) for a in wordnet.senses(term) for b in wordnet.senses(new)):
            yield f"false link holds: {term!r} -> {new!r}"
    for term, synset in zip(neighbors, synsets[3:], strict=True):
        if wordnet.within(synset, subject_synset):
            yield f"neighbour {term!r} is the subject or below it"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "wordnet", nargs="?", type=Path, default="/usr/share/wordnet", help="default: %(default)s"
    )
    parser.add_argument("--data", type=Path, default=DATA, help="facts to check (default: the bundled ones)")
    args = parser.parse_args()
    try:
        wordnet = WordNet(args.wordnet)
    except OSError as error:
        parser.error(f"cannot read WordNet (on Debian, install wordnet-base): {error}")
    try:
        records = [json.loads(line) for line in args.data.read_text(encoding="utf-8").splitlines()]
    except (OSError, ValueError) as error:
        parser.error(f"cannot read {args.data}: {error}")

    found = [f"case {r['case_id']}: {failure}" for r in records for failure in failures(r, wordnet)]
    print(*found, f"{len(records)} facts checked, {len(found)} failures", sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
