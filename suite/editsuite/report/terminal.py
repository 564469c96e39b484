"""The report in a terminal. Everything is printed as `Text`, so that no name is read as markup."""

from collections.abc import Container, Iterable, Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from editsuite.report.content import Report
from editsuite.report.layout import Layout, TextColumn, blocks, lay_out, printable

GAP = 2
WIDEST_TEXT = 24


def show(report: Report, full: bool, whole: Container[str] = ()) -> None:
    """Prints every table with `full`, and otherwise the main ones and those of the sections in `whole`."""
    console = Console(highlight=False)
    console.print(Text(f"Results: {printable(report.title)}", "bold"))
    _print_list(console, "!", report.warnings, "yellow")
    for section in report.sections:
        in_full = full or section.name in whole
        for table in section.analysis.tables:
            if in_full or table.brief:
                _print_table(console, lay_out(table, report.shared, None if in_full else table.brief))
            if in_full and table.note:
                console.print(Text(printable(table.note), "dim"))
    sections = [section for section in report.sections if full or section.headline]
    findings = [finding for section in sections for finding in section.analysis.findings]
    omissions = [f"{section.name}: {line}" for section in sections for line in section.omissions(full)]
    if findings or omissions:
        console.print(Text("\nFindings", "bold"))
        _print_list(console, "-", findings)
        _print_list(console, "-", omissions, "dim")


def _print_list(console: Console, bullet: str, items: Iterable[str], style: str = "") -> None:
    for item in items:
        lines = Text(printable(item)).wrap(console, console.width - 2)
        console.print(Text(f"{bullet} " + "\n  ".join(line.plain.rstrip() for line in lines), style))


def _print_table(console: Console, layout: Layout) -> None:
    """To fit, the broad and the long keys become subheadings; then the table goes in parts."""
    console.print(Text(f"\n{layout.title}", "bold"))
    long = [max(map(cell_len, key.cells)) > _width(key) for key in layout.keys]
    fits = not any(long) and sum(_width(column) + GAP for column in layout.columns) - GAP <= console.width
    split = 0 if fits or not long else len(long) - (not long[-1])
    broad, keys = layout.keys[:split], layout.keys[split:]
    for part in _parts(keys, layout.values, console.width):
        console.print(_grid(part, [[column.heading for column in part]], "cyan"))
        for subheading, rows in blocks(broad, part):
            if subheading:
                console.print(Text(subheading, "italic"))
            console.print(_grid(part, rows))


def _parts(keys: list[TextColumn], values: list[TextColumn], width: int) -> Iterator[list[TextColumn]]:
    part = list(keys)
    for column in values:
        if len(part) > len(keys) and sum(_width(other) + GAP for other in part) + _width(column) > width:
            yield part
            part = list(keys)
        part.append(column)
    if part:
        yield part


def _width(column: TextColumn) -> int:
    """Text and headings wrap between words; numbers never do."""
    widest = max(map(cell_len, column.cells))
    longest_word = max(map(cell_len, " ".join([column.heading, *column.cells]).split()), default=1)
    heading = cell_len(column.heading) if cell_len(column.heading) <= 8 else 0
    return max(widest if column.numeric else min(widest, WIDEST_TEXT), min(longest_word, 40), heading)


def _grid(columns: Sequence[TextColumn], rows: Iterable[Sequence[str]], style: str = "") -> Grid:
    grid = Grid.grid(padding=(0, GAP))
    for column in columns:
        grid.add_column(width=_width(column), justify="right" if column.numeric else "left", overflow="fold")
    for row in rows:
        grid.add_row(*(Text(cell, style) for cell in row))
    return grid
