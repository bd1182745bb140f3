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
    FACTORS,
    FREE,
    GRAM,
    LARGEST,
    LOWER,
    MAGNITUDE,
    METRIC,
    NEWTON,
    PRESENT,
    PROJECTION,
    SCRATCH,
    SLOPE,
    START,
    STEP,
    THRESHOLD,
    UPPER,
    Curve,
    matrix,
    vector,
)

_ACCURACY = 1e-8  # A share of each parameter or, if that is larger, of its standard error.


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


@kernel
def _verdict(curve: Curve, point: Pointer, loss: float, dependent: int, blur: float) -> int:
    """The status of a stationary point. A parameter that has lost its effect has gone out on a plateau."""
    short_loops()
    status = FLAT if dependent else CONVERGED
    for j in range(curve.size):
        low, high, start = vector(curve, LOWER)[j], vector(curve, UPPER)[j], abs(vector(curve, START)[j])
        effect = math.sqrt(matrix(curve, GRAM)[j * curve.size + j]) * max(abs(point[j]), start, 1.0)
        if vector(curve, FREE)[j] and effect <= blur:
            held = False
            for k in range(curve.size):  # An amplitude held at zero leaves its peak's position open.
                held |= not vector(curve, FREE)[k] and point[k] == 0.0
            if not (held or loss <= blur * blur):
                return STALLED
            status = FLAT
        if dependent and abs(point[j]) > 1e6 * (start or 1.0):
            return STALLED
        if status == CONVERGED and low < high and point[j] in (low, high):
            status = BOUNDARY
    return status


@kernel
def marquardt(
    curve: Curve, point: Pointer, reach: float, relative: bool, limit: float, fresh: bool
) -> tuple[int, float]:
    """Move ``point`` until it is stationary, or the evaluations reach ``limit``. Returns a status and the loss.

    The first step is at most ``reach`` times the parameters. Steps are measured by their effect on the curve or, if
    ``relative``, against the parameters. Unless ``fresh``, this continues a fit whose threshold has changed.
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
    while True:
        dependent, first = linearise(curve, point, first), False
        if dependent < 0:
            return STALLED, loss
        gain, variance = _gauss_newton(curve), loss / max(work[PRESENT] - size, 1.0)
        # The steps shrink at a steady rate, which tells how much error the next one leaves.
        rate = clip(9.0 * gain / last_gain, 1e-4, 1.0) if gain < last_gain else 1.0
        blur, small, tiny = work[MAGNITUDE], True, True
        for j in range(size):
            metric[j] = (
                1.0 / (max(abs(point[j]), 0.1 * abs(vector(curve, START)[j])) or 1.0) ** 2
                if relative
                else largest[j] or 1.0
            )
            blur += math.sqrt(gram[j * size + j]) * abs(point[j])
            small &= rate * newton[j] ** 2 <= _ACCURACY**2 * max(point[j] ** 2, variance / (largest[j] or 1.0))
            tiny &= abs(newton[j]) <= 8.0 * EPSILON * abs(point[j])
        blur *= 8.0 * EPSILON
        noise = blur * (blur + min(math.sqrt(loss), work[THRESHOLD] * math.sqrt(work[PRESENT]) or np.inf))
        accurate = work[CENTRAL] != 0.0 or not work[APPROXIMATE]
        settled = (small and gain <= 1e-6 * variance) or tiny or gain <= 0.01 * blur * blur
        if settled and nudged and accurate:
            for j in range(size):
                point[j] = clip(point[j] + newton[j], lower[j], upper[j])
            return _verdict(curve, point, loss, dependent, 100.0 * blur), max(loss - gain, 0.0)
        work[CENTRAL] = work[CENTRAL] != 0.0 or settled or gain <= 1e-3 * variance
        radius = radius or reach * max(_length(curve, point), math.sqrt(size if relative else loss))
        # Close to the minimum, rounding hides the gain in the loss, and only the steps can be believed.
        doubts += gain <= 10.0 * noise and not gain < 0.9 * last_gain
        last_gain, moved = gain, False
        while not moved and doubts < 4 and work[CALLS] < limit:
            length = _length(curve, newton)
            plain = length <= 1.1 * radius
            if plain:
                copy(newton, step, size)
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
            promised, found = gain if plain else _predicted_gain(curve, step), loss_at(curve, trial)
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
        elif work[CALLS] >= limit:
            return MAX_EVALS, loss
        elif not accurate:
            work[CENTRAL], radius, doubts, loss = True, 0.0, 0, loss_at(curve, point)
        else:
            close = gain <= 1e-7 * variance + 100.0 * noise
            return (_verdict(curve, point, loss, dependent, 100.0 * blur) if close else STALLED), loss
