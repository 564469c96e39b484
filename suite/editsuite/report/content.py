"""What a report holds, whichever way it is rendered."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import pandas as pd

from editsuite.contracts import Analysis, Figure, Row, Table

SCOPES_SHOWN = 3


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    analysis: Analysis
    headline: bool = False

    def stem(self, item: Table | Figure) -> str:
        """The name of a table's or a figure's files."""
        return re.sub(r"[\W_]+", "_", f"{self.name}_{item.name}").strip("_")

    def omissions(self, full: bool = True) -> list[str]:
        """A sentence for each reason that something was not computed."""
        scopes: dict[str, list[str]] = {}
        for skip in dict.fromkeys(self.analysis.skipped):
            if full or skip.applicable:
                scopes.setdefault(skip.reason, []).extend([skip.scope] if skip.scope else [])
        return [f"Not computed{_concerning(names)}: {reason}." for reason, names in scopes.items()]


@dataclass(frozen=True)
class Report:
    runs: int
    shared: Row
    """What all the runs have in common. The title says it, so the tables need not."""
    caveats: Sequence[str]
    sections: Sequence[Section]
    cases: pd.DataFrame
    main_columns: Collection[str]
    """The numeric columns of `cases` that a reader sees first."""

    @property
    def title(self) -> str:
        count = [f"{self.runs} runs"] if self.runs > 1 else []
        return ", ".join([*count, *(f"{key} {value}" for key, value in self.shared.items())])

    @property
    def warnings(self) -> list[str]:
        broken = (section for section in self.sections if section.analysis.error)
        return [*self.caveats, *(f"The analyzer {s.name} failed: {s.analysis.error}" for s in broken)]


def _concerning(scopes: Sequence[str]) -> str:
    more = f" and {len(scopes) - SCOPES_SHOWN} more" if len(scopes) > SCOPES_SHOWN else ""
    return f" for {'; '.join(scopes[:SCOPES_SHOWN])}{more}" if scopes else ""
