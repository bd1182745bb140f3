"""A built-in family's distribution for each row of a sample, given that the row lay within its truncation limits."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._compile.cache import CompiledFunction
from ..._compile.codegen.likelihood import compile_transform
from ..._compile.trace.graph import where
from ..._kernels.core.pointers import padded
from ..data._sample import Floats, column_of
from ..search._problem import Problem
from ..search._structure import log_tails
from ._family import Family

_FAR_TAIL = -30.0  # The log-probability below which SciPy's quantiles are not relied on.
_MAGNITUDE_BITS = np.int64(2**63 - 1)


def truncation_limits(problem: Problem, columns: Floats) -> tuple[Any, Any]:
    """The floor and the ceiling of each row. A side without truncation is one infinite number."""
    floor, ceiling = (column_of(problem, columns, side) for side in ("floor", "ceiling"))
    return -np.inf if floor is None else floor, np.inf if ceiling is None else ceiling


class Untruncated:
    """``values`` are what the family's functions take after the first column, as numbers or arrays."""

    log_mass = 0.0

    def __init__(self, family: Family, values: list[Any]) -> None:
        self.family, self.values = family, values

    def cdf(self, x: Any) -> Floats:
        return self.family.in_distribution("cdf", x, self.values)

    def quantile(self, probability: Any) -> Floats:
        return self.family.in_distribution("ppf", probability, self.values)


class Truncated:
    """Probabilities are logarithms within the smaller tail that holds the range, so it may lie any distance out.

    ``log_mass`` is the log-probability of the range before truncation.
    """

    def __init__(self, family: Family, values: list[Any], floor: Any, ceiling: Any) -> None:
        self.family, self.values = family, values
        self.floor, self.ceiling = np.maximum(floor, family.support.low), np.minimum(ceiling, family.support.high)
        above_floor, below_ceiling = _log_tail(family, floor, True, values), _log_tail(family, ceiling, False, values)
        self.is_upper, self.log_tail = above_floor < below_ceiling, np.minimum(above_floor, below_ceiling)
        with np.errstate(all="ignore"):
            self.share_of_tail = self._share_up_to(np.where(self.is_upper, ceiling, floor))
            self.log_mass = self.log_tail + np.log(self.share_of_tail)

    def cdf(self, x: Any) -> Floats:
        with np.errstate(all="ignore"):
            inward = self._share_up_to(np.clip(x, self.floor, self.ceiling)) / self.share_of_tail
        return np.where(self.is_upper, inward, 1.0 - inward)

    def quantile(self, probability: Any) -> Floats:
        with np.errstate(divide="ignore"):
            outward = np.where(self.is_upper, probability, 1.0 - probability)
            wanted = self.log_tail + np.log1p(-outward * self.share_of_tail)

        def among(chosen: NDArray[np.bool_], *arrays: Any) -> list[Any]:
            return [np.broadcast_to(array, wanted.shape)[chosen] for array in arrays]

        x = np.full(wanted.shape, np.nan)
        for method, side in (("isf", self.is_upper), ("ppf", ~self.is_upper)):
            chosen = side & (wanted > _FAR_TAIL)
            x[chosen] = self.family.in_distribution(method, np.exp(wanted[chosen]), among(chosen, *self.values))
        if (left := ~(np.isfinite(x) & (self.floor <= x) & (x <= self.ceiling))).any():
            x[left] = _bisect(self.family, *among(left, wanted, self.is_upper, self.floor, self.ceiling, *self.values))
        return x

    def _share_up_to(self, x: Any) -> Floats:
        """The share of the tail that lies between its start and ``x``."""
        return -np.expm1(_log_tail(self.family, x, self.is_upper, self.values) - self.log_tail)


def distribution_of(problem: Problem, columns: Floats, values: list[Any]) -> Truncated | Untruncated:
    if problem.structure.truncation:
        return Truncated(problem.family, values, *truncation_limits(problem, columns))
    return Untruncated(problem.family, values)


@functools.cache
def _compiled_log_tail(family: Family) -> CompiledFunction:
    """The likelihood's own formulas, which hold where SciPy's probabilities underflow."""

    def chosen_tail(x: Any, is_upper: Any, *values: Any) -> Any:
        lower, upper = log_tails(family, values, x)
        return where(is_upper > 0.0, upper, lower)

    return compile_transform(chosen_tail, 0, 2 + len(family.parameters))


def _log_tail(family: Family, x: Any, is_upper: Any, values: Any) -> Floats:
    arrays = np.broadcast_arrays(x, is_upper, *values)
    count = arrays[0].size
    columns = np.ones((len(arrays), padded(count)))
    for column, array in zip(columns, arrays, strict=True):
        column[:count] = array.ravel()
    _compiled_log_tail(family)(np.zeros(1), count, columns.ravel(), np.zeros(1))
    return columns[0, :count].reshape(arrays[0].shape).copy()


def _bisect(family: Family, wanted: Floats, is_upper: Any, low: Floats, high: Floats, *values: Floats) -> Floats:
    """Where the log-probability of a tail is ``wanted``. Halving the count of doubles in a range ends in 64 steps."""
    largest = np.finfo(float).max
    below, above = (_flip_negatives(np.clip(end, -largest, largest).view(np.int64)) for end in (low, high))
    for _ in range(64):
        middle = (below >> 1) + (above >> 1) + ((below | above) & 1)  # It rounds up, and cannot overflow.
        found = _log_tail(family, _flip_negatives(middle).view(float), is_upper, values)
        is_short = np.where(is_upper, found > wanted, found < wanted)
        below, above = np.where(is_short, middle, below), np.where(is_short, above, middle)
    return _flip_negatives(above).view(float)


def _flip_negatives(bits: NDArray[np.int64]) -> NDArray[np.int64]:
    """From the bits of doubles to integers in the same order, and back."""
    return bits ^ ((bits >> 63) & _MAGNITUDE_BITS)
