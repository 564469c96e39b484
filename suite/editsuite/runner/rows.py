"""A case's row in samples.jsonl."""

import json
import traceback
from collections.abc import Mapping, Sequence
from math import isfinite
from statistics import fmean
from typing import Any

from editsuite.contracts import EDITS_APPLIED, WEIGHT_CHANGE, Case, describe

Row = dict[str, Any]

_REQUEST = ("subject", "prompt", "target_true", "target_new")
TRACEBACK = "\0traceback"
"""Travels with a failed row, and goes into errors.log."""
RESERVED = frozenset(
    {"case_id", "status", "error", *_REQUEST, EDITS_APPLIED, WEIGHT_CHANGE, "model", "task", "editor", "seed"}
)
"""The last four lead each row wherever runs are set side by side."""


def name_is_taken(label: str) -> str:
    return f"the label {label!r} has the name of a column of the results; call it 'label_{label}'."


def finished(
    case: Case, parts: Sequence[Mapping[str, Any] | Exception], notes: Sequence[Mapping[str, float]]
) -> Row:
    """A value that is not finite fails its case, so that it can never enter a mean.

    The error names a fault of each part, since a model that has collapsed must show as one behind them all.
    """
    values: Row = {}
    faults = []
    for part in (*parts, {key: fmean(note[key] for note in notes) for key in (notes[0] if notes else ())}):
        if isinstance(part, Exception):
            faults.append(describe(part))
            continue
        plain = {key: value.item() if hasattr(value, "item") else value for key, value in part.items()}
        faults += [f"{k} is {v}" for k, v in plain.items() if isinstance(v, float) and not isfinite(v)][:1]
        values |= plain
    if faults:
        errors = [part for part in parts if isinstance(part, Exception)]
        return failed(case, "; ".join(dict.fromkeys(faults))) | _traced(errors)
    if clashing := sorted(case.labels.keys() & values.keys()):
        return failed(case, name_is_taken(clashing[0]))
    json.dumps(values, allow_nan=False)  # raises for what could not be stored
    return _row(case, "ok", None) | values


def raised(case: Case, error: Exception) -> Row:
    return failed(case, describe(error)) | _traced([error])


def _traced(errors: Sequence[Exception]) -> Row:
    lines = [line for error in errors for line in traceback.format_exception(error)]
    return {TRACEBACK: "".join(lines)} if lines else {}


def failed(case: Case, error: str) -> Row:
    return _row(case, "failed", error)


def _row(case: Case, status: str, error: str | None) -> Row:
    request = {key: " | ".join(getattr(r, key) or "" for r in case.requests) or None for key in _REQUEST}
    return {"case_id": case.case_id, "status": status, "error": error, **request, **case.labels}
