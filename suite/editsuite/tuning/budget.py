"""Shares the minutes between the trials and the held-out runs."""

from dataclasses import dataclass, field
from math import ceil
from time import monotonic

from editsuite.contracts import EditSuiteError
from editsuite.tuning.trials import FEWEST

_FOR_REPORT = 1 / 3
_WHOLE_TRIALS = 10  # that the search should have time for; more are begun, since most are given up


@dataclass
class TimeBudget:
    seconds: float
    most_held_out: int
    seconds_per_case: float = 0
    """Of the slowest trial, since others may have found their value searches done."""
    began: float = field(default_factory=monotonic)

    @property
    def spent(self) -> float:
        return monotonic() - self.began

    def cases_per_trial(self, available: int) -> int:
        """Raises if there is no time for the start, one other trial and the report."""
        if (needed := self.spent + 4 * FEWEST * self.seconds_per_case) > self.seconds:
            raise EditSuiteError(
                f"A case takes {self.seconds_per_case:.2g} s here, so tuning needs --minutes "
                f"{ceil(needed / 60)} at the very least."
            )
        cases, each = FEWEST, self.seconds * (1 - _FOR_REPORT) / _WHOLE_TRIALS
        while cases < available and 2 * cases * self.seconds_per_case <= each:
            cases *= 2
        return min(cases, available)

    def allows_trial(self, cases: int) -> bool:
        least, most = (2 * count * self.seconds_per_case for count in (FEWEST, self.most_held_out))
        report = max(least, min(most, self.seconds * _FOR_REPORT))
        return self.spent + cases * self.seconds_per_case + report <= self.seconds

    def cases_held_out(self, runs: int) -> int:
        fit = (self.seconds - self.spent) / max(runs * self.seconds_per_case, 1e-6)
        return max(min(int(fit), self.most_held_out), FEWEST)
