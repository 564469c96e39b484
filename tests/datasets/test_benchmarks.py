"""The schemas of the field's benchmarks, and their named tasks."""

from dataclasses import replace

import pytest

from editsuite.catalog.tasks import find_tasks
from editsuite.contracts import Case, Probe, Request

ANN = Request("Where is Ann?", "Oslo", "Rome", "Ann", 12)
FLAT = {"subject": "Ann", "prompt": "Where is Ann?", "target_new": "Oslo"}
ZSRE = {
    "subject": "Ann",
    "src": "Where is Ann?",
    "pred": "Lima",
    "rephrase": "Ann is where?",
    "alt": "Oslo",
    "answers": ["Rome", "Italy"],
    "loc": "nq question: two and two",
    "loc_ans": "4",
    "cond": "Lima >> Oslo",
}


def test_zsre_is_edited_toward_alt_or_toward_its_answer(tmp_path, write, load):
    path = write("zsre.json", [ZSRE | {"alt": ""}, ZSRE])
    locality = {"locality": (Probe("nq question: two and two", "4"),)}
    loaded = load(path)
    assert loaded.cases == [Case(1, (ANN,), {"paraphrase": (Probe("Ann is where?", "Oslo"),)} | locality)]
    assert loaded.source["left_out"] == "1 record(s) with an empty alt"
    assert load("zsre", tmp_path).cases == loaded.cases

    first, _ = load("zsre_answers", tmp_path).cases
    [asked] = (replace(probe, prompt=f"{probe.prompt}?") for probe in locality["locality"])
    assert first.requests == (Request("Where is Ann?", "Rome", None, "Ann", 12),)
    assert first.probes == {"paraphrase": (Probe("Ann is where?", "Rome"),)} | {"locality": (asked,)}


def test_knowedit_gives_kinds_and_aliases(write, load):
    record = FLAT | {
        "ground_truth": ["Rome"],
        "portability": {
            "Reasoning": [{"prompt": "Ann pays in", "ground_truth": [["kroner", "NOK"], ["euros", "NOK"]]}],
            "Subject_Aliasing": [{"prompt": "Where is Annie?", "ground_truth": "Oslo"}],
        },
        "locality": {"Forgetfulness": [{"prompt": "Ann's aunt is", "ground_truth": [[""]]}]},
    }
    loaded = load(write("a.json", [record]))
    portability = (
        Probe("Ann pays in", "kroner", ("NOK", "euros"), "Reasoning"),
        Probe("Where is Annie?", "Oslo", (), "Subject_Aliasing"),
    )
    assert loaded.cases == [Case(0, (ANN,), {"portability": portability})]
    assert loaded.source["left_out"] == "1 locality probe(s) with an empty answer"


def test_wikibio(write, load):
    [case] = load(write("a.json", [{"concept": "Ann", "text": "About Ann.", "labels": "She sings."}])).cases
    assert case.requests == (Request("About Ann.", "She sings.", None, "Ann", 9),)


@pytest.mark.parametrize(
    ("columns", "probes"),
    [
        ({"locality_prompt": "Bo is in", "locality_ground_truth": "Lima"}, [Probe("Bo is in", "Lima")]),
        (
            {"portability": {"Recalled Relation": "x", "New Question": "Q", "New Answer": "A"}},
            [Probe("Q", "A")],
        ),
        (
            {"locality": {"near": {"prompt": ["p", "q"], "ground_truth": ["a", "b"]}}},
            [Probe("p", "a", (), "near"), Probe("q", "b", (), "near")],
        ),
    ],
)
def test_easyedits_forms(columns, probes, write, load):
    [case] = load(write("a.json", [FLAT | {"ground_truth": "Rome"} | columns])).cases
    assert (case.requests, list(case.probes.values()), case.labels) == ((ANN,), [tuple(probes)], {})


def test_mquake_has_several_requests(write, load, fact):
    record = {
        "requested_rewrite": [
            fact()["requested_rewrite"],
            fact(subject="Oslo", new="Peru")["requested_rewrite"],
        ],
        "questions": ["Which country has the Louvre?", "The Louvre's country?"],
        "answer": "France",
        "new_answer": "Peru",
        "new_answer_alias": ["PE"],
        "single_hops": [{}, {}, {}],
    }
    [case] = load(write("a.json", [record])).cases
    assert [(r.prompt, r.target_new) for r in case.requests] == [
        ("The Louvre is in", "Oslo"),
        ("Oslo is in", "Peru"),
    ]
    assert case.probes == {"multi_hop": tuple(Probe(q, "Peru", ("PE",)) for q in record["questions"])}
    assert case.labels == {"hops": 3, "edits": 2}


def test_counterfact_takes_more_columns_but_no_slips(write, load, refusal, fact):
    record = fact(pararel_idx=3, generation_prompts=["The Louvre is"], topic="art", extra={"a": 1})
    loaded = load(write("a.json", [record]))
    [case] = loaded.cases
    assert (case.probes, case.labels) == ({"generation": (Probe("The Louvre is"),)}, {"topic": "art"})
    assert loaded.source["unread"] == "extra"
    record["requested_rewrite"]["target_ture"] = record["requested_rewrite"].pop("target_true")
    assert "looks like 'target_true'" in refusal(write("a.json", [record]))


@pytest.mark.parametrize(
    ("columns", "added"),
    [
        ({"target_true": "Rome", "paraphrase": "p", "generation_prompts": ["g"]}, []),
        ({"paraphrase": "p"}, ["token_accuracy", "paraphrase_accuracy"]),
        ({"locality": {"prompt": "p", "answer": "a"}}, ["token_accuracy", "paraphrase_accuracy", "locality"]),
        ({"multi_hop": {"prompt": "p", "answer": "a"}}, ["token_accuracy", "multi_hop"]),
    ],
)
def test_the_default_metrics_follow_the_probes(columns, added, write, load):
    path = write("a.json", [FLAT | columns])
    cases = load(path).cases
    for spec in (path, write("t.yaml", "task: t\ndataset_path: a.json")):
        [task] = find_tasks(str(spec))
        assert task.metrics_for(cases) == [*find_tasks("counterfact")[0].metric_list, *added]
    [task] = find_tasks(str(write("t.yaml", "task: t\ndataset_path: a.json\nmetric_list: efficacy")))
    assert task.metrics_for(cases) == ["efficacy"]


@pytest.mark.parametrize(
    ("name", "cases", "groups"),
    [
        ("zsre", 200, {"paraphrase", "locality"}),
        ("knowedit_zsre", 200, {"paraphrase", "locality", "portability"}),
        ("knowedit_counterfact", 60, {"paraphrase", "locality", "portability"}),
        ("mquake", 100, {"multi_hop"}),
        ("easyedit_flat", 200, {"paraphrase", "locality"}),
    ],
)
def test_real_records(name, cases, groups, shared_data, load):
    loaded = load(shared_data / "samples" / f"{name}.json")
    assert (len(loaded.cases), {group for case in loaded.cases for group in case.probes}) == (cases, groups)
    assert all(request.target_true for case in loaded.cases for request in case.requests)
    assert not loaded.source.keys() & {"unread", "left_out"}
    if name != "easyedit_flat":
        assert load(name, shared_data / "samples").cases == loaded.cases
