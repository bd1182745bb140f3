"""Follow a profile likelihood outward from its maximum, by descents under a penalty on the profiled function."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._compile.cache import CompiledFunction
from ..._kernels.core.status import CONVERGED, UNBOUNDED
from ..._kernels.likelihood import penalty
from ..data._sample import Floats
from ..search._solve import Solutions

_MAX_POINTS = 150
_FARTHEST = 1e14  # First steps, beyond which an end is taken to be infinite.
_FARTHEST_LEVEL = 1e7  # The same along a ridge, where rounding would soon look like a fall.
_BETTER = 1e-6
_ANGLE_TOLERANCE = 1e-3  # It leaves an error of about its square, relative to the width of the interval.
_WIDEST_LOG_ODDS = 100.0
_HUGE = 1e200  # Stands for infinity in a search that does arithmetic on its values.

Descend = Callable[[Floats], Solutions]


class Target(NamedTuple):
    """A compiled function of the standard coefficients, and the map from its values to the user's quantity."""

    function: CompiledFunction
    context: Floats
    report: Callable[[float], float]


class Point(NamedTuple):
    value: float
    root: float  # The square root of the deviance.
    slope: float  # Of the negative log-likelihood.
    coefficients: Floats


class Improved(Exception):
    """Carries a better regular optimum out of a walk."""


class Walker:
    """``penalised`` descends under the penalty that ``context`` describes, and ``free``, if given, without one."""

    def __init__(
        self, best: Solutions, target: Target, context: Floats, penalised: Descend, free: Descend | None
    ) -> None:
        self.target, self.context, self.penalised, self.free = target, context, penalised, free
        self.weight = 1.0 if best.weights is None else float(best.weights[0])
        self.top, start = float(best.supremum[0]), best.standard[0]
        self.bounds = best.problem.bounds
        self.out = np.zeros(len(start) * (1 + len(start)))
        self.origin = Point(self._value(start), 0.0, 0.0, start)
        if not math.isfinite(self.origin.value):
            raise ValueError("the function is not finite at the estimates")
        gradient = self.out[: len(start)]
        se = math.sqrt(abs(gradient @ best.standard_covariance[0] @ gradient))
        # A ridge or a bound gives no length to go by, and a short step costs little.
        size = abs(self.origin.value)
        self.first_step = se if se > 1e-15 * size else 0.01 * (size if size > 1e-25 else 1.0)

    def _value(self, coefficients: Floats) -> float:
        return self.target.function(coefficients, len(coefficients), self.target.context, self.out)

    def _is_at_bound(self, point: Point) -> bool:
        return bool(np.isclose(point.coefficients, self.bounds, rtol=1e-9, atol=0.0).any())

    def solve(self, near: Point, wanted: float, width: float, slope: float | None = None) -> Point | None:
        """A point of the profile close to ``wanted``. The penalty's centre allows for the expected ``slope``."""
        centre = wanted + (near.slope if slope is None else slope) * width * width
        self.context[penalty.TARGET], self.context[penalty.WIDTH] = centre, width * math.sqrt(self.weight)
        found = self.penalised(near.coefficients)
        status, loglik, coefficients = found.status.item(), found.supremum.item(), found.standard[0]
        if not (CONVERGED <= status <= UNBOUNDED and math.isfinite(loglik)):
            return None
        value = self._value(coefficients)
        excess = (centre - value) / width
        drop = self.top - loglik - 0.5 * excess * excess
        if self.free and drop < -_BETTER - 1e-12 * (abs(self.top) + excess * excess):
            other = self.free(coefficients)
            if other.regular[0] and other.supremum[0] > self.top + _BETTER:
                raise Improved(other)
        return Point(value, math.sqrt(2.0 * max(drop, 0.0)), excess / width, coefficients)

    def end(self, sign: float, root: float) -> float:
        """Newton's method on the root of the deviance, inside a bracket once there is one."""
        origin = inner = last = self.origin
        outer: Point | None = None
        wanted, slope, stuck = origin.value + sign * root * self.first_step, sign * root / self.first_step, 0
        for _ in range(_MAX_POINTS):
            step, distance = abs(wanted - last.value), abs(wanted - origin.value)
            width = 0.1 * max(step, 0.05 * distance)
            point = self.solve(last, wanted, width, slope) if width > 0.0 else None
            if point is None:
                if abs(wanted - inner.value) <= 1e-6 * distance:
                    return inner.value if self._is_at_bound(inner) else math.nan
                wanted, last, slope = 0.5 * (wanted + inner.value), inner, inner.slope
                continue
            advance = (point.value - inner.value) * sign
            if point.root > root:
                outer = point
            elif advance > 1e-9 * abs(wanted - inner.value):
                inner, stuck = point, 0
            elif (stuck := stuck + 1) > 1:
                return inner.value  # The function can go no further.
            last, travelled = point, abs(point.value - origin.value)
            rate = point.slope * sign / point.root if point.root > 1e-4 else 0.0
            change = (root - point.root) / rate if rate > 0.0 else math.inf
            if abs(root - point.root) < 3e-5 and abs(change) < 1e-3 * travelled:
                return point.value + sign * change
            if outer is None:
                if travelled > (_FARTHEST if point.root > 1e-3 else _FARTHEST_LEVEL) * self.first_step:
                    return sign * math.inf
                reach = 2.0 * max(travelled, 0.1 * self.first_step)
                wanted = point.value + sign * (reach if stuck else min(change, reach))
            else:
                wanted = point.value + sign * change
                if abs(outer.value - inner.value) <= 1e-10 * travelled:
                    return inner.value
                if not 0.0 < (wanted - inner.value) / (outer.value - inner.value) < 1.0:
                    wanted, last, rate = 0.5 * (inner.value + outer.value), inner, 0.0
            slope = 0.0 if stuck else sign * max(rate, 0.0) * min(root, point.root + abs(rate * (wanted - point.value)))
        return math.nan


