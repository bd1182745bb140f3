"""The quantile and hinge losses, by Mehrotra's predictor and corrector (as in Portnoy and Koenker, 1997).

Each row has a dual variable between the two slopes of its loss: ``above`` the lower and ``below`` the upper. Its
residual is ``excess`` less ``shortfall``. At the optimum, excess times below and shortfall times above are zero.
"""

import numpy as np

from ..core.jit import Pointer, inline, kernel, out_of_line, summing
from ..core.pointers import is_set, shift
from ..core.status import CONVERGED, MAX_EVALS
from ..linalg import ldl
from ..simd.vectors import add_multiple, dot
from .state import (
    CHANGE,
    CURVATURE,
    ITERATIONS,
    LEVEL,
    LOSS,
    MOST,
    PREDICTOR,
    QUANTILE,
    RESPONSE,
    SLOPE,
    SPARE,
    TOLERANCE,
    WEIGHT,
    Model,
    combine,
    curvature,
    project,
    row,
)

DUAL, _ABOVE, _BELOW, _EXCESS, _SHORTFALL, _EXCESS_STEP, _SHORTFALL_STEP = range(SPARE, SPARE + 7)


@inline
def slopes_of(loss: float, level: float, response: float, weight: float) -> tuple[float, float]:
    """Of the loss in the residual, below and above zero."""
    upper = level if loss == QUANTILE else 1.0 if response > 0.0 else 0.0
    return weight * (upper - 1.0), weight * upper


@kernel
def _direction(model: Model, coefficients: Pointer) -> None:
    """The step rows hold what each product is to become, over its dual factor. CHANGE receives the dual step."""
    out_of_line()
    size, n, step = model.size, model.n, shift(model.work, model.size)
    weights, slope, change, moved = row(model, CURVATURE), row(model, SLOPE), row(model, CHANGE), row(model, PREDICTOR)
    up, down, dual = row(model, _EXCESS_STEP), row(model, _SHORTFALL_STEP), row(model, DUAL)
    residual = row(model, RESPONSE)
    for i in range(n):
        change[i] = weights[i] * (residual[i] - up[i] + down[i])
    for i in range(n):
        slope[i] = -dual[i] - change[i]
    project(model, slope, coefficients, 1.0, step)
    ldl.solve(shift(model.work, size * (2 + size)), size, step)
    combine(model, step, moved)
    for i in range(n):
        change[i] += weights[i] * moved[i]
    for values, slack, out, sign in ((_EXCESS, _BELOW, up, 1.0), (_SHORTFALL, _ABOVE, down, -1.0)):
        own, room = row(model, values), row(model, slack)
        for i in range(n):
            out[i] += own[i] * (sign * change[i] / room[i] - 1.0)


@kernel
def _longest(values: Pointer, changes: Pointer, sign: float, n: int, length: float) -> float:
    """The step up to ``length`` that keeps the values positive.

    Most blocks need only a test, in vector instructions.
    """
    out_of_line()
    for first in range(0, n, 32):
        crosses, own, change = False, shift(values, first), shift(changes, first)
        for i in range(min(32, n - first)):
            crosses |= own[i] + length * sign * change[i] < 0.0
        for i in range(min(32, n - first) if crosses else 0):
            if own[i] + length * sign * change[i] < 0.0:
                length = -own[i] / (sign * change[i])
    return length


@summing
def _gap(model: Model, primal: float, dual: float) -> float:
    """After steps of these lengths."""
    excess, shortfall, above, below = (
        row(model, _EXCESS),
        row(model, _SHORTFALL),
        row(model, _ABOVE),
        row(model, _BELOW),
    )
    up, down, change, total = row(model, _EXCESS_STEP), row(model, _SHORTFALL_STEP), row(model, CHANGE), 0.0
    for i in range(model.n):
        total += (excess[i] + primal * up[i]) * (below[i] - dual * change[i])
        total += (shortfall[i] + primal * down[i]) * (above[i] + dual * change[i])
    return total


