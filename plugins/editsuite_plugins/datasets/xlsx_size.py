"""Measures a workbook before openpyxl unpacks it and makes an object of each cell that it mentions."""

from contextlib import suppress
from pathlib import Path
from xml.parsers import expat
from zipfile import ZipFile

from editsuite.contracts import EditSuiteError
from editsuite_plugins.datasets.limits import WORKBOOK_BYTES, WORKBOOK_CELLS, refuse_over

_LAST_COLUMN, _LAST_ROW = 16_384, 1_048_576


def refuse_large_workbook(path: Path, name: str) -> None:
    cells = 0

    def count(tag: str, attributes: dict[str, str]) -> None:
        nonlocal cells
        match tag.rpartition(":")[2]:
            case "c":
                cells += 1
            case "mergeCell" | "hyperlink" | "comment" if "ref" in attributes:
                cells += _area(attributes["ref"])
            case _:
                return
        refuse_over(WORKBOOK_CELLS, cells, "cells, counting merged and linked ranges", name)

    def refuse_entity(*_: object) -> None:
        raise EditSuiteError(f"{name} defines XML entities, which no spreadsheet writes.")

    with ZipFile(path) as archive:
        # zipfile unpacks no more than a part declares.
        unpacked = sum(part.file_size for part in archive.infolist())
        refuse_over(WORKBOOK_BYTES, unpacked, "bytes when unpacked", name)
        for part in archive.infolist():
            parser = expat.ParserCreate()
            parser.StartElementHandler, parser.EntityDeclHandler = count, refuse_entity
            # A picture is no XML, and a broken sheet is for openpyxl to report.
            with archive.open(part) as file, suppress(expat.ExpatError):
                parser.ParseFile(file)


def _area(reference: str) -> int:
    from openpyxl.utils import range_boundaries

    left, top, right, bottom = range_boundaries(reference)  # "A:A" has no rows, and "1:1" no columns
    return abs(((right or _LAST_COLUMN) - (left or 1) + 1) * ((bottom or _LAST_ROW) - (top or 1) + 1))
