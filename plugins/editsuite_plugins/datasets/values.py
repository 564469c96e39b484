"""Records as the readers hand them over, and the text of their values."""

import ast
import json
import re
import reprlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from editsuite.contracts import EditSuiteError
from editsuite_plugins.datasets.limits import FILE_BYTES, TEXT_CHARACTERS, TOO_LONG, refuse_over

Doc = dict[str, Any]

_LIST_START = re.compile(r"""\[\s*["'“‘\[\]]|\[?\s*\{\s*["']""")  # noqa: RUF001
_MISSING_COMMA = re.compile(r"""["']\s+["']""")  # as NumPy prints a list; Python would join the texts


@dataclass(frozen=True)
class Row:
    origin: str
    doc: Doc


@dataclass(frozen=True)
class BadRow:
    origin: str
    problem: str

    def __str__(self) -> str:
        return f"{self.origin}: {self.problem}"


class WrittenFloat(float):
    """A number that remembers its spelling, so that the target 1.50 does not become "1.5"."""

    def __init__(self, text: str) -> None:
        self.text = text


class Cell(str):
    """Text from a table, which has no lists: where one is expected, the text may spell it."""

    def whole(self) -> Any:
        """The list that JSON or Python wrote here, or else the plain text."""
        if not _LIST_START.match(self) or self[-1] not in "]}":
            return str(self)
        with suppress(ValueError, RecursionError):
            return json.loads(self, parse_float=WrittenFloat)
        if not _MISSING_COMMA.search(self):
            with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                return ast.literal_eval(self)
        raise EditSuiteError(f'{reprlib.repr(str(self))} is not a list such as ["one", "two"]')

    def items(self) -> list[Any]:
        """Those of a list, or else the texts between line breaks or bars."""
        if not isinstance(value := self.whole(), str):
            return listed(value)
        texts = [text.strip() for text in re.split(r"[\n|]", value) if text.strip()]
        if len(texts) == 1 and ";" in value:
            raise EditSuiteError(
                'the semicolon may part two texts or belong to one: put | between two, or ["..."] around one'
            )
        return texts


def listed(value: Any) -> list[Any]:
    match value:
        case Cell():
            return value.items()
        case list() | tuple():
            return list(value)
    return [] if value is None else [value]


def as_records(value: Any) -> list[Doc]:
    if not (records := listed(value)) or not all(isinstance(record, dict) for record in records):
        raise EditSuiteError(f"expected one or more objects, found {reprlib.repr(value)}")
    return records


def as_text(value: Any) -> str:
    """The text that was written. A value whose spelling is lost, such as a parsed date, is refused."""
    match value:
        case str() if len(value) > TEXT_CHARACTERS:
            raise EditSuiteError(TOO_LONG)
        case str():
            value.encode()  # raises on half a surrogate pair, which no tokenizer takes
            return str(value)
        case WrittenFloat():
            return value.text
        case bool():
            return "true" if value else "false"
        case int():
            return str(value)
    advice = "" if isinstance(value, list | dict | None) else "; store it as text"
    raise EditSuiteError(f"expected text, found {value!s:.60}{advice}")


def read_text(path: Path, name: str) -> str:
    refuse_over(FILE_BYTES, path.stat().st_size, "bytes", name)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise EditSuiteError(f"{name} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from error
