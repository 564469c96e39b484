"""Turns the lines of a table into records: finds the header, and skips what lies around the data."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import islice, zip_longest
from typing import Any, NamedTuple

from editsuite.contracts import EditSuiteError
from editsuite_plugins.datasets.headings import bare, is_probe, snake_case
from editsuite_plugins.datasets.values import BadRow, Cell, Row

_HEADER_WITHIN = 100


class Line(NamedTuple):
    origin: str
    cells: Sequence[Any]
    """None where a cell is blank."""


class Header(NamedTuple):
    known: int
    filled: int
    position: int


def text_cell(text: str) -> Cell | None:
    return Cell(text) if (text := text.strip()) else None


def find_header(lines: Iterator[Line | BadRow], names: Collection[str]) -> Header:
    """The first line with the most of `names`; among equals, the fullest."""
    known = set(map(bare, names))
    candidates = [
        Header(len({bare(str(cell)) for cell in filled} & known), len(filled), position)
        for position, line in enumerate(islice(lines, _HEADER_WITHIN))
        if isinstance(line, Line) and (filled := [cell for cell in line.cells if cell is not None])
    ]
    return max(candidates, key=lambda header: header[:2], default=Header(0, 0, 0))


def records(lines: Sequence[Line | BadRow], names: Collection[str]) -> Iterator[Row | BadRow]:
    """A heading takes the spelling that it has in `names`, or else snake case."""
    found = find_header(iter(lines), names)
    if not found.filled:
        yield from (line for line in lines if isinstance(line, BadRow))
        return
    header, *body = lines[found.position :]
    assert isinstance(header, Line)
    headings = _headings(header, names)
    body = [line for line in body if isinstance(line, BadRow) or _has_data(line, header)]
    widths = Counter(len(line.cells) for line in body if isinstance(line, Line))
    widest = max([len(headings), *(width for width, count in widths.items() if count == len(body) > 1)])
    # A row that lacks a value in its middle would have the rest under the wrong headings.
    narrowest = max(number for number, heading in enumerate(headings, 1) if heading is not None)
    for line in body:
        if isinstance(line, BadRow):
            yield line
        elif len(line.cells) > widest:
            problem = f"there are {len(line.cells)} values for {len(headings)} columns"
            yield BadRow(line.origin, f"{problem}; a value that holds the separator needs quotes")
        elif len(line.cells) < narrowest:
            problem = f"there are {len(line.cells)} value(s) for {narrowest} columns"
            yield BadRow(line.origin, f"{problem}; an empty value needs its separator too")
        else:
            yield _record(line, headings)


def _has_data(line: Line, header: Line) -> bool:
    """Joined files and printed pages repeat the header."""
    return any(cell is not None for cell in line.cells) and line.cells != header.cells


def _headings(header: Line, names: Collection[str]) -> list[str | None]:
    spelling = {bare(name): name for name in names}
    headings: list[str | None] = []
    seen: Counter[str] = Counter()
    for cell in header.cells:
        if cell is None:
            headings.append(None)
            continue
        text = str(cell)
        heading = text if text in names else spelling.get(bare(text), snake_case(text))
        seen[heading] += 1
        if seen[heading] > 1 and not is_probe(heading):
            raise EditSuiteError(f"{header.origin}: the heading {text!r} is given twice.")
        headings.append(heading if seen[heading] == 1 else f"{heading} {seen[heading]}")
    return headings


def _record(line: Line, headings: Sequence[str | None]) -> Row | BadRow:
    pairs = list(zip_longest(headings, line.cells))
    # The first column may go without a heading, as the index that pandas writes does.
    for heading, cell in pairs[1:]:
        if heading is None and cell is not None:
            return BadRow(line.origin, f"the value {str(cell)!r} has no heading")
    return Row(line.origin, {heading: cell for heading, cell in pairs if heading is not None})
