"""A task's cases, cut to the limit, with the metrics to take of them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING

from editsuite import registry
from editsuite.catalog.tasks import find_tasks, load_cases
from editsuite.contracts import Case, EditSuiteError, Task, TaskInfo, digest
from editsuite.runner import arguments
from editsuite.runner.rows import RESERVED, name_is_taken

if TYPE_CHECKING:
    from editsuite.engine.tokens import Tokenizer


@dataclass(frozen=True)
class Workload:
    task: Task
    info: TaskInfo
    cases: Sequence[Case]
    metrics: Sequence[registry.Entry]

    def check(self, tokenizer: Tokenizer, needs_subject: bool) -> None:
        """Names the cases that this model cannot read or these editors cannot edit."""
        problems = []
        for case in self.cases:
            texts = [(r.prompt, t) for r in case.requests for t in (r.target_new, r.target_true) if t]
            texts += [(p.prompt, p.answer) for probes in case.probes.values() for p in probes]
            try:
                for prompt, target in texts:
                    # A token is a byte or more, so only long texts need tokenising.
                    if len(f"{tokenizer.chat or ''}{prompt} {target}".encode()) >= tokenizer.max_positions:
                        tokenizer.check_length(len(tokenizer.prompt(prompt, target)) - bool(target))
                for request in case.requests if needs_subject else ():
                    if request.subject_end is None:
                        tokenizer.locate(request)
            except EditSuiteError as error:
                problems.append(f"{case.origin or f'case {case.case_id}'}: {error}")
        self.task.refuse_bad_records((), problems)


def load_workloads(
    tasks: arguments.Names,
    metrics: arguments.Names | None = None,
    limit: float | None = None,
    include_path: str | Path | None = None,
    data_dir: str | Path | None = None,
    first: int | None = None,
) -> list[Workload]:
    """Of each task's `first` cases, `limit` is a number or, under 1, a share, as in lm-eval."""
    if limit is not None and not (0 < limit < 1 or (limit >= 1 and float(limit).is_integer())):
        raise EditSuiteError(f"--limit takes a number of cases, or a share between 0 and 1, not {limit:g}.")
    data_dir = data_dir or os.environ.get("EDITSUITE_DATA_DIR")
    folder = Path(data_dir).expanduser() if data_dir else None
    if folder and not folder.is_dir():
        raise EditSuiteError(f"--data_dir: there is no folder {folder}.")

    workloads: list[Workload] = []
    for task in [
        task for name in arguments.names("--task", tasks) for task in find_tasks(name, include_path)
    ]:
        for name in task.analyzer_list or ():
            registry.find("analyzer", name)
        loaded = load_cases(task, folder)
        wanted = arguments.names("--metrics", metrics or task.metrics_for(loaded.cases))
        chosen = [registry.find("metric", name) for name in wanted]
        cases = loaded.cases[:first]
        if limit is not None:
            cases = cases[: ceil(limit * len(cases)) if limit < 1 else int(limit)]
        taken = RESERVED | {column.name for metric in chosen for column in metric.load().columns}
        labels = list(dict.fromkeys(label for case in cases for label in case.labels))
        for label in taken.intersection(labels):
            raise EditSuiteError(f"{task.task}: {name_is_taken(label)}")
        left_out = f"Left out: {loaded.source['left_out']}." if "left_out" in loaded.source else ""
        info = TaskInfo(
            name=task.task,
            digest=digest([asdict(case) | {"origin": None} for case in cases]),
            cases=len(cases),
            limit=len(cases) if len(cases) < len(loaded.cases) else None,
            version=task.metadata.version,
            source=dict(loaded.source),
            note=f"{task.metadata.note} {left_out}".strip(),
            analyzers=task.analyzer_list,
            labels=labels,
        )
        if info not in [workload.info for workload in workloads]:
            workloads.append(Workload(task, info, cases, chosen))
    return workloads
