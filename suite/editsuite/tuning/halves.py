"""Divides a task into cases to tune on and cases to report on."""

from collections.abc import Sequence

from editsuite.contracts import Case, EditSuiteError, digest
from editsuite.runner.workload import Workload
from editsuite.tuning.goals import Goal

FEWEST = 16
"""In each half."""


def halves(workload: Workload, goals: Sequence[Goal], seed: int) -> tuple[Workload, Workload]:
    """They share no subject, and each is in random order, so that its first cases stand for all."""
    name, cases = workload.info.name, workload.cases
    for goal in goals:
        if not (cases := goal.among(cases)):
            raise EditSuiteError(
                f"The cases of {name} lack what {goal.score} needs; --goals takes other scores."
            )
    subjects = sorted({s for case in cases for s in _subjects(case)}, key=lambda s: digest([seed, s]))
    held_out = set(subjects[: len(subjects) // 2])
    shuffled = sorted(cases, key=lambda case: digest([seed, case.case_id]))
    tuning = [case for case in shuffled if not _subjects(case) & held_out]
    reporting = [case for case in shuffled if _subjects(case) <= held_out]
    if min(len(tuning), len(reporting)) < FEWEST:
        raise EditSuiteError(
            f"Tuning takes two sets of {FEWEST} cases that share no subject and have all that the goals "
            f"need. {name} gives {len(tuning)} and {len(reporting)}."
        )
    return workload.narrowed(tuning), workload.narrowed(reporting)


def _subjects(case: Case) -> set[str]:
    return {(request.subject or request.prompt).casefold() for request in case.requests}
