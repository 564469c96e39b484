"""What `tune` returns and writes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from editsuite.analysis import Results
from editsuite.contracts import Aggregate, EditSuiteError, Run, replacing
from editsuite.tuning.goals import Goal

PRESET = "hparams.yaml"


@dataclass(frozen=True)
class Verdict:
    """A goal on the held-out cases."""

    score: str
    least: float
    tuned: Aggregate
    start: Aggregate
    cases: int

    @property
    def met(self) -> bool:
        """Never where a case failed, since a mean leaves those out."""
        return self.tuned.n == self.cases and (self.tuned.mean or 0) >= self.least - 1e-9

    def __str__(self) -> str:
        outcome = "meets" if self.met else "MISSES"
        return (
            f"{self.score} {self._brief(self.tuned)} {outcome} its goal of {self.least:.3f}; "
            f"before tuning, {self._brief(self.start)}"
        )

    def _brief(self, score: Aggregate) -> str:
        numbers = " ± ".join(f"{x:.3f}" for x in (score.mean, score.stderr) if x is not None)
        return (
            numbers if score.n == self.cases else f"{numbers} ({self.cases - score.n} cases failed)".strip()
        )


def judge(goals: Sequence[Goal], unedited: Run, start: Run, tuned: Run) -> list[Verdict]:
    if unedited.failed:
        raise EditSuiteError(f"The unedited model fails on held-out cases; see {unedited.path}.")
    before = {goal.score: float(unedited.ok[goal.score].mean()) for goal in goals}
    after, cases = (tuned.record.aggregates, start.record.aggregates), tuned.config.task.cases
    return [Verdict(g.score, g.least(before), after[0][g.score], after[1][g.score], cases) for g in goals]


@dataclass(frozen=True, eq=False)
class Tuned:
    hparams: Mapping[str, Any]
    path: Path
    """The preset, for `--hparams`."""
    verdicts: Sequence[Verdict]
    trials: pd.DataFrame
    results: Results
    """The held-out runs: unedited, before tuning and, if it differs, after."""

    def __str__(self) -> str:
        run = self.results.runs[-1]
        config = run.config
        heading = (
            f"{config.editor.name} on {run.label['model']}, after {len(self.trials)} trials. "
            f"On {config.task.cases} held-out cases of {config.task.name} (± standard error):"
        )
        return "\n".join([heading, *(f"  {verdict}" for verdict in self.verdicts)])

    def write(self) -> None:
        """The preset comes last, since it marks the folder as finished."""
        self.trials.to_json(self.path.with_name("trials.jsonl"), orient="records", lines=True)
        comments = "".join(f"# {line}\n" for line in str(self).splitlines())
        settings = yaml.safe_dump(dict(self.hparams), sort_keys=False, default_flow_style=None)
        with replacing(self.path) as scratch:
            scratch.write_text(comments + settings, encoding="utf-8")
