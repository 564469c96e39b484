"""A case's row in samples.jsonl."""

import json
import traceback
from collections.abc import Mapping, Sequence
from math import isfinite
from statistics import fmean
from typing import Any

from editsuite.contracts import Case, describe

Row = dict[str, Any]

_REQUEST = ("subject", "prompt", "target_true", "target_new")
EDITS_APPLIED, WEIGHT_CHANGE, AT_END = "edits_applied", "weight_change", "_at_end"  # of sequential runs
TRACEBACK = "\0traceback"
"""Travels with a failed row, and goes into errors.log."""
RESERVED = frozenset(
    {"case_id", "status", "error", *_REQUEST, EDITS_APPLIED, WEIGHT_CHANGE, "model", "task", "editor", "seed"}
)
"""The last four lead each row wherever runs are set side by side."""


def name_is_taken(label: str) -> str:
    return f"the label {label!r} has the name of a column of the results; call it 'label_{label}'."


def finished(case: Case, parts: Sequence[Mapping[str, Any]], notes: Sequence[Mapping[str, float]]) -> Row:
    """A value that is not finite fails its case, so that it can never enter a mean."""
    values = {key: value for part in parts for key, value in part.items()}
    values |= {key: fmean(note[key] for note in notes) for key in (notes[0] if notes else ())}
    values = {key: value.item() if hasattr(value, "item") else value for key, value in values.items()}
    if broken := [key for key, value in values.items() if isinstance(value, float) and not isfinite(value)]:
        return failed(case, f"{broken[0]} is {values[broken[0]]}")
    if clashing := sorted(case.labels.keys() & values.keys()):
        return failed(case, name_is_taken(clashing[0]))
    json.dumps(values, allow_nan=False)  # raises for what could not be stored
    return _row(case, "ok", None) | values


def raised(case: Case, error: Exception) -> Row:
    return failed(case, describe(error)) | {TRACEBACK: "".join(traceback.format_exception(error))}


def failed(case: Case, error: str) -> Row:
    return _row(case, "failed", error)


def _row(case: Case, status: str, error: str | None) -> Row:
    request = {key: " | ".join(getattr(r, key) or "" for r in case.requests) or None for key in _REQUEST}
    return {"case_id": case.case_id, "status": status, "error": error, **request, **case.labels}
