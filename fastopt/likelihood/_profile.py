"""Profile likelihood of any function of the parameters, by descents under a penalty on that function."""

import functools
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np

from .._compile.cache import CompiledFunction, load_pointer
from .._compile.likelihood import compile_function
from .._compile.server import Server, callback_memory
from .._compile.whole_sample import set_up_differences
from .._kernels import callback, differences, penalty, task
from .._kernels.newton import FAR
from .._kernels.status import CONVERGED, UNBOUNDED
from .._report import quietly, warn
from ..optimize import find_root
from ._problem import Problem
from ._quantities import Quantity, level_formula
from ._record import Record
from ._sample import Floats, Samples
from ._solve import Solutions, condition, to_user
from ._structure import undo_link
from ._surface import Surface

_MAX_POINTS = 150
_MAX_IMPROVEMENTS = 5
_FARTHEST = 1e14  # First steps, beyond which an end is taken to be infinite.
_FARTHEST_LEVEL = 1e7  # The same along a ridge, where rounding would soon look like a fall.
_BETTER = 1e-6
_LOG_LOGS = -15.0, 3.5  # Of periods over the shortest: from as good as that one, to 1e14 times it.


class _Target(NamedTuple):
    """A compiled function of the standard coefficients, and the map from its values to the user's quantity."""

    function: CompiledFunction
    context: Floats
    report: Callable[[float], float]


class _Point(NamedTuple):
    value: float
    root: float  # The square root of the deviance.
    slope: float  # Of the negative log-likelihood.
    coefficients: Floats


class _Improved(Exception):
    """Carries a better regular optimum out of a walk."""


@functools.cache
def _linear(size: int) -> CompiledFunction:
    return compile_function(lambda *x: sum(a * b for a, b in zip(x[:size], x[size:], strict=True)), size, size)


@functools.lru_cache(maxsize=256)
def _traced(problem: Problem, position: int | None) -> CompiledFunction:
    """An upper quantile; or a coefficient that is not linear in the standard ones, or its reciprocal."""
    size = problem.size

    def function(*x: Any) -> Any:
        if position is not None:
            return problem.orthogonal[1](*x)[position] if problem.orthogonal else 1.0 / x[position]
        values = []
        for predictor in problem.predictors:
            pairs = zip(x[:size][predictor.coefficients], x[size:][predictor.coefficients], strict=True)
            values.append(undo_link(predictor.link, sum(a * b for a, b in pairs)))
        return problem.family.exceeded(x[-1], values)

    return compile_function(function, size, size + 1 if position is None else 0)


