"""Reads a JSON array or JSON Lines. Arrow would retype the values and lose the line numbers."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from editsuite_plugins.datasets.limits import RECORD_CHARACTERS, TOO_DEEP, TOO_LARGE
from editsuite_plugins.datasets.values import BadRow, Doc, Row, WrittenFloat, read_text

_ARRAY_START = re.compile(r"\s*\[\s*")
_ARRAY_END = re.compile(r"\s*\]\s*\Z")
_COMMA = re.compile(r"\s*,\s*")
# An indented object, or an array after stray text: as JSON Lines, its every line would count as a fault.
_ONE_DOCUMENT = re.compile(r'\A\s*\{[ \t]*\n\s*"|\n\[[ \t]*\n')


def read_json(path: Path, name: str) -> Iterator[Row | BadRow]:
    """The file's records, whose origins call it `name`."""
    text = read_text(path, name)
    if opening := _ARRAY_START.match(text):
        return _array(text, opening.end(), name)
    # Not splitlines(), which also breaks at characters that a JSON string may hold.
    return _lines([text] if _ONE_DOCUMENT.search(text) else text.split("\n"), name)


def _lines(lines: list[str], name: str) -> Iterator[Row | BadRow]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            if len(line) > RECORD_CHARACTERS:
                raise ValueError(TOO_LARGE)
            yield _row(f"{name}, line {number}", _DECODER.decode(line))
        except json.JSONDecodeError as error:
            yield BadRow(f"{name}, line {number + error.lineno - 1}", _syntax_problem(error))
        except (ValueError, RecursionError) as error:
            yield BadRow(f"{name}, line {number}", _problem(error))


def _array(text: str, start: int, name: str) -> Iterator[Row | BadRow]:
    """Decodes a record at a time, to learn where each starts. A fault in the syntax ends the reading."""
    if _ARRAY_END.match(text, start):
        return
    line, previous, number, window = 1, 0, 1, _Window(text)
    try:
        while True:
            breaks = text.count("\n", previous, start)
            line += breaks
            origin = f"{name}, line {line}" if breaks else f"{name}, line {line}, record {number}"
            try:
                value, end = window.decode(_DECODER, start)
                yield _row(origin, value)
            except _RepeatedKey as error:
                yield BadRow(origin, str(error))
                _, end = window.decode(json.JSONDecoder(), start)
            if _ARRAY_END.match(text, end):
                return
            if not (comma := _COMMA.match(text, end)):
                raise json.JSONDecodeError("Expecting ',' or a final ']'", text, end)
            previous, start, number = start, comma.end(), number + 1
    except json.JSONDecodeError as error:
        yield BadRow(f"{name}, line {error.lineno}", _syntax_problem(error))
    except (ValueError, RecursionError) as error:
        yield BadRow(origin, _problem(error))


class _Window:
    """The part of a text that the decoder sees, so that a huge record is refused before it is built."""

    def __init__(self, text: str) -> None:
        self._text, self._offset, self._part = text, 0, ""

    def decode(self, decoder: json.JSONDecoder, start: int) -> tuple[Any, int]:
        """The value at `start` in the whole text, and where it ends."""
        if not self._part or start - self._offset > RECORD_CHARACTERS // 2:
            self._offset, self._part = start, self._text[start : start + 2 * RECORD_CHARACTERS]
        at = start - self._offset
        try:
            value, end = decoder.raw_decode(self._part, at)
        except json.JSONDecodeError as error:
            reached = len(self._part) if error.msg.startswith("Unterminated string") else error.pos
            if reached - at <= RECORD_CHARACTERS:
                raise json.JSONDecodeError(error.msg, self._text, self._offset + error.pos) from None
            raise ValueError(TOO_LARGE) from None
        if end - at > RECORD_CHARACTERS:
            raise ValueError(TOO_LARGE)
        return value, self._offset + end


def _row(origin: str, value: Any) -> Row | BadRow:
    return Row(origin, value) if isinstance(value, dict) else BadRow(origin, "a record must be a JSON object")


def _problem(error: Exception) -> str:
    return TOO_DEEP if isinstance(error, RecursionError) else str(error)


def _syntax_problem(error: json.JSONDecodeError) -> str:
    before, rest = error.doc[max(error.pos - 100, 0) : error.pos], error.doc[error.pos : error.pos + 3]
    cause = error.msg
    if rest.startswith(("```", "//", "/*", "#")):
        cause = "JSON has no comments or code fences"
    elif rest.startswith(("]", "}")) and before.rstrip().endswith(","):
        cause = "a comma follows the last item"
    return f"not valid JSON at column {error.colno} ({cause})"


class _RepeatedKey(ValueError):
    pass


def _without_repeats(pairs: list[tuple[str, Any]]) -> Doc:
    doc = dict(pairs)
    if len(doc) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise _RepeatedKey(f"the key {key!r} is given twice")
    return doc


_DECODER = json.JSONDecoder(parse_float=WrittenFloat, object_pairs_hook=_without_repeats)
