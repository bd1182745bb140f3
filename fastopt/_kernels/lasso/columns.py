"""Products with the columns of a dense or sparse matrix."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..core.jit import EPSILON, Bool, Int, IntPointer, IntVector, Matrix, Pointer, ReadVector, Vector, inline, summing
from ..core.pointers import pointer, shift
from ..simd.vectors import add_multiple, dot, four_dots

RowIndices = Annotated[Any, types.int32[::1]]

# The rows of the table that ``standardise`` fills.
MEAN, DEVIATION, NORM = range(3)


class Columns(NamedTuple):
    """Column j is ``values[starts[j]:starts[j + 1]]``: at ``rows`` if sparse, and otherwise from row 0 down."""

    values: Pointer
    rows: IntPointer
    starts: IntPointer
    sparse: bool


@inline
def length(z: Columns, j: int) -> int:
    return z.starts[j + 1] - z.starts[j]


@intrinsic
def _prefetch(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word, raw = ir.IntType(32), ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [raw, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        builder.call(function, [builder.bitcast(args[0], raw), word(0), word(3), word(1)])
        return context.get_dummy_value()

    return types.void(address), generate


@inline
def prefetch(z: Columns, j: int) -> None:
    """Start loading a column. Sparse ones are too short and scattered for the processor to see them coming."""
    values, rows = shift(z.values, z.starts[j]), shift(z.rows, z.starts[j])
    for line in range(4):
        _prefetch(shift(values, 8 * line))
    for line in range(2):
        _prefetch(shift(rows, 16 * line))


@inline
def column_dot(z: Columns, j: int, vector: Pointer) -> float:
    if not z.sparse:
        return dot(shift(z.values, z.starts[j]), vector, length(z, j))
    even = odd = 0.0
    first, last = z.starts[j], z.starts[j + 1]
    for pair in range((last - first) >> 1):
        i = first + 2 * pair
        even += z.values[i] * vector[z.rows[i]]
        odd += z.values[i + 1] * vector[z.rows[i + 1]]
    return even + odd + (z.values[last - 1] * vector[z.rows[last - 1]] if (last - first) & 1 else 0.0)


@inline
def column_dots(z: Columns, j: int, vectors: Pointer, stride: int) -> tuple[float, ...]:
    b, c, d = shift(vectors, stride), shift(vectors, 2 * stride), shift(vectors, 3 * stride)
    if not z.sparse:
        return four_dots(shift(z.values, z.starts[j]), vectors, b, c, d, length(z, j))
    first = second = third = fourth = 0.0
    for i in range(z.starts[j], z.starts[j + 1]):
        value, row = z.values[i], z.rows[i]
        first, second = first + value * vectors[row], second + value * b[row]
        third, fourth = third + value * c[row], fourth + value * d[row]
    return first, second, third, fourth


@inline
def add_column(z: Columns, j: int, factor: float, target: Pointer) -> None:
    if z.sparse:
        for i in range(z.starts[j], z.starts[j + 1]):
            target[z.rows[i]] += factor * z.values[i]
    else:
        add_multiple(target, factor, shift(z.values, z.starts[j]), length(z, j))


@summing
def add_weighted_column(z: Columns, j: int, factor: float, weights: Pointer, target: Pointer) -> None:
    values, rows = shift(z.values, z.starts[j]), shift(z.rows, z.starts[j])
    if z.sparse:
        for i in range(length(z, j)):
            target[rows[i]] += factor * values[i] * weights[rows[i]]
    else:
        for i in range(length(z, j)):
            target[i] += factor * values[i] * weights[i]


@summing
def _moments(values: Pointer, weights: Pointer, count: int, origin: float, unit: float) -> tuple[float, float, float]:
    covered = first = second = 0.0
    for i in range(count):
        scaled = (values[i] - origin) * unit
        covered += weights[i]
        first += weights[i] * scaled
        second += weights[i] * scaled * scaled
    return covered, first, second


@summing
def _magnitude(values: Pointer, count: int) -> float:
    total, share = 0.0, 1.0 / max(count, 1)
    for i in range(count):
        total += abs(values[i]) * share
    return total


def standardise(
    values: Vector,
    rows: RowIndices,
    starts: IntVector,
    weights: ReadVector,
    centre: Bool,
    fold_weights: Bool,
    table: Matrix,
    scratch: Matrix,
    first: Int,
    last: Int,
) -> None:
    """Scale columns in place to a weighted mean square of 1, and with ``centre`` centre those that are full.

    ``weights`` sum to 1. With ``fold_weights`` each row is also multiplied by its weight's root, which is in
    ``scratch[1]``. A column that holds nothing once its mean is taken out becomes zero, with a norm of zero.
    """
    n = len(weights)
    for j in range(first, last):
        column, count = shift(pointer(values), starts[j]), starts[j + 1] - starts[j]
        shares, roots = shift(pointer(weights), 0), shift(pointer(scratch), n)
        if count < n:
            for i in range(count):
                row = rows[starts[j] + i]
                scratch[0, i], scratch[2, i] = weights[row], scratch[1, row]
            shares, roots = pointer(scratch), shift(pointer(scratch), 2 * n)
        size = max(_magnitude(column, count), 1e-290)
        mean = _moments(column, shares, count, 0.0, 1.0 / size)[1] * size
        covered, drift, square = _moments(column, shares, count, mean, 1.0 / size)
        if count == n:  # The second pass mends the rounding of the first.
            mean, square = mean + drift * size, square - drift * drift
        else:
            square += max(1.0 - covered, 0.0) * (mean / size) ** 2
        deviation = math.sqrt(max(square, 0.0)) * size
        deviation = 0.0 if deviation <= 2.0 * EPSILON * abs(mean) else deviation
        origin = mean if centre and count == n else 0.0
        norm = 0.0 if centre and deviation == 0.0 else math.hypot(deviation, mean - origin)
        unit = 1.0 / norm if norm > 1e-300 else 0.0
        if fold_weights:
            for i in range(count):
                column[i] = (column[i] - origin) * unit * roots[i]
        else:
            for i in range(count):
                column[i] = (column[i] - origin) * unit
        table[MEAN, j], table[DEVIATION, j] = origin, deviation
        table[NORM, j] = (norm if unit else 0.0) if size < np.inf else np.nan
