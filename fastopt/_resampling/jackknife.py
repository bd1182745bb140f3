"""Fits with observations left out, which give the BCa interval its acceleration."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_MOST_FITS = 1000  # The acceleration then has an error of about sqrt(6) / (6 x 1000), too little to move an interval.
_LEAST_REMOVED = 1e-4  # A smaller weight changes the estimates by too little to be told from the search's own error.


class Deletions:
    """Leaves out one observation of each row in turn; or, in a long sample, each of many groups of observations.

    Row i stands for ``weights[i]`` observations. Each deletion takes away ``removed`` of an observation or group, and
    stands for ``counts`` like it.
    """

    def __init__(self, weights: Floats, is_ordered: bool) -> None:
        n, self.weights = len(weights), weights
        self.size = min(n, _MOST_FITS)
        self.is_grouped = self.size < n
        # Groups are runs where the order matters, and random otherwise, since the data may be sorted.
        order = np.random.default_rng(0).permutation(n) if self.is_grouped and not is_ordered else np.arange(n)
        self.groups = order * self.size // n
        self.first = np.minimum(weights, 1.0)  # The first observation that each row stands for, or the part of one.
        self.further = np.ceil(weights - self.first).astype(np.int64)
        self.removed = np.full(self.size, self.first.mean()) if self.is_grouped else self.first
        self.counts = self.removed if self.is_grouped else weights

    def kept(self, task: int) -> Floats:
        """The rows' weights after one deletion."""
        kept = self.weights - self.first * (self.groups == task)
        if self.is_grouped and self.further.any():  # A row's further observations are scattered over all the groups.
            taken = np.random.default_rng([0, task]).binomial(self.further, 1.0 / self.size)
            kept -= (self.weights - self.first) * taken / np.maximum(self.further, 1)
        return kept


class Jackknife(NamedTuple):
    """``points`` has a column for each fit, which lacks the weight ``removed`` and stands for ``counts`` like it."""

    points: Floats
    removed: Floats
    counts: Floats

    def acceleration(self, changes: Floats) -> Floats:
        """A sixth of the skewness of the summed influences (Efron 1987, section 7).

        ``changes`` has a row for each quantity, with its fall at each fit. Fits that failed are left out.
        """
        usable = np.isfinite(changes) & (self.removed >= _LEAST_REMOVED)
        counts = usable * self.counts
        with np.errstate(all="ignore"):
            influence = np.where(usable, changes / self.removed, 0.0)
            influence /= np.abs(influence).max(axis=1, keepdims=True)  # Cubes of odd units could overflow.
            influence -= (np.vecdot(counts, influence) / counts.sum(axis=1))[:, None]
            squares = influence * influence
            variance = np.vecdot(counts, squares)
            skewness = np.vecdot(counts, squares * influence) / variance**1.5
        return np.where(variance > 0.0, skewness / 6.0, 0.0)
