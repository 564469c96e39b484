"""Scores settings on the tuning cases. Each batch is a stored run, so that a stopped search resumes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from editsuite.contracts import EditSuiteError, ModelInfo
from editsuite.engine import Engine
from editsuite.runner.independent import Independent
from editsuite.runner.plan import Job
from editsuite.runner.workload import Workload
from editsuite.tuning.goals import Goal, Scores

FIRST_BATCH = 8


@dataclass(frozen=True)
class Stage:
    """A trial after its first so many cases."""

    cases: int
    scores: Scores
    failed: int
    pace: float
    """Seconds per case."""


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
    unedited: Scores
    """On the same cases."""
    loss: float

    def row(self) -> dict[str, Any]:
        counts = {"cases": self.stage.cases, "failed": self.stage.failed}
        before = {f"{name}_unedited": value for name, value in self.unedited.items()}
        return {**self.settings, **counts, **self.stage.scores, **before, "loss": self.loss}

    def __str__(self) -> str:
        scores = ", ".join(f"{k} {v:.2f} ({v - self.unedited[k]:+.2f})" for k, v in self.stage.scores.items())
        failed = f", {self.stage.failed} failed" if self.stage.failed else ""
        return f"{spelt(self.settings)} | {self.stage.cases} cases{failed} | {scores}"


def spelt(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in settings.items())
