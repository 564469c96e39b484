import sys
from textwrap import dedent

import pytest
from click.testing import CliRunner

import editsuite
import tiny
from editsuite.cli import main


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def task(tmp_path):
    return tiny.write_task(tmp_path)


@pytest.fixture
def run(task, model_folder):
    """`editsuite.run`, by default with a quick ROME on the tiny task."""

    def run(editor="rome", **options):
        defaults = {"task": task, "model": model_folder, "editor_args": tiny.SETTINGS.get(editor)}
        return editsuite.run(editor=editor, quiet=True, **defaults | options)

    return run


@pytest.fixture
def cli():
    return lambda *words: CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)


@pytest.fixture
def cli_run(cli, task, model_folder):
    """`editsuite run` on the tiny task. An option that is given again overrides these."""
    return lambda *words: cli("run", "--task", task, "--model", model_folder, "--editor", "none", *words)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a plugin package whose one module has this source."""
    site, modules = tmp_path / "site", []

    def install(name, source):
        info = site / f"{name}-1.0.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[editsuite]\n{name} = {name}\n")
        (site / f"{name}.py").write_text("from editsuite import Plugin, hookimpl\n" + dedent(source))
        modules.append(name)
        monkeypatch.syspath_prepend(site)
        editsuite.list_plugins.cache_clear()

    yield install
    editsuite.list_plugins.cache_clear()
    for name in modules:
        sys.modules.pop(name, None)


@pytest.fixture
def before_edit(monkeypatch):
    """Has a function called with each batch of groups that ROME is about to edit."""
    from editsuite_plugins.editors.rome import ROME

    original = ROME.edit

    def before_edit(watch):
        def edit(self, groups):
            watch(groups)
            return original(self, groups)

        monkeypatch.setattr(ROME, "edit", edit)

    return before_edit


FAULTY = """
    import torch
    from editsuite.contracts import Bias, Column, Edit, Editor, Metric

    def bias(request):
        if request.target_new == "dog":
            raise ValueError("no dogs")
        return torch.linspace(0, torch.nan if request.target_new == "plant" else 1, 32)

    class FaultyEditor(Editor):
        def edit(self, groups):
            module = self.engine.architecture.mlp_output(0)
            return [Edit((Bias(module, bias(group.requests[0])),)) for group in groups]

    class FaultyMetric(Metric):
        columns = (Column("efficacy", ""),)

        def queries(self, case):
            return []

        def compute(self, case, answers):
            return {"efficacy": bias(case.requests[0]).sum()}

    @hookimpl
    def editsuite_editors():
        return [Plugin("faulty", "", FaultyEditor)]

    @hookimpl
    def editsuite_metrics():
        return [Plugin("faulty", "", FaultyMetric)]
"""


@pytest.fixture
def faulty(install):
    """An editor and a metric that raise on case 2 and give NaN on case 5."""
    install("faulty", FAULTY)
