"""A table as text in columns, which the terminal, the page and LaTeX all start from."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from editsuite.contracts import Row, Table, format_cell


@dataclass(frozen=True)
class TextColumn:
    heading: str
    cells: list[str]
    numeric: bool

    @property
    def is_prose(self) -> bool:
        """Whether its cells should wrap."""
        return not self.numeric and max(map(len, self.cells)) > 40


@dataclass(frozen=True)
class Layout:
    title: str
    """With the keys that are the same in every row, which then need no column."""
    keys: list[TextColumn]
    values: list[TextColumn]

    @property
    def columns(self) -> list[TextColumn]:
        return [*self.keys, *self.values]


def lay_out(table: Table, known: Row, only: Collection[str] | None = None) -> Layout:
    """`known` is what the reader has been told already; `only` picks among the columns that are no keys."""
    columns = {heading: _column(table, heading) for heading in headings(table.rows)}
    keys = [columns.pop(key) for key in table.keys if key in columns]
    constant = [key for key in keys if len(set(key.cells)) == 1]
    news = [
        f"{key.heading} {key.cells[0]}" for key in constant if str(known.get(key.heading)) != key.cells[0]
    ]
    return Layout(
        printable(f"{table.title} ({', '.join(news)})" if news else table.title),
        [key for key in keys if key not in constant],
        [column for heading, column in columns.items() if only is None or heading in only],
    )


def blocks(
    broad: Sequence[TextColumn], columns: Sequence[TextColumn]
) -> Iterator[tuple[str, list[list[str]]]]:
    """The rows of `columns`, under subheadings that take the place of the `broad` keys."""

    def subheading(row: int) -> str:
        return ", ".join(f"{key.heading} {key.cells[row]}" for key in broad)

    for name, rows in groupby(range(len(columns[0].cells)), subheading):
        yield name, [[column.cells[row] for column in columns] for row in rows]


def headings(rows: Collection[Row]) -> list[str]:
    return list(dict.fromkeys(heading for row in rows for heading in row))


def printable(text: str) -> str:
    """Without control characters, which would steer a terminal or break a line."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def _column(table: Table, heading: str) -> TextColumn:
    cells = [row.get(heading) for row in table.rows]
    numeric = any(not isinstance(cell, str | None) or "±" in str(cell) for cell in cells)
    return TextColumn(printable(heading), [printable(format_cell(cell)) for cell in cells], numeric)
