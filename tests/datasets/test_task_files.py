"""Task files: finding them, and what their keys do."""

import subprocess
import sys

import pytest

from editsuite import EditSuiteError
from editsuite.catalog.tasks import find_tasks, list_tasks, load_cases
from editsuite.contracts import Probe, Request

FACTS = [
    {"n": 5, "who": "007", "fact": {"new": 1999, "old": ["NA"]}, "others": ["Q"]},
    {"n": 2, "who": "Ann", "fact": {"new": 1.5, "old": []}, "others": [], "group": "b"},
]
KEYS = {
    "task": "mine",
    "dataset_path": "facts.jsonl",
    "doc_to_text": '"{{ who }} was born in"',
    "doc_to_target_new": "fact.new",
}


@pytest.fixture
def task_file(write):
    write("facts.jsonl", FACTS)

    def task_file(name="mine.yaml", **keys):
        return write(name, "".join(f"{k}: {v}\n" for k, v in (KEYS | keys).items() if v is not None))

    return task_file


def test_columns_paths_templates_and_functions(task_file, write, load):
    write("utils.py", "def others(doc):\n    return [f'{who} was born in' for who in doc['others']]\n")
    path = task_file(
        doc_to_id="n",
        doc_to_subject="who",
        doc_to_target="fact.old.0",
        doc_to_probes="{paraphrase: '{{ who }}, b. {{ fact.new }}', neighborhood: !function utils.others}",
        doc_to_labels="{half: '{{ n // 2 }}', who: '{{ who }}', group: group, absent: 'absent?'}",
        sort_by_id="true",
    )
    ann, bond = load(path).cases
    assert (ann.case_id, ann.requests) == (2, (Request("Ann was born in", "1.5", None, "Ann", 3),))
    assert bond.requests == (Request("007 was born in", "1999", "NA", "007", 3),)
    assert bond.probes == {
        "paraphrase": (Probe("007, b. 1999", "1999"),),
        "neighborhood": (Probe("Q was born in", "NA"),),
    }
    assert (ann.labels, bond.labels) == ({"half": 1, "who": "Ann", "group": "b"}, {"half": 2, "who": "007"})


def test_several_requests_and_probes_with_answers(task_file, write, load):
    write("facts.jsonl", [{"facts": [{"who": who, "new": "x"} for who in "AB"], "q": ["P", "Q"], "a": 7}])
    probes = "{multi_hop: {prompt: q, answer: a, aliases: '{{ [\"seven\"] }}'}}"
    [case] = load(task_file(doc_to_requests="facts", doc_to_target_new="new", doc_to_probes=probes)).cases
    assert case.requests == (Request("A was born in", "x"), Request("B was born in", "x"))
    assert case.probes == {"multi_hop": (Probe("P", "7", ("seven",)), Probe("Q", "7", ("seven",)))}


@pytest.mark.parametrize(
    "data_files", ["facts.jsonl", "[facts.jsonl]", "{test: facts.jsonl, train: x.jsonl}"]
)
def test_lm_evals_spellings(data_files, task_file):
    path = task_file(
        dataset_path="json",
        dataset_kwargs=f"{{data_files: {data_files}}}",
        metric_list="[{metric: efficacy}, perplexingness]",
        metadata="{version: 1.10}",
    )
    [task] = find_tasks(str(path))
    assert (task.metric_list, task.metadata.version) == (["efficacy", "perplexingness"], "1.10")
    assert len(load_cases(task, None).cases) == 2


def test_process_docs_gets_a_dataset_with_every_column(task_file, write, load, capfd):
    write("facts.jsonl", [{"who": "Bo", "new": "x"}, {"who": "Ann", "new": "2020-01-01", "keep": True}])
    write("utils.py", "def kept(docs):\n    return docs.filter(lambda doc: bool(doc['keep']))\n")
    [case] = load(task_file(process_docs="!function utils.kept", doc_to_target_new="new")).cases
    assert case.requests == (Request("Ann was born in", "2020-01-01"),)
    assert capfd.readouterr().err == ""


