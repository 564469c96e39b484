"""What `tune` returns and writes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from editsuite.analysis import Results
from editsuite.contracts import Aggregate, Run, replacing
from editsuite.tuning.goals import Goal

PRESET = "hparams.yaml"


@dataclass(frozen=True)
class Verdict:
    """A goal on the held-out cases."""

    score: str
    least: float
    tuned: Aggregate
    start: Aggregate

    @property
    def met(self) -> bool:
        return self.tuned.mean is not None and self.tuned.mean >= self.least - 1e-9

    def __str__(self) -> str:
        outcome = "meets" if self.met else "MISSES"
        return (
            f"{self.score} {_brief(self.tuned)} {outcome} its goal of {self.least:.3f}; "
            f"before tuning, {_brief(self.start)}"
        )


def _brief(score: Aggregate) -> str:
    if score.mean is None:
        return "(no case succeeded)"
    return f"{score.mean:.3f}" + ("" if score.stderr is None else f" ± {score.stderr:.3f}")


def judge(goals: Sequence[Goal], unedited: Run, start: Run, tuned: Run) -> list[Verdict]:
    before = {name: score.mean or 0 for name, score in unedited.record.aggregates.items()}
    after = tuned.record.aggregates, start.record.aggregates
    return [Verdict(goal.score, goal.least(before), *(a[goal.score] for a in after)) for goal in goals]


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
        failed = f", of which {run.failed} failed" if run.failed else ""
        config = run.config
        heading = (
            f"{config.editor.name} on {run.label['model']}, after {len(self.trials)} trials. "
            f"On {config.task.cases} held-out cases of {config.task.name}{failed} (± standard error):"
        )
        return "\n".join([heading, *(f"  {verdict}" for verdict in self.verdicts)])

    def write(self) -> None:
        """The preset comes last, since it marks the folder as finished."""
        self.trials.to_json(self.path.with_name("trials.jsonl"), orient="records", lines=True)
        comments = "".join(f"# {line}\n" for line in str(self).splitlines())
        settings = yaml.safe_dump(dict(self.hparams), sort_keys=False, default_flow_style=None)
        with replacing(self.path) as scratch:
            scratch.write_text(comments + settings, encoding="utf-8")
