"""docs/reproduction.md against the stored runs."""

import subprocess
import sys

import editsuite
from editsuite.contracts import format_cell


def test_the_page_has_the_stored_runs_numbers(repository):
    page = (repository / "docs/reproduction.md").read_text("utf-8")
    results = editsuite.analyze(
        repository / "reproduction/runs", analyzers=["correlation", "levels"], quiet=True
    )
    rows = [row for analysis in results.analyses.values() for table in analysis.tables for row in table.rows]
    cells = [format_cell(row[key]) for row in rows for key in ("r", "difference", "p paper") if key in row]
    assert len(cells) == 35
    assert [cell for cell in cells if cell not in page.replace(" nats [", " [")] == []
    assert not {"prompt", "target_new", "target_true"} & set(results.samples)


def test_the_page_has_the_misread_cells(repository):
    command = [sys.executable, "reproduction/padding_error.py", "table", "reproduction/runs"]
    table = subprocess.run(command, cwd=repository, capture_output=True, text=True, check=True).stdout
    misread = [line.split(" | ") for line in table.splitlines() if "| misread |" in line]
    page = (repository / "docs/reproduction.md").read_text("utf-8").partition("padding_error.py")[2]
    shown = [line.split(" | ") for line in page.splitlines() if line.startswith(("| FT", "| LoRA"))]
    assert [(float(row[4]), float(row[5].strip(" |"))) for row in misread] == [
        (float(row[2]), float(row[5])) for row in shown
    ]
