"""A safeguarded Newton method for a negative log-likelihood in a box.

A *point* is one run of memory: k parameters, the value, the gradient, the Hessian by rows, and a ``narrow_valley``.
Sets of parameters are bit masks. A bounded parameter moves on the scale of its logarithm or its log-odds, so no step
leaves the box; one that is on a bound stays there.
"""

import math
from typing import NamedTuple

import numpy as np

from ..core.jit import EPSILON, IntPointer, Pointer, inline, kernel, out_of_line, short_loops
from ..core.pointers import call, copy, is_set, shift
from ..core.status import CONVERGED, MAX_EVALS, NOT_FINITE, STALLED
from ..linalg import ldl

# An upper bound that stands for infinity, where the model has a limit such as the normal for Student's t.
FAR = 1e30
TOUCHING = 1e-100  # As good as on a bound of zero.

# Ways to end that are not statuses: heading for a bound, falling ever more slowly, level without proof, in the
# basin of an optimum that is already known, and too slow to catch up with one.
PRESSED, CREEPING, LEVEL, JOINED, HOPELESS = -1, -2, -3, -4, -5
PATIENT = -1  # The mask that rules out the first two. Its sign bit is the one for creeping.

# The tally of one task. Descents that were STARTED have found KNOWN regular optima, with DISTINCT values. The present
# one may join the first JOINABLE of them, and a STEP_LIMIT other than zero cuts it short.
SAFEGUARDS, PRESSED_PARAMETER, STARTED, KNOWN, DISTINCT, JOINABLE, STEP_LIMIT = range(7)
TALLY_SIZE = 7
MOST_KNOWN = 12

_MAX_STEPS = 200
_MAX_CUTS = 25
_SURE_DECREMENT = 1e-11
_FAST_DECREMENT = 1e-5
_DAMPING = 0.1
_IMPLAUSIBLE_FALL = 0.3  # A decrement for each observation. No quadratic model holds so far.
_JOINING = 0.25  # The most that a step may leave of the squared distance to a known optimum.
_REVIEW = 5  # Steps between looks at a descent's progress.
_REVIEWS_AHEAD = 20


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
    return 3 + size * (2 + size)


@inline
def workspace_size(size: int) -> int:
    return point_size(size) + size * (3 + size) + MOST_KNOWN * (size + 1)


@inline
def known_optimum(model: Likelihood, number: int) -> Pointer:
    """Its parameters, then its value."""
    size = model.size
    return shift(model.work, point_size(size) + size * (3 + size) + number * (size + 1))


@inline
def hessian_of(point: Pointer, size: int) -> Pointer:
    return shift(point, 2 * size + 1)


@inline
def narrow_valley(point: Pointer, size: int) -> Pointer:
    """A parameter whose profile has a curvature too slight for the Hessian's digits, then that curvature or zero."""
    return shift(point, 1 + size * (2 + size))


@inline
def last_step(model: Likelihood) -> Pointer:
    """The latest Newton step, to be subtracted. Its factors follow."""
    return shift(model.work, point_size(model.size))


@inline
def has(mask: int, j: int) -> bool:
    return (mask >> j) & 1 != 0


@inline
def count_members(mask: int, size: int) -> int:
    count = 0
    for j in range(size):
        count += has(mask, j)
    return count


@inline
def is_on_bound(x: float, low: float, high: float) -> bool:
    return min(x - low, high - x) <= TOUCHING + 2.0 * EPSILON * abs(x)


@inline
def is_idle(point: Pointer, size: int, j: int) -> bool:
    """Whether parameter j has no effect at all here, like the slope of a redundant covariate."""
    return point[size + 1 + j] == 0.0 and hessian_of(point, size)[j * size + j] == 0.0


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
    narrow_valley(point, size)[1] = 0.0
    total = point[size] = call(model.derivatives, point, model.n, model.sample, shift(point, size + 1))
    for j in range(size):
        if not (has(held, j) or is_on_bound(point[j], model.lower[j], model.upper[j])):
            total += hessian_of(point, size)[j * size + j] + point[size + 1 + j]
    return abs(total) < np.inf


@kernel
def direction(model: Likelihood, point: Pointer, held: int, damping: float) -> tuple[float, float]:
    """Set ``last_step``. Returns its decrement and the Hessian's least pivot ratio, zero unless it is definite.

    ``damping`` adds that multiple of each curvature's size to it (Marquardt, 1963).
    """
    out_of_line()
    short_loops()
    size = model.size
    step = last_step(model)
    factors = shift(step, size)
    copy(hessian_of(point, size), factors, size * size)
    most = 8.0 * (model.n + abs(point[size]))
    for j in range(size):
        if has(held, j) or is_on_bound(point[j], model.lower[j], model.upper[j]) or is_idle(point, size, j):
            for i in range(size):
                factors[i * size + j] = factors[j * size + i] = 0.0
            factors[j * size + j], step[j] = 1.0, 0.0
        else:
            below, above = closeness(point[j], model.lower[j], model.upper[j])
            step[j] = slope = point[size + 1 + j]
            curvature = factors[j * size + j] + slope * (below - above)
            if damping:
                curvature += damping * max(abs(curvature), slope * slope / model.n)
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
def _damp(model: Likelihood, point: Pointer, held: int, damping: float) -> tuple[float, float]:
    """Set a damped step, with twice the damping that makes the Hessian definite. Returns its decrement and damping."""
    for _ in range(12):
        if direction(model, point, held, 0.5 * damping)[1] > 0.0:
            break
        damping *= 2.0
    else:
        damping = 0.0  # No amount would do, so the line search must manage with the modified factors.
    return direction(model, point, held, damping)[0], damping


