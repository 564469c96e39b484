"""A JSON file given as the task."""

import hashlib
import json

import pytest

from editsuite.catalog.tasks import find_tasks
from editsuite.contracts import Case, Probe, Request

LAYOUTS = {
    "lines": lambda records: "\n".join(json.dumps(record, ensure_ascii=False) for record in records),
    "spaced lines": lambda records: "\r\n\r\n".join(map(json.dumps, records)) + "\r\n",
    "array": json.dumps,
    "indented array with a BOM": lambda records: "\ufeff" + json.dumps(records, indent=2),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_record_becomes_a_case(layout, tmp_path, load, fact):
    record = fact(case_id=7, paraphrase_prompts=["{} lies in "], neighborhood_prompts=["Orsay\u2028is in"])
    record["requested_rewrite"]["relation_id"] = "P131"
    path = tmp_path / "my edits.json"
    path.write_bytes(LAYOUTS[layout]([record, fact("Café {x} is in", None, true=None)]).encode())

    loaded = load(path)

    assert loaded.cases == [
        Case(
            7,
            (Request("The Louvre is in", "Oslo", "Paris", "The Louvre", 10),),
            {
                "paraphrase": (Probe("The Louvre lies in", "Oslo"),),
                "neighborhood": (Probe("Orsay\u2028is in", "Paris"),),
            },
            {"relation": "P131"},
        ),
        Case(1, (Request("Café {x} is in", "Oslo"),)),
    ]
    assert (loaded.source["path"], loaded.source["sha256"]) == (
        str(path),
        hashlib.sha256(path.read_bytes()).hexdigest(),
    )
    assert find_tasks(str(path))[0].task == "my edits"


@pytest.mark.parametrize(
    "written", ['"NA"', '"None"', '"007"', "1999", "1.50", "1e3", "true", '"2020-01-01"']
)
def test_values_stay_the_text_that_was_written(written, write, load, fact):
    path = write("a.jsonl", json.dumps(fact(subject="@", new="@", true="@")).replace('"@"', written))
    [request] = load(path).cases[0].requests
    assert {request.subject, request.target_new, request.target_true} == {written.strip('"')}


def test_a_subject_outside_the_prompt_is_left_to_the_editor(write, load, fact):
    [request] = load(write("a.jsonl", [fact("It is in")])).cases[0].requests
    assert (request.subject, request.subject_end) == ("The Louvre", None)


def test_neighbours_without_a_true_target_are_not_probes(write, load, fact):
    record = fact(
        true=None, paraphrase_prompts=["x {} The Louvre lies in"], neighborhood_prompts=["Orsay is in"]
    )
    assert load(write("a.jsonl", [record])).cases[0].probes == {
        "paraphrase": (Probe("x {} The Louvre lies in", "Oslo"),)
    }


def test_every_bad_record_is_named_in_one_error(write, refusal, fact):
    lines = [
        json.dumps(fact(case_id=12)),
        json.dumps(fact(new=" ")),
        "",
        '{"requested_rewrite": ',
        "3",
        json.dumps(fact(prompt=None)),
        json.dumps(fact(subject=["a", "b"])),
        json.dumps(fact(new=float("nan"))),
        json.dumps(fact(paraphrase_prompts=[""])),
        '{"case_id": 1, "case_id": 2}',
        json.dumps(fact(case_id=12.0)),
        json.dumps(fact(case_id="12")),
    ]
    assert refusal(write("a.jsonl", "\n".join(lines))).split("\n  ") == [
        "The task 'a' has 10 bad records:",
        "a.jsonl, line 2: the new target is empty.",
        "a.jsonl, line 4: not valid JSON at column 23 (Expecting value).",
        "a.jsonl, line 5: a record must be a JSON object.",
        "a.jsonl, line 6: requested_rewrite.prompt is missing.",
        "a.jsonl, line 7: requested_rewrite.subject: expected text, found ['a', 'b'].",
        "a.jsonl, line 8: requested_rewrite.target_new: expected text, found nan; store it as text.",
        "a.jsonl, line 9: paraphrase_prompts: a prompt is empty.",
        "a.jsonl, line 10: the key 'case_id' is given twice.",
        "a.jsonl, line 11: the case id 12 is already taken by a.jsonl, line 1.",
        "a.jsonl, line 12: the case id 12 is already taken by a.jsonl, line 1.",
    ]


def test_a_long_list_of_bad_records_is_cut(write, refusal, fact):
    lines = refusal(write("a.jsonl", [fact(new="")] * 50)).splitlines()
    assert (len(lines), lines[-1]) == (22, "  And 30 more, which `editsuite validate` lists.")


@pytest.mark.parametrize(("indent", "origin"), [(2, "line 14"), (None, "line 1, record 2")])
def test_a_record_in_an_array_is_named_by_its_line(indent, origin, write, refusal, fact):
    path = write("a.json", json.dumps([fact(), fact(new="")], indent=indent))
    assert refusal(path) == f"a.json, {origin}: the new target is empty."


@pytest.mark.parametrize(
    ("layout", "line"),
    [
        ("[\n@,\n@\n", 3),
        ("[\n@\n@\n]", 2),
        ("[\n@,\n]", 3),
        ("[\n@\n]\n[\n@\n]", 2),
        ("// mine\n[\n@,\n@\n]", 1),
    ],
)
def test_a_broken_array_gives_one_line(layout, line, write, refusal, fact):
    [message] = refusal(write("a.json", layout.replace("@", json.dumps(fact())))).splitlines()
    assert message.startswith(f"a.json, line {line}: not valid JSON")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", b"", "has no cases"),
        ("a.json", b"[ ]", "has no cases"),
        ("a.json", '[{"café": 1}]'.encode("latin-1"), "not UTF-8"),
        ("a.json", b'[{"src": "Who?"}]', "no column 'target_new' among 'src'"),
        ("a.json", b'[{"prompt": "A", "target_new": "x"},\n]', "a comma follows the last item"),
        ("a.json", b"```json\n[\n]\n```", "no comments or code fences"),
        ("a.txt", b"text", "not a file of a known kind"),
        ("a.csv", b"", "has no cases"),
        ("a.xlsx", b"text", "not an xlsx workbook"),
        ("a.parquet", b"text", "not a Parquet file"),
        ("a.json", b"[" * 100_000, "line 1, record 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_file_is_refused(name, content, cause, tmp_path, refusal):
    (tmp_path / name).write_bytes(content)
    assert cause in refusal(tmp_path / name)


def test_real_records_keep_their_order_and_probes(shared_data, load):
    cases = load(shared_data / "counterfact_complete.json").cases
    assert (len(cases), cases[0].case_id, cases[0].labels) == (1000, 20952, {"relation": "P30"})
    assert {(len(case.probes["paraphrase"]), len(case.probes["neighborhood"])) for case in cases} == {(2, 10)}


def test_a_probes_own_answer_is_never_dropped(write, load, refusal):
    def file(key):
        record = {"prompt": "A", "target_new": "x", "target_true": "y"}
        return write("a.jsonl", [record | {"neighborhood": [{"prompt": "B", key: "London"}]}])

    assert load(file("target")).cases[0].probes["neighborhood"][0].answer == "London"
    assert "Unknown key 'output'" in refusal(file("output"))


def test_an_array_is_read_on_after_a_repeated_key(write, refusal):
    message = refusal(
        write("a.json", '[\n{"prompt": "A", "prompt": "B"},\n{"prompt": "C", "target_new": ""}\n]')
    )
    assert "line 2: the key 'prompt' is given twice" in message and "line 3" in message
