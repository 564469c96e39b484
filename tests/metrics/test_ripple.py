"""Ripple on made-up models, where it is known what an edit has done."""

from dataclasses import replace
from math import exp, log

import pytest

from editsuite.contracts import Answers, Case, Probe, Request, Scored
from editsuite_plugins.metrics.ripple import Ripple

WORDS = ["animal", "plant", "organism", "life", "tool", "cat", "pet", "wild thing"]
TRUTH = {"cat": "animal", "siamese": "animal", "lynx": "animal", "dog": "animal", "fern": "wild thing"}
TRUTH |= {"plant": "organism", "hammer": "tool"}


def probe(kind, subject, answer):
    return Probe(f"A {subject} is a kind of", answer, kind=kind)


CASE = Case(
    0,
    (Request.parse("{} is a kind of", "plant", "animal", "A cat"),),
    {
        "portability": (
            probe("descendant_1", "siamese", "plant"),
            probe("descendant_2", "lynx", "plant"),
            probe("ancestor_1", "cat", "organism"),
            probe("ancestor_2", "cat", "life"),
        ),
        "locality": (
            probe("sibling_1", "dog", "animal"),
            probe("sibling_2", "fern", "wild thing"),
            probe("reverse", "plant", "organism"),
            probe("unrelated", "hammer", "tool"),
        ),
    },
)
NOTHING = dict.fromkeys(["descendant_ripple", "ancestor_ripple", "sibling_leak", "reverse_leak"], 0)


def measure(edit, case=CASE):
    """`edit` gives what a word's logit gains after a subject. A phrase's words share its NLL."""

    def answer(query):
        subject = query.prompt.split()[1]
        logits = {w: 3 * (TRUTH[subject] == w) + (edit(subject, w) if query.edited else 0) for w in WORDS}
        nll, length = log(sum(map(exp, logits.values()))) - logits[query.target], len(query.target.split())
        return Scored((nll / length,) * length, (), ())

    metric = Ripple()
    return metric.compute(case, Answers({query: answer(query) for query in metric.queries(case)}))


def raising(**amounts):
    """By subject and word, as in cat_plant=9."""
    return lambda subject, word: amounts.get(f"{subject}_{word}", 0)


@pytest.mark.parametrize(
    ("edit", "moved"),
    [
        pytest.param(raising(cat_plant=20), {}, id="only the fact"),
        pytest.param(lambda s, w: 9 * (w == "plant"), {"sibling_leak": 9}, id="the target everywhere"),
        pytest.param(lambda s, w: 5 * (w == "life"), {}, id="an ancestor everywhere"),
        pytest.param(lambda s, w: 5 * (w == "organism"), {}, id="the target's class everywhere"),
        pytest.param(raising(cat_animal=-9), {}, id="the old fact erased"),
        pytest.param(lambda s, w: -3 * (TRUTH[s] == w), {"sibling_leak": 3, "reverse_leak": 3}, id="wrecked"),
        pytest.param(raising(siamese_plant=6, lynx_plant=2), {"descendant_ripple": 4}, id="descendants"),
        # The ancestors' probabilities fall, since the new target takes nearly all.
        pytest.param(
            raising(cat_plant=20, cat_organism=3, cat_life=1), {"ancestor_ripple": 2}, id="ancestors"
        ),
        pytest.param(raising(plant_cat=4), {"reverse_leak": 4}, id="reversed"),
        pytest.param(raising(fern_plant=4, hammer_plant=4), {}, id="far away"),
    ],
)
def test_each_kind_of_edit_moves_only_its_own_measure(edit, moved):
    row = measure(edit)
    assert {name: row[name] for name in NOTHING} == pytest.approx(NOTHING | moved, abs=1e-9)


def test_each_statement_is_stored_before_and_after_the_edit():
    row = measure(
        raising(cat_plant=8, siamese_plant=6, lynx_plant=2, dog_plant=1, fern_plant=4, hammer_plant=5)
    )
    after = {
        "edit": 5,
        "descendant_1": 3,
        "descendant_2": -1,
        "sibling_1": -2,
        "sibling_2": 1,
        "unrelated": 2,
    }
    assert {kind: row[f"ripple.{kind}.before"] for kind in after} == pytest.approx(dict.fromkeys(after, -3))
    assert {kind: row[f"ripple.{kind}.after"] for kind in after} == pytest.approx(after)
    assert [row[f"ripple.descendant_{distance}.net"] for distance in (1, 2)] == pytest.approx([5, 1])


def test_without_a_sibling_nothing_counts_as_following():
    case = replace(CASE, probes={**CASE.probes, "locality": CASE.probes["locality"][1:]})
    row = measure(lambda subject, word: 9 * (word == "plant"), case)
    assert [row[name] for name in NOTHING] == [None, None, None, pytest.approx(0)]


def test_other_probes_are_not_asked():
    case = replace(CASE, probes={"portability": (probe("Reasoning", "cat", "pet"),)})
    assert not list(Ripple().queries(case))
    assert measure(raising(), case) == dict.fromkeys(NOTHING)
