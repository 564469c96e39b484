"""Records as the readers hand them over, and the text of their values."""

import reprlib
from dataclasses import dataclass
from typing import Any

from editsuite.contracts import EditSuiteError

Doc = dict[str, Any]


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


def as_text(value: Any) -> str:
    """The text that was written. A value whose spelling is lost, such as a parsed date, is refused."""
    match value:
        case str():
            value.encode()  # raises on half a surrogate pair, which no tokenizer takes
            return value
        case WrittenFloat():
            return value.text
        case bool():
            return "true" if value else "false"
        case int():
            return str(value)
    raise EditSuiteError(f"expected text, found {reprlib.repr(value)}")