def end_over_rates(
    end_at: Callable[[float, float], float], above: float, total: float, draws: float, sign: float, root: float
) -> float:
    """One end of the interval for the level that one observation in ``draws`` exceeds, with the rate profiled out.

    ``above`` of ``total`` observations exceed the threshold. Their binomial deviance adds to that of the excesses, so
    the end is the farthest of those that the ways of sharing ``root`` squared between the two allow.
    ``end_at(probability, root)`` is the end for the excess that has a known probability of being exceeded.
    """
    from scipy import optimize

    rate = above / total

    def spare(change: float) -> float:
        """The deviance that is left for the excesses, after a change in the log-odds of the rate."""
        return root * root - 2.0 * (total * math.log1p(rate * math.expm1(change)) - above * change)

    def loss(angle: float) -> float:
        change = farthest * math.sin(angle)
        probability = (1.0 + math.exp(-change) * (1.0 / rate - 1.0)) / draws
        end = ends[angle] = sign * end_at(probability, math.sqrt(max(spare(change), 1e-6 * root * root)))
        return -min(end, _HUGE) if end == end else _HUGE

    limit = sign * min(root / math.sqrt(above * (1.0 - rate)), 1.0)
    while spare(limit) > 0.0 and abs(limit) < _WIDEST_LOG_ODDS:
        limit *= 2.0
    farthest = limit if spare(limit) > 0.0 else optimize.brentq(spare, 0.0, limit, xtol=1e-12 * abs(limit))
    # The level is the threshold at a rate of 1 / draws. If that is within reach, the end lies beyond it.
    crossing = math.log((1.0 / rate - 1.0) / (draws - 1.0)) / farthest if draws > 1.0 else 0.0
    angles = math.asin(crossing) if 0.0 < crossing < 1.0 else 0.0, 0.5 * math.pi
    ends: dict[float, float] = {}
    best = optimize.minimize_scalar(loss, bounds=angles, options={"xatol": _ANGLE_TOLERANCE}).x
    # A walk that was lost matters only beside the best, where it may hide a farther end.
    place = sorted(ends).index(best)
    return sign * float(np.max([ends[angle] for angle in sorted(ends)[max(place - 1, 0) : place + 2]]))
