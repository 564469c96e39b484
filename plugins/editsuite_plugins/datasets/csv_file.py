"""Reads CSV and TSV. pandas and Arrow would retype the values and lose the line numbers."""

import csv
from collections.abc import Collection, Iterator
from io import StringIO
from pathlib import Path

from editsuite_plugins.datasets.table import Line, find_header, records, text_cell
from editsuite_plugins.datasets.values import BadRow, Row, read_text

_SEPARATORS = ",;\t|"


def read_csv(path: Path, name: str, headings: Collection[str]) -> Iterator[Row | BadRow]:
    """The separator is the one that parts the header into the expected `headings`."""
    text = read_text(path, name)
    separator = max(_SEPARATORS, key=lambda one: find_header(_lines(text, one, name), headings)[:2])
    return records(list(_lines(text, separator, name)), headings)


def _lines(text: str, separator: str, name: str) -> Iterator[Line | BadRow]:
    reader = csv.reader(StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        origin = f"{name}, line {reader.line_num + 1}"
        try:
            yield Line(origin, [text_cell(cell) for cell in next(reader)])
        except StopIteration:
            return
        except csv.Error as error:
            yield BadRow(origin, f"a quote must enclose a whole value, and be doubled inside one ({error})")