@kernel
def advance(model: Likelihood, point: Pointer, length: float, target: Pointer) -> None:
    """The parameters that a multiple of ``last_step`` leads to."""
    short_loops()
    step = last_step(model)
    for j in range(model.size):
        target[j] = moved(point[j], -length * step[j], model.lower[j], model.upper[j])


@kernel
def _leads_to(model: Likelihood, point: Pointer, held: int, decrement: float, optimum: Pointer) -> bool:
    """Whether ``last_step`` covers most of the way to ``optimum``, over ground that looks convex.

    Distances are measured by the Hessian, on the scale on which the parameters move.
    """
    out_of_line()
    short_loops()
    size = model.size
    gradient, gap = shift(point, size + 1), shift(last_step(model), size * (2 + size))
    slope = distance = 0.0
    for j in range(size):
        x, target, low, high = point[j], optimum[j], model.lower[j], model.upper[j]
        below, above = closeness(x, low, high)
        gap[j] = 0.0 if has(held, j) else x - target
        if gap[j] != 0.0 and below + above > 0.0:
            gap[j] = math.log((1.0 + gap[j] * above) / (1.0 - gap[j] * below)) / (below + above)
            distance += gradient[j] * (below - above) * gap[j] ** 2
        if gap[j] != 0.0:
            slope += gradient[j] * gap[j]
            for i in range(j + 1):
                bend = hessian_of(point, size)[j * size + i] * gap[i] * gap[j] if gap[i] != 0.0 else 0.0
                distance += bend if i == j else 2.0 * bend
    fall, miss = point[size] - optimum[size], decrement - 2.0 * slope + distance
    # A quadratic falls by half its slope, and any convex function by less than the whole.
    return 0.2 * slope < fall < 0.9 * slope and miss < _JOINING * distance < np.inf


@inline
def _is_hopeless(model: Likelihood, value: float, reviewed: float) -> bool:
    """Whether a known optimum would stay out of reach, even if the value kept falling as it has since its review."""
    reachable = value - _REVIEWS_AHEAD * (reviewed - value) - 1.0
    lowest = np.inf
    for number in range(model.tally[JOINABLE]):
        lowest = min(lowest, known_optimum(model, number)[model.size])
    return lowest < reachable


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
    reviewed = np.inf
    for steps in range(model.tally[STEP_LIMIT] or _MAX_STEPS):
        decrement, least = direction(model, point, held, 0.0)
        for number in range(model.tally[JOINABLE] if least > 0.0 else 0):
            if _leads_to(model, point, held, decrement, known_optimum(model, number)):
                return JOINED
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

        if steps % _REVIEW == 0:
            is_converging = least > 0.0 and decrement < 0.1 * previous
            if steps > _REVIEW and not is_converging and _is_hopeless(model, point[size], reviewed):
                return HOPELESS
            reviewed = point[size]

        # Far from an optimum, a step that fails is turned toward the gradient rather than only shortened.
        damping = _DAMPING if least == 0.0 and decrement > 1.0 else 0.0
        may_damp = damping > 0.0 or decrement > 1.0 + _IMPLAUSIBLE_FALL * model.n
        noise, promised = rounding(model, point[size]), decrement
        for cuts in range(_MAX_CUTS + 1):
            if cuts == _MAX_CUTS or is_set(model.stop):
                return LEVEL if small else STALLED
            if damping and cuts < 3:
                promised, damping = _damp(model, point, held, damping)
                length = 1.0
            advance(model, point, length, trial)
            if evaluate(model, trial, held):
                rise = trial[size] - point[size]
                if rise <= noise - 1e-4 * length * promised:
                    break
                # Terms that cancel can hide a fall that the slopes still show (Hager and Zhang, 2005).
                if (
                    settled
                    and max(rise, decrement) < 1e6 * noise
                    and abs(_descent(trial, size, step)) < 0.1 * decrement
                ):
                    break
            length *= 0.5 if cuts < 3 else 0.2
            if may_damp:
                damping = max(4.0 * damping, _DAMPING)
        copy(trial, point, point_size(size))
        previous = decrement if length == 1.0 and not damping else -1.0
        model.tally[SAFEGUARDS] += not (least > 0.0 and length == 1.0 and not damping)
    return MAX_EVALS


@kernel
def profile_slopes(
    model: Likelihood, point: Pointer, held: int, parameter: int, tangent: Pointer
) -> tuple[float, float]:
    """First and second derivatives of the profile in one of the ``held`` parameters, where ``newton`` converged.

    ``tangent`` receives the rate at which the best parameters change along the profile.
    """
    size = model.size
    row = shift(hessian_of(point, size), parameter * size)
    for j in range(size):
        tangent[j] = 0.0 if has(held, j) else -row[j]
    ldl.solve(shift(last_step(model), size), size, tangent)
    tangent[parameter] = 1.0
    slope = curvature = 0.0
    for j in range(size):
        if tangent[j] != 0.0:
            slope += tangent[j] * point[size + 1 + j]
            curvature += tangent[j] * row[j]
    return slope, curvature
