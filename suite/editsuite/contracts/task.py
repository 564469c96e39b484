"""A task: where its records are, how they become cases, and what is measured."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, PlainValidator

from editsuite.contracts.case import Case
from editsuite.contracts.errors import EditSuiteError

PROBLEMS_SHOWN = 20


def _rule(value: Any) -> Any:
    if callable(value) or (isinstance(value, str) and value.strip()):
        return value
    raise ValueError("must be a column, a dotted path, a template in quotes or a !function")


def _probe_rule(value: Any) -> Any:
    if not isinstance(value, dict):
        return _rule(value)
    if "prompt" not in value or not value.keys() <= {"prompt", "answer", "aliases", "kind"}:
        raise ValueError("must have a prompt, and besides it only answer, aliases and kind")
    return {part: _rule(rule) for part, rule in value.items()}


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _metric_name(entry: Any) -> Any:
    if not isinstance(entry, dict):
        return entry
    if list(entry) != ["metric"]:
        raise ValueError("must be a name or `metric: name` alone, since a metric defines its own aggregation")
    return entry["metric"]


Rule = Annotated[str | Callable[[Any], Any], PlainValidator(_rule)]
"""How to get a value from a record: a column, a dotted path, a Jinja template or a function."""

ProbeRule = Annotated[str | Callable[[Any], Any] | dict[str, Any], PlainValidator(_probe_rule)]
"""A rule for a group's probes, or a rule for each of their parts."""


class BadRecords(EditSuiteError):
    """Its message is cut short. `problems` has them all, and `cases` are those that could be read."""

    def __init__(
        self, task: str, problems: Sequence[str], cases: Sequence[Case], shown: int | None = PROBLEMS_SHOWN
    ) -> None:
        super().__init__(task, problems, cases, shown)
        self.task, self.problems, self.cases, self.shown = task, problems, cases, shown

    def __str__(self) -> str:
        lines = [f"{problem.rstrip('.')}." for problem in self.problems[: self.shown]]
        if len(self.problems) == 1:
            return lines[0]
        if hidden := len(self.problems) - len(lines):
            lines.append(f"And {hidden:,} more, which `editsuite validate` lists.")
        return "\n  ".join([f"The task {self.task!r} has {len(self.problems):,} bad records:", *lines])


class TaskMetadata(BaseModel, frozen=True, extra="forbid", coerce_numbers_to_str=True):
    version: str = "0"
    description: str = ""
    note: str = ""
    """Printed with every run of the task and kept in its record."""


class Task(BaseModel, frozen=True, extra="forbid", coerce_numbers_to_str=True):
    """The keys of a task file. Those that lm-eval has mean what they mean there."""

    task: str = Field(min_length=1)
    tag: Annotated[list[str], BeforeValidator(_listed)] = Field(default_factory=list)

    dataset: str = ""
    """The dataset plugin that loads the task. The catalog fills it in."""
    dataset_path: str | None = Field(default=None, repr=False)
    dataset_name: str | None = None
    dataset_kwargs: dict[str, Any] = Field(default_factory=dict, repr=False)
    """Like `dataset_path`, it may hold credentials."""
    test_split: str = "test"
    folder: Path = Path()
    """Where relative paths start: the folder of the task file that names the data."""
    sha256: str | None = Field(default=None, pattern=r"^[0-9a-f]{64}$")
    """The hash that the file at `dataset_path` must have."""
    data_dir_file: str | None = None
    """The name of a file that is read in place of `dataset_path` where `--data_dir` holds it."""
    license: str = ""
    """The data's, as the Hub spells it: "mit", "cc-by-4.0". Only a task that has one can be published."""
    credit: str = ""

    process_docs: Callable[[Any], Any] | None = None
    doc_to_id: Rule | None = None
    doc_to_requests: Rule | None = None
    """For several requests in a record: their list, in which the next four rules are then looked up."""
    doc_to_text: Rule | None = None
    doc_to_subject: Rule | None = None
    doc_to_target: Rule | None = None
    doc_to_target_new: Rule | None = None
    doc_to_probes: dict[str, ProbeRule] = Field(default_factory=dict)
    doc_to_labels: dict[str, Rule] = Field(default_factory=dict)
    sort_by_id: bool = False

    metric_list: Annotated[list[Annotated[str, BeforeValidator(_metric_name)]], BeforeValidator(_listed)]
    metrics_by_probes: dict[str, list[str]] = Field(default_factory=dict)
    """Metrics that join `metric_list` where the cases have these probes."""
    sequential_metrics: list[str] = Field(default_factory=list)
    """Metrics that every sequential run takes as well, since they show a model that collapses."""
    analyzer_list: Annotated[list[str] | None, BeforeValidator(_listed)] = None
    """None runs every installed analyzer."""
    metadata: TaskMetadata = Field(default_factory=TaskMetadata)

    def metrics_for(self, cases: Sequence[Case]) -> list[str]:
        groups = {group for case in cases for group in case.probes}
        if any("paraphrase" in case.probes and not case.requests[0].target_true for case in cases):
            groups.add("paraphrase_without_target_true")
        added = (name for group, names in self.metrics_by_probes.items() if group in groups for name in names)
        return list(dict.fromkeys([*self.metric_list, *added]))

    def refuse_bad_records(self, cases: Sequence[Case], problems: Sequence[str] = ()) -> None:
        """Raises one error for the `problems`, each "origin: cause", and the cases that repeat an id."""
        if problems := [*problems, *_repeated_ids(cases)]:
            raise BadRecords(self.task, problems, cases)


def _repeated_ids(cases: Sequence[Case]) -> Iterator[str]:
    origins: dict[str, str] = {}
    for number, case in enumerate(cases, 1):
        # As text, since a table cannot tell 7 from "7".
        case_id, origin = str(case.case_id), case.origin or f"record {number}"
        if case_id in origins:
            yield f"{origin}: the case id {case_id} is already taken by {origins[case_id]}"
        origins.setdefault(case_id, origin)
