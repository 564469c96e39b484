"""`editsuite publish`. The Hub is a mock."""

from types import SimpleNamespace
from unittest.mock import create_autospec

import huggingface_hub
import pytest
from datasets import load_dataset

import editsuite
from editsuite import EditSuiteError
from editsuite.catalog.tasks import find_tasks

RECORDS = [
    {
        "case_id": "007",
        "subject": "Ann",
        "prompt": "Ann's friend {} was born on",
        "target_new": "2020-01-01",
        "paraphrase": ["{} was born"],
        "locality": {"Near": [{"prompt": "Two and two is", "answer": ["4", "four"]}]},
        "generation_prompts": ["Ann is"],
        "size": 1.5,
    },
    {
        "prompt": "It is",
        "target_true": "NA",
        "target_new": "1999",
        "neighborhood": "That is",
        "Topic": "true",
    },
]


@pytest.fixture(autouse=True)
def hub(monkeypatch):
    api = create_autospec(huggingface_hub.HfApi, instance=True)
    api.create_repo.return_value = SimpleNamespace(repo_id="me/facts")
    api.repo_info.return_value = SimpleNamespace(private=True)
    api.list_repo_files.return_value = [".gitattributes"]
    monkeypatch.setattr(huggingface_hub, "HfApi", lambda: api)
    return api


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def publish(write, out):
    return lambda records=RECORDS, **options: editsuite.publish(
        write("mine.jsonl", records), out, **{"license": "mit"} | options
    )


def test_hierarchydata_keeps_its_credit_licence_and_note(out, tmp_path, cli, load, hub):
    assert cli("publish", "--task", "hierarchydata", "--output_path", out).exit_code == 0
    assert load(out).cases == load("hierarchydata").cases
    rows = load_dataset(str(out), cache_dir=str(tmp_path / "hf"))["test"]
    assert (len(rows), rows[0]["prompt"], rows[0]["level"]) == (198, "{} is a kind of", "specific")
    card = huggingface_hub.DatasetCard.load(out / "README.md")
    assert card.data.license == "mit" and "Rudzicz" in card.text and "model-written" in card.text
    [original], [published] = find_tasks("hierarchydata"), find_tasks(str(out))
    assert (published.task, published.credit, published.metadata) == (
        original.task,
        original.credit,
        original.metadata,
    )
    assert hub.mock_calls == []


def test_own_facts_read_back_equal(publish, out, tmp_path, load):
    publish(credit="<b>Me</b> [x](y)")
    assert load(out).cases == load(tmp_path / "mine.jsonl").cases
    assert "locality" in find_tasks(str(out))[0].metric_list
    card = (out / "README.md").read_text()
    assert r"\<b\>Me\</b\> \[x\](y)" in card and str(tmp_path) not in card


def test_several_requests_read_back_equal(publish, out, tmp_path, load, fact):
    request = fact()["requested_rewrite"]
    publish([{"requested_rewrite": [request] * n, "questions": ["Q"], "new_answer": "A"} for n in (1, 2)])
    assert load(out).cases == load(tmp_path / "mine.jsonl").cases


@pytest.mark.parametrize(
    "name", ["counterfact_complete.json", "samples/knowedit_counterfact.json", "samples/mquake.json"]
)
def test_real_records_read_back_equal(name, shared_data, out, load):
    editsuite.publish(shared_data / name, out, license="other")
    assert load(out).cases == load(shared_data / name).cases


def test_a_copy_of_counterfact_is_published_as_a_copy(out, tmp_path, write, fact):
    write("counterfact.json", [fact()])
    card = (editsuite.publish("counterfact", out, data_dir=tmp_path) / "README.md").read_text()
    assert "license: mit" in card and "Kevin Meng" in card and "only part of the original" in card


def test_what_would_not_read_back_is_not_written(write, publish, out):
    with pytest.raises(EditSuiteError, match="'size' does not fit"):
        publish([RECORDS[0], RECORDS[1] | {"size": "big"}])
    path = write(
        "t.yaml", "task: t\ndataset_path: mine.jsonl\nlicense: mit\ndoc_to_labels: {rephrase: target_new}"
    )
    with pytest.raises(EditSuiteError, match="would not read back"):
        editsuite.publish(path, out)
    assert not out.exists()


@pytest.mark.parametrize(
    ("task", "options", "cause"),
    [
        ("hierarchydata_paper", {}, "states no licence"),
        ("hierarchydata_paper", {"license": "mit"}, "only for a data file of your own"),
        ("counterfact", {"credit": "Me"}, "only for a data file of your own"),
        ("knowedit", {}, "one at a time"),
        ("hierarchydata", {"public": True}, "needs a --repo_id"),
    ],
)
def test_refusals(task, options, cause, out):
    with pytest.raises(EditSuiteError, match=cause):
        editsuite.publish(task, out, **options)
    assert not out.exists()


def test_a_licence_is_never_assumed(publish, write, out):
    with pytest.raises(EditSuiteError, match="give --license"):
        publish(license=None)
    with pytest.raises(EditSuiteError, match="states no licence"):
        editsuite.publish(write("t.yaml", "task: t\ninclude: hierarchydata\ndataset_path: mine.jsonl"), out)


def test_only_the_same_tasks_folder_is_written_over(publish, write, out, load):
    readme = write("out/README.md", "# My project")
    with pytest.raises(EditSuiteError, match="holds other files"):
        publish()
    assert readme.read_text() == "# My project"
    readme.unlink()
    publish()
    publish(RECORDS[:1])
    assert len(load(out).cases) == 1
    with pytest.raises(EditSuiteError, match="holds other files"):
        editsuite.publish("hierarchydata", out)


def test_an_upload_is_private_and_takes_only_the_dataset(publish, out, hub):
    publish(repo_id="facts")
    hub.create_repo.assert_called_once_with("facts", repo_type="dataset", private=True, exist_ok=True)
    hub.upload_folder.assert_called_once_with(
        repo_id="me/facts", repo_type="dataset", folder_path=out, allow_patterns=["README.md", "test.parquet"]
    )


@pytest.mark.parametrize("private", [False, None])
def test_an_upload_to_an_existing_public_repository_needs_the_flag(private, publish, hub):
    hub.repo_info.return_value = SimpleNamespace(private=private)
    with pytest.raises(EditSuiteError, match="it is public, and --public was not given"):
        publish(repo_id="facts")
    hub.repo_info.assert_called_once_with("me/facts", repo_type="dataset")
    hub.upload_folder.assert_not_called()
    publish(repo_id="facts", public=True)
    hub.upload_folder.assert_called_once()


def test_an_upload_spares_another_dataset(publish, write, out, hub):
    hub.list_repo_files.return_value = ["README.md"]
    hub.hf_hub_download.return_value = write("theirs.md", "# Theirs")
    with pytest.raises(EditSuiteError, match="holds other files"):
        publish(repo_id="me/facts")
    hub.upload_folder.assert_not_called()
    hub.hf_hub_download.return_value = out / "README.md"
    publish(repo_id="me/facts")
    hub.upload_folder.assert_called_once()
