"""What an analyzer plugin implements, and the tables and figures that it returns."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from editsuite.contracts.run import Run

if TYPE_CHECKING:
    import matplotlib.figure


@dataclass(frozen=True, eq=False)
class LabelledRun(Run):
    label: Mapping[str, str]
    """Short names of the model, task and editor, with whatever tells them from the other runs' own."""


class PValue(float):
    """Shown with three significant digits."""


@dataclass(frozen=True)
class Interval:
    """An estimate with its confidence interval."""

    value: float
    low: float
    high: float


Cell = str | int | float | Interval | None
Row = Mapping[str, Cell]


def format_cell(cell: Cell) -> str:
    """A value as every table and sentence shows it."""
    match cell:
        case None:
            return "-"
        case PValue():
            return f"{cell:#.3g}" if cell > 1e-300 else "<1e-300"
        case float():
            return f"{cell:.1e}" if 0 < abs(cell) < 1e-3 else f"{cell:.3f}"
        case Interval(value, low, high):
            digits = min(max(3, 1 - math.floor(math.log10(high - low or 1))), 8)
            return f"{value:.{digits}f} [{low:.{digits}f}, {high:.{digits}f}]"
    return str(cell)


def flatten(row: Row) -> dict[str, str | int | float | None]:
    """A row as CSV and JSON hold it: plain values at full precision, an interval as three of them."""
    flat: dict[str, Any] = {}
    for heading, cell in row.items():
        if isinstance(cell, Interval):
            flat |= {heading: cell.value, f"{heading} low": cell.low, f"{heading} high": cell.high}
        else:
            flat[heading] = cell
    # `item` makes Python's numbers of numpy's, few of which JSON takes.
    return {heading: cell.item() if hasattr(cell, "item") else cell for heading, cell in flat.items()}


@dataclass(frozen=True)
class Table:
    title: str
    rows: Sequence[Row]
    """Cells by heading. None is a cell without a value; NaN is an error."""
    note: str = ""
    name: str = ""
    """Tells apart the files of an analyzer that has several tables."""
    keys: Sequence[str] = ("model", "task", "editor")
    """The headings that say what a row is about, the broadest first."""
    brief: Sequence[str] = ()
    """The headings that the terminal shows by default, besides the keys. With none it shows no table."""

    def __post_init__(self) -> None:
        for row in self.rows:
            for heading, cell in flatten(row).items():
                if not isinstance(cell, str | None) and not math.isfinite(cell):
                    raise ValueError(f"{heading!r} is {cell} in the table {self.title!r}")


@dataclass(frozen=True)
class Figure:
    caption: str
    draw: Callable[[matplotlib.figure.Figure], object]
    """Fills an empty figure. It is called only when a report is written, with the report's style set."""
    size: tuple[float, float] = (5.5, 3.0)
    """In inches."""
    name: str = ""


@dataclass(frozen=True)
class Skip:
    """Something that was not computed, and why."""

    reason: str
    scope: str = ""
    """The runs concerned; empty for all of them."""
    applicable: bool = True
    """False where the runs were never meant for the analysis. The terminal is then silent by default."""


@dataclass(frozen=True)
class Analysis:
    findings: Sequence[str] = ()
    """Plain sentences that follow from the tables."""
    tables: Sequence[Table] = ()
    figures: Sequence[Figure] = ()
    skipped: Sequence[Skip] = ()
    error: str | None = None
    """What the analyzer raised, if it did."""

    @classmethod
    def joined(cls, parts: Sequence[Analysis]) -> Analysis:
        return cls(
            [finding for part in parts for finding in part.findings],
            [table for part in parts for table in part.tables],
            [figure for part in parts for figure in part.figures],
            [skip for part in parts for skip in part.skipped],
        )


class Analyzer(ABC):
    """Turns the samples of any number of runs into findings, tables and figures. It loads no model."""

    headline: ClassVar[bool] = False
    """Whether the terminal shows its findings, and what it skipped, by default."""

    @abstractmethod
    def analyze(self, runs: Sequence[LabelledRun]) -> Analysis: ...
