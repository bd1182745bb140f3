"""Levenberg-Marquardt in a scaled trust region (More, 1978), with bounds."""

import math

import numpy as np

from ..core.jit import EPSILON, Pointer, inline, kernel, out_of_line, short_loops
from ..core.objective import clip, irregular
from ..core.pointers import copy
from ..core.status import BOUNDARY, CONVERGED, FLAT, MAX_EVALS, NOT_FINITE, STALLED
from ..linalg import ldl
from .linearise import linearise
from .loss import loss_at
from .state import (
    APPROXIMATE,
    CALLS,
    CENTRAL,
    DAMPED,
    DEPENDENT,
    EARLIER,
    FACTORS,
    FEWEST_DEPENDENT,
    FREE,
    GRAM,
    LARGEST,
    LAST_VARIANCE,
    LOWER,
    MAGNITUDE,
    METRIC,
    NEWTON,
    PRECISION,
    PRESENT,
    PROJECTION,
    RESOLVES,
    SCRATCH,
    SLOPE,
    START,
    STEP,
    STEPS,
    TERMS,
    THRESHOLD,
    TOLERANCE,
    UPPER,
    Curve,
    matrix,
    vector,
)

_ACCURACY = 1e-8  # A share of each parameter or, if that is larger, of its standard error.
# Outcomes that need a closer look before they become a status: a stationary point at which a parameter has lost its
# effect, and a search in which one keeps growing or shrinking.
NO_EFFECT, DRIFTING = -1, -2
_FIRST_REVIEW = 10  # The path is reviewed after this many steps, and whenever their number has doubled.
DRIFT = 1.3  # The factor by which a drifting parameter has changed since the last review.
_CRAWL = 1e-4  # A search that gained only this share of a step's promise since the last review is stuck at a kink.
_NEARLY_DEPENDENT = 1e-10  # A pivot ratio that the error of forward differences could produce.


@inline
def _gauss_newton(curve: Curve) -> float:
    """Fill NEWTON, and return the gain that it promises."""
    size, factors, newton, gain = curve.size, matrix(curve, FACTORS), vector(curve, NEWTON), 0.0
    for back in range(size):
        i = size - 1 - back
        entry = vector(curve, PROJECTION)[i]
        gain += entry * entry / factors[i * size + i] if entry else 0.0
        for j in range(i + 1, size):
            entry -= factors[j * size + i] * newton[j]
        newton[i] = entry
    return gain


@inline
def _length(curve: Curve, step: Pointer) -> float:
    total = 0.0
    for j in range(curve.size):
        total += vector(curve, METRIC)[j] * step[j] * step[j]
    return math.sqrt(total)


@kernel
def _damped_step(curve: Curve, radius: float, damping: float) -> float:
    """Fill STEP, at about the length ``radius``. Takes a guess at the damping, and returns the one used."""
    out_of_line()
    short_loops()
    size, damped, gram, free = curve.size, matrix(curve, DAMPED), matrix(curve, GRAM), vector(curve, FREE)
    step, scratch, metric = vector(curve, STEP), vector(curve, SCRATCH), vector(curve, METRIC)
    low = high = 0.0
    for j in range(size):
        high += free[j] * vector(curve, SLOPE)[j] ** 2 / metric[j]
    high = math.sqrt(high) / radius
    for _ in range(12):
        damping = damping if low < damping < high else max(1e-3 * high, math.sqrt(low * high))
        for i in range(size):
            for j in range(i):
                damped[i * size + j] = gram[i * size + j] * free[i] * free[j]
            damped[i * size + i] = gram[i * size + i] * (1.0 + 4e-12) + damping * metric[i]
            step[i] = vector(curve, SLOPE)[i] * free[i]
        ldl.factor(damped, size, damped)
        ldl.solve(damped, size, step)
        length = _length(curve, step)
        if not abs(length - radius) > 0.1 * radius:
            break
        low, high = (damping, high) if length > radius else (low, damping)
        for j in range(size):
            scratch[j] = metric[j] * step[j]
        ldl.solve(damped, size, scratch)
        rate = 0.0
        for j in range(size):
            rate += scratch[j] * metric[j] * step[j]
        damping += (length - radius) / radius * length * length / rate
    return damping


@inline
def _predicted_gain(curve: Curve, step: Pointer) -> float:
    gain = 0.0
    for i in range(curve.size):
        pull = 2.0 * vector(curve, SLOPE)[i]
        for j in range(curve.size):
            pull -= matrix(curve, GRAM)[i * curve.size + j] * step[j]
        gain += pull * step[i]
    return gain


