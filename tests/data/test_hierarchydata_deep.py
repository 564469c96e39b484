"""The bundled hierarchydata_deep: its design, its builder, and its links, read from WordNet afresh."""

import json
import re
import subprocess
import sys
from collections import defaultdict
from functools import cache
from pathlib import Path

import pandas as pd
import pytest

from editsuite.catalog.tasks import find_tasks, load_cases

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "data" / "hierarchydata_deep" / "test.jsonl"
WORDNET = Path("/usr/share/wordnet")
FACTS = [json.loads(line) for line in DATA.read_text(encoding="utf-8").splitlines()]
TABLE = pd.DataFrame(FACTS)

needs_wordnet = pytest.mark.skipif(
    not (WORDNET / "data.noun").exists(), reason=f"no WordNet files in {WORDNET}: install wordnet-base"
)


def term(text):
    return re.fullmatch(r"An? ([a-z ]+?)( is a kind of)?", text)[1]


def probes(fact):
    return fact["portability"] + fact["locality"]


@cache
def wordnet_file(name):
    lines = (WORDNET / name).read_text(encoding="utf-8").splitlines()
    return dict(line.split(" ", 1) for line in lines)


@cache
def senses(word):
    return re.findall(r"\b\d{8}\b", wordnet_file("index.noun")[word.replace(" ", "_")])


@cache
def ancestry(synset):
    """The links to each synset at or above this one, breadth first."""
    links, layer, count = {}, {synset}, 0
    while layer:
        links |= dict.fromkeys(layer, count)
        entries = "".join(wordnet_file("data.noun")[each] for each in layer)
        layer, count = set(re.findall(r" @ (\d{8}) n", entries)) - links.keys(), count + 1
    return links


def below(synsets, others):
    return any(other in ancestry(synset) for synset in synsets for other in others)


def pinned(fact, field):
    word, _, number = fact["wordnet"][field].split(".")
    assert word.replace("_", " ") == (term(fact[field]) if field == "subject" else fact[field])
    return [senses(word)[int(number) - 1]]


def test_each_four_facts_are_a_chain_of_five_terms():
    assert [fact["case_id"] for fact in FACTS] == list(range(1040))
    for chain in range(260):
        facts = FACTS[4 * chain : 4 * chain + 4]
        assert [(fact["chain"], fact["depth"]) for fact in facts] == [(chain, d) for d in (4, 3, 2, 1)]
        assert [fact["target_true"] for fact in facts[:-1]] == [term(fact["subject"]) for fact in facts[1:]]
    assert not TABLE.duplicated(["subject", "target_new"]).any()
    assert TABLE[TABLE["depth"] == 4]["subject"].is_unique
    assert (TABLE.groupby("subject")["depth"].nunique() == 1).all()


@pytest.mark.parametrize("label", ["distance", "target_frequency", "target_length", "target_depth"])
def test_the_new_targets_are_alike_at_every_depth(label):
    means = TABLE.groupby("depth")[label].mean()
    assert means.max() - means.min() < 0.03 * TABLE[label].std()


def test_the_first_hundred_facts_are_a_fair_sample():
    shares = [part["category"].value_counts(normalize=True) for part in (TABLE[:100], TABLE)]
    assert shares[0].sub(shares[1], fill_value=0).abs().max() < 0.2
    assert TABLE[:100].query("depth == 1")["subject"].nunique() >= 12


def test_articles_fit_the_sound():
    texts = {fact["subject"] for fact in FACTS} | {p["prompt"] for fact in FACTS for p in probes(fact)}
    texts |= {text for fact in FACTS for text in fact["neighborhood_prompts"]}
    for text in texts:
        assert text.startswith("An ") == bool(re.match(r"hour|[aeio]|u(?!te|ku)", term(text))), text


def test_the_task_gives_every_case_its_probes_and_carries_the_notice():
    [task] = find_tasks("hierarchydata_deep")
    for case, fact in zip(load_cases(task, None).cases, FACTS, strict=True):
        assert len(case.probes["paraphrase"]) == 2 and case.probes["neighborhood"]
        loaded = [p for group in ("portability", "locality") for p in case.probes.get(group, ())]
        assert [{"kind": p.kind, "prompt": p.prompt, "answer": p.answer} for p in loaded] == probes(fact)
    card = DATA.with_name("README.md").read_text(encoding="utf-8")
    notice = card.partition("## WordNet's notice")[2].split("```")[1].removeprefix("text")
    assert "Princeton" in notice and " ".join(notice.split()) in " ".join(task.credit.split())


@needs_wordnet
def test_wordnet_agrees_with_every_fact():
    for fact in FACTS:
        subject, true, new = (pinned(fact, field) for field in ("subject", "target_true", "target_new"))
        assert subject != true and below(subject, true), fact
        every_new = senses(fact["target_new"])
        assert not below(senses(term(fact["subject"])) + true, every_new) and not below(every_new, true), fact
        up, down = ancestry(*true), ancestry(*new)
        assert fact["distance"] == min(up[common] + down[common] for common in up if common in down), fact
        for neighbor in map(term, fact["neighborhood_prompts"]):
            assert below(senses(neighbor), true) and not below(senses(neighbor), every_new), fact
            assert not below([s for s in senses(neighbor) if below([s], true)][:1], subject), fact


@needs_wordnet
def test_wordnet_agrees_with_every_ripple_probe():
    seen = defaultdict(int)
    for fact in FACTS:
        subject, true, new = (pinned(fact, field) for field in ("subject", "target_true", "target_new"))
        for probe in probes(fact):
            relation, _, distance = probe["kind"].partition("_")
            word, answer = term(probe["prompt"]), probe["answer"]
            asked, context = senses(word), (fact["case_id"], probe)
            seen[relation] += 1
            if relation == "descendant":
                assert max(ancestry(s).get(*subject, 0) for s in asked) > 0, context
                assert answer == fact["target_new"] and not below(asked, new), context
                assert term(fact["subject"]) not in word, context
            elif relation == "ancestor":
                assert word == term(fact["subject"]) and answer != fact["target_new"], context
                assert below(new, senses(answer)) and not below(asked, senses(answer)), context
            else:
                assert below(asked, senses(answer)), context
                assert (word == fact["target_new"]) == below(asked, new) == (relation == "reverse"), context
                assert (answer == fact["target_true"]) == (probe["kind"] == "sibling_1"), context
                if relation == "unrelated":
                    assert not below(subject + true + new, senses(answer)), context
                elif distance == "2":
                    above = FACTS[fact["case_id"] + 1]
                    assert below(senses(answer), pinned(above, "target_true")), context
    assert len(seen) == 5 and min(seen.values()) > 900


@needs_wordnet
def test_the_builder_writes_the_bundled_file(tmp_path):
    script = ROOT / "scripts" / "build_hierarchydata_deep.py"
    subprocess.run([sys.executable, script, "--output", tmp_path / "built.jsonl"], check=True)
    assert (tmp_path / "built.jsonl").read_bytes().splitlines() == DATA.read_bytes().splitlines()
