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
    dataset_path: str | None = None
    dataset_name: str | None = None
    dataset_kwargs: dict[str, Any] = Field(default_factory=dict)
    test_split: str = "test"
    folder: Path = Path()
    """Where relative paths start: the folder of the task file that names the data."""
    sha256: str | None = Field(default=None, pattern=r"^[0-9a-f]{64}$")
    """The hash that the file at `dataset_path` must have."""
    data_dir_file: str | None = None
    """The name of a file that is read in place of `dataset_path` where `--data_dir` holds it."""

    process_docs: Callable[[Any], Any] | None = None
    doc_to_id: Rule | None = None
    doc_to_text: Rule | None = None
    doc_to_subject: Rule | None = None
    doc_to_target: Rule | None = None
    doc_to_target_new: Rule | None = None
    doc_to_probes: dict[str, Rule] = Field(default_factory=dict)
    doc_to_labels: dict[str, Rule] = Field(default_factory=dict)
    sort_by_id: bool = False

    metric_list: Annotated[list[Annotated[str, BeforeValidator(_metric_name)]], BeforeValidator(_listed)]
    analyzer_list: Annotated[list[str] | None, BeforeValidator(_listed)] = None
    """None runs every installed analyzer."""
    metadata: TaskMetadata = Field(default_factory=TaskMetadata)

    def refuse_bad_records(self, cases: Sequence[Case], problems: Sequence[str] = ()) -> None:
        """Raises one error for the `problems`, each "origin: cause", and the cases that repeat an id."""
        lines = [f"{problem.rstrip('.')}." for problem in (*problems, *_repeated_ids(cases))]
        if len(lines) == 1:
            raise EditSuiteError(lines[0])
        if lines:
            heading = f"The task {self.task!r} has {len(lines):,} bad records:"
            rest = [f"And {len(lines) - PROBLEMS_SHOWN:,} more."] if len(lines) > PROBLEMS_SHOWN else []
            raise EditSuiteError("\n  ".join([heading, *lines[:PROBLEMS_SHOWN], *rest]))


def _repeated_ids(cases: Sequence[Case]) -> Iterator[str]:
    origins: dict[str, str] = {}
    for number, case in enumerate(cases, 1):
        # As text, since a table cannot tell 7 from "7".
        case_id, origin = str(case.case_id), case.origin or f"record {number}"
        if case_id in origins:
            yield f"{origin}: the case id {case_id} is already taken by {origins[case_id]}"
        origins.setdefault(case_id, origin)
