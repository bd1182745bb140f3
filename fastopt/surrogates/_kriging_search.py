"""The search for the logarithms of a Gaussian process's lengths, and of its noise's share of the variance.

The likelihood often has one maximum that follows fine detail, and another that takes it for noise. A subsample cannot
see detail finer than its own gaps, so it only proposes the first start. The rival is sought on all the rows.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._compile.bind.objective import Floats
from ..optimize import MinimizeResult, minimize, multistart
from ._base import neighbour_distances, sorted_rows
from ._kriging_likelihood import Likelihood

_MOST_FOR_STARTS = 200  # Rows.
_SHIFT = 10.0  # Far from zero, every logarithm has about the same scale to a search.
_LEVEL = 0.05  # A gain in log-likelihood, over two iterations.
_SAME_BASIN = 0.3  # A distance in every logarithm.

# The rival starts were tuned on smooth functions of one to five columns, with and without a ripple or a kink.
_SHORTEST = 4.0  # A length, in median gaps between points, over the number of columns.
_SHORTENING = 2.2  # Of the logarithm of one column's length.
_LOG_SHARE_IF_ONE_IS_SHORT, _LOG_SHARE_IF_ALL_ARE_SHORT = -5.0, -6.0


def maximise(likelihood: Likelihood, bounds: Floats, starts: int) -> Floats:
    """The best point found within the ``bounds``, which hold a logarithm where they are equal."""
    low, high = bounds.T
    if np.all(low == high):
        return low.copy()
    first = _descend(likelihood, _proposed_start(likelihood, bounds, starts), bounds)
    rivals = np.unique(np.clip(_rival_starts(likelihood.points, first.x - _SHIFT), low, high), axis=0)
    second = _descend(likelihood, min(rivals, key=likelihood.cost), bounds, known=first)
    return np.where(low == high, low, (second if second.fun < first.fun else first).x - _SHIFT)


def _proposed_start(likelihood: Likelihood, bounds: Floats, count: int) -> Floats:
    """From a screening of a subsample, whose best ``count`` points are followed for a few steps."""
    (n, size), screened, rng = likelihood.points.shape, 5 * count, np.random.default_rng(0)
    rows = rng.permutation(sorted_rows(likelihood.points, likelihood.y))[: max(_MOST_FOR_STARTS, n // 4)]
    part = likelihood.of_rows(rows)
    lengths = np.linspace(-3.5, 0.5, screened)[:, None] + 0.5 * np.log(size) + rng.normal(0.0, 0.2, (screened, size))
    starts = np.clip(np.c_[lengths, np.resize([-2.0, -7.0], screened)], *bounds.T)
    starts = np.array(sorted(starts, key=part.cost)[:count]) + _SHIFT
    best = multistart(_shifted(part), starts=starts, max_evals=size + 9, progress=False, **_options(bounds)).x - _SHIFT
    return _descend(part, best, bounds).x - _SHIFT if 4 * len(rows) <= n else best


def _rival_starts(points: Floats, found: Floats) -> Floats:
    """Points with little noise and short lengths: in one column of the maximum ``found``, or in all the columns."""
    size = points.shape[1]
    one_short = np.tile(np.append(np.minimum(found[:-1], 0.5), _LOG_SHARE_IF_ONE_IS_SHORT), (size, 1))
    np.fill_diagonal(one_short, np.minimum(found[:-1], -0.5) - _SHORTENING)
    gap = np.median(neighbour_distances(np.unique(points, axis=0)))
    longest = 0.5 + 0.5 * np.log(size)
    shortest = min(np.log(max(_SHORTEST * gap / size, 1e-3)), longest - 3.0)
    lengths = np.linspace(shortest, shortest + (longest - shortest) / 3.0, 4)
    return np.vstack([one_short, *(np.append(np.full(size, each), _LOG_SHARE_IF_ALL_ARE_SHORT) for each in lengths)])


def _descend(
    likelihood: Likelihood, start: Floats, bounds: Floats, known: MinimizeResult | None = None
) -> MinimizeResult:
    limits: Any = dict(callback=_until_level(known), max_evals=100 + 10 * len(start))
    return minimize(_shifted(likelihood), np.clip(start, *bounds.T) + _SHIFT, **limits, **_options(bounds))


def _options(bounds: Floats) -> dict[str, Any]:
    return dict(bounds=list(map(tuple, bounds + _SHIFT)), jac=True, method="bfgs", jit=False)


def _shifted(likelihood: Likelihood) -> Callable[[Floats], tuple[float, Floats]]:
    def cost_and_gradient(x: Floats) -> tuple[float, Floats]:
        state = likelihood.at(x - _SHIFT, with_gradient=True)
        return (state.cost, state.gradient) if state else (np.inf, 0.0 * x)

    return cost_and_gradient


def _until_level(known: MinimizeResult | None) -> Callable[[Floats, float], None]:
    """Ends a search once it is level, or is on its way to the maximum already ``known``.

    Its last digits and their check would take most of its time, and change no prediction.
    """
    costs: list[float] = []

    def watch(x: Floats, cost: float) -> None:
        costs.append(cost)
        is_level = len(costs) > 2 and costs[-3] - cost < _LEVEL
        if is_level or (known is not None and cost > known.fun and np.abs(x - known.x).max() < _SAME_BASIN):
            raise StopIteration

    return watch
