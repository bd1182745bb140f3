"""A safeguarded Newton method for a negative log-likelihood with exact derivatives.

A *point* is one run of memory: k parameters, the value, the gradient, and the Hessian by rows.
"""

from typing import NamedTuple

import numpy as np

from . import ldl
from .jit import IntPointer, Pointer, inline, kernel
from .pointers import call, copy, is_set, shift
from .status import BOUNDARY, CONVERGED, MAX_EVALS, NOT_FINITE, STALLED

NONE_HELD = -1

_MAX_STEPS = 100
_MAX_HALVINGS = 30
_AT_BOUND = 1e-6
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
    stop: IntPointer
    tally: IntPointer  # Passes over the data, and steps that needed a safeguard.
    work: Pointer


@inline
def point_size(size: int) -> int:
    return 1 + size * (2 + size)


@inline
def workspace_size(size: int) -> int:
    return point_size(size) + size * (1 + size)


@inline
def hessian_of(point: Pointer, size: int) -> Pointer:
    return shift(point, 2 * size + 1)


@inline
def evaluate(model: Likelihood, point: Pointer) -> bool:
    """Fill in a point from its parameters, and say whether it is feasible."""
    size = model.size
    model.tally[0] += 1
    total = point[size] = call(model.derivatives, point, model.n, model.sample, shift(point, size + 1))
    for j in range(size):
        total += hessian_of(point, size)[j * size + j]
    return abs(total) < np.inf


@inline
def _direction(point: Pointer, size: int, held: int, factors: Pointer, step: Pointer) -> tuple[float, bool]:
    """The Newton step, to be subtracted. Returns its decrement, and whether the Hessian is definite."""
    copy(hessian_of(point, size), factors, size * size)
    copy(shift(point, size + 1), step, size)
    if held != NONE_HELD:
        for j in range(size):
            factors[held * size + j] = factors[j * size + held] = 0.0
        factors[held * size + held], step[held] = 1.0, 0.0
    definite = ldl.factor(factors, size, factors) > 0.0
    ldl.solve(factors, size, step)
    decrement = 0.0
    for j in range(size):
        decrement += step[j] * point[size + 1 + j]
    return decrement, definite


@kernel
def newton(model: Likelihood, point: Pointer, held: int, tolerance: float) -> int:
    """Descend from the parameters in ``point``, with parameter ``held`` kept as it is.

    ``CONVERGED`` means a positive definite Hessian and a decrement g' H^-1 g, twice the distance to the
    minimum in log-likelihood, below ``tolerance``; or below 1e-5 and falling quadratically, in which case
    the last step leaves about its square. The point's derivatives are those from before that last step.
    ``BOUNDARY`` means only that the descent ran into a bound.
    """
    size = model.size
    trial = model.work
    step = shift(trial, point_size(size))
    factors = shift(step, size)
    if not evaluate(model, point):
        return NOT_FINITE
    previous = 0.0
    for _ in range(_MAX_STEPS):
        decrement, definite = _direction(point, size, held, factors, step)
        length, pressed = 1.0, False
        for j in range(size):
            room = point[j] - model.lower[j] if step[j] > 0.0 else model.upper[j] - point[j]
            if length * abs(step[j]) > 0.75 * room:
                length = 0.75 * room / abs(step[j])
                pressed |= room < _AT_BOUND * abs(model.lower[j] if step[j] > 0.0 else model.upper[j])
        quadratic = decrement < _FAST_DECREMENT and decrement < previous * min(previous, 0.01)
        if definite and length == 1.0 and (decrement < max(tolerance, _SURE_DECREMENT) or quadratic):
            for j in range(size):
                point[j] -= step[j]
            point[size] -= 0.5 * decrement
            return CONVERGED
        if pressed:
            return BOUNDARY

        rounding = 1e-13 * (abs(point[size]) + model.n)
        for halvings in range(_MAX_HALVINGS + 1):
            if halvings == _MAX_HALVINGS or is_set(model.stop):
                return STALLED
            for j in range(size):
                trial[j] = point[j] - length * step[j]
            if evaluate(model, trial) and trial[size] <= point[size] - 1e-4 * length * decrement + rounding:
                break
            length *= 0.5
        copy(trial, point, point_size(size))
        plain = definite and length == 1.0
        previous = decrement if plain else 0.0
        model.tally[1] += not plain
    return MAX_EVALS


@kernel
def profile_slopes(model: Likelihood, point: Pointer, held: int, tangent: Pointer) -> tuple[float, float]:
    """First and second derivatives of the profile in ``held``, at a point where ``newton`` converged with it held.

    ``tangent`` receives the rate at which the best parameters change along the profile.
    """
    size = model.size
    step = shift(model.work, point_size(size))
    factors = shift(step, size)
    row = shift(hessian_of(point, size), held * size)
    for j in range(size):
        tangent[j] = 0.0 if j == held else -row[j]
    ldl.solve(factors, size, tangent)
    tangent[held] = 1.0
    slope = curvature = 0.0
    for j in range(size):
        slope += tangent[j] * point[size + 1 + j]
        curvature += tangent[j] * row[j]
    return slope, curvature
