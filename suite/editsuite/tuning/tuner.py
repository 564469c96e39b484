"""The search: trial after trial, for as long as there is time."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from editsuite.contracts import EditSuiteError
from editsuite.runner.plan import Job
from editsuite.runner.workload import Workload
from editsuite.tuning.budget import TimeBudget
from editsuite.tuning.goals import loss
from editsuite.tuning.search import Proposal
from editsuite.tuning.trials import Bench, Stage, Trial, spelt


class Tuner:
    def __init__(
        self,
        bench: Bench,
        budget: TimeBudget,
        edited: Callable[[Mapping[str, Any], Workload], Job],
        unedited: Callable[[Workload], Job],
    ) -> None:
        self.bench, self.budget, self.edited = bench, budget, edited
        self.trials: list[Trial] = []
        self.rows: list[dict[str, Any]] = []
        """One for each trial, and for each setting that could not run."""
        self._cases = 0  # of a whole trial; the first batch's time decides it
        self._unedited_stages = bench.stages(unedited)
        self._unedited: dict[int, Stage] = {}

    @property
    def best(self) -> Trial:
        return min(self.trials, key=lambda trial: (-trial.stage.cases, trial.loss))

    @property
    def report_pace(self) -> float:
        """The seconds that a held-out case takes in all its runs."""
        start, best = self.trials[0], self.best
        # The winner may have found its value searches done, and so look quicker than it is.
        winner = 0 if best is start else max(best.stage.pace, start.stage.pace)
        return self._unedited[start.stage.cases].pace + start.stage.pace + winner

    def search(self, proposals: Iterator[Proposal]) -> None:
        progress, shown = self.bench.engine.progress, 0
        with progress.bar("Tuning (seconds)", round(self.budget.seconds), summary=False) as advance:
            for number, proposal in enumerate(proposals, 1):
                try:
                    self.trials.append(trial := self._trial(proposal))
                    self.rows.append(trial.row())
                    progress.say(f"{number:>3}  {trial}")
                except EditSuiteError as error:
                    if not self.trials:
                        raise
                    self.rows.append({**proposal.settings, "error": str(error)})
                    progress.say(f"{number:>3}  {spelt(proposal.settings)} | {error}", "yellow")
                advance(round(self.budget.spent) - shown)
                shown = round(self.budget.spent)
                if not self._has_time(self._cases * self.trials[0].stage.pace):
                    break
        if len(self.trials) == 1:
            raise EditSuiteError(
                f"Only the starting settings could run. The last fault: {self.rows[-1]['error']}"
            )

    def _has_time(self, seconds: float) -> bool:
        """The first two trials always have, since fewer would choose nothing."""
        return len(self.trials) < 2 or self.budget.allows(seconds, self.trials[0].stage.pace)

    def _trial(self, proposal: Proposal) -> Trial:
        for stage in self.bench.stages(partial(self.edited, proposal.settings)):
            self._cases = self._cases or self.budget.cases_per_trial(
                stage.pace, len(self.bench.workload.cases)
            )
            if stage.cases not in self._unedited:
                self._unedited[stage.cases] = next(self._unedited_stages)
            unedited = self._unedited[stage.cases].scores
            shortfall = loss(self.bench.goals, stage.scores, unedited)
            left = self._cases - stage.cases
            if not (
                proposal.promising(shortfall, stage.cases) and left and self._has_time(left * stage.pace)
            ):
                break
        return Trial(proposal.settings, stage, unedited, shortfall)
