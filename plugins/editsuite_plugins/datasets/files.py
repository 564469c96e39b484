"""Chooses the reader for a file."""

from collections.abc import Iterable
from pathlib import Path

from editsuite.contracts import EditSuiteError, Task
from editsuite_plugins.datasets.arrow import read_parquet
from editsuite_plugins.datasets.csv_file import read_csv
from editsuite_plugins.datasets.headings import KNOWN
from editsuite_plugins.datasets.json_file import read_json
from editsuite_plugins.datasets.rules import mentioned_columns
from editsuite_plugins.datasets.values import BadRow, Row
from editsuite_plugins.datasets.xlsx_file import read_xlsx

SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx")


def read_file(path: Path, name: str, task: Task) -> Iterable[Row | BadRow]:
    """The file's records. `name` gives the format, and is what their origins call the file."""
    headings = (*(KNOWN if task.doc_to_text is None else ()), *mentioned_columns(task))
    match Path(name).suffix.lower():
        case ".csv" | ".tsv":
            return read_csv(path, name, headings)
        case ".json" | ".jsonl" | ".ndjson":
            return read_json(path, name)
        case ".parquet":
            return read_parquet(path, name)
        case ".xlsx":
            return read_xlsx(path, name, headings, task.dataset_name)
    raise EditSuiteError(f"{name} is not a file of a known kind: {', '.join(SUFFIXES)}.")
