"""One run: cut the cases into groups, edit and score many groups at a time, and write rows as they finish."""

import platform
import traceback
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple
from importlib.metadata import version
from itertools import islice
from pathlib import Path

import torch

from editsuite.contracts import (
    Case,
    Edit,
    Group,
    Metric,
    ModelInfo,
    Query,
    Record,
    Run,
    RunConfig,
    describe,
    digest,
)
from editsuite.engine import Engine
from editsuite.engine.memory import release_freed_memory
from editsuite.results import RunFolder, aggregate, load_run
from editsuite.runner import rows
from editsuite.runner.plan import Job

Cases = Sequence[Case]
"""The cases of one update."""


class Loop:
    def __init__(
        self, job: Job, engine: Engine, model: ModelInfo, output_path: Path, batch_size: int | None
    ) -> None:
        self.job, self.engine, self.batch_size = job, engine, batch_size
        self.progress = engine.progress
        self.editor = job.editor(engine, job.hparams, job.seed)
        self.metrics: list[Metric] = [entry.load()() for entry in job.workload.metrics]
        config = RunConfig(
            model=model,
            task=job.workload.info,
            editor=job.info.model_copy(update={"inputs": dict(self.editor.inputs())}),
            metrics=[entry.id for entry in job.workload.metrics],
            seed=job.seed,
            edits_per_update=job.edits_per_update,
        )
        self.folder = RunFolder(output_path, config)

    def run(self) -> Run:
        """Does what is left to do. The caller holds the folder's lock."""
        record, cases, size = self.folder.record(), self.job.workload.cases, self.job.edits_per_update
        updates = [cases[start : start + size] for start in range(0, len(cases), size)]
        if pending := self._resume(updates):
            record.finished, record.environment = False, _environment(self.engine)
            self.folder.write_record(record)
            with self.progress.timed("prepare"):
                record.prepared = dict(self.engine.budget.retrying(self.editor.prepare))
            if conflicts := _conflicts(updates):
                record.prepared["conflicts"] = conflicts
                self.progress.say(
                    f"{len(conflicts)} conflict(s) within an update: {'; '.join(conflicts[:5])}", "yellow"
                )
            self._save(record)
            # A fault here comes up again in its own case's batch, where it is recorded.
            with self.progress.timed("score"), suppress(Exception):
                self.engine.answer_ahead(query for cases in pending for query in self._queries(cases))
            release_freed_memory()
            with self.progress.bar("Editing and scoring (cases)", sum(map(len, pending))) as advance:
                while pending:
                    count, done = self.engine.budget.retrying(lambda: self._next_batch(pending))
                    self.folder.append_rows(done)
                    self._save(record)
                    advance(len(done))
                    del pending[:count]

        release_freed_memory()
        by_id = {row["case_id"]: row for row in self.folder.rows()}
        self.folder.replace_rows(by_id[case.case_id] for case in cases)
        self.folder.write_record(record)
        run = load_run(self.folder.path)
        columns = [*(column for metric in self.metrics for column in metric.columns), *self.editor.columns]
        run.record.aggregates = {column.name: aggregate(run, column) for column in columns}
        run.record.finished = True
        self._save(run.record)
        return run

    def _resume(self, updates: Sequence[Cases]) -> list[Cases]:
        """Keeps the updates whose cases all succeeded, and returns the others."""
        ok = {row["case_id"]: row for row in self.folder.rows() if row["status"] == "ok"}
        pending, kept = [], []
        for update in updates:
            if all(case.case_id in ok for case in update):
                kept += [ok[case.case_id] for case in update]
            else:
                pending.append(update)
        self.folder.replace_rows(kept)
        if kept:
            self.progress.say(f"Resuming: {len(kept)} of {len(self.job.workload.cases)} cases are done.")
        return pending

    def _next_batch(self, pending: Sequence[Cases]) -> tuple[int, list[rows.Row]]:
        budget, size = self.engine.budget, self.job.edits_per_update
        count = int((self.batch_size or budget.cases_in_flight) * budget.share) // size
        if self.batch_size is None and (held := self.editor.bytes_per_edit()):
            count = min(count, budget.bytes // held)
        batch = pending[: max(count, 1)]
        return len(batch), self._isolating_failures(batch)

    def _isolating_failures(self, batch: Sequence[Cases]) -> list[rows.Row]:
        """Halves a batch that raises, until the fault is down to one update."""
        try:
            return self._edit_and_score(batch)
        except (torch.OutOfMemoryError, MemoryError):
            raise
        except Exception as error:
            if len(batch) == 1:
                return [self._failure(case, error) for case in batch[0]]
        half = len(batch) // 2
        return self._isolating_failures(batch[:half]) + self._isolating_failures(batch[half:])

    def _edit_and_score(self, batch: Sequence[Cases]) -> list[rows.Row]:
        with self.progress.timed("edit"):
            edits = self.editor.edit([self._group(cases) for cases in batch])
        with self.progress.timed("score"):
            answered = self.engine.answer(list(zip(edits, map(self._queries, batch), strict=True)))

        done = []
        for cases, edit, answers in zip(batch, edits, answered, strict=True):
            notes = iter(edit.notes if isinstance(edit, Edit) else ())
            for case in cases:
                own_notes = list(islice(notes, len(case.requests)))
                try:
                    values = {
                        key: v for metric in self.metrics for key, v in metric.compute(case, answers).items()
                    }
                    done.append(
                        rows.finished(
                            case, {"subject_tokens": self._subject_tokens(case), **values}, own_notes
                        )
                    )
                except Exception as error:
                    done.append(self._failure(case, error))
        return done

    def _queries(self, cases: Cases) -> list[Query]:
        return [query for case in cases for metric in self.metrics for query in metric.queries(case)]

    def _group(self, cases: Cases) -> Group:
        requests = tuple(request for case in cases for request in case.requests)
        return Group(requests, seed=int(digest([self.job.seed, [astuple(r) for r in requests]])[:15], 16))

    def _subject_tokens(self, case: Case) -> int | None:
        subject = case.requests[0].subject
        return self.engine.tokenizer.count(subject) if subject else None

    def _failure(self, case: Case, error: Exception) -> rows.Row:
        with (self.folder.path / "errors.log").open("a", encoding="utf-8") as log:
            log.write(f"case {case.case_id}\n{''.join(traceback.format_exception(error))}\n")
        return rows.failed(case, describe(error))

    def _save(self, record: Record) -> None:
        for phase, seconds in self.progress.seconds.items():
            record.timings[phase] = round(record.timings.get(phase, 0) + seconds, 3)
        self.progress.seconds.clear()
        self.folder.write_record(record)


def _conflicts(updates: Sequence[Cases]) -> list[str]:
    """Requests of one update that pull at the same subject."""
    conflicts = []
    for update in updates:
        by_subject = defaultdict(list)
        for case in update:
            for subject in {request.subject or request.prompt for request in case.requests}:
                by_subject[subject].append(str(case.case_id))
        conflicts += [f"cases {', '.join(ids)} edit {s!r}" for s, ids in by_subject.items() if len(ids) > 1]
    return conflicts


def _environment(engine: Engine) -> dict[str, str]:
    device = torch.cuda.get_device_name(engine.device) if engine.device.type == "cuda" else engine.device.type
    versions = {name: version(name) for name in ("editsuite", "torch", "transformers", "datasets")}
    return {**versions, "python": platform.python_version(), "device": device}
