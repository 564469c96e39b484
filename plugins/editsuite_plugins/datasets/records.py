"""The dataset behind data files and task files: a source's records, mapped to cases by `doc_to_*` rules."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from editsuite.contracts import Case, Dataset, EditSuiteError, Loaded, Task
from editsuite_plugins.datasets.arrow import process_docs
from editsuite_plugins.datasets.columns import has_no_edit, with_rules
from editsuite_plugins.datasets.limits import excess
from editsuite_plugins.datasets.schema import Schema
from editsuite_plugins.datasets.sources import read_source
from editsuite_plugins.datasets.values import BadRow, Row

_WHOLE_NUMBER = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0)?")  # pandas writes 12 as 12.0


class Records(Dataset):
    def load(self, task: Task, data_dir: Path | None) -> Loaded:
        rows, source = read_source(task, data_dir)
        rows = list(map(_within_limits, rows))
        docs = [row.doc for row in rows if isinstance(row, Row)]
        if task.process_docs or not docs:
            task.refuse_bad_records([], [str(row) for row in rows if isinstance(row, BadRow)])
        if not docs:
            return Loaded([], source)
        if task.process_docs:
            rows = process_docs(task.process_docs, docs, task.task)
            docs = [row.doc for row in rows]

        by_headings = task.doc_to_text is None and task.doc_to_target_new is None
        if task.doc_to_text is None:
            task, account = with_rules(task, docs)
            source |= account
        schema = Schema(task)
        schema.refuse_unknown_columns(docs)

        cases, problems = [], []
        for index, row in enumerate(rows):
            if isinstance(row, BadRow):
                problems.append(str(row))
            elif by_headings and has_no_edit(row.doc):
                schema.left_out["record(s) with an empty alt"] += 1
            else:
                try:
                    cases.append(schema.case(row, index))
                except EditSuiteError as error:
                    problems.append(f"{row.origin}: {error}")
        task.refuse_bad_records(cases, problems)

        cases = _with_ids_of_one_type(cases)
        if task.sort_by_id:
            cases.sort(key=lambda case: case.case_id)
        source["left_out"] = ", ".join(f"{count:,} {what}" for what, count in schema.left_out.items())
        return Loaded(cases, {key: value for key, value in source.items() if value})


def _within_limits(row: Row | BadRow) -> Row | BadRow:
    return BadRow(row.origin, problem) if isinstance(row, Row) and (problem := excess(row.doc)) else row


def _with_ids_of_one_type(cases: Sequence[Case]) -> list[Case]:
    """Numbers if all are written as such, so that a table and a JSON file give the same cases."""
    ids = [str(case.case_id) for case in cases]
    numbers = all(map(_WHOLE_NUMBER.fullmatch, ids))
    typed: list[int | str] = [int(one.removesuffix(".0")) if numbers else one for one in ids]
    return [
        case if case.case_id == case_id else replace(case, case_id=case_id)
        for case, case_id in zip(cases, typed, strict=True)
    ]