@kernel
def interior_point(model: Model, coefficients: Pointer) -> int:
    """RESPONSE becomes the residuals, and CURVATURE is huge for the rows that the optimum fits exactly."""
    out_of_line()
    options, size, n, step = model.options, model.size, model.n, shift(model.work, model.size)
    excess, shortfall, above, below = (
        row(model, _EXCESS),
        row(model, _SHORTFALL),
        row(model, _ABOVE),
        row(model, _BELOW),
    )
    up, down, change, dual = (
        row(model, _EXCESS_STEP),
        row(model, _SHORTFALL_STEP),
        row(model, CHANGE),
        row(model, DUAL),
    )
    residual, weights, is_quantile = row(model, RESPONSE), row(model, CURVATURE), options[LOSS] == QUANTILE
    combine(model, coefficients, row(model, PREDICTOR))
    spread = magnitude = 0.0
    for i in range(n):
        low, high = slopes_of(options[LOSS], options[LEVEL], residual[i], row(model, WEIGHT)[i])
        dual[i] = 0.0 if is_quantile else 0.5 * (low + high)
        above[i], below[i], magnitude = dual[i] - low, high - dual[i], magnitude + abs(residual[i])
        residual[i] -= row(model, PREDICTOR)[i]
        spread += abs(residual[i]) / n
    if is_quantile and spread <= 1e-15 * magnitude / n and not dot(model.linear, model.linear, size):  # An exact fit.
        options[ITERATIONS] = 1
        for i in range(n):
            weights[i] = 1e300
        return CONVERGED
    spread = 0.5 * spread + 1e-10 * magnitude / n + 1e-150
    for i in range(n):
        excess[i], shortfall[i] = max(residual[i], 0.0) + spread, max(-residual[i], 0.0) + spread
        up[i] = down[i] = change[i] = 0.0

    infeasible, zero = 1.0, np.float64(0.0)
    for iteration in range(int(options[MOST])):
        options[ITERATIONS], gap, objective = iteration + 1, _gap(model, zero, zero), dot(dual, residual, n)
        for j in range(size):
            objective += 0.5 * coefficients[j] * dot(shift(model.penalty, j * size), coefficients, size)
        for i in range(n):
            weights[i] = above[i] * below[i] / (excess[i] * above[i] + shortfall[i] * below[i])
        if gap <= options[TOLERANCE] * abs(objective) + 1e-15 * magnitude * is_quantile and infeasible < 1e-7:
            return CONVERGED
        if not gap < np.inf or is_set(model.stop):
            break
        ldl.factor(curvature(model, weights, 1.0), size, shift(model.work, size * (2 + size)))
        target = forward = backward = 0.0
        for i in range(n):
            up[i] = down[i] = change[i] = 0.0
        for corrects in range(2):
            for i in range(n if corrects else 0):
                up[i] = (target + up[i] * change[i]) / below[i]
            for i in range(n if corrects else 0):
                down[i] = (target - down[i] * change[i]) / above[i]
            _direction(model, coefficients)
            forward = _longest(shortfall, down, 1.0, n, _longest(excess, up, 1.0, n, 1.001))
            backward = _longest(below, change, -1.0, n, _longest(above, change, 1.0, n, 1.001))
            if not is_quantile:  # A penalty ties the two sides together.
                forward = backward = min(forward, backward)
            if not corrects:
                target = (max(_gap(model, min(forward, 1.0), min(backward, 1.0)), 0.0) / gap) ** 3 * gap / (2 * n)
        # Staying well inside keeps the corrector from cycling, which it can with a penalty or a tiny step.
        share = 0.9995 if is_quantile and iteration < 25 else 0.99 if iteration < 25 else 0.8
        forward, backward = min(share * forward, 1.0), min(share * backward, 1.0)
        add_multiple(coefficients, -forward, step, size)
        for target_row, source in ((residual, row(model, PREDICTOR)), (excess, up), (shortfall, down)):
            add_multiple(target_row, forward, source, n)
        for target_row, sign in ((dual, 1.0), (above, 1.0), (below, -1.0)):
            add_multiple(target_row, sign * backward, change, n)
        infeasible *= 1.0 - backward
    return MAX_EVALS
