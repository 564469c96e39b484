"""One run: cut the cases into updates, edit and score them, and write rows as they finish."""

import platform
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import torch

from editsuite.contracts import Aggregate, Column, ModelInfo, Run, RunConfig
from editsuite.engine import Engine
from editsuite.engine.memory import release_freed_memory
from editsuite.results import SAMPLES, RunFolder, aggregate
from editsuite.runner.examiner import Cases, Examiner
from editsuite.runner.ledger import Ledger
from editsuite.runner.plan import Job


class Loop(ABC):
    """A protocol says what is left to do and does the next piece of it."""

    def __init__(
        self, engine: Engine, job: Job, model: ModelInfo, output_path: Path, batch_size: int | None
    ) -> None:
        self.engine, self.job, self.batch_size, self.progress = engine, job, batch_size, engine.progress
        self.editor = job.editor(engine, job.hparams, job.seed)
        self.examiner = Examiner(engine, [entry.load()() for entry in job.workload.metrics])
        self.config: RunConfig = job.config(model, self.editor)
        self.ledger = Ledger(RunFolder(output_path, self.config), engine.team, engine.progress)
        cases, size = job.workload.cases, job.protocol.edits_per_update
        self.updates = [cases[start : start + size] for start in range(0, len(cases), size)]

    def run(self) -> Run:
        """The caller has opened the ledger."""
        ledger, record = self.ledger, self.ledger.record
        if pending := self.resume():
            record.finished, record.environment = False, _environment(self.engine)
            # An earlier attempt's numbers go. The columns stay, for whoever looks at the unfinished run.
            record.analyses, record.abilities = {}, []
            record.aggregates = {column.name: _without_cases(column) for column in self.columns()}
            ledger.save()
            if done := len(ledger.rows[SAMPLES]):
                self.progress.say(f"Resuming: {done} of {self.config.task.cases} cases are done.")
            pending = self.prepare(pending)
            with self.progress.bar("Editing and scoring (cases)", sum(map(len, pending))) as advance:
                while pending:
                    count = self.advance(pending)
                    ledger.save()
                    advance(sum(map(len, pending[:count])))
                    pending = pending[count:]
            release_freed_memory()

        self.finish()
        run = ledger.run()
        record.aggregates = {column.name: aggregate(run, column) for column in self.columns()}
        record.finished = True
        ledger.save()
        return run

    @abstractmethod
    def resume(self) -> Sequence[Cases]:
        """Drops the stored rows that cannot stand, and returns the updates that are left."""

    def prepare(self, pending: Sequence[Cases]) -> Sequence[Cases]:
        if self.job.protocol.abilities and self.engine.team.leads:
            self.job.protocol.abilities.baseline(self.engine.unedited)
        with self.progress.timed("prepare"):
            prepared = dict(self.editor.prepare())
        if conflicts := _conflicts(self.updates):
            prepared["conflicts"] = conflicts
            self.progress.say(
                f"{len(conflicts)} conflict(s) within an update: {'; '.join(conflicts[:5])}", "yellow"
            )
        self.ledger.record.prepared = prepared
        self.ledger.save()
        team = self.engine.team
        if len(pending) >= team.size:  # otherwise a process may score only a part of an update
            self.examiner.look_ahead([case for update in team.share(pending) for case in update])
        release_freed_memory()
        return pending

    @abstractmethod
    def advance(self, pending: Sequence[Cases]) -> int:
        """Adds rows for the first few updates to the ledger, and returns how many those were."""

    def finish(self) -> None:
        """Puts the rows in the task's order."""
        by_id = {row["case_id"]: row for row in self.ledger.rows[SAMPLES]}
        self.ledger.replace(SAMPLES, [by_id[case.case_id] for case in self.job.workload.cases])

    def columns(self) -> list[Column]:
        """Those to average."""
        return [
            *(column for metric in self.examiner.metrics for column in metric.columns),
            *self.editor.columns,
        ]


def _without_cases(column: Column) -> Aggregate:
    return Aggregate(
        mean=None, stderr=None, n=0, description=column.description, higher_is_better=column.higher_is_better
    )


def _conflicts(updates: Sequence[Cases]) -> list[str]:
    """Requests of one update that pull at the same subject."""
    conflicts = []
    for update in updates:
        by_subject = defaultdict(list)
        for case in update:
            for subject in dict.fromkeys(request.subject or request.prompt for request in case.requests):
                by_subject[subject].append(str(case.case_id))
        conflicts += [f"cases {', '.join(ids)} edit {s!r}" for s, ids in by_subject.items() if len(ids) > 1]
    return conflicts


def _environment(engine: Engine) -> dict[str, str]:
    device = torch.cuda.get_device_name(engine.device) if engine.device.type == "cuda" else engine.device.type
    versions = {name: version(name) for name in ("editsuite", "torch", "transformers", "datasets")}
    return {
        **versions,
        "python": platform.python_version(),
        "device": device,
        "processes": str(engine.team.size),
    }
