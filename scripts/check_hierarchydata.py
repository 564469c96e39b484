"""Check every is-a link of HierarchyData against WordNet 3.0.

Prints one line per failure and exits with status 1 if there is any.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from wordnet import WordNet, parse_with_wordnet

DATA = Path(__file__).resolve().parents[1] / "data" / "hierarchydata" / "test.jsonl"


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
        if wordnet.within_in_any_sense(term, new):
            yield f"false link holds: {term!r} -> {new!r}"
    for term, synset in zip(neighbors, synsets[3:], strict=True):
        if wordnet.within(synset, subject_synset):
            yield f"neighbour {term!r} is the subject or below it"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="facts to check (default: the bundled ones)")
    args, wordnet = parse_with_wordnet(parser)
    try:
        records = [json.loads(line) for line in args.data.read_text(encoding="utf-8").splitlines()]
    except (OSError, ValueError) as error:
        parser.error(f"cannot read {args.data}: {error}")

    found = [f"case {r['case_id']}: {failure}" for r in records for failure in failures(r, wordnet)]
    print(*found, f"{len(records)} facts checked, {len(found)} failures", sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
