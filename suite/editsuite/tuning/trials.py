"""Scores settings on the tuning cases. Each batch is a stored run, so that a stopped search resumes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from editsuite.contracts import Case, EditSuiteError, ModelInfo, digest
from editsuite.engine import Engine
from editsuite.runner.independent import Independent
from editsuite.runner.plan import Job
from editsuite.runner.workload import Workload
from editsuite.tuning.goals import Goal, Scores

FIRST_BATCH = 8
FEWEST = 2 * FIRST_BATCH
"""Cases to tune on, and as many to report on."""


def tuning_cases(workload: Workload, goals: Sequence[Goal], seed: int) -> list[Case]:
    """The task's second half, shuffled, less the subjects of the first half, which is held out."""

    def subjects(case: Case) -> set[str]:
        return {(request.subject or request.prompt).casefold() for request in case.requests}

    name, half = workload.info.name, len(workload.cases) // 2
    for goal in goals:
        if not any(map(goal.applies_to, workload.cases[:FEWEST])):
            raise EditSuiteError(
                f"The first cases of {name} lack what {goal.score} needs; --goals takes other scores."
            )
    held_out = {subject for case in workload.cases[:half] for subject in subjects(case)}
    cases = [
        case
        for case in workload.cases[half:]
        if not subjects(case) & held_out and all(goal.applies_to(case) for goal in goals)
    ]
    if min(half, len(cases)) < FEWEST:
        raise EditSuiteError(
            f"Tuning takes {FEWEST} cases to hold out, and {FEWEST} with other subjects and all that the "
            f"goals need. The two halves of {name} have {half} and {len(cases)}."
        )
    return sorted(cases, key=lambda case: digest([seed, case.case_id]))


@dataclass(frozen=True)
class Stage:
    """A trial after its first so many cases."""

    cases: int
    scores: Scores
    failed: int
    seconds_per_case: float


@dataclass(frozen=True)
class Bench:
    engine: Engine
    model: ModelInfo
    workload: Workload
    goals: Sequence[Goal]
    folder: Path
    batch_size: int | None

    def stages(self, job_for: Callable[[Workload], Job]) -> Iterator[Stage]:
        """Doubles the cases each time. A case that fails scores 0, lest settings gain by failing."""
        names, rows, seconds = [goal.score for goal in self.goals], pd.DataFrame(), 0.0
        while batch := self.workload.cases[len(rows) : max(2 * len(rows), FIRST_BATCH)]:
            job = job_for(self.workload.narrowed(batch))
            loop = Independent(self.engine, job, self.model, self.folder, self.batch_size)
            with loop.ledger.opened():
                run = loop.run()
            if rows.empty and run.ok.empty:
                raise EditSuiteError(f"Every case failed: {next(iter(run.errors.values()))}")
            rows = pd.concat([rows, run.samples.reindex(columns=["status", *names])])
            seconds += sum(run.record.timings.get(phase, 0) for phase in ("edit", "score"))
            scores = {name: float(rows[name].astype(float).fillna(0).mean()) for name in names}
            yield Stage(len(rows), scores, int((rows["status"] != "ok").sum()), seconds / len(rows))


@dataclass(frozen=True)
class Trial:
    settings: Mapping[str, Any]
    stage: Stage
    """The last that it reached."""
    loss: float

    def row(self) -> dict[str, Any]:
        counts = {"cases": self.stage.cases, "failed": self.stage.failed}
        return {**self.settings, **counts, **self.stage.scores, "loss": self.loss}

    def __str__(self) -> str:
        scores = ", ".join(f"{name} {value:.2f}" for name, value in self.stage.scores.items())
        failed = f", {self.stage.failed} failed" if self.stage.failed else ""
        return f"{spelt(self.settings)} | {self.stage.cases} cases{failed} | {scores}"


def spelt(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in settings.items())
