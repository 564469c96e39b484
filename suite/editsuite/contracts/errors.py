"""The error that users are meant to read, and the wording that its messages share."""

from collections.abc import Iterable
from difflib import get_close_matches

from pydantic import ValidationError


class EditSuiteError(Exception):
    """A fault in the input or the surroundings. The command line prints it without a traceback."""


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Says that there is no such name, with the nearest one or else all of them."""
    names = {other.lower(): other for other in sorted(known)}
    if close := get_close_matches(name.lower(), names, n=1):
        return f"Unknown {kind} {name!r}. Did you mean {names[close[0]]!r}?"
    return f"Unknown {kind} {name!r}. Choose from: {', '.join(names.values()) or '(none)'}."


def describe(error: BaseException) -> str:
    """Any exception as one line."""
    message = " ".join(str(error).split())
    return message if isinstance(error, EditSuiteError) else f"{type(error).__name__}: {message}"


def explain(error: ValidationError, known: Iterable[str]) -> str:
    """pydantic's findings as one line; `known` are the keys to suggest for a misspelt one."""
    problems = []
    for problem in error.errors():
        key = ".".join(map(str, problem["loc"]))
        message = problem["msg"].removeprefix("Value error, ").rstrip(".")
        if problem["type"] == "extra_forbidden":
            problems.append(unknown("setting", key, known))
        elif problem["type"] == "missing":
            problems.append(f"{key} is required.")
        else:
            problems.append(f"{key}={problem['input']!r}: {message}." if key else f"{message}.")
    return " ".join(problems)
