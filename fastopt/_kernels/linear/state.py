"""One problem in memory, and the products with its columns."""

from typing import NamedTuple

from ..core.jit import IntPointer, Pointer, inline, kernel, out_of_line
from ..core.pointers import BOUND_SIZE, padded, shift
from ..simd.vectors import add_multiple, dot, four_dots

SQUARED, HUBER, LOGISTIC, SQUARED_HINGE, QUANTILE, HINGE = range(6)
FIXED, JOINT, MAD = range(3)  # Ways to find Huber's scale.
# The options follow the loss's pass. LEVEL is the quantile, or Huber's threshold in units of the scale.
LOSS, RULE, LEVEL, SCALE, TOLERANCE, MOST, ITERATIONS, OPTIONS_SIZE = range(BOUND_SIZE, BOUND_SIZE + 8)
# Rows of the table, which the basis follows. The first five are what a loss's pass writes and reads.
SLOPE, CURVATURE, PREDICTOR, RESPONSE, WEIGHT, CHANGE, SPARE = range(7)
SMOOTH_ROWS, INTERIOR_ROWS = SPARE + 1, SPARE + 7
_BLOCK = 256


class Model(NamedTuple):
    """Minimise the weighted losses, plus b' ``penalty`` b / 2 and ``linear``' b."""

    options: Pointer
    size: int
    n: int
    table: Pointer
    basis: Pointer
    penalty: Pointer
    linear: Pointer
    work: Pointer  # The gradient, the step, the Hessian, its factors, and scratch.
    stop: IntPointer


@inline
def work_size(size: int) -> int:
    return 2 * size * (1 + size) + _BLOCK


@inline
def row(model: Model, name: int) -> Pointer:
    return shift(model.table, name * padded(model.n))


@kernel
def combine(model: Model, coefficients: Pointer, out: Pointer) -> None:
    out_of_line()
    for first in range(0, model.n, 4 * _BLOCK):
        count, part = min(4 * _BLOCK, model.n - first), shift(out, first)
        for i in range(count):
            part[i] = 0.0
        for j in range(model.size):
            add_multiple(part, coefficients[j], shift(model.basis, j * padded(model.n) + first), count)


@kernel
def project(model: Model, values: Pointer, coefficients: Pointer, strength: float, out: Pointer) -> None:
    """The gradient, if ``values`` are the slopes of the losses."""
    out_of_line()
    size = model.size
    for j in range(size):
        out[j] = dot(shift(model.basis, j * padded(model.n)), values, model.n) + model.linear[j]
        out[j] += strength * dot(shift(model.penalty, j * size), coefficients, size)


@kernel
def curvature(model: Model, weights: Pointer, strength: float) -> Pointer:
    """The lower triangle of the Hessian, over blocks of rows that stay in the cache."""
    out_of_line()
    size, stride = model.size, padded(model.n)
    hessian, scaled = shift(model.work, 2 * size), shift(model.work, 2 * size * (1 + size))
    for i in range(size * size):
        hessian[i] = strength * model.penalty[i]
    for first in range(0, model.n, _BLOCK):
        count, part = min(_BLOCK, model.n - first), shift(model.basis, first)
        for i in range(size):
            for k in range(count):
                scaled[k] = part[i * stride + k] * weights[first + k]
            for j in range(0, (i + 1) & -4, 4):
                own = shift(part, j * stride)
                sums = four_dots(scaled, own, shift(own, stride), shift(own, 2 * stride), shift(own, 3 * stride), count)
                for k in range(4):
                    hessian[i * size + j + k] += sums[k]
            for j in range((i + 1) & -4, i + 1):
                hessian[i * size + j] += dot(scaled, shift(part, j * stride), count)
    return hessian
