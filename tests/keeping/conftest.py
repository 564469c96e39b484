import pytest
from click.testing import CliRunner

import editsuite
import tiny
from editsuite.cli import main


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli():
    return lambda *words: CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)


@pytest.fixture
def edit(model_folder):
    """`editsuite.edit`, by default of one fact with a quick ROME, saved in ./edit."""

    def edit(editor="rome", **options):
        fact = {"prompt": "{} is in", "subject": "The Louvre", "target_new": "Oslo"}
        defaults = {"model": model_folder, "editor_args": tiny.SETTINGS[editor], "output_path": "edit"}
        return editsuite.edit(editor, quiet=True, **defaults | ({} if "task" in options else fact) | options)

    return edit


@pytest.fixture
def returning(monkeypatch):
    """Has the editor `none` return this."""
    from editsuite_plugins.editors.none import Unedited

    return lambda made: monkeypatch.setattr(Unedited, "edit", lambda self, groups: [made] * len(groups))
