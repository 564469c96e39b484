"""Reads a workbook's cells as the text that they show."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Collection, Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from editsuite.contracts import EditSuiteError, describe, unknown
from editsuite_plugins.datasets.limits import WORKBOOK_BYTES, WORKBOOK_CELLS, refuse_over
from editsuite_plugins.datasets.table import Line, find_header, records, text_cell
from editsuite_plugins.datasets.values import BadRow, Cell, Row
from editsuite_plugins.datasets.xlsx_size import refuse_large_workbook

if TYPE_CHECKING:
    from openpyxl import Workbook
    from openpyxl.worksheet.worksheet import Worksheet

_PADDED_NUMBER = re.compile(r"0+(?:\.(0+))?")  # the formats that show 007 and 1.50


def read_xlsx(path: Path, name: str, headings: Collection[str], title: str | None) -> Iterator[Row | BadRow]:
    """The sheet of that `title`, or else the one that has the expected `headings`."""
    book, computed = _open(path, name, computed=False), cache(lambda: _open(path, name, computed=True))
    if title is not None and title not in book.sheetnames:
        raise EditSuiteError(f"{name}: {unknown('sheet', title, book.sheetnames)}")
    chosen = [
        sheet
        for sheet in book.worksheets
        if sheet.title == title or (title is None and sheet.sheet_state == "visible")
    ]
    if not chosen:
        raise EditSuiteError(f"{name} has no visible sheet of cells.")
    ranges = ", ".join(sheet.dimensions for sheet in chosen)
    area = sum(sheet.max_row * sheet.max_column for sheet in chosen)
    refuse_over(WORKBOOK_CELLS, area, f"cells, counting the empty ones up to the end of {ranges}", name)
    sheets = {sheet.title: list(_lines(sheet, computed, name)) for sheet in chosen}
    headers = {key: find_header(iter(lines), headings) for key, lines in sheets.items()}
    if len(candidates := [key for key, header in headers.items() if header.known > 1]) > 1:
        raise EditSuiteError(
            f"{name} has facts on the sheets {', '.join(map(repr, candidates))}. "
            "Keep one, or name it as the dataset_name of a task file."
        )
    return records(sheets[max(headers, key=lambda key: headers[key][:2])], headings)


def _open(path: Path, name: str, computed: bool) -> Workbook:
    from openpyxl import load_workbook

    try:
        refuse_large_workbook(path, name)
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # about styles and charts
            return load_workbook(file, data_only=computed)
    except EditSuiteError:
        raise
    except Exception as error:
        raise EditSuiteError(f"{name} is not an xlsx workbook ({describe(error)}).") from error


def _lines(sheet: Worksheet, computed: Callable[[], Workbook], name: str) -> Iterator[Line | BadRow]:
    # A cell that is merged downward holds for each of its rows.
    tops = {
        (row, area.min_col): area.min_row
        for area in sheet.merged_cells.ranges
        for row in range(area.min_row, area.max_row + 1)
    }
    characters = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        origin = f"{name}, row {number}"
        cells = [sheet.cell(tops[at], at[1]) if (at := (number, c.column)) in tops else c for c in row]
        # A text is stored once, however many cells show it.
        characters += sum(len(cell.value) for cell in cells if isinstance(cell.value, str))
        refuse_over(WORKBOOK_BYTES, characters, "characters in a sheet", name)
        try:
            yield Line(origin, [_shown(cell, computed) for cell in cells])
        except EditSuiteError as error:
            yield BadRow(origin, str(error))


def _shown(cell: Any, computed: Callable[[], Workbook]) -> Any:
    """A date, a percentage or an amount stays a value, which can be a label but not a text."""
    if cell.data_type == "f":
        cell = computed()[cell.parent.title][cell.coordinate]
        if cell.value is None and cell.data_type == "n":
            raise EditSuiteError(f"the formula in {cell.coordinate} has no result; save the file in Excel")
    if cell.data_type == "e":
        raise EditSuiteError(f"{cell.coordinate} holds the error {cell.value}")
    match value := cell.value:
        case str():
            return text_cell(value.replace("_x000D_", "").replace("\r\n", "\n"))
        case bool():
            return Cell(str(value).upper())
        case int() | float() if cell.number_format in ("General", "@"):
            return Cell(f"{value:.15g}")
        case int() | float() if padded := _PADDED_NUMBER.fullmatch(cell.number_format):
            return Cell(f"{value:0{len(padded[0])}.{len(padded[1] or '')}f}")
        case int():
            return float(value)
    return value
