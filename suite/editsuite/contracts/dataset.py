"""What a dataset plugin implements."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from editsuite.contracts.case import Case
from editsuite.contracts.task import Task


@dataclass(frozen=True)
class Loaded:
    cases: Sequence[Case]
    source: Mapping[str, str]
    """Where the cases came from, for the run's record: a path and its hash, a repository and revision.

    `validate` also shows the keys "columns" and "unread", and "left_out" for what could not be used.
    """


class Dataset(ABC):
    """Reads a task's records into cases."""

    @classmethod
    def task_for(cls, path: Path) -> Task | None:
        """The task that a data file given as `--task` stands for; None leaves it to the default dataset."""
        return None

    @abstractmethod
    def load(self, task: Task, data_dir: Path | None) -> Loaded:
        """All of the task's cases. Raises `EditSuiteError`, naming the bad records, if there are any."""
