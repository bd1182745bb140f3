"""Standard deviations and extreme quantiles of values that arrive in blocks, and are too many to hold at once.

A block has a row for each quantity, and a column for each replicate.
"""

import math
import threading

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
_TINY = np.finfo(float).tiny


class Spread:
    """The blocks are merged as by Chan, Golub and LeVeque (1983), but in roots, since squares could overflow."""

    def __init__(self, size: int) -> None:
        self.count, self._mean, self._root = 0, np.zeros(size), np.zeros(size)

    def add(self, values: Floats) -> None:
        count, total = values.shape[1], self.count + values.shape[1]
        with np.errstate(all="ignore"):  # A value may be infinite, as a return level is when the shape is large.
            deviations = values - values[:, :1]  # Values that are all equal then have no spread from rounding.
            shift = deviations.sum(axis=1) / count
            deviations -= shift[:, None]
            largest = np.abs(deviations, out=deviations).max(axis=1, initial=_TINY)
            deviations /= largest[:, None]
            mean, root = values[:, 0] + shift, largest * np.sqrt(np.einsum("ij,ij->i", deviations, deviations))
            if self.count:
                between = (mean - self._mean) * math.sqrt(self.count * count / total)
                root = np.hypot(np.hypot(self._root, root), between)
                mean = self._mean + (mean - self._mean) * (count / total)
        self.count, self._mean, self._root = total, mean, root

    @property
    def deviation(self) -> Floats:
        return self._root / math.sqrt(self.count - 1) if self.count > 1 else np.full_like(self._root, np.nan)


class Tails:
    """Finds a low and a high quantile of each of ``size`` rows, keeping only the values beyond them.

    ``levels`` has the two, for all rows or for each. A row gets at most ``count`` values, of which NaN is left out.
    Any thread may add blocks, in any order.
    """

    def __init__(self, levels: Floats, size: int, count: int) -> None:
        # Each row is held twice. The second copy is negated, so that its high quantile is a low one.
        self._levels = np.empty((2, size))
        self._levels[0], self._levels[1] = levels[0], 1.0 - levels[1]
        self._kept = int(count * self._levels.max(initial=0.0)) + 2
        self._lowest = np.empty((2, size, 0))
        self._waiting: list[Floats] = []
        self._waiting_count, self._lock = 0, threading.Lock()
        self.counts = np.zeros(size, np.intp)

    def add(self, values: Floats) -> None:
        with self._lock:
            self.counts += values.shape[1]
            if (is_missing := np.isnan(values)).any():
                self.counts -= is_missing.sum(axis=1)
            self._waiting.append(values)
            self._waiting_count += values.shape[1]
            if self._waiting_count >= 2 * self._kept:  # Waiting for this many keeps the total work linear.
                self._discard_middle()

    def quantiles(self) -> Floats:
        """By linear interpolation, which is NumPy's default. Beside an infinite value, the nearer one is taken."""
        if self._waiting:
            self._discard_middle()
        if not self._lowest.size:
            return np.full(self._levels.shape, np.nan)
        self._lowest.sort()
        share, rank = np.modf(np.maximum(self.counts - 1, 0) * self._levels)
        places = rank.astype(np.intp) + np.arange(0, self._lowest.size, self._lowest.shape[2]).reshape(2, -1)
        below, above = self._lowest.take(places), self._lowest.take(places + (share > 0.0))
        with np.errstate(invalid="ignore", over="ignore"):
            ends = below + share * (above - below)
        if not np.isfinite(ends).all():
            ends = np.where(np.isfinite(ends), ends, np.where(share < 0.5, below, above))
        ends[1] = 0.0 - ends[1]
        return ends

    def _discard_middle(self) -> None:
        _, size, held = self._lowest.shape
        values = np.empty((2, size, held + self._waiting_count))
        values[:, :, :held] = self._lowest
        np.concatenate(self._waiting, axis=1, out=values[0, :, held:])
        np.negative(values[0, :, held:], out=values[1, :, held:])
        if values.shape[2] > self._kept:
            values.partition(self._kept - 1)  # NaN goes last.
        self._lowest, self._waiting, self._waiting_count = values[:, :, : self._kept].copy(), [], 0
