"""The most that is read, as docs/limits.md states it."""

from typing import Any

from editsuite.contracts import EditSuiteError

TEXT_CHARACTERS = 100_000
RECORD_CHARACTERS = 2_000_000
DEPTH = 50
COLUMNS = 1_000
FILE_BYTES = 1_000_000_000
WORKBOOK_BYTES = 250_000_000
WORKBOOK_CELLS = 5_000_000

TOO_LONG = f"a text is longer than {TEXT_CHARACTERS:,} characters"
TOO_LARGE = f"the record is larger than {RECORD_CHARACTERS:,} characters"
TOO_DEEP = f"the record is nested more than {DEPTH} deep"


def refuse_over(limit: int, amount: int, unit: str, name: str) -> None:
    if amount > limit:
        raise EditSuiteError(f"{name} has more than {limit:,} {unit}, which is the most that is read.")


def excess(doc: dict[str, Any]) -> str | None:
    """The limit that a record is past, if any. A value that is not text counts as one character."""
    size, level = 0, list(doc.values())
    for _ in range(DEPTH):
        size += len(level)
        below: list[Any] = []
        for value in level:
            if isinstance(value, str):
                size += len(value)
            elif isinstance(value, list | dict):
                below += value.values() if isinstance(value, dict) else value
        if size > RECORD_CHARACTERS:
            return TOO_LARGE
        if not (level := below):
            return None
    return TOO_DEEP
