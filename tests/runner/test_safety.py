from pathlib import Path

import pytest

import editsuite
import tiny
from editsuite.contracts import Figure, Table
from editsuite.results import RunFolder

SECRET = "hf_madeUpForThisTestAndGoodForNothing"
NAMES = ["..", "../../escaped", "/escaped", "..\\..\\escaped", "北" * 300]


def test_no_token_is_stored_or_shown(cli_run, faulty, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", SECRET)
    grid = ["--editor", "none,faulty", "--sequential", "--limit", 3]
    results = [
        cli_run(*grid, "--model_args", f"token={SECRET}"),
        cli_run("--model_args", f"token:{SECRET}"),
        cli_run("--model_args", f"token={SECRET},revision"),
        cli_run("--model_args", f"token={SECRET}]"),
        cli_run("--model_args", f"token={SECRET}", "--model", "."),
    ]
    assert not [result.output for result in results if SECRET in result.output]
    files = [path for path in Path("results").rglob("*") if path.is_file()]
    assert {"errors.log", "edit.safetensors", "results.json", "report.html"} <= {file.name for file in files}
    assert not [file for file in files if SECRET.encode() in file.read_bytes()]


def test_no_name_of_a_model_task_or_editor_leads_out_of_the_output_path(run, tmp_path):
    config, output = run("none", limit=1).runs[0].config, tmp_path / "deep/down/output"
    for name in NAMES:
        parts = {
            key: getattr(config, key).model_copy(update={"name": name}) for key in ("model", "task", "editor")
        }
        folder = RunFolder(output, config.model_copy(update=parts))
        assert folder.path.resolve().parents[2] == output.resolve()
        with folder.locked():
            assert folder.path.is_dir()


@pytest.mark.parametrize("name", NAMES[:4])
def test_no_name_of_a_table_or_figure_leads_out_of_the_report(name):
    from editsuite.report import Section

    section = Section(name, "", None)
    for item in (Table("", [], name=f"{name}/x"), Figure("", print, name=f"{name}/x")):
        assert section.stem(item).replace("_", "").isalnum()


def test_a_model_whose_name_is_a_path_stays_inside(task, tmp_path):
    model = tiny.model()
    model.name_or_path = "../.."
    before = set(tmp_path.rglob("*"))
    editsuite.run(task, "none", model, tokenizer=tiny.tokenizer(), output_path="a/b", quiet=True, limit=1)
    assert all(path.is_relative_to(tmp_path / "a/b") for path in set(tmp_path.rglob("*.*")) - before)