class Profiler:
    """``best`` is the optimum that intervals are measured from: the fit's, unless a better one turns up."""

    def __init__(self, record: Record, best: Solutions) -> None:
        self.record, self.problem, self.best = record, record.problem, best
        self.improvements_left = _MAX_IMPROVEMENTS
        self.surface = Surface(
            self.problem, condition(self.problem, Samples.of_equal_size(record.columns)), best.frame[0]
        )

    def ends(self, quantity: Quantity, root: float) -> tuple[float, float]:
        """Where the deviance first reaches ``root`` squared, on each side."""
        if quantity.position is not None and self.problem.held[quantity.position]:
            return (float(self.best.estimates[0, quantity.position]),) * 2
        while True:  # The walker raises only while improvements are left.
            try:
                with self._walker(quantity) as (walker, report):
                    low, high = (walker.end(sign, root) for sign in (-1.0, 1.0))
                break
            except _Improved as improved:
                self.best, self.improvements_left = improved.args[0], self.improvements_left - 1
                start = dict(zip(self.problem.names, self.best.estimates[0].tolist(), strict=True))
                warn(f"profiling found a better maximum, and intervals are now measured from it: refit with {start=}")
        if math.isnan(low) or math.isnan(high):
            warn(f"the profile likelihood of {quantity.name} could not be followed to the end of its interval")
        low, high = report(low), report(high)
        for bound in () if quantity.position is None else self.problem.bounds[:, quantity.position]:
            low, high = (float(bound) if math.isclose(end, bound, rel_tol=1e-10) else end for end in (low, high))
        return (high, low) if report(2.0) < report(1.0) else (low, high)

    def log_periods(self, value: float, estimate: float, columns: Any, root: float) -> tuple[float, float]:
        """The periods whose intervals for the level end at ``value``. The period itself can be infinite."""
        record = self.record
        shortest = -math.log(record.per_year * record.rate)

        def miss(log_log: float, side: int) -> float:
            ends = self.ends(level_formula(record, math.exp(shortest + math.exp(log_log)), columns), root)
            return math.atan(
                record.sign * (ends[side if record.sign > 0.0 else 1 - side] - value) / self.best.frame[0, 1]
            )

        def crossing(side: int, outward: float) -> float:
            inner = min(max(math.log(max(estimate - shortest, 1e-300)), _LOG_LOGS[0]), _LOG_LOGS[1])
            while (found := miss(inner, side) * outward) < 0.0:
                outer = min(max(inner + 0.3 * outward, _LOG_LOGS[0]), _LOG_LOGS[1])
                if outer == inner:
                    break
                if miss(outer, side) * outward >= 0.0:
                    return shortest + math.exp(find_root(miss, (inner, outer), args=(side,), xtol=1e-7).x)
                inner = outer
            return math.nan if math.isnan(found) else math.inf if inner == _LOG_LOGS[1] else shortest + math.exp(inner)

        with quietly():
            return crossing(1, -1.0), crossing(0, 1.0)

    def curve(self, quantity: Quantity, root: float, count: int) -> tuple[Floats, Floats]:
        """Values of the quantity, out to a given root of the deviance, and their profile log-likelihoods."""
        self.ends(quantity, root)  # So that no better optimum is left to be met.
        with self._walker(quantity) as (walker, report):
            points = [walker.origin]
            for sign in (-1.0, 1.0):
                end, point = walker.end(sign, root), walker.origin
                end = end if math.isfinite(end) else walker.origin.value + 10.0 * sign * walker.first_step
                values, step = np.linspace(point.value, end, count // 2 + 1, retstep=True)
                for value in values[1:] if step else ():
                    point = walker.solve(point, value, 0.1 * abs(step)) or point
                    points.append(point)
        curve = np.array(sorted((report(point.value), point.root) for point in points))
        return curve[:, 0], self.best.supremum[0] - 0.5 * curve[:, 1] ** 2

    @contextmanager
    def _walker(self, quantity: Quantity) -> Iterator[tuple["_Walker", Callable[[float], float]]]:
        size = self.problem.size
        with ExitStack() as stack:
            passes, target = stack.enter_context(self.surface.passes()), self._target(quantity, stack)
            context = np.zeros(penalty.SLOPES + size * (1 + size))
            passes[0].bind(passes[2], context[penalty.DERIVATIVES :])
            passes[1].bind(passes[2], context[penalty.VALUE :])
            target.function.bind(target.context, context[penalty.FUNCTION :])
            context[penalty.SIZE] = size
            penalised = load_pointer(penalty.penalised_derivatives), load_pointer(penalty.penalised_value), context
            free = self.surface.descender(passes, polish=2) if self.improvements_left else None
            yield _Walker(self.best, target, context, self.surface.descender(penalised), free), target.report

    def _target(self, quantity: Quantity, stack: ExitStack) -> _Target:
        problem, best, j = self.problem, self.best, quantity.position
        units, origins, maps = (
            best.units[0],
            best.origins[0],
            np.eye(problem.size) if best.maps is None else best.maps[0],
        )
        if (
            j is not None
            and (problem.orthogonal or problem.table[task.UPPER, j] == FAR)
            and np.count_nonzero(maps[j]) == 1
        ):
            if problem.orthogonal:
                return _Target(_traced(problem, j), np.zeros(1), lambda g: g * units[j])
            return _Target(
                _traced(problem, j), np.zeros(1), lambda g: 1.0 / g if g > 1e-12 else math.inf if g == g else g
            )
        if j is not None:
            return _Target(_linear(problem.size), maps[j].copy(), lambda g: g * units[j] + maps[j] @ origins)
        if quantity.probability is not None and quantity.analytic:
            row = np.concatenate([[1.0, *(quantity.columns[i] for i in p.columns)] for p in problem.predictors])
            centre, spread = best.rows[0, task.CENTRE] + (self.record.threshold or 0.0), best.rows[0, task.SPREAD]
            return _Target(
                _traced(problem, None),
                np.r_[row @ maps, quantity.probability],
                lambda g: self.record.sign * (centre + spread * g),
            )

        def value(x: Floats) -> Any:
            with np.errstate(all="ignore"):
                return quantity.of(to_user(problem, best.maps, (x * units + origins)[None])[0], self.record.rate)

        memory, context = callback_memory(problem.size), np.zeros(differences.context_size(problem.size))
        stack.enter_context(Server(value, (), memory))
        spacing = set_up_differences(context, load_pointer(callback.call_python), memory, problem.bounds)
        errors = np.sqrt(np.abs(best.standard_covariance[0].diagonal()))
        spacing[:], context[differences.KEEP_SPACING] = np.where(errors > 0.0, 3e-3 * errors, 0.0), 1.0
        return _Target(load_pointer(differences.by_differences), context, lambda g: g)


class _Walker:
    def __init__(self, best: Solutions, target: _Target, context: Floats, penalised: Any, free: Any) -> None:
        self.target, self.context, self.penalised, self.free = target, context, penalised, free
        self.weight = 1.0 if best.weights is None else float(best.weights[0])
        self.top, start = float(best.supremum[0]), best.standard[0]
        self.bounds = best.problem.bounds
        self.out = np.zeros(len(start) * (1 + len(start)))
        self.origin = _Point(self._value(start), 0.0, 0.0, start)
        if not math.isfinite(self.origin.value):
            raise ValueError("the function is not finite at the estimates")
        gradient = self.out[: len(start)]
        se = math.sqrt(abs(gradient @ best.standard_covariance[0] @ gradient))
        # A ridge or a bound gives no length to go by, and a short step costs little.
        size = abs(self.origin.value)
        self.first_step = se if se > 1e-15 * size else 0.01 * (size if size > 1e-25 else 1.0)

    def _value(self, coefficients: Floats) -> float:
        return self.target.function(coefficients, len(coefficients), self.target.context, self.out)

    def _is_at_bound(self, point: _Point) -> bool:
        return bool(np.isclose(point.coefficients, self.bounds, rtol=1e-9, atol=0.0).any())

    def solve(self, near: _Point, wanted: float, width: float, slope: float | None = None) -> _Point | None:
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
                raise _Improved(other)
        return _Point(value, math.sqrt(2.0 * max(drop, 0.0)), excess / width, coefficients)

    def end(self, sign: float, root: float) -> float:
        """Newton's method on the root of the deviance, inside a bracket once there is one."""
        origin = inner = last = self.origin
        outer: _Point | None = None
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
