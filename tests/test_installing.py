"""The packages as a user gets them: built, installed elsewhere and run outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

LITTER = shutil.ignore_patterns("__pycache__", "*.egg-info", "build")


def python(folder, *arguments):
    """Runs in `folder`, with the packages in its `site` ahead of all others."""
    environment = os.environ | {"PYTHONPATH": str(folder / "site")}
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pip(folder, command, *arguments):
    python(folder, "-m", "pip", command, "--no-deps", "--no-index", "--no-build-isolation", *arguments)


def samples(folder):
    [path] = folder.rglob("samples.jsonl")
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def test_the_wheel_runs_outside_the_checkout(tmp_path, repository, model_folder):
    for name in ("suite", "plugins", "tasks", "hparams", "data"):
        shutil.copytree(repository / name, tmp_path / "source" / name, ignore=LITTER)
    for path in [repository / "setup.cfg", repository / "pyproject.toml", *repository.glob("[A-Z]*.md")]:
        shutil.copy(path, tmp_path / "source")
    pip(tmp_path, "wheel", "--wheel-dir", "wheels", "./source")
    pip(tmp_path, "install", "--target", "site", *tmp_path.glob("wheels/*.whl"))
    shutil.rmtree(tmp_path / "source")

    site = tmp_path / "site"
    assert {path.name for path in site.iterdir() if not path.suffix} == {
        "bin",
        "editsuite",
        "editsuite_plugins",
    }
    presets = [
        {p.relative_to(f) for p in f.rglob("*.yaml")}
        for f in (site / "editsuite/hparams", repository / "hparams")
    ]
    assert presets[0] == presets[1] != set()
    assert "hierarchydata" in python(tmp_path, site / "bin/editsuite", "list-tasks")

    # An editable install would supply whatever module the wheel lacks, so ask where each came from.
    script = (
        "import sys, editsuite.cli; editsuite.cli.main(standalone_mode=False);"
        "print(*(m.__file__ for n, m in sys.modules.items() if n.startswith('editsuite')), sep='\\n')"
    )
    options = [
        "--task",
        "hierarchydata",
        "--editor",
        "memit",
        "--model",
        model_folder,
        "--limit",
        2,
        "--quiet",
    ]
    origins = [Path(line) for line in python(tmp_path, "-c", script, "run", *options).splitlines()]
    assert site / "editsuite/data/__init__.py" in origins
    assert [path for path in origins if not path.is_relative_to(site)] == []
    assert [row["status"] for row in samples(tmp_path / "results")] == ["ok", "ok"]
    assert list(tmp_path.rglob("report.html"))
