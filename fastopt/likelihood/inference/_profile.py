"""Profile likelihood of any function of the parameters, by descents under a penalty on that function."""

import functools
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from ..._compile.bind.server import Server, callback_memory
from ..._compile.cache import CompiledFunction, load_pointer
from ..._compile.codegen.likelihood import compile_function
from ..._compile.codegen.whole_sample import set_up_differences
from ..._kernels import differences
from ..._kernels.core import callback
from ..._kernels.likelihood import penalty, task
from ..._kernels.likelihood.newton import FAR
from ..._report import quietly, warn
from ...optimize import find_root
from ..data._record import Record
from ..data._sample import Floats, Samples
from ..search._problem import Problem
from ..search._solve import Solutions, condition, to_user
from ..search._structure import undo_link
from ..search._surface import Passes, Surface
from ._profile_walk import Improved, Target, Walker, end_over_rates
from ._quantities import Quantity, level_formula

_MAX_IMPROVEMENTS = 5
_LOG_LOGS = -15.0, 3.5  # Of periods over the shortest: from as good as that one, to 1e14 times it.
_HOPELESS = 1000.0  # A fall in the log-likelihood that is far beyond the end of any interval.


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
                with self._walks(quantity) as (new_walker, target):
                    low, high = (self._end(quantity, new_walker, target, sign, root) for sign in (-1.0, 1.0))
                break
            except Improved as improved:
                self.best, self.improvements_left = improved.args[0], self.improvements_left - 1
                start = dict(zip(self.problem.names, self.best.estimates[0].tolist(), strict=True))
                warn(f"profiling found a better maximum, and intervals are now measured from it: refit with {start=}")
        if math.isnan(low) or math.isnan(high):
            warn(f"the profile likelihood of {quantity.name} could not be followed to the end of its interval")
        report = target.report
        low, high = report(low), report(high)
        for bound in () if quantity.position is None else self.problem.bounds[:, quantity.position]:
            low, high = (float(bound) if math.isclose(end, bound, rel_tol=1e-10) else end for end in (low, high))
        return (high, low) if report(2.0) < report(1.0) else (low, high)

    def log_periods(self, value: float, estimate: float, columns: Any, root: float) -> tuple[float, float]:
        """The periods whose intervals for the level end at ``value``. The period itself can be infinite."""
        record = self.record
        # No period is shorter than that of the threshold at the highest rate in the rate's own interval.
        highest_rate = min(record.rate * math.exp(root / math.sqrt(record.total_weight)), 1.0)
        shortest = -math.log(record.per_year * highest_rate)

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
        with self._walks(quantity) as (new_walker, target):
            walker = new_walker()
            points = [walker.origin]
            for sign in (-1.0, 1.0):
                end, point = walker.end(sign, root), walker.origin
                end = end if math.isfinite(end) else walker.origin.value + 10.0 * sign * walker.first_step
                values, step = np.linspace(point.value, end, count // 2 + 1, retstep=True)
                for value in values[1:] if step else ():
                    point = walker.solve(point, value, 0.1 * abs(step)) or point
                    points.append(point)
        curve = np.array(sorted((target.report(point.value), point.root) for point in points))
        return curve[:, 0], self.best.supremum[0] - 0.5 * curve[:, 1] ** 2

    def _end(
        self, quantity: Quantity, new_walker: Callable[[], Walker], target: Target, sign: float, root: float
    ) -> float:
        record = self.record
        if quantity.probability is None or record.rate == 1.0:
            return new_walker().end(sign, root)

        def end_at(probability: float, own_root: float) -> float:
            target.context[-1] = probability
            return new_walker().end(sign, own_root)

        draws = 1.0 / (quantity.probability * record.rate)
        return end_over_rates(end_at, record.total_weight, record.weight_present, draws, sign, root)

    @contextmanager
    def _walks(self, quantity: Quantity) -> Iterator[tuple[Callable[[], Walker], Target]]:
        """A maker of walkers, each of which starts from the target as it then is; and that target."""
        size = self.problem.size
        with ExitStack() as stack:
            passes = stack.enter_context(self.surface.passes())
            target = self._target(quantity, passes, stack)
            context = np.zeros(penalty.SLOPES + size * (1 + size))
            passes[0].bind(passes[2], context[penalty.DERIVATIVES :])
            passes[1].bind(passes[2], context[penalty.VALUE :])
            target.function.bind(target.context, context[penalty.FUNCTION :])
            context[penalty.SIZE] = size
            penalised = load_pointer(penalty.penalised_derivatives), load_pointer(penalty.penalised_value), context
            free = self.surface.descender(passes, polish=2) if self.improvements_left else None
            yield functools.partial(Walker, self.best, target, context, self.surface.descender(penalised), free), target

    def _target(self, quantity: Quantity, passes: Passes, stack: ExitStack) -> Target:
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
                return Target(_traced(problem, j), np.zeros(1), lambda g: g * units[j])
            return Target(
                _traced(problem, j), np.zeros(1), lambda g: 1.0 / g if g > 1e-12 else math.inf if g == g else g
            )
        if j is not None:
            return Target(_linear(problem.size), maps[j].copy(), lambda g: g * units[j] + maps[j] @ origins)
        if quantity.probability is not None and quantity.analytic:
            row = np.concatenate([[1.0, *(quantity.columns[i] for i in p.columns)] for p in problem.predictors])
            centre, spread = best.rows[0, task.CENTRE] + (self.record.threshold or 0.0), best.rows[0, task.SPREAD]
            return Target(
                _traced(problem, None),
                np.r_[row @ maps, quantity.probability],
                lambda g: self.record.sign * (centre + spread * g),
            )
        return self._python_target(quantity, passes, stack)

    def _python_target(self, quantity: Quantity, passes: Passes, stack: ExitStack) -> Target:
        """A function that is called back and differenced, and only where the data do not rule the parameters out.

        A descent tries bounds and makes long trial steps, such as to a scale of zero, where the function may be
        undefined. The likelihood rejects those points whatever the function's value is.
        """
        problem, best, rate = self.problem, self.best, self.record.rate
        units, origins, (lower, upper) = best.units[0], best.origins[0], problem.bounds
        memory, context = callback_memory(problem.size), np.zeros(differences.context_size(problem.size))
        spacing = set_up_differences(context, load_pointer(callback.call_python), memory, problem.bounds)
        errors = np.sqrt(np.abs(best.standard_covariance[0].diagonal()))
        spacing[:], context[differences.KEEP_SPACING] = np.where(errors > 0.0, 3e-3 * errors, 0.0), 1.0
        accepted, scratch = best.standard[0].copy(), np.zeros(problem.size * (1 + problem.size))

        def cost(x: Floats) -> float:
            return passes[1](x, self.surface.n, passes[2], scratch)

        weight = 1.0 if best.weights is None else best.weights[0]
        ceiling = self.surface.frame[0] + (_HOPELESS - best.supremum[0]) / weight

        def value(x: Floats) -> Any:
            # The points of a difference formula are taken on the word of its centre, which saves a pass for each.
            if not ((abs(x - accepted) <= 2.5 * spacing) & ((x == accepted) | ((lower < x) & (x < upper)))).all():
                if not -math.inf < cost(x) < ceiling:
                    return math.nan
                accepted[:] = x
            with np.errstate(all="ignore"):
                return quantity.of(to_user(problem, best.maps, (x * units + origins)[None])[0], rate)

        stack.enter_context(Server(value, (), memory))
        return Target(load_pointer(differences.by_differences), context, lambda g: g)
