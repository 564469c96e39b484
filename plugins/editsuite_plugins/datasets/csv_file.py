"""Reads CSV and TSV. pandas and Arrow would retype the values and lose the line numbers."""

import csv
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from editsuite.contracts import EditSuiteError
from editsuite_plugins.datasets.limits import RECORD_CHARACTERS, TOO_LARGE, TOO_LONG
from editsuite_plugins.datasets.table import Line, find_header, records, text_cell
from editsuite_plugins.datasets.values import BadRow, Row, read_text

_SEPARATORS = ",;\t|"


def read_csv(path: Path, name: str, headings: Collection[str]) -> Iterator[Row | BadRow]:
    """The separator is the one that parts the header into the expected `headings`."""
    text = read_text(path, name)
    separator = max(_SEPARATORS, key=lambda one: find_header(_lines(text, one, name), headings)[:2])
    return records(list(_lines(text, separator, name)), headings)


def _lines(text: str, separator: str, name: str) -> Iterator[Line | BadRow]:
    reader = csv.reader(_text_lines(text, name), delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        origin = f"{name}, line {reader.line_num + 1}"
        try:
            yield Line(origin, [text_cell(cell) for cell in next(reader)])
        except StopIteration:
            return
        except csv.Error as error:
            quotes = f"a quote must enclose a whole value, and be doubled inside one ({error})"
            too_long = "field limit" in str(error)  # the csv module's own, a little above ours
            yield BadRow(origin, f"{TOO_LONG}, or a quote is not closed" if too_long else quotes)


def _text_lines(text: str, name: str) -> Iterator[str]:
    for number, line in enumerate(re.finditer(r".+\n?|\n", text), 1):
        if line.end() - line.start() > RECORD_CHARACTERS:
            raise EditSuiteError(f"{name}, line {number}: {TOO_LARGE}.")
        yield line[0]
