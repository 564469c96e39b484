"""Puts the metrics' queries to the engine and makes rows of the answers. A fault fails only its own cases."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, TypeVar

from editsuite.contracts import Answers, Case, Edit, InPlace, Metric, Query
from editsuite.engine import Engine
from editsuite.engine.memory import OUT_OF_MEMORY
from editsuite.runner import rows
from editsuite.runner.rows import Row

T = TypeVar("T")
Cases = Sequence[Case]
Notes = Mapping[int | str, Sequence[Mapping[str, float]]]


class Examiner:
    def __init__(self, engine: Engine, metrics: Sequence[Metric]) -> None:
        self.engine, self.metrics = engine, metrics

    def look_ahead(self, cases: Cases) -> None:
        # A fault here comes up again in its own case's batch, where it is recorded.
        with self.engine.progress.timed("score"), suppress(Exception):
            self.engine.answer_ahead(self._queries(cases))

    def rows(self, batch: Sequence[tuple[Edit | InPlace, Cases]], notes: Notes) -> list[Row]:
        with self.engine.progress.timed("score"):
            answered = self.engine.answer([(edit, list(self._queries(cases))) for edit, cases in batch])
        done = []
        for (_, cases), answers in zip(batch, answered, strict=True):
            for case in cases:
                try:
                    subject = case.requests[0].subject
                    values = [_computed(metric, case, answers) for metric in self.metrics]
                    length = {"subject_tokens": self.engine.tokenizer.count(subject) if subject else None}
                    done.append(rows.finished(case, [length, *values], notes.get(case.case_id, ())))
                except Exception as error:
                    done.append(rows.raised(case, error))
        return done

    def rows_under(self, edit: Edit, cases: Cases, notes: Notes) -> list[Row]:
        """For cases that share an edit which is already made."""
        return isolating_failures(cases, lambda part: self.rows([(edit, part)], notes), lambda case: [case])

    def _queries(self, cases: Cases) -> Iterator[Query]:
        return (query for case in cases for metric in self.metrics for query in metric.queries(case))


def _computed(metric: Metric, case: Case, answers: Answers) -> Mapping[str, Any] | Exception:
    try:
        return metric.compute(case, answers)
    except Exception as error:
        return error


def notes_by_case(edit: Edit | InPlace, cases: Cases) -> Notes:
    notes = iter(edit.notes if isinstance(edit, Edit) else ())
    return {case.case_id: list(islice(notes, len(case.requests))) for case in cases}


def isolating_failures(
    batch: Sequence[T], work: Callable[[Sequence[T]], list[Row]], cases_of: Callable[[T], Cases]
) -> list[Row]:
    """Halves a batch that raises, until the fault is down to one item."""
    try:
        return work(batch) if batch else []
    except OUT_OF_MEMORY:
        raise
    except Exception as error:
        if len(batch) == 1:
            return [rows.raised(case, error) for case in cases_of(batch[0])]
    halves = batch[: len(batch) // 2], batch[len(batch) // 2 :]
    return [row for half in halves for row in isolating_failures(half, work, cases_of)]
