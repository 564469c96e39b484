"""Resamples cases in clusters, since cases that share a chain or a subject are not independent.

A sample's covariance matrix follows from sums over its clusters. So each resample costs one small matrix,
whatever the number of cases, and a statistic of that matrix is computed for all resamples at once.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from editsuite_plugins.analyzers.units import Undefined

Array = NDArray[np.float64]
LINKS = ["chain", "subject"]
FEWEST_CLUSTERS = 5
RESAMPLES = 5000
_ROUNDING = 1e-12


def clusters(cases: pd.DataFrame) -> NDArray[np.intp]:
    """Each case's cluster, numbered from 0. Two chains with a subject in common are one cluster."""
    cluster = np.arange(len(cases))
    links = [pd.factorize(cases[link])[0] for link in LINKS if link in cases]  # -1 where it is missing
    while True:
        merged = cluster
        for link in links:
            lowest = np.full(len(cases), len(cases))
            np.minimum.at(lowest, link[link >= 0], merged[link >= 0])
            merged = np.where(link >= 0, lowest[link], merged)
        if np.array_equal(merged, cluster):
            return np.unique(cluster, return_inverse=True)[1]
        cluster = merged


class Clustered:
    """Covariance matrices of `columns`, with `controls` regressed out."""

    def __init__(self, cases: pd.DataFrame, columns: Sequence[str], controls: Sequence[str] = ()) -> None:
        self.columns, self.n = columns, len(cases)
        cluster = clusters(cases)
        self.count = len(set(cluster))
        if self.count < FEWEST_CLUSTERS:
            raise Undefined(f"too few cases (n = {self.n}; it takes {FEWEST_CLUSTERS} independent ones)")
        for column in (*columns, *controls):
            if cases[column].nunique() == 1:
                raise Undefined(f"{column} is the same in all cases (n = {self.n})")
        values = cases[[*columns, *controls]].to_numpy(float)
        self.centre: Array = values.mean(axis=0)
        padded = np.column_stack([np.ones(self.n), values - self.centre])
        self.sums = np.zeros((self.count, padded.shape[1], padded.shape[1]))  # of 1, x and x x^T
        np.add.at(self.sums, cluster, padded[:, :, None] * padded[:, None, :])
        self.total: Array = self.sums.sum(axis=0)

    def whole(self) -> Array:
        return self._covariances(self.total)

    def leaving_one_out(self) -> Array:
        """[clusters, columns, columns]"""
        covariances = self._covariances(self.total - self.sums)
        spread = np.sqrt(self.total.diagonal()[1 : len(self.columns) + 1] / self.n)
        if np.linalg.eigvalsh(covariances / np.outer(spread, spread)).min() < _ROUNDING:
            raise Undefined(
                f"{' and '.join(self.columns)} do not vary separately in enough cases (n = {self.n})"
            )
        return covariances

    def bootstrapped(self) -> Array:
        """[resamples, columns, columns]"""
        draws = np.random.default_rng(0).integers(self.count, size=(RESAMPLES, self.count))
        return self._covariances(np.concatenate([self.sums[part].sum(1) for part in np.split(draws, 50)]))

    def means_leaving_one_out(self) -> Array:
        """[clusters], of the first column."""
        rest = self.total - self.sums
        return np.asarray(self.centre[0] + rest[:, 0, 1] / rest[:, 0, 0])

    def _covariances(self, sums: Array) -> Array:
        moments = sums / sums[..., :1, :1]
        covariances = moments[..., 1:, 1:] - moments[..., 1:, :1] * moments[..., :1, 1:]
        return partial(covariances, len(self.columns))


def partial(covariances: Array, kept: int) -> Array:
    """The covariances of the first `kept` columns' residuals, after a regression on the others."""
    if kept == covariances.shape[-1]:
        return covariances
    cross = covariances[..., :kept, kept:]
    # A pseudo-inverse, since a control can be constant in a resample. It then has nothing to explain.
    inverse = np.linalg.pinv(covariances[..., kept:, kept:], hermitian=True)
    return covariances[..., :kept, :kept] - cross @ inverse @ cross.mT
