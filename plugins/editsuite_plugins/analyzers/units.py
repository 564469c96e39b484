"""What is tested once: a set of cases under one model, or under one model and editor.

Another seed, a copy of a run and a run cut short by --limit all repeat cases, so they join one unit.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TypeVar

import pandas as pd

from editsuite.contracts import LabelledRun, RunConfig, TaskInfo, digest

T = TypeVar("T")
NO_EDITOR = "none"
RUNS_CACHED = 64


class Undefined(Exception):
    """The cases do not allow a statistic. The message says why, and completes "Not computed: "."""


class NotApplicable(Undefined):
    """The run holds nothing that the statistic is about."""


@dataclass(frozen=True, eq=False)
class Unit:
    label: Mapping[str, str]
    name: str
    """The parts of the label that vary between the runs; empty if none does."""
    runs: Sequence[LabelledRun]
    """The one with the most cases and then the lowest seed comes first."""
    cases: pd.DataFrame
    """The cases that succeeded, indexed so that the same fact has the same index in every unit."""

    @property
    def config(self) -> RunConfig:
        return self.runs[0].config

    def having(self, *columns: str) -> pd.DataFrame:
        """The cases with a value in each of the columns."""
        if self.cases.empty:
            raise NotApplicable("no case succeeded (n = 0)")
        for column in columns:
            if column not in self.cases or self.cases[column].isna().all():
                raise NotApplicable(f"no case has a value for {column}")
        return self.cases.dropna(subset=list(columns))


def before_edit(runs: Sequence[LabelledRun]) -> list[Unit]:
    """A unit for each model and task. Every editor's run holds the same values, so each case counts once."""
    return [
        _unit(group, runs, ("model", "task"), pd.concat(map(succeeded, group)).groupby(level=0).first())
        for group in _repeats(runs, lambda config: None)
    ]


def by_editor(runs: Sequence[LabelledRun]) -> list[Unit]:
    """A unit for each model, task and editor with its settings, holding the cases of its first run."""
    keys = ("model", "task", "editor")
    return [_unit(group, runs, keys, succeeded(group[0])) for group in _repeats(runs, _editing)]


def after_edit(runs: Sequence[LabelledRun]) -> list[Unit]:
    return [unit for unit in by_editor(runs) if unit.config.editor.name != NO_EDITOR]


@lru_cache(maxsize=RUNS_CACHED)
def succeeded(run: LabelledRun) -> pd.DataFrame:
    """Sorted, so that no resample depends on the order in which cases finished."""
    return run.ok.set_axis(_facts(run.ok)).sort_index()


@lru_cache(maxsize=RUNS_CACHED)
def _attempted(run: LabelledRun) -> frozenset[str]:
    return frozenset(_facts(run.samples))


def on_common_cases(units: Sequence[Unit]) -> list[Unit]:
    common = set.intersection(*(set(unit.cases.index) for unit in units))
    return [replace(unit, cases=unit.cases.loc[sorted(common)]) for unit in units]


def edit_scores(runs: Iterable[LabelledRun]) -> dict[str, bool]:
    """The columns that say how well an edit went, and whether higher is better. The paper's comes first."""
    scores = {"efficacy": False}
    for run in runs:
        for name, aggregate in run.record.aggregates.items():
            if aggregate.n and aggregate.higher_is_better is not None and name != "search_converged":
                scores[name] = aggregate.higher_is_better
    return scores


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def same_data(one: TaskInfo, other: TaskInfo) -> bool:
    """Up to --limit. A corrected file keeps its name and its facts, yet its scores are of other probes."""
    sources = [
        (task.version, task.source.get("sha256"), task.source.get("revision")) for task in (one, other)
    ]
    return one.digest == other.digest or (one.cases != other.cases and sources[0] == sources[1])


def _editing(config: RunConfig) -> str:
    editor = config.editor.model_dump(exclude={"preset", "overrides"})
    # A shorter sequence is no part of a longer one: its cases are scored at another end.
    return digest([editor, config.edits_per_update, config.sequential and config.task.digest])


def _facts(samples: pd.DataFrame) -> pd.Index:
    """An id alone would match the unrelated cases of two files."""
    fields = samples.reindex(columns=["case_id", "prompt", "target_new"])
    return pd.Index([repr(fact) for fact in fields.itertuples(index=False, name=None)], dtype=str)


def _repeats(runs: Sequence[LabelledRun], key: Callable[[RunConfig], Hashable]) -> list[list[LabelledRun]]:
    """Groups runs of one model, task and key under the first run that covers their cases."""
    groups: list[list[LabelledRun]] = []
    for alike in grouped(runs, lambda run: (run.label["model"], run.config.task.name, key(run.config))):
        ranked = sorted(alike, key=lambda run: (-len(run.samples), run.config.seed, -run.samples.shape[1]))
        covering = {
            run: next(
                other
                for other in ranked
                if _attempted(run) <= _attempted(other) and same_data(run.config.task, other.config.task)
            )
            for run in ranked
        }
        groups += grouped(ranked, covering.get)
    return groups


def _unit(
    group: Sequence[LabelledRun], runs: Sequence[LabelledRun], keys: Sequence[str], cases: pd.DataFrame
) -> Unit:
    label = {key: group[0].label[key] for key in keys}
    varying = [value for key, value in label.items() if any(run.label[key] != value for run in runs)]
    return Unit(label, "/".join(varying), group, cases)
