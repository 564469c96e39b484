"""Runs the code blocks of the Markdown as written, but on a tiny model and a few cases.

A block whose first line is `# some/path` is a file. Commands run in this process, which has torch already.
"""

import ast
import importlib
import inspect
import json
import re
import shlex
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import editsuite
import tiny
from editsuite.cli import main

CASES = 2


class Reader:
    """Follows a page from top to bottom, in the working folder."""

    def __init__(self, model, monkeypatch):
        self.model, self.monkeypatch = model, monkeypatch
        self.site, self.sources = Path("../site").resolve(), Path("src").resolve()
        self.names, self.said = {}, []

    def follow(self, page):
        blocks = re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text("utf-8"), re.M | re.S)
        assert blocks
        for language, text in blocks:
            if file := re.match(r"# ([\w/]+\.\w+)(, continued)?\n", text):
                self.write(Path(file[1]), text, "a" if file[2] else "w")
            elif language == "sh":
                for line in text.replace("\\\n", " ").splitlines():
                    self.command(shlex.split(line, comments=True))
            elif language == "python":
                code = re.sub(r'(?<=from_pretrained\()"[\w.-]+/[\w.-]+"', repr(str(self.model)), text)
                exec(compile(code, page.name, "exec"), self.names)
            else:
                assert language == "text", f"Nothing here runs a block of {language!r}."

    def write(self, path, text, mode):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open(mode, encoding="utf-8") as file:
            file.write(text)

    def command(self, words):
        self.forget_plugins()
        match words:
            case [] | ["make", *_]:
                pass
            case ["editsuite", *arguments]:
                result = CliRunner().invoke(main, arguments, catch_exceptions=False, env={"COLUMNS": "200"})
                assert result.exit_code == 0, f"{shlex.join(words)}\n{result.output}"
                self.said.append(result.stdout)
            case ["pip", "install", *arguments]:
                offline = ["--no-deps", "--no-index", "--no-build-isolation", "--target", self.site]
                subprocess.run([sys.executable, "-m", "pip", "install", *offline, *arguments], check=True)
                editable = [line for f in self.site.glob("*.pth") for line in f.read_text().splitlines()]
                for folder in (self.site, *editable):
                    self.monkeypatch.syspath_prepend(folder)
            case ["pytest", *arguments]:
                assert pytest.main([*arguments, "--import-mode=importlib", "--basetemp=../pytest"]) == 0
            case _:
                pytest.fail(f"Nothing here runs `{shlex.join(words)}`.")

    def forget_plugins(self):
        """As a new process would."""
        for package in self.sources.glob("*"):
            for name in [name for name in sys.modules if name.partition(".")[0] == package.name]:
                del sys.modules[name]
        importlib.invalidate_caches()
        editsuite.list_plugins.cache_clear()


def shrunk(function, model):
    def call(*args, **kwargs):
        given = inspect.signature(function).bind(*args, **kwargs).arguments
        if isinstance(given.get("model"), str | list | None):
            given["model"] = model
        return function(**given | ({} if given.get("prompt") else {"limit": CASES}))

    return call


@pytest.fixture
def reader(tmp_path, monkeypatch, model_folder):
    for name in ("run", "edit", "reproduce"):
        monkeypatch.setattr(editsuite, name, shrunk(getattr(editsuite, name), model_folder))
    (tmp_path / "work").mkdir()
    with chdir(tmp_path / "work"):
        reader = Reader(model_folder, monkeypatch)
        yield reader
    reader.forget_plugins()


def test_the_tutorial(reader, repository, monkeypatch):
    monkeypatch.setattr("editsuite.testing.EditorChecks.settings", {"v_num_grad_steps": 3})
    reader.follow(repository / "docs/tutorial.md")
    listed, beside, last = reader.said
    assert "editsuite-mine" in listed and "mine" in beside and "memit" in beside
    [compared] = Path("results/reports").glob("*/tables/overview_by_run.csv")
    assert "mine" in compared.read_text() and "memit" in compared.read_text()

    [folder] = Path("results").glob("*/capitals/mine-*")
    rows = pd.read_json(folder / "samples.jsonl", lines=True)
    assert list(rows["target_new"]) == ["Oslo", "Lima"] and rows["says_it"].notna().all()
    assert (rows["efficacy"] < rows["perplexingness"] - 0.1).all()
    assert "says_it" in last and "The hardest edit of each run" in last
    [hardest] = folder.glob("tables/hardest*.csv")
    assert pd.read_csv(hardest)["efficacy"].item() == pytest.approx(rows["efficacy"].max())


def test_the_readme(reader, repository, tmp_path, monkeypatch):
    columns = ["prompt", "subject", "target_new", "target_true"]
    pd.DataFrame(tiny.FACTS, columns=columns).to_csv("my_edits.csv", index=False)
    rewrites = [
        {"prompt": prompt, "subject": subject, "target_new": {"str": new}, "target_true": {"str": true}}
        for prompt, subject, new, true in tiny.FACTS
    ]
    records = [{"case_id": i, "requested_rewrite": rewrite} for i, rewrite in enumerate(rewrites)]
    for name in ("counterfact", "hierarchydata_paper"):
        (tmp_path / f"{name}.json").write_text(json.dumps(records))
    monkeypatch.setenv("EDITSUITE_DATA_DIR", str(tmp_path))

    reader.follow(repository / "README.md")
    assert set(editsuite.analyze("results", analyzers=[], quiet=True).samples["status"]) == {"ok"}


def test_the_page_on_saving(reader, repository, capsys):
    reader.follow(repository / "docs/saving.md")
    answer = re.search(r"after +P\(Oslo\) = \S+ +(.*)", reader.said[0])[1]
    printed = capsys.readouterr().out.rstrip("\n\ufffd")  # four tokens can end within a character
    assert printed and f"The Louvre is in{ast.literal_eval(answer)}".startswith(printed)
    assert Path("gpt2-oslo/model.safetensors").is_file()
