"""How a run's cases are grouped and when they are scored."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from editsuite.contracts import EditSuiteError
from editsuite.runner.arguments import Names, Settings, names, settings

if TYPE_CHECKING:
    from editsuite.runner.abilities import Abilities

# Ever further apart, so that scoring again costs each edit a constant.
_CHECKPOINTS = [step * 10**power for power in range(1, 9) for step in (1, 2, 5)]


@dataclass(frozen=True)
class Protocol:
    edits_per_update: int = 1
    checkpoints: Sequence[int] | None = None
    """None where the updates are independent."""
    abilities: Abilities | None = None
    retry_failed: bool = False

    @classmethod
    def parse(
        cls,
        edits_per_update: int = 1,
        sequential: bool = False,
        checkpoints: int | str | Iterable[int] | None = None,
        lm_eval_tasks: Names | None = None,
        lm_eval_args: Settings = None,
        retry_failed: bool = False,
    ) -> Self:
        if edits_per_update < 1:
            raise EditSuiteError(f"--edits_per_update must be at least 1, not {edits_per_update}.")
        if checkpoints is not None and not sequential:
            raise EditSuiteError("--checkpoints needs --sequential.")
        if lm_eval_args and lm_eval_tasks is None:
            raise EditSuiteError("--lm_eval_args needs --lm_eval_tasks.")
        given = str(checkpoints) if isinstance(checkpoints, int | str | None) else map(str, checkpoints)
        counts = map(str, _CHECKPOINTS) if checkpoints is None else names("--checkpoints", given)
        if not all(numbers := [int(count) if count.isdecimal() else 0 for count in counts]):
            raise EditSuiteError(
                f"--checkpoints takes numbers of cases such as 100,500, not {checkpoints!r}."
            )
        abilities = None
        if lm_eval_tasks is not None:
            from editsuite.runner.abilities import Abilities

            abilities = Abilities(
                names("--lm_eval_tasks", lm_eval_tasks), settings("--lm_eval_args", lm_eval_args)
            )
        return cls(edits_per_update, numbers if sequential else None, abilities, retry_failed)

    @property
    def sequential(self) -> bool:
        return self.checkpoints is not None

    def checkpoints_for(self, cases: int) -> list[int] | None:
        """Each is moved up to the end of its update, and the last case is always one."""
        if self.checkpoints is None:
            return None
        size = self.edits_per_update
        return sorted({min(-(-count // size) * size, cases) for count in (*self.checkpoints, cases)})

    def check(self, cases: int) -> None:
        if self.abilities and not self.sequential and cases > self.edits_per_update:
            raise EditSuiteError(
                f"--lm_eval_tasks scores one edited model: give --sequential or --edits_per_update {cases}."
            )
