"""`editsuite.validate`: reads tasks as a run would, and says what is wrong or what was understood."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from editsuite.contracts import Case, EditSuiteError, Metric
from editsuite.contracts.task import BadRecords
from editsuite.runner.arguments import Names
from editsuite.runner.plan import Grid
from editsuite.runner.workload import Workload, load_workloads


@dataclass(frozen=True)
class Validation:
    """A task without bad records. Print it for a summary."""

    task: str
    cases: Sequence[Case]
    source: Mapping[str, str]
    metrics: Sequence[str]
    unscored: Sequence[str]
    """The groups of probes that none of the metrics reads."""
    without_subject: Sequence[str]
    """Each case whose subject cannot be located, as "origin: cause"."""

    def __str__(self) -> str:
        requests = [request for case in self.cases for request in case.requests]
        labels = dict.fromkeys(name for case in self.cases for name in case.labels)
        rows = [
            ("columns", self.source.get("columns")),
            ("not read", self.source.get("unread")),
            (
                "requests",
                f"{len(requests):,}, {sum(bool(r.target_true) for r in requests):,} with a true target",
            ),
            *self._probe_rows(),
            ("left out", self.source.get("left_out")),
            ("labels", ", ".join(labels)),
            ("metrics", ", ".join(self.metrics)),
        ]
        lines = [f"{self.task}: {len(self.cases):,} case(s), no bad records"]
        lines += [f"  {name:<13} {text}" for name, text in rows if text]
        return "\n".join([*lines, _about_subjects(self.without_subject, self.cases)])

    def _probe_rows(self) -> Iterator[tuple[str, str]]:
        for group, cases in Counter(group for case in self.cases for group in case.probes).items():
            probes = sum(len(case.probes.get(group, ())) for case in self.cases)
            unscored = ", which these metrics do not score" if group in self.unscored else ""
            yield group, f"{probes:,} probe(s) in {cases:,} case(s){unscored}"


def validate(
    task: Names,
    *,
    editor: Names | None = None,
    metrics: Names | None = None,
    include_path: str | Path | None = None,
    data_dir: str | Path | None = None,
) -> list[Validation]:
    """A `Validation` for each task. Raises `EditSuiteError`, naming every bad record, if there are any.

    A case without a subject to locate is bad only where an `editor` that needs one is named.
    """
    try:
        workloads = load_workloads(task, metrics, include_path=include_path, data_dir=data_dir)
    except BadRecords as error:
        message = str(BadRecords(error.task, error.problems, error.cases, shown=None))
        if lacking := _without_subject(error.cases):
            message += f"\n{_about_subjects(lacking, error.cases)}"
        raise EditSuiteError(message) from error
    validations = [_validation(workload) for workload in workloads]
    if editor and any(kind.needs_subject for _, kind in Grid(workloads, editor).editors.values()):
        for found in validations:
            if found.without_subject:
                raise BadRecords(found.task, found.without_subject, found.cases, shown=None)
    return validations


def _validation(workload: Workload) -> Validation:
    cases, metrics = workload.cases, [entry.load()() for entry in workload.metrics]
    examples = {group: case for case in cases for group in case.probes}
    return Validation(
        task=workload.task.task,
        cases=cases,
        source=workload.info.source,
        metrics=[entry.name for entry in workload.metrics],
        unscored=[group for group, case in examples.items() if not _is_scored(group, case, metrics)],
        without_subject=_without_subject(cases),
    )


def _is_scored(group: str, case: Case, metrics: Sequence[Metric]) -> bool:
    without = replace(case, probes={name: probes for name, probes in case.probes.items() if name != group})
    return any(list(metric.queries(case)) != list(metric.queries(without)) for metric in metrics)


def _without_subject(cases: Sequence[Case]) -> list[str]:
    causes = (next(filter(None, (r.why_no_subject for r in case.requests)), None) for case in cases)
    return [f"{case.place}: {cause}" for case, cause in zip(cases, causes, strict=True) if cause]


def _about_subjects(lacking: Sequence[str], cases: Sequence[Case]) -> str:
    if not lacking:
        return "Every prompt holds its subject."
    if not any(request.subject for case in cases for request in case.requests):
        return "No case has a subject, which editors such as ROME and MEMIT need."
    heading = f"{len(lacking):,} case(s) lack a locatable subject, which editors such as ROME and MEMIT need:"
    return "\n  ".join([heading, *(f"{problem}." for problem in lacking)])
