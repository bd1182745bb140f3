"""One fit, the losses of one set of predictions, and blocks of bootstrap replicates."""

from typing import Any

import numpy as np

from ..core.jit import Int, IntVector, Matrix, Pointer, ReadMatrix, ReadVector, Statuses, Vector, Word, inline
from ..core.philox import fill_uniform
from ..core.pointers import as_integers, is_set, padded, pointer, shift
from ..core.status import BAD_DATA
from ..linalg import ldl
from ..simd.vectors import assign
from .newton import losses, update_scale
from .state import CHANGE, HUBER, LOSS, RESPONSE, SCALE, SPARE, WEIGHT, Model, curvature, row

_solve: Any = None  # Each copy of the two templates below gets its own.


@inline
def _model(
    options: Vector, n: int, table: Matrix, penalty: ReadMatrix, linear: Pointer, work: Vector, stop: IntVector
) -> Model:
    size = len(penalty)
    basis = shift(pointer(table), (len(table) - size) * padded(n))
    return Model(
        pointer(options), size, n, pointer(table), basis, pointer(penalty), linear, pointer(work), pointer(stop)
    )


def solve_one(
    options: Vector,
    n: Int,
    table: Matrix,
    penalty: ReadMatrix,
    linear: ReadVector,
    coefficients: Vector,
    work: Vector,
    stop: IntVector,
) -> int:
    return _solve(_model(options, n, table, penalty, pointer(linear), work, stop), pointer(coefficients))


def resample_block(
    options: Vector,
    n: Int,
    table: Matrix,
    penalty: ReadMatrix,
    linear: ReadVector,
    start: ReadVector,
    work: Vector,
    stop: IntVector,
    original: ReadMatrix,
    key0: Word,
    key1: Word,
    estimates: Matrix,
    statuses: Statuses,
    factors: ReadVector,
    first: Int,
    last: Int,
) -> None:
    """``original`` has the responses, the weights and the basis. A resample that loses a direction is bad data.

    If there are ``factors``, they are the resample: they multiply the weights. Otherwise n rows are drawn.
    """
    size, scale = len(penalty), options[SCALE]
    count = n
    for i in range(len(factors)):
        count -= factors[i] == 0.0
    model = _model(options, count, table, penalty, pointer(linear), work, stop)
    draws, chosen = row(model, SPARE), as_integers(row(model, CHANGE))
    # Huber's slight ridge would hide a lost direction, and its own fit reports one.
    strength = np.float64(options[LOSS] != HUBER)
    for task in range(first, last):
        if is_set(model.stop):
            break
        if len(factors):
            for i in range(table.size):  # The rows of the table move with their length, and their padding is zero.
                pointer(table)[i] = 0.0
            kept = 0
            for i in range(n):
                if factors[i] != 0.0:
                    chosen[kept] = i
                    kept += 1
        else:
            fill_uniform(key0, key1, task, draws, n)
            for i in range(n):
                chosen[i] = int(draws[i] * n)
        for j in range(size + 2):
            source = pointer(original[j])
            target = row(model, RESPONSE + j) if j < 2 else shift(model.basis, (j - 2) * padded(count))
            for i in range(count):
                target[i] = source[chosen[i]]
        if len(factors):
            for i in range(count):
                row(model, WEIGHT)[i] *= factors[chosen[i]]
        assign(pointer(start), pointer(estimates[task]), size)
        options[SCALE], statuses[task] = scale, BAD_DATA
        gram = curvature(model, row(model, WEIGHT), strength)
        if ldl.factor(gram, size, gram) > 1e-10:
            statuses[task] = _solve(model, pointer(estimates[task]))
    options[SCALE] = scale


def rescale_and_sum(options: Vector, n: Int, table: Matrix) -> float:
    """For predictions that the caller has made from the whole of X."""
    data = pointer(table)
    model = Model(pointer(options), 0, n, data, data, data, data, data, as_integers(data))
    if options[LOSS] == HUBER:
        update_scale(model)
    return losses(model, 0.0)
