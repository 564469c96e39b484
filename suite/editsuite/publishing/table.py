"""Cases as a table, in the columns that a data file has."""

from collections.abc import Sequence
from typing import Any

import pyarrow

from editsuite.contracts import Case, EditSuiteError, Request


def table(cases: Sequence[Case]) -> pyarrow.Table:
    columns: dict[str, list[Any]] = {"case_id": [case.case_id for case in cases]}
    requests = [[_request(request) for request in case.requests] for case in cases]
    if all(len(own) == 1 for own in requests):
        columns |= {key: [own[0][key] for own in requests] for key in requests[0][0]}
    else:
        columns["requested_rewrite"] = requests
    for group in dict.fromkeys(group for case in cases for group in case.probes):
        columns[f"{group}_prompts"] = _probes(cases, group)
    for label in dict.fromkeys(label for case in cases for label in case.labels):
        columns[label] = [case.labels.get(label) for case in cases]
    return pyarrow.table({name: _array(name, values) for name, values in columns.items()})


def _request(request: Request) -> dict[str, str | None]:
    return {
        "subject": request.subject,
        "prompt": request.template,
        "target_true": request.target_true,
        "target_new": request.target_new,
    }


def _probes(cases: Sequence[Case], group: str) -> list[Any]:
    """Plain prompts, where the requests imply the rest."""
    plain = all(
        len(case.requests) == 1
        and (probe.answer, probe.aliases, probe.kind)
        == (case.requests[0].implied_answer(group) or "", (), "")
        for case in cases
        for probe in case.probes.get(group, ())
    )
    return [
        [probe.prompt if plain else vars(probe) | {"answer": probe.answer or None} for probe in probes]
        for probes in (case.probes.get(group, ()) for case in cases)
    ]


def _array(name: str, values: list[Any]) -> pyarrow.Array:
    try:
        return pyarrow.array(values)
    except (pyarrow.ArrowException, OverflowError) as error:
        raise EditSuiteError(
            f"A dataset's column has one type, and {name!r} does not fit one. Write all its values as text."
        ) from error
