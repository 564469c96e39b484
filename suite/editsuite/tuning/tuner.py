"""The search: trial after trial, for as long as there is time."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from editsuite.contracts import EditSuiteError
from editsuite.runner.plan import Job
from editsuite.runner.workload import Workload
from editsuite.tuning.budget import TimeBudget
from editsuite.tuning.goals import Scores, loss
from editsuite.tuning.search import Proposal
from editsuite.tuning.trials import Bench, Trial, spelt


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
        self.cases = 0
        """That a trial gets if it is not given up. The first batch's time decides it."""
        self._unedited_stages = bench.stages(unedited)
        self._unedited: dict[int, Scores] = {}

    def best(self, proposals: Iterator[Proposal]) -> Trial:
        progress, shown = self.bench.engine.progress, 0
        with progress.bar("Tuning (seconds)", round(self.budget.seconds), summary=False) as advance:
            for number, proposal in enumerate(proposals, 1):
                try:
                    self.trials.append(self._trial(proposal))
                    progress.say(f"{number:>3}  {self.trials[-1]}")
                except EditSuiteError as error:
                    if not self.trials:
                        raise
                    progress.say(f"{number:>3}  {spelt(proposal.settings)} | {error}", "yellow")
                advance(round(self.budget.spent) - shown)
                shown = round(self.budget.spent)
                if not self.budget.allows_trial(self.cases):
                    break
        return min(self.trials, key=lambda trial: (-trial.stage.cases, trial.loss))

    def _trial(self, proposal: Proposal) -> Trial:
        for stage in self.bench.stages(partial(self.edited, proposal.settings)):
            self.budget.seconds_per_case = max(self.budget.seconds_per_case, stage.seconds_per_case)
            self.cases = self.cases or self.budget.cases_per_trial(len(self.bench.workload.cases))
            if stage.cases not in self._unedited:
                self._unedited[stage.cases] = next(self._unedited_stages).scores
            shortfall = loss(self.bench.goals, stage.scores, self._unedited[stage.cases])
            if not proposal.promising(shortfall, stage.cases) or stage.cases >= self.cases:
                break
        return Trial(proposal.settings, stage, shortfall)