@inline
def has_no_effect(curve: Curve, point: Pointer, j: int) -> bool:
    """Whether doubling a free parameter would change the curve by little more than its rounding."""
    size = max(abs(point[j]), abs(vector(curve, START)[j]), 1.0)
    effect = math.sqrt(matrix(curve, GRAM)[j * curve.size + j]) * size
    return vector(curve, FREE)[j] != 0.0 and effect <= 100.0 * _blur(curve)


@inline
def _blur(curve: Curve) -> float:
    """A bound on the norm of the curve's rounding errors."""
    return 8.0 * curve.work[PRECISION] * curve.work[TERMS]


@kernel
def verdict(curve: Curve, point: Pointer, loss: float) -> int:
    """The outcome at a stationary point."""
    out_of_line()
    short_loops()
    status = FLAT if curve.work[DEPENDENT] else CONVERGED
    for j in range(curve.size):
        if has_no_effect(curve, point, j):
            held = False
            for k in range(curve.size):  # An amplitude held at zero leaves its peak's position open.
                held |= not vector(curve, FREE)[k] and point[k] == 0.0
            if not (held or math.sqrt(loss) <= 100.0 * _blur(curve)):
                return NO_EFFECT
            status = FLAT
        low, high = vector(curve, LOWER)[j], vector(curve, UPPER)[j]
        if status == CONVERGED and low < high and point[j] in (low, high):
            status = BOUNDARY
    return status


@inline
def _count_nearly_dependent(curve: Curve) -> int:
    count = 0
    for j in range(curve.size):
        inflation = matrix(curve, FACTORS)[j * curve.size + j] * matrix(curve, GRAM)[j * curve.size + j]
        count += vector(curve, FREE)[j] != 0.0 and not 0.0 < inflation < 1.0 / _NEARLY_DEPENDENT
    return count


@inline
def is_redundant(curve: Curve) -> bool:
    """Whether the dependent columns were so all along the path, which makes them a property of the model."""
    return 0.0 < curve.work[DEPENDENT] <= curve.work[FEWEST_DEPENDENT]


@inline
def _is_drifting(curve: Curve, point: Pointer) -> bool:
    drifts = False
    for j in range(curve.size):
        ratio = point[j] / vector(curve, EARLIER)[j]
        drifts |= ratio > DRIFT or 0.0 < ratio < 1.0 / DRIFT
    return drifts and not is_redundant(curve)


