"""Newton's method for the smooth losses."""

import math

import numpy as np

from ..core.jit import EPSILON, Pointer, kernel, out_of_line, summing
from ..core.pointers import call, is_set, shift
from ..core.status import CONVERGED, MAX_EVALS, STALLED, UNBOUNDED
from ..likelihood.median import median
from ..likelihood.samples import extremes
from ..linalg import ldl
from ..simd.vectors import add_multiple, assign, dot
from .state import (
    CHANGE,
    CURVATURE,
    FIXED,
    HUBER,
    ITERATIONS,
    JOINT,
    LEVEL,
    LOGISTIC,
    LOSS,
    MOST,
    PREDICTOR,
    RESPONSE,
    RULE,
    SCALE,
    SLOPE,
    SPARE,
    SQUARED_HINGE,
    TOLERANCE,
    WEIGHT,
    Model,
    combine,
    curvature,
    project,
    row,
)

_NORMAL_MAD = 0.6745  # As in Huber's papers and in R.


@summing
def _split(sizes: Pointer, weights: Pointer, n: int, limit: float) -> tuple[float, float]:
    """The weighted squares of the sizes up to a limit, and the weight of those beyond."""
    inside = beyond = 0.0
    for i in range(n):
        inside += weights[i] * sizes[i] * sizes[i] if sizes[i] <= limit else 0.0
        beyond += 0.0 if sizes[i] <= limit else weights[i]
    return inside, beyond


@kernel
def update_scale(model: Model) -> float:
    """Huber's scale for the present residuals. Returns its relative change."""
    out_of_line()
    options, n, sizes, weights = model.options, model.n, row(model, SPARE), row(model, WEIGHT)
    if options[RULE] == FIXED:
        return 0.0
    for i in range(n):
        sizes[i] = abs(row(model, RESPONSE)[i] - row(model, PREDICTOR)[i])
    before, total = options[SCALE], _split(sizes, weights, n, -1.0)[1]
    least, most = extremes(weights, n)
    if options[RULE] == JOINT:  # The root of a piecewise linear equation in its square (Owen, 2007).
        scale = before or extremes(sizes, n)[1]
        for _ in range(100):
            inside, beyond = _split(sizes, weights, n, options[LEVEL] * scale)
            room, last = total - options[LEVEL] ** 2 * beyond, scale
            scale = math.sqrt(inside / room) if room > 0.0 else 2.0 * scale
            if scale == last or scale == 0.0:
                break
    elif least == most:
        scale = median(sizes, n) / _NORMAL_MAD
    else:
        scale = 0.0
        for side in (-1e-12, 1e-12):  # The two ends of the weighted median, by bisection.
            low, high = 0.0, extremes(sizes, n)[1]
            while high - low > max(EPSILON * high, 1e-300):
                middle = 0.5 * (low + high)
                low, high = (
                    (middle, high) if _split(sizes, weights, n, middle)[1] > (0.5 + side) * total else (low, middle)
                )
            scale += 0.5 * high / _NORMAL_MAD
    if options[RULE] != JOINT and options[ITERATIONS] > 40.0:  # The median can swing to and fro.
        scale = 0.7 * before + 0.3 * scale
    # Where most rows fit exactly the scale heads for zero, and must not outrun the coefficients.
    options[SCALE] = max(scale, 0.1 * before, _blur(model))
    return abs(options[SCALE] - before) / options[SCALE]


@kernel
def _blur(model: Model) -> float:
    """The rounding error of a residual, with a margin."""
    low, high = extremes(row(model, PREDICTOR), model.n)
    return 1e3 * EPSILON * max(-low, high) + 1e-150


@kernel
def losses(model: Model, softness: float) -> float:
    """Their sum, with each slope and curvature. ``softness`` gives some curvature to the straight parts."""
    out_of_line()
    parameters = row(model, SPARE)
    parameters[0], parameters[1] = model.options[LEVEL] * model.options[SCALE], softness
    return call(model.options, parameters, model.n, model.table, parameters)


@kernel
def _penalty(model: Model, left: Pointer, right: Pointer) -> float:
    total = 0.0
    for j in range(model.size):
        total += left[j] * dot(shift(model.penalty, j * model.size), right, model.size)
    return total


@kernel
def _separates(model: Model, changes: Pointer) -> bool:
    """Whether the step helps some row and harms none (Albert and Anderson, 1984)."""
    helps = harms = 0.0
    for i in range(model.n):
        gain = -changes[i] * row(model, RESPONSE)[i]
        helps, harms = max(helps, gain), max(harms, -gain)
    return helps > 0.1 and harms < 1e-6 * helps


@kernel
def newton(model: Model, coefficients: Pointer) -> int:
    """``UNBOUNDED`` leaves the separating direction, negated, as the step."""
    out_of_line()
    options, size, n = model.options, model.size, model.n
    gradient, step, factors = model.work, shift(model.work, size), shift(model.work, size * (2 + size))
    predictor, changes, huber = row(model, PREDICTOR), row(model, CHANGE), options[LOSS] == HUBER
    soft = huber or options[LOSS] == SQUARED_HINGE
    combine(model, coefficients, predictor)
    softness, value, is_free = 0.01 if huber else 0.0, 0.0, True
    last = np.inf  # The decrement, which stops falling at the level of rounding.
    for i in range(size * size):
        is_free &= model.penalty[i] == 0.0
    for iteration in range(int(options[MOST])):
        options[ITERATIONS] = iteration + 1
        drift = update_scale(model) if huber else 0.0
        value = losses(model, softness) if soft or not iteration else value
        strength = options[SCALE] if huber else 1.0
        project(model, row(model, SLOPE), coefficients, strength, gradient)
        ldl.factor(curvature(model, row(model, CURVATURE), strength), size, factors)
        assign(gradient, step, size)
        ldl.solve(factors, size, step)
        combine(model, step, changes)
        low, high = extremes(changes, n)
        decrement, largest = dot(gradient, step, size), max(-low, high)
        if not largest < np.inf or is_set(model.stop):
            return STALLED
        if options[LOSS] == LOGISTIC and is_free and decrement < 1e-7 and _separates(model, changes):
            return UNBOUNDED
        floor, typical = _blur(model), min(value, n * strength * strength)  # Wild rows can swamp the value.
        allowed = options[TOLERANCE] * strength + 0.01 * floor
        is_small = largest <= allowed or (last * 0.5 < decrement <= 1e-17 * typical and largest < 1e-3 * strength)
        last = decrement
        if is_small and drift * strength <= allowed + 1.01 * floor:
            add_multiple(coefficients, -1.0, step, size)
            return CONVERGED

        length, taken = 1.0, 0.0
        along, bend = strength * _penalty(model, step, coefficients), strength * _penalty(model, step, step)
        for _ in range(70):
            add_multiple(predictor, taken - length, changes, n)
            found, taken = losses(model, softness), length
            rise = found - value - length * along + 0.5 * length * length * bend
            # The losses are convex, so a slope that is still downhill shows a fall that rounding may hide.
            if (
                rise <= -1e-4 * length * decrement
                or dot(row(model, SLOPE), changes, n) + along - length * bend > -0.1 * decrement > -1e-9 * value
            ):
                break
            length *= 0.5
        else:
            return CONVERGED if decrement <= 1e-14 * typical else STALLED
        add_multiple(coefficients, -length, step, size)
        value, softness = found, max(0.1 * softness, 1e-10 * huber) if length == 1.0 else min(softness / length, 1.0)
        if huber:
            combine(model, coefficients, predictor)  # A long step leaves its rounding in the running sum.
    return MAX_EVALS
