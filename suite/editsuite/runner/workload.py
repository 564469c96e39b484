"""A task's cases, cut to the limit, with the metrics to take of them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Self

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

    @classmethod
    def of(cls, cases: Sequence[Case]) -> Self:
        """Cases that come from no task, and are not scored."""
        info = TaskInfo(name="", digest=_digest(cases), cases=len(cases))
        return cls(Task(task="edit", metric_list=[]), info, cases, [])

    def narrowed(self, cases: Sequence[Case]) -> Self:
        info = self.info.model_copy(update={"digest": _digest(cases), "cases": len(cases)})
        return replace(self, info=info, cases=cases)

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
                problems.append(f"{case.place}: {error}")
        self.task.refuse_bad_records((), problems)


def load_workloads(
    tasks: arguments.Names,
    metrics: arguments.Names | None = None,
    limit: float | None = None,
    include_path: str | Path | None = None,
    data_dir: str | Path | None = None,
    first: int | None = None,
    sequential: bool = False,
) -> list[Workload]:
    """Of each task's `first` cases, `limit` is a number or, under 1, a share, as in lm-eval."""
    if limit is not None and not (0 < limit < 1 or (limit >= 1 and float(limit).is_integer())):
        raise EditSuiteError(f"--limit takes a number of cases, or a share between 0 and 1, not {limit:g}.")
    data_dir = data_dir or os.environ.get("EDITSUITE_DATA_DIR")
    folder = Path(data_dir).expanduser() if data_dir else None
    if folder and not folder.is_dir():
        raise EditSuiteError(f"--data_dir: there is no folder {folder}.")

    workloads: list[Workload] = []
    places: dict[str, object] = {"include_path": include_path, "data_dir": data_dir}
    found = {name: find_tasks(name, include_path) for name in arguments.names("--task", tasks)}
    for given, task in [(n if len(each) == 1 else t.task, t) for n, each in found.items() for t in each]:
        for name in task.analyzer_list or ():
            registry.find("analyzer", name)
        loaded = load_cases(task, folder)
        wanted = arguments.names("--metrics", metrics or task.metrics_for(loaded.cases))
        wanted += task.sequential_metrics if sequential else []
        chosen = [registry.find("metric", name) for name in dict.fromkeys(wanted)]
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
            digest=_digest(cases),
            cases=len(cases),
            limit=len(cases) if len(cases) < len(loaded.cases) else None,
            version=task.metadata.version,
            source=dict(loaded.source),
            note=f"{task.metadata.note} {left_out}".strip(),
            analyzers=task.analyzer_list,
            labels=labels,
            given={key: str(value) for key, value in (places | {"task": given}).items() if value},
        )
        if (info.name, info.digest) not in [(other.info.name, other.info.digest) for other in workloads]:
            workloads.append(Workload(task, info, cases, chosen))
    return workloads


def _digest(cases: Sequence[Case]) -> str:
    def plain(case: Case) -> dict[str, object]:  # `asdict` would take as long as reading the file
        probes = {group: list(map(vars, each)) for group, each in case.probes.items()}
        return vars(case) | {"requests": list(map(vars, case.requests)), "probes": probes, "origin": None}

    return digest(list(map(plain, cases)))
