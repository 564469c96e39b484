"""What a metric plugin implements."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import ClassVar

from editsuite.contracts.case import Case
from editsuite.contracts.queries import Answers, Query


@dataclass(frozen=True)
class Column:
    """A column whose mean is reported."""

    name: str
    description: str
    higher_is_better: bool | None = None


class Metric(ABC):
    """Says what to ask the model about a case, and turns the answers into columns.

    The runner gathers the queries of all metrics and cases, so each is computed once, in a shared pass.
    """

    columns: ClassVar[tuple[Column, ...]]

    @abstractmethod
    def queries(self, case: Case) -> Iterable[Query]: ...

    @abstractmethod
    def compute(self, case: Case, answers: Answers) -> Mapping[str, float | str | None]:
        """The case's values, None where it lacks what they need. Keys beyond `columns` are only stored."""
