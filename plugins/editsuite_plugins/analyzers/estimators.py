"""Effects with 95% intervals and two-sided p-values, from a jackknife that leaves out one cluster at a time.

The distributions come from scipy.special, since importing scipy.stats takes longer than all the analyses.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from editsuite.contracts import Interval, PValue
from editsuite_plugins.analyzers.clusters import Array, Clustered
from editsuite_plugins.analyzers.units import Undefined

ALPHA = 0.05
T = TypeVar("T")


@dataclass(frozen=True)
class Effect(Interval):
    p: float


def point(cell: Interval | T) -> float | T:
    return cell.value if isinstance(cell, Interval) else cell


def mean(cases: pd.DataFrame, column: str) -> Effect:
    sample = Clustered(cases, [column])
    return from_replicates(sample.centre[0], sample.means_leaving_one_out(), sample.n)


def mean_or_bare(cases: pd.DataFrame, column: str) -> Interval | float:
    """Without an interval where the cases are too few or all alike."""
    try:
        return mean(cases, column)
    except Undefined:
        return float(cases[column].mean())


def pearson(cases: pd.DataFrame, x: str, y: str, controls: Sequence[str] = ()) -> Effect:
    def fisher_z(c: Array) -> Array:
        return np.asarray(np.arctanh(c[..., 0, 1] / np.sqrt(c[..., 0, 0] * c[..., 1, 1])))

    z = jackknife(Clustered(cases, [x, y], controls), fisher_z)
    return Effect(np.tanh(z.value), np.tanh(z.low), np.tanh(z.high), z.p)


def spearman(cases: pd.DataFrame, x: str, y: str) -> Effect:
    return pearson(cases.assign(**{x: cases[x].rank(), y: cases[y].rank()}), x, y)


def regression(cases: pd.DataFrame, x: str, y: str, controls: Sequence[str] = ()) -> Effect:
    """The least-squares coefficient of `x`."""
    return jackknife(Clustered(cases, [x, y], controls), slope)


def slope(covariances: Array, x: int = 0, y: int = 1) -> Array:
    return covariances[..., x, y] / covariances[..., x, x]


def jackknife(sample: Clustered, statistic: Callable[[Array], Array]) -> Effect:
    replicates = statistic(sample.leaving_one_out())  # first, since it refuses degenerate cases
    return from_replicates(float(statistic(sample.whole())), replicates, sample.n)


def from_replicates(value: float, replicates: Array, n: int) -> Effect:
    freedom = len(replicates) - 1
    error = np.sqrt(freedom * replicates.var())
    if error <= 1e-12 * abs(value):
        raise Undefined(f"every cluster of cases gives the same value (n = {n})")
    margin = stdtrit(freedom, 1 - ALPHA / 2) * error
    return Effect(value, value - margin, value + margin, 2 * t_tail(abs(value) / error, freedom))


def t_tail(t: float, freedom: int) -> PValue:
    """The chance that Student's t exceeds `t`."""
    return PValue(stdtr(freedom, -t))


def holm(p: Sequence[float]) -> Array:
    order = np.argsort(p)
    adjusted = np.maximum.accumulate(np.sort(p) * np.arange(len(p), 0, -1))
    return np.asarray(np.minimum(adjusted, 1)[order.argsort()])
