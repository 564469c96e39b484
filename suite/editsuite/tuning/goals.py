"""What tuning aims for, and how far a trial falls short of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from editsuite import registry
from editsuite.contracts import Case, EditSuiteError

Scores = Mapping[str, float]


@dataclass(frozen=True)
class Goal:
    score: str
    """A metric, and its column."""
    value: float
    """The least that the score may be or, if negative, how far it may fall from the unedited model's."""

    def __post_init__(self) -> None:
        if not isinstance(self.value, float) or not 0 < abs(self.value) < 1:
            raise EditSuiteError(
                f"--goals: {self.score} takes a share below 1, such as 0.95, or the most that it may fall, "
                f"such as -0.05; not {self.value!r}."
            )
        columns = registry.find("metric", self.score).load().columns
        if not any(column.name == self.score and column.higher_is_better for column in columns):
            raise EditSuiteError(f"--goals: {self.score} is not a score of which more is better.")

    def among(self, cases: Sequence[Case]) -> list[Case]:
        """Those that have this score."""
        metric = registry.find("metric", self.score).load()()
        return [case for case in cases if any(metric.queries(case))]

    def __str__(self) -> str:
        return f"{self.score} {'at least' if self.value > 0 else 'down by at most'} {abs(self.value):g}"

    def least(self, unedited: Scores) -> float:
        return self.value if self.value > 0 else unedited[self.score] + self.value

    def spent(self, scores: Scores, unedited: Scores) -> float:
        """The share of the allowed loss: 0 for a perfect or untouched score, and 1 just at the goal."""
        if self.value > 0 and scores[self.score] > 1:
            raise EditSuiteError(f"--goals: {self.score} is no share; give the most that it may fall.")
        ideal = 1 if self.value > 0 else unedited[self.score]
        return max(ideal - scores[self.score], 0) / (ideal - self.least(unedited))


def loss(goals: Sequence[Goal], scores: Scores, unedited: Scores) -> float:
    """The worst goal decides, so that no score is bought with another. The mean breaks ties among
    those that meet all goals, and among the rest.
    """
    spent = [goal.spent(scores, unedited) for goal in goals]
    return max(spent) + (fmean(spent) + (max(spent) > 1)) / 10
