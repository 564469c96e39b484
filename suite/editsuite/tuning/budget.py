"""Shares the minutes between the trials and the held-out runs."""

from dataclasses import dataclass, field
from math import ceil
from time import monotonic

from editsuite.contracts import EditSuiteError
from editsuite.tuning.halves import FEWEST

WHOLE_TRIALS = 10  # that the search should have time for; more are begun, since most are given up
_FOR_REPORT = 1 / 3
_SPARE = 0.05  # for preparing the held-out runs and analysing them


@dataclass
class TimeBudget:
    """Each `pace` is in seconds per case."""

    seconds: float
    most_held_out: int
    began: float = field(default_factory=monotonic)

    @property
    def spent(self) -> float:
        return monotonic() - self.began

    @property
    def _left(self) -> float:
        return (1 - _SPARE) * self.seconds - self.spent

    def cases_per_trial(self, pace: float, available: int) -> int:
        """Raises if there is no time for the start, one other trial and the report."""
        if (short := 4 * FEWEST * pace - self._left) > 0:
            raise EditSuiteError(
                f"A case takes {pace:.2g} s here, so tuning needs --minutes "
                f"{ceil((self.seconds + short / (1 - _SPARE)) / 60)} at the very least."
            )
        cases, each = FEWEST, self.seconds * (1 - _FOR_REPORT) / WHOLE_TRIALS
        while cases < available and 2 * cases * pace <= each:
            cases *= 2
        return min(cases, available)

    def allows(self, seconds: float, pace: float) -> bool:
        """Whether so much more searching leaves the report its share."""
        report = min(2 * self.most_held_out * pace, self.seconds * _FOR_REPORT)
        return seconds + max(2 * FEWEST * pace, report) <= self._left

    def cases_held_out(self, pace: float) -> int:
        return max(min(int(self._left / max(pace, 1e-6)), self.most_held_out), FEWEST)
