"""A safeguarded Newton method for a negative log-likelihood in a box.

A *point* is one run of memory: k parameters, the value, the gradient, and the Hessian by rows. Sets of
parameters are bit masks. A bounded parameter moves on the scale of its logarithm or its log-odds, so no step
leaves the box; one that is on a bound stays there.
"""

import math
from typing import NamedTuple

import numpy as np

from . import ldl
from .jit import EPSILON, IntPointer, Pointer, inline, kernel, out_of_line, short_loops
from .pointers import call, copy, is_set, shift
from .status import CONVERGED, MAX_EVALS, NOT_FINITE, STALLED

# An upper bound that stands for infinity, where the model has a limit such as the normal for Student's t.
FAR = 1e30
TOUCHING = 1e-100  # As good as on a bound of zero.

# Ways to end that are not statuses: heading for a bound, falling ever more slowly, and level without proof.
PRESSED, CREEPING, LEVEL = -1, -2, -3
PATIENT = -1  # The mask that rules out the first two. Its sign bit is the one for creeping.

PASSES, SAFEGUARDS, PRESSED_PARAMETER = range(3)
TALLY_SIZE = 3

_MAX_STEPS = 200
_MAX_CUTS = 25
_SURE_DECREMENT = 1e-11
_FAST_DECREMENT = 1e-5


class Likelihood(NamedTuple):
    """A sample with the compiled passes over it, the parameters' bounds, and working memory."""

    derivatives: Pointer
    value: Pointer
    sample: Pointer
    n: int
    size: int
    lower: Pointer
    upper: Pointer
    noise: float  # The relative error of the Hessian.
    stop: IntPointer
    tally: IntPointer
    work: Pointer


@inline
def point_size(size: int) -> int:
    return 1 + size * (2 + size)


@inline
def workspace_size(size: int) -> int:
    return point_size(size) + size * (2 + size)


@inline
def hessian_of(point: Pointer, size: int) -> Pointer:
    return shift(point, 2 * size + 1)


@inline
def last_step(model: Likelihood) -> Pointer:
    """The latest Newton step, to be subtracted. Its factors follow."""
    return shift(model.work, point_size(model.size))


@inline
def has(mask: int, j: int) -> bool:
    return (mask >> j) & 1 != 0


@inline
def is_on_bound(x: float, low: float, high: float) -> bool:
    return min(x - low, high - x) <= TOUCHING + 2.0 * EPSILON * abs(x)


@inline
def closeness(x: float, low: float, high: float) -> tuple[float, float]:
    """The reciprocal distances to the bounds."""
    return 1.0 / (x - low), 1.0 / (high - x) if high != FAR else 0.0


@kernel
def moved(x: float, change: float, low: float, high: float) -> float:
    """``x`` after a step that is ``change`` to first order, and t on the scale of the log-odds.

    The odds grow by exp(asinh(t)). That is exp(t) to second order, which keeps convergence quadratic, but it
    costs less and damps long steps.
    """
    out_of_line()
    below, above = closeness(x, low, high)
    t = abs(change) * (below + above)
    if not 0.0 < t < np.inf:
        return x + change
    growth = t + t * t / (1.0 + math.sqrt(1.0 + t * t))
    distance = growth / (below + above + growth * (above if change > 0.0 else below))
    return min(x + math.copysign(distance, change), high)


@inline
def rounding(model: Likelihood, value: float) -> float:
    return 1e-13 * (abs(value) + model.n)


@kernel
def value_at(model: Likelihood, parameters: Pointer) -> float:
    """Infinity stands for any value that is not finite."""
    out_of_line()
    value = call(model.value, parameters, model.n, model.sample, model.work)
    return value if abs(value) < np.inf else np.inf


@kernel
def evaluate(model: Likelihood, point: Pointer, held: int) -> bool:
    """Fill in a point from its parameters, and say whether it is feasible."""
    out_of_line()
    short_loops()
    size = model.size
    model.tally[PASSES] += 1
    total = point[size] = call(model.derivatives, point, model.n, model.sample, shift(point, size + 1))
    for j in range(size):
        if not (has(held, j) or is_on_bound(point[j], model.lower[j], model.upper[j])):
            total += hessian_of(point, size)[j * size + j] + point[size + 1 + j]
    return abs(total) < np.inf


@kernel
def direction(model: Likelihood, point: Pointer, held: int) -> tuple[float, float]:
    """Set ``last_step``. Returns its decrement and the Hessian's least pivot ratio, zero unless it is definite."""
    out_of_line()
    short_loops()
    size = model.size
    step = last_step(model)
    factors = shift(step, size)
    copy(hessian_of(point, size), factors, size * size)
    most = 8.0 * (model.n + abs(point[size]))
    for j in range(size):
        if has(held, j) or is_on_bound(point[j], model.lower[j], model.upper[j]):
            for i in range(size):
                factors[i * size + j] = factors[j * size + i] = 0.0
            factors[j * size + j], step[j] = 1.0, 0.0
        else:
            below, above = closeness(point[j], model.lower[j], model.upper[j])
            step[j] = slope = point[size + 1 + j]
            curvature = factors[j * size + j] + slope * (below - above)
            # Where there is no curvature, a step is kept from promising more than the value could fall.
            factors[j * size + j] = curvature if abs(curvature) * most >= slope * slope else -slope * slope / most
    least = ldl.factor(factors, size, factors)
    ldl.solve(factors, size, step)
    return _descent(point, size, step), least