def test_a_number_that_lost_its_spelling_is_not_a_target(task_file, write, refusal):
    write("utils.py", "def same(docs):\n    return docs\n")
    assert "expected text, found 1999.0" in refusal(task_file(process_docs="!function utils.same"))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"doc_to_subjct": "who"}, "Did you mean 'doc_to_subject'?"),
        ({"metadata": "{verison: 2}"}, "Did you mean 'metadata.version'?"),
        ({"doc_to_target": "fact.olf"}, "Unknown column 'fact.olf'. Did you mean 'fact.old'?"),
        ({"doc_to_probes": "{neighbourhood: others}"}, "Did you mean 'neighborhood'?"),
        ({"doc_to_probes": "{locality: {prompt: who, answer: grop}}"}, "Did you mean 'group'?"),
        ({"doc_to_probes": "{locality: {prompt: who, anser: n}}"}, "only answer, aliases and kind"),
        ({"doc_to_subject": "'{{ whom }}'"}, "'whom' is undefined"),
        ({"doc_to_subject": "'Mr {{ whom }}'"}, "'whom' is undefined"),
        ({"doc_to_subject": "'Mr {{ none }}'"}, "expected text, found None"),
        ({"doc_to_subject": "'{{ who.__class__ }}'"}, "unsafe"),
        ({"doc_to_subject": "'{{ who }'"}, "is not valid"),
        ({"doc_to_subject": "[who]"}, "must be a column"),
        ({"doc_to_subject": "!function absent.who"}, "No module named 'absent'"),
        ({"doc_to_subject": "who\ndoc_to_subject: n"}, "'doc_to_subject' is given twice"),
        ({"doc_to_target_new": None}, "needs both"),
        ({"metric_list": "[{metric: efficacy, aggregation: median}]"}, "its own aggregation"),
        ({"include": "mine.yaml"}, "includes itself"),
        ({"dataset": "recods"}, "Did you mean 'records'?"),
        ({"dataset_path": "gone/facts.json"}, "does not exist"),
        ({"dataset_path": "json"}, "data_files"),
        ({"test_split": "train"}, "reads one file"),
        ({"sha256": "a" * 64}, "not the task's"),
    ],
)
def test_a_mistake_is_named(keys, cause, task_file, refusal):
    assert cause in refusal(task_file(**keys))


def test_included_paths_start_at_the_included_file(task_file, write, load):
    task_file("_base.yaml")
    path = write("sub/other.yaml", "task: other\ninclude: ../_base.yaml\ndoc_to_target_new: who\n")
    assert [case.requests[0].target_new for case in load(path).cases] == ["007", "Ann"]


def test_a_task_never_inherits_a_name(write, refusal):
    assert "task is required" in refusal(write("copy.yaml", "include: hierarchydata\n"))


def test_another_source_does_not_inherit_the_stand_in_file(tmp_path, write, load, fact):
    write("hierarchydata_paper.json", [fact(case_id=0)])
    write("own.json", [fact(case_id=3)])
    path = write("own.yaml", "task: own\ninclude: hierarchydata_paper\ndataset_path: own.json\n")
    assert [case.case_id for case in load(path, data_dir=tmp_path).cases] == [3]


def test_a_broken_file_is_listed_and_stops_only_its_tag(tmp_path, task_file, write):
    task_file("a.yaml", task="a", tag="[good, all]")
    task_file("sub/b.yml", task="b", tag="good")
    task_file("c.yaml", task="c", tag="all", colour="red")
    task_file("_template.yaml", task=None)
    write("d.yaml", "task: [")
    errors = {entry.name: entry.error for entry in list_tasks(tmp_path)}
    assert [name for name, error in errors.items() if error] == ["c", "d"]
    assert [task.task for task in find_tasks("good", tmp_path)] == ["a", "b"]
    with pytest.raises(EditSuiteError, match="colour"):
        find_tasks("all", tmp_path)


def test_a_name_that_two_files_claim_is_refused(tmp_path, task_file):
    task_file(task="counterfact")
    with pytest.raises(EditSuiteError, match=r"counterfact\.yaml and .*mine\.yaml"):
        find_tasks("counterfact", tmp_path)


def test_unknown_names_and_missing_files(refusal):
    assert refusal("counterfat") == "Unknown task 'counterfat'. Did you mean 'counterfact'?"
    assert refusal("gone.json") == "There is no task or file 'gone.json'."
    with pytest.raises(EditSuiteError, match="not a folder"):
        list_tasks("gone")


def test_listing_runs_no_function_and_imports_nothing_heavy(tmp_path, task_file, write):
    write("utils.py", "raise SystemExit('imported')")
    task_file(process_docs="!function utils.anything")
    program = (
        "import sys, editsuite\n"
        "assert not any(entry.error for entry in editsuite.list_tasks(sys.argv[1]))\n"
        "assert not {'torch', 'pandas', 'datasets'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)
