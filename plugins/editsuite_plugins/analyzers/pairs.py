"""Two units compared case by case."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import sqrt

import pandas as pd

from editsuite.contracts import Row
from editsuite_plugins.analyzers.estimators import ALPHA, mean, t_tail
from editsuite_plugins.analyzers.family import METHOD, Family
from editsuite_plugins.analyzers.units import Undefined, Unit, grouped, same_data

PAIRS_SPELT_OUT = 3
NOTE = (
    f"The difference is first minus second, on the n cases that succeeded in both. {METHOD} d is the mean "
    "difference over its standard deviation."
)


@dataclass(frozen=True, eq=False)
class Pair(Unit):
    """The first unit, with the second's cases beside its own."""

    rival: Unit

    def differences(self, column: str) -> pd.DataFrame:
        second = self.rival.having(column)[column]
        cases = self.having(column)
        cases = cases[cases.index.isin(second.index)]
        if cases.empty:
            raise Undefined("the two have no case in common (n = 0)")
        return cases.assign(first=cases[column], second=second, difference=cases[column] - second)


def pairs(units: Sequence[Unit], differing: str, alike: Callable[[Unit], object]) -> list[Pair]:
    """Every two `alike` units on the same data that have different labels under `differing`."""
    found = []
    for group in grouped(units, alike):
        for first, second in combinations(group, 2):
            names = first.label[differing], second.label[differing]
            if names[0] != names[1] and same_data(first.config.task, second.config.task):
                shared = {key: value for key, value in first.label.items() if key != differing}
                label = {**shared, "pair": " vs ".join(names)}
                found.append(Pair(label, f"{first.name} vs {names[1]}", first.runs, first.cases, second))
    return found


def compare(pair: Pair, column: str) -> Row:
    cases = pair.differences(column)
    difference = mean(cases, "difference")
    means = {side: cases[side].mean() for side in ("first", "second")}
    return {
        "n": len(cases),
        **means,
        "difference": difference,
        "d": difference.value / cases["difference"].std(),
    }


def paired_t(pair: Pair, column: str) -> float:
    """The one-sided p of the textbook paired t-test that the first is lower."""
    difference = pair.differences(column)["difference"]
    return t_tail(-difference.mean() / difference.std() * sqrt(len(difference)), len(difference) - 1)


def findings(family: Family[Pair], differing: str, quality: str, higher_wins: bool) -> list[str]:
    """`quality` is what the winner of a pair has: "a better efficacy"."""
    sentences, wins = [], Counter[str]()
    for outcome in family.outcomes:
        pair = outcome.unit
        first, second = pair.runs[0].label[differing], pair.rival.label[differing]
        winner, loser = (first, second) if (outcome.sign > 0) == higher_wins else (second, first)
        wins[winner] += bool(outcome.sign)
        claim = f"{winner} has {quality} than {loser}"
        unclear = f"Neither {first} nor {second} clearly has {quality}"
        context = "/".join(value for key, value in pair.label.items() if key != "pair")
        sentences.append(f"{claim if outcome.sign else unclear} ({context}; {family.evidence([outcome])}).")
    if len(sentences) <= PAIRS_SPELT_OUT:
        return sentences
    tally = ", ".join(f"{name} in {count}" for name, count in wins.most_common() if count)
    return [
        f"In {wins.total()} of {len(sentences)} pairs of {differing}s, one has {quality} "
        f"(Holm p under {ALPHA}){': ' if tally else ''}{tally}."
    ]
