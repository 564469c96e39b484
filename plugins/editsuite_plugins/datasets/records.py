"""The dataset behind task files: a source's records, mapped to cases by the `doc_to_*` rules."""

from pathlib import Path

from editsuite.contracts import Dataset, EditSuiteError, Loaded, Task
from editsuite_plugins.datasets.arrow import process_docs
from editsuite_plugins.datasets.schema import Schema
from editsuite_plugins.datasets.sources import read_source
from editsuite_plugins.datasets.values import BadRow, Row


class Records(Dataset):
    def load(self, task: Task, data_dir: Path | None) -> Loaded:
        schema = Schema(task)
        rows, source = read_source(task, data_dir)
        if task.process_docs:
            task.refuse_bad_records([], [str(row) for row in rows if isinstance(row, BadRow)])
            rows = process_docs(
                task.process_docs, [row.doc for row in rows if isinstance(row, Row)], task.task
            )
        schema.refuse_unknown_columns([row.doc for row in rows if isinstance(row, Row)])

        cases, problems = [], []
        for index, row in enumerate(rows):
            if isinstance(row, BadRow):
                problems.append(str(row))
                continue
            try:
                cases.append(schema.case(row, index))
            except EditSuiteError as error:
                problems.append(f"{row.origin}: {error}")
        task.refuse_bad_records(cases, problems)

        if task.sort_by_id:
            cases.sort(key=lambda case: (isinstance(case.case_id, str), case.case_id))
        return Loaded(cases, source)
