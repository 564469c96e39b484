"""Data runs no code, and a task's credentials are neither recorded nor shown."""

import hashlib
import json
import tarfile
import traceback

import pytest

import editsuite
from editsuite import EditSuiteError
from editsuite.catalog.tasks import find_tasks
from editsuite.contracts import read_yaml
from editsuite.runner.arguments import settings

FACT = {"prompt": "Ann is in", "target_new": "Oslo"}
SECRET = "s3cr3t"
PIN = f"sha256: {'a' * 64}"


@pytest.fixture
def marker(tmp_path):
    """A folder that the code in these tests would make."""
    yield tmp_path / "ran"
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("reader", ["task", "card", "hparams", "option"])
def test_python_tags_are_refused(reader, marker, write, load):
    tag = f"!!python/object/apply:os.mkdir ['{marker}']"
    read = {
        "task": lambda: load(write("t.yaml", f"task: {tag}")),
        "card": lambda: load(write("facts/README.md", f"---\nlicense: {tag}\n---\n").parent),
        "hparams": lambda: read_yaml(write("h.yaml", f"lr: {tag}")),
        "option": lambda: settings("--editor_args", f"lr={tag}"),
    }
    with pytest.raises(EditSuiteError, match="could not determine a constructor"):
        read[reader]()


def test_only_a_task_file_has_functions(marker, write, refusal):
    write("facts/utils.py", f"import os\nos.mkdir({str(marker)!r})\n")
    card = write("facts/README.md", "---\neditsuite: {credit: !function utils.f}\n---\n")
    assert "the tag '!function'" in refusal(card.parent)
    with pytest.raises(EditSuiteError, match="the tag '!function'"):
        read_yaml(write("facts/h.yaml", "lr: !function utils.f"))


def test_a_card_gives_no_rule_and_no_other_source(write, load, refusal, closed_url):
    folder, other = write("facts/test.jsonl", [FACT]).parent, write("other.jsonl", [FACT])
    write("facts/README.md", "---\neditsuite: {doc_to_target_new: '{{ 6 * 7 }}', dataset_path: x}\n---\n")
    assert load(folder).cases[0].requests[0].target_new == "Oslo"
    for location in (other, "../other.jsonl", f"{closed_url}/other.jsonl"):
        configs = [{"config_name": "default", "data_files": [{"split": "test", "path": str(location)}]}]
        write("facts/README.md", f"---\nconfigs: {json.dumps(configs)}\n---\n")
        assert "names data outside its folder" in refusal(folder)


def test_a_folders_script_is_not_run_and_its_archive_is_not_unpickled(marker, tmp_path, write, refusal):
    script = write("facts/facts.py", f"import os\nos.mkdir({str(marker)!r})\n")
    assert "scripts are no longer supported" in refusal(script.parent)
    (tmp_path / "tars").mkdir()
    with tarfile.open(tmp_path / "tars/test.tar", "w") as archive:
        archive.add(write("0.pth", f"cos\nmkdir\n(V{marker}\ntR."), "0.pth")
    assert "holds webdataset files" in refusal(tmp_path / "tars")


@pytest.mark.parametrize("value", ["{{ 6 * 7 }}", "{% raw %}", "{0.__class__} %s", "!function os.getcwd"])
def test_a_value_is_never_a_template(value, write, load):
    data = write("a.jsonl", [{"subject": value, "prompt": "{} is", "target_new": value}])
    rules = "doc_to_text: '{{ subject }} is'\ndoc_to_target_new: '{{ target_new }}'"
    for path in (data, write("t.yaml", f"task: t\ndataset_path: a.jsonl\n{rules}")):
        [request] = load(path).cases[0].requests
        assert (request.prompt, request.target_new) == (f"{value} is", value)


def test_a_list_in_a_cell_is_not_evaluated(marker, write, refusal):
    cell = f"['a', __import__('os').mkdir('{marker}')]"
    assert "is not a list" in refusal(write("a.csv", f'prompt,target_new,paraphrase\nA,x,"{cell}"\n'))


def test_a_template_cannot_reach_python(marker, write, refusal):
    write("a.jsonl", [FACT])
    template = f"{{{{ cycler.__init__.__globals__.os.mkdir('{marker}') }}}}"
    rules = f'doc_to_text: "{template}"\ndoc_to_target_new: target_new'
    assert "unsafe" in refusal(write("t.yaml", f"task: t\ndataset_path: a.jsonl\n{rules}"))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (f"dataset_path: http://HOST/a.json?sig=@@\n{PIN}", "404"),
        (f"dataset_path: http://HOST/a.json?sig=@@{'x' * 300}\n{PIN}", "404"),
        (f"dataset_path: http://HOST/a.json?sig=a @@\n{PIN}", "control characters"),
        (f"dataset_path: http://me:@@@HOST/a.json\n{PIN}", "user name"),
        (f"dataset_path: ftp://me:@@@HOST/a.json\n{PIN}", "must start with https"),
        (f"dataset_path: http://127.0.0.1:@@/x@HOST/a.json\n{PIN}", "percent-encoding"),
        (f"dataset_path: HOST/a.json?sig=@@\n{PIN}", "does not exist"),
        (f"dataset_path: json\ndataset_kwargs: {{data_files: 'http://HOST/a.json?sig=@@'}}\n{PIN}", "404"),
        ("dataset_path: ['http://HOST/a.json?sig=@@']", "valid string"),
        ("dataset_kwargs: token=@@", "valid dictionary"),
        ("token: @@", "Unknown setting 'token'"),
        ("dataset_kwargs: {token: @@", "line 2"),
    ],
    ids=lambda value: value[:50],
)
def test_an_error_shows_no_credentials(keys, cause, server, write, load):
    keys = keys.replace("@@", SECRET).replace("HOST", server.url.removeprefix("http://"))
    with pytest.raises(EditSuiteError, match=cause) as caught:
        load(write("t.yaml", f"task: t\n{keys}"))
    assert SECRET not in "".join(traceback.format_exception(caught.value))


def test_a_token_that_the_hubs_client_quotes_is_hidden(write, refusal, monkeypatch):
    def dataset_info(self, *args, **kwargs):
        raise ValueError(f"Illegal header value {f'Bearer {self.token}'.encode()}")

    monkeypatch.setattr("huggingface_hub.HfApi.dataset_info", dataset_info)
    message = refusal(
        write("t.yaml", f'task: t\ndataset_path: a/b\ndataset_kwargs: {{token: "{SECRET}\\n"}}')
    )
    assert "Bearer ***" in message and SECRET not in message


def test_a_run_records_no_credentials(tmp_path, server, write, model_folder, capfd):
    server.files["/a.jsonl"] = body = write("facts/test.jsonl", [FACT]).read_bytes()
    sources = {
        "url": f"{server.url}/a.jsonl?sig=(a){SECRET}\nsha256: {hashlib.sha256(body).hexdigest()}",
        "folder": f"facts\ndataset_kwargs: {{token: {SECRET}}}",
    }
    tasks = [
        write(
            f"{name}.yaml", f"task: {name}\nmetric_list: efficacy\nanalyzer_list: []\ndataset_path: {source}"
        )
        for name, source in sources.items()
    ]
    editsuite.run(tasks, "none", model=str(model_folder), output_path=tmp_path / "out")
    written = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert [path.name for path in written].count("results.json") == 2
    assert not [path for path in written if SECRET.encode() in path.read_bytes()]
    assert SECRET not in repr([capfd.readouterr(), *(find_tasks(str(task)) for task in tasks)])
