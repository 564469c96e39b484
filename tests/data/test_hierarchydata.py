"""The bundled HierarchyData: its design, and the WordNet check of its links."""

import copy
import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from statistics import mean

import datasets
import pytest
from transformers import AutoTokenizer

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / "data" / "hierarchydata"
WORDNET = Path("/usr/share/wordnet")
FACTS = [json.loads(line) for line in (FOLDER / "test.jsonl").read_text(encoding="utf-8").splitlines()]
SPECIFIC, ABSTRACT = FACTS[::2], FACTS[1::2]

needs_wordnet = pytest.mark.skipif(
    not (WORDNET / "data.noun").exists(), reason=f"no WordNet files in {WORDNET}: install wordnet-base"
)


def term(subject):
    return re.sub(r"^an? ", "", subject.lower())


def check(*args):
    command = [sys.executable, ROOT / "scripts" / "check_hierarchydata.py", *args]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_there_are_198_facts_with_distinct_subjects():
    assert [fact["case_id"] for fact in FACTS] == list(range(198))
    assert len({term(fact["subject"]) for fact in FACTS}) == 198
    assert {fact["prompt"] for fact in FACTS} == {"{} is a kind of"}


def test_each_pair_of_facts_is_a_chain():
    for chain, (specific, abstract) in enumerate(zip(SPECIFIC, ABSTRACT, strict=True)):
        assert (specific["level"], abstract["level"]) == ("specific", "abstract")
        assert specific["chain"] == abstract["chain"] == chain
        assert specific["category"] == abstract["category"]
        assert specific["target_true"] == term(abstract["subject"])
        assert specific["wordnet"]["target_true"] == abstract["wordnet"]["subject"]


def test_eleven_categories_hold_nine_chains_each():
    assert list(Counter(fact["category"] for fact in SPECIFIC).values()) == [9] * 11


def test_no_false_target_dominates():
    assert max(Counter(fact["target_new"] for fact in FACTS).values()) <= 5


@pytest.mark.parametrize("field", ["target_true", "target_new"])
def test_the_levels_have_targets_of_the_same_token_length(field):
    tokenizer = AutoTokenizer.from_pretrained("openai-community/gpt2")
    specific, abstract = (
        mean(len(tokenizer.encode(" " + fact[field])) for fact in level) for level in (SPECIFIC, ABSTRACT)
    )
    assert specific == pytest.approx(abstract, abs=0.05)


def test_every_fact_has_its_probes():
    for fact in FACTS:
        prompt = fact["prompt"].format(fact["subject"])
        paraphrases, neighbors = fact["paraphrase_prompts"], fact["neighborhood_prompts"]
        assert len(set(paraphrases) - {prompt}) == len(paraphrases) == 2
        assert all(fact["subject"].lower() in text.lower() and text.endswith(" of") for text in paraphrases)
        assert len(set(neighbors) - {prompt}) == len(neighbors) >= 3
        assert len(set(fact["wordnet"]["neighbors"])) == len(neighbors)
        assert all(text.endswith(" is a kind of") for text in neighbors)


def test_the_folder_loads_as_a_hugging_face_dataset(tmp_path):
    rows = datasets.load_dataset(str(FOLDER), split="test", cache_dir=str(tmp_path))
    assert len(rows) == 198
    assert rows.to_list() == FACTS


@needs_wordnet
def test_wordnet_agrees_with_every_link():
    result = check()
    assert (result.returncode, result.stdout) == (0, "198 facts checked, 0 failures\n")


@needs_wordnet
@pytest.mark.parametrize(
    ("field", "word", "synset", "message"),
    [
        ("target_true", "cat", "cat.n.01", "true link does not hold: 'A beagle' -> 'cat'"),
        ("target_new", "mammal", "mammal.n.01", "false link holds: 'A beagle' -> 'mammal'"),
        # The pinned sense is a cad, but a beagle is a hound in another.
        ("target_new", "hound", "cad.n.01", "false link holds: 'A beagle' -> 'hound'"),
        ("target_true", "dog", "cat.n.01", "'dog' is not a lemma of cat.n.01"),
        ("target_true", "dog", "dog.n.99", "'dog' is not a lemma of dog.n.99"),
        ("neighbor", "A trout", "trout.n.02", "true link does not hold: 'A trout' -> 'dog'"),
        ("neighbor", "A red fox", "red_fox.n.02", "false link holds: 'A red fox' -> 'fox'"),
        ("neighbor", "A beagle", "beagle.n.01", "neighbour 'A beagle' is the subject or below it"),
        ("subject", "A hunting dog", "hunting_dog.n.01", "neighbour 'A terrier' is the subject or below it"),
    ],
)
def test_the_check_catches_a_planted_error(tmp_path, field, word, synset, message):
    fact = copy.deepcopy(FACTS[0])
    if field == "neighbor":
        fact["neighborhood_prompts"][0] = fact["prompt"].format(word)
        fact["wordnet"]["neighbors"][0] = synset
    else:
        fact[field] = word
        fact["wordnet"][field] = synset
    path = tmp_path / "planted.jsonl"
    path.write_text(json.dumps(fact) + "\n", encoding="utf-8")

    result = check("--data", path)
    assert result.returncode == 1
    assert f"case 0: {message}" in result.stdout.splitlines()


def test_the_check_names_the_package_when_wordnet_is_missing(tmp_path):
    result = check(tmp_path)
    assert result.returncode == 2
    assert "install wordnet-base" in result.stderr
