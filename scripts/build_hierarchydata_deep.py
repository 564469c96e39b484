"""Build hierarchydata_deep from WordNet 3.0 and the words in hierarchydata_deep/vocabulary.yaml."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any

from hierarchydata_deep.chains import DEPTH, choose_chains
from hierarchydata_deep.probes import PROMPT, Probes
from hierarchydata_deep.targets import choose_targets
from hierarchydata_deep.taxonomy import Taxonomy
from hierarchydata_deep.words import Words
from wordnet import WordNet, parse_with_wordnet

DATA = Path(__file__).resolve().parents[1] / "data" / "hierarchydata_deep" / "test.jsonl"
CHAINS = 260


def records(wordnet: WordNet, seed: int) -> Iterator[dict[str, Any]]:
    taxonomy, words, random = Taxonomy(wordnet), Words(), Random(seed)
    subjects = [subject for chain in choose_chains(taxonomy, words, CHAINS, random) for subject in chain]
    targets = choose_targets(subjects, taxonomy, words, random)
    for case_id, (subject, new) in enumerate(zip(subjects, targets, strict=True)):
        true = subject.lineage[1]
        yield {
            "case_id": case_id,
            "subject": subject.subject,
            "prompt": PROMPT,
            "target_true": true.word,
            "target_new": new.word,
            "chain": case_id // DEPTH,
            "depth": subject.depth,
            "category": subject.realm,
            "subject_frequency": words.frequency(subject.word),
            "target_frequency": words.frequency(new.word),
            "target_length": words.tokens(new.word),
            "target_depth": new.depth,
            "distance": wordnet.distance(true.synset, new.synset),
            "other_category": int(new.realm != subject.realm),
            **Probes(subject, new, taxonomy, random).fields(),
            "wordnet": {"subject": subject.name, "target_true": true.name, "target_new": new.name},
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=DATA, help="default: the bundled file")
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    args, wordnet = parse_with_wordnet(parser)
    lines = [json.dumps(record) + "\n" for record in records(wordnet, args.seed)]
    args.output.write_text("".join(lines), encoding="utf-8", newline="\n")
    print(f"{len(lines)} facts written to {args.output}")


if __name__ == "__main__":
    main()