@inline
def _descent(point: Pointer, size: int, step: Pointer) -> float:
    total = 0.0
    for j in range(size):
        total += step[j] * point[size + 1 + j] if step[j] != 0.0 else 0.0
    return total


@kernel
def advance(model: Likelihood, point: Pointer, length: float, target: Pointer) -> None:
    """The parameters that a multiple of ``last_step`` leads to."""
    short_loops()
    step = last_step(model)
    for j in range(model.size):
        target[j] = moved(point[j], -length * step[j], model.lower[j], model.upper[j])


@kernel
def newton(model: Likelihood, point: Pointer, held: int, patient: int, tolerance: float) -> int:
    """Descend from the parameters in ``point``, with those ``held`` kept as they are.

    ``CONVERGED`` means a positive definite Hessian and a decrement g' H^-1 g, twice the distance to the
    minimum in log-likelihood, that is below ``tolerance``. Or else the pivots have settled, which they do
    not on a ridge or an asymptote, and the decrement is at rounding level, or is below 1e-5 and falling
    quadratically. The point's derivatives are those from before the last step.
    """
    out_of_line()
    short_loops()
    size, trial, step = model.size, model.work, last_step(model)
    factors, pivots = shift(step, size), shift(step, size * (1 + size))
    if not evaluate(model, point, held):
        return NOT_FINITE
    previous, creeping, level = -1.0, 0, 0  # The last decrement, if its step was taken in full.
    for _ in range(_MAX_STEPS):
        decrement, least = direction(model, point, held)
        length, grain, settled, pressed = 1.0, 0.0, previous >= 0.0 and least > model.noise, False
        for j in range(size):
            pivot = factors[j * size + j]
            settled &= 0.6 * pivots[j] < pivot < 1.6 * pivots[j]
            pivots[j] = pivot
            if step[j] != 0.0:
                grain += abs(hessian_of(point, size)[j * size + j]) * (EPSILON * point[j]) ** 2
                below, above = closeness(point[j], model.lower[j], model.upper[j])
                log_step = abs(step[j]) * (below + above)
                length = min(length, 30.0 / log_step)
                settled &= log_step < 0.1
                ahead = below if step[j] > 0.0 or model.upper[j] == FAR else above
                if abs(step[j]) * ahead > 0.4 and not has(patient, j):
                    pressed, model.tally[PRESSED_PARAMETER] = True, j
        # The parameters' own rounding sets a floor. Where that spans standard errors, this is a spike.
        small = decrement < max(_SURE_DECREMENT, 0.01 * model.noise) + grain and grain < 0.1
        quadratic = decrement < _FAST_DECREMENT and decrement < previous * min(abs(previous), 0.01)
        if least > 0.0 and length == 1.0 and (decrement < tolerance or (settled and (small or quadratic))):
            advance(model, point, 1.0, point)
            point[size] -= 0.5 * decrement
            return CONVERGED
        creeping = creeping + 1 if 0.15 * previous < decrement < 0.75 * previous else 0
        level += small
        if pressed and decrement < 1.0:
            return PRESSED
        if creeping >= 5 and decrement < _FAST_DECREMENT and patient >= 0:
            return CREEPING
        if level > 3:
            return LEVEL

        noise = rounding(model, point[size])
        for cuts in range(_MAX_CUTS + 1):
            if cuts == _MAX_CUTS or is_set(model.stop):
                return LEVEL if small else STALLED
            advance(model, point, length, trial)
            if evaluate(model, trial, held):
                rise = trial[size] - point[size]
                if rise <= noise - 1e-4 * length * decrement:
                    break
                # Terms that cancel can hide a fall that the slopes still show (Hager and Zhang, 2005).
                if (
                    settled
                    and max(rise, decrement) < 1e6 * noise
                    and abs(_descent(trial, size, step)) < 0.1 * decrement
                ):
                    break
            length *= 0.5 if cuts < 3 else 0.2
        copy(trial, point, point_size(size))
        previous = decrement if length == 1.0 else -1.0
        model.tally[SAFEGUARDS] += not (least > 0.0 and length == 1.0)
    return MAX_EVALS


@kernel
def profile_slopes(model: Likelihood, point: Pointer, held: int, tangent: Pointer) -> tuple[float, float]:
    """First and second derivatives of the profile in one parameter, where ``newton`` converged with it held.

    ``tangent`` receives the rate at which the best parameters change along the profile.
    """
    size = model.size
    row = shift(hessian_of(point, size), held * size)
    for j in range(size):
        tangent[j] = 0.0 if j == held else -row[j]
    ldl.solve(shift(last_step(model), size), size, tangent)
    tangent[held] = 1.0
    slope = curvature = 0.0
    for j in range(size):
        slope += tangent[j] * point[size + 1 + j]
        curvature += tangent[j] * row[j]
    return slope, curvature