@kernel
def marquardt(
    curve: Curve, point: Pointer, reach: float, relative: bool, limit: float, fresh: bool, reviews: bool
) -> tuple[int, float]:
    """Move ``point`` until it is stationary, or the evaluations reach ``limit``. Returns the outcome and loss.

    The first step is at most ``reach`` times the parameters. Steps are measured by their effect on the curve or, if
    ``relative``, against the parameters. Unless ``fresh``, this continues a fit whose threshold has changed.
    If it ``reviews`` its path, it stops where that crawls or drifts. A drift is from the point EARLIER.
    """
    out_of_line()
    short_loops()
    size, work, trial = curve.size, curve.work, vector(curve, SCRATCH)
    newton, step, metric, largest = (
        vector(curve, NEWTON),
        vector(curve, STEP),
        vector(curve, METRIC),
        vector(curve, LARGEST),
    )
    lower, upper, gram = vector(curve, LOWER), vector(curve, UPPER), matrix(curve, GRAM)
    for j in range(size):
        largest[j] = 0.0 if fresh or not work[APPROXIMATE] else gram[j * size + j]
    work[CENTRAL], loss = not fresh, loss_at(curve, point)
    if loss == np.inf:
        return NOT_FINITE, loss
    radius, damping, last_gain, nudged, first, doubts = 0.0, 0.0, 0.0, not fresh, fresh, 0
    reviewed_loss = np.inf
    if reviews:
        copy(point, vector(curve, EARLIER), size)
    while True:
        dependent, first = linearise(curve, point, first), False
        if dependent < 0:
            return STALLED, loss
        gain, variance = _gauss_newton(curve), loss / max(work[PRESENT] - size, 1.0)
        # The steps shrink at a steady rate, which tells how much error the next one leaves.
        rate = clip(9.0 * gain / last_gain, 1e-4, 1.0) if gain < last_gain else 1.0
        terms, small, tiny = work[MAGNITUDE], True, True
        for j in range(size):
            metric[j] = (
                1.0 / (max(abs(point[j]), 0.1 * abs(vector(curve, START)[j])) or 1.0) ** 2
                if relative
                else largest[j] or 1.0
            )
            terms += math.sqrt(gram[j * size + j]) * abs(point[j])
            small &= rate * newton[j] ** 2 <= _ACCURACY**2 * max(point[j] ** 2, variance / (largest[j] or 1.0))
            tiny &= abs(newton[j]) <= 8.0 * EPSILON * abs(point[j])
        work[TERMS] = terms
        blur = _blur(curve)
        noise = blur * (blur + min(math.sqrt(loss), work[THRESHOLD] * math.sqrt(work[PRESENT]) or np.inf))
        work[LAST_VARIANCE], work[TOLERANCE], work[DEPENDENT] = variance, 1e-7 * variance + 10.0 * noise, dependent
        if reviews and work[FEWEST_DEPENDENT]:
            work[FEWEST_DEPENDENT] = min(work[FEWEST_DEPENDENT], _count_nearly_dependent(curve))
        accurate = work[CENTRAL] != 0.0 or not work[APPROXIMATE]
        settled = (small and gain <= 1e-6 * variance) or tiny or gain <= 0.01 * blur * blur
        if settled and nudged and accurate:
            for j in range(size):
                point[j] = clip(point[j] + newton[j], lower[j], upper[j])
            return verdict(curve, point, loss), max(loss - gain, 0.0)
        work[CENTRAL] = work[CENTRAL] != 0.0 or settled or gain <= 1e-3 * variance
        radius = radius or reach * max(_length(curve, point), math.sqrt(size if relative else loss))
        # Close to the minimum, rounding hides the gain in the loss, and only the steps can be believed.
        doubts += gain <= 10.0 * noise and not gain < 0.9 * last_gain
        last_gain, moved = gain, False
        while not moved and doubts < 4 and work[CALLS] < limit:
            length = _length(curve, newton)
            plain, expected = length <= 1.1 * radius, gain
            if plain:
                copy(newton, step, size)
            elif work[RESOLVES]:  # Damping works with the Gram matrix, which has lost the resolved directions.
                for j in range(size):
                    step[j] = newton[j] * (radius / length)
                expected, length = gain * (radius / length) * (2.0 - radius / length), radius
            else:
                damping = _damped_step(curve, radius, damping)
                length = min(_length(curve, step), radius)
            changed = False
            for j in range(size):
                # A symmetry of the start would hold the search on a saddle.
                nudge = (
                    0.0
                    if nudged
                    else 1e-4 * irregular(j) * min(math.sqrt(variance / (largest[j] or 1.0)), abs(point[j]) or 1.0)
                )
                trial[j] = clip(point[j] + step[j] + nudge * vector(curve, FREE)[j], lower[j], upper[j])
                plain &= lower[j] <= point[j] + step[j] <= upper[j]
                step[j], changed = trial[j] - point[j], changed or trial[j] != point[j]
            promised = expected if plain or work[RESOLVES] else _predicted_gain(curve, step)
            found = loss_at(curve, trial)
            moved = found < loss or (plain and gain <= 10.0 * noise and found <= loss + 10.0 * noise)
            if not nudged and gain <= 1e-6 * variance and found < np.inf:
                moved = True
            elif not (moved and loss - found > 0.25 * abs(promised) - noise):  # A refused step is never tried again.
                radius = length * (0.5 if found < loss else 0.3 if found < 100.0 * loss else 0.1)
            elif loss - found > 0.75 * promised - noise:
                radius = max(radius, 2.0 * length)
            nudged = True
            if not moved and not (changed and radius > 0.0 and abs(promised) > 0.01 * noise):
                break
        if moved:
            copy(trial, point, size)
            loss = found
            work[STEPS] += reviews
            if reviews and work[STEPS] >= _FIRST_REVIEW and math.log2(work[STEPS] / _FIRST_REVIEW) % 1.0 == 0.0:
                if work[STEPS] > _FIRST_REVIEW and _is_drifting(curve, point):
                    return DRIFTING, loss
                if reviewed_loss - loss < _CRAWL * gain:
                    return STALLED, loss
                copy(point, vector(curve, EARLIER), size)
                reviewed_loss = loss
        elif work[CALLS] >= limit:
            return MAX_EVALS, loss
        elif not accurate:
            work[CENTRAL], radius, doubts, loss = True, 0.0, 0, loss_at(curve, point)
        else:
            close = gain <= 1e-7 * variance + 100.0 * noise
            return (verdict(curve, point, loss) if close else STALLED), loss
