"""Loads run folders into pandas."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from editsuite.contracts import Aggregate, Column, EditSuiteError, Record, Run, explain
from editsuite.contracts.run import FORMAT_VERSION

RECORD = "results.json"
SAMPLES = "samples.jsonl"
CHECKPOINTS = "checkpoints.jsonl"

Rows = list[dict[str, Any]]


def load_runs(paths: Iterable[str | Path]) -> list[Run]:
    """Every run at or below the given paths, each once. A run's own file stands for its folder."""
    folders: dict[Path, Path] = {}
    for path in map(Path, paths):
        if not path.exists():
            raise EditSuiteError(f"{path} does not exist.")
        root = path.parent if path.name in (RECORD, SAMPLES) else path
        found = [file.parent for file in sorted(root.rglob(SAMPLES)) if file.with_name(RECORD).exists()]
        if not found:
            raise EditSuiteError(f"{path} holds no run: no folder with {RECORD} and {SAMPLES}.")
        folders.update({folder.resolve(): folder for folder in found})
    return [load_run(folder) for folder in folders.values()]


def load_run(folder: Path) -> Run:
    return make_run(
        folder, read_record(folder / RECORD), *(read_rows(folder / f) for f in (SAMPLES, CHECKPOINTS))
    )


def make_run(folder: Path, record: Record, samples: Rows, checkpoints: Rows) -> Run:
    # Not pandas.read_json, which would turn the target "007" into 7 and "NA" into a missing value.
    empty = pd.DataFrame(columns=["case_id", "status"])
    return Run(folder, record, *(pd.DataFrame(rows) if rows else empty for rows in (samples, checkpoints)))


def read_record(path: Path) -> Record:
    try:
        content = json.loads(path.read_bytes())
        if isinstance(content, dict) and content.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
            raise EditSuiteError(
                f"{path} has format {content['format_version']} and this editsuite reads {FORMAT_VERSION}; "
                "upgrade editsuite."
            )
        return Record.model_validate(content)
    except ValidationError as error:
        raise EditSuiteError(f"{path} is not a run's record: {explain(error, ())}") from error
    except ValueError as error:
        raise EditSuiteError(f"{path} is damaged: {error}") from error


def read_rows(path: Path) -> Rows:
    """The finished rows. A last line that a killed run left half written is not one of them."""
    lines = path.read_bytes().split(b"\n") if path.exists() else []
    rows = []
    for number, line in enumerate(lines, 1):
        try:
            rows.append(json.loads(line))
        except ValueError as error:
            if line.strip() and number < len(lines):
                raise EditSuiteError(f"{path}, line {number} is damaged; delete that line.") from error
    return rows


def aggregate(run: Run, column: Column) -> Aggregate:
    values = run.ok.get(column.name, pd.Series()).dropna().astype(float)
    return Aggregate(
        mean=values.mean() if len(values) else None,
        stderr=values.std() / len(values) ** 0.5 if len(values) > 1 else None,
        n=len(values),
        description=column.description,
        higher_is_better=column.higher_is_better,
    )
