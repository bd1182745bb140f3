"""One curve in memory: the options, a few numbers, vectors and matrices over the parameters, and its columns."""

from typing import Any, NamedTuple

from numba import types
from numba.extending import intrinsic

from ..core.jit import IntPointer, Pointer, inline
from ..core.pointers import BOUND_SIZE, padded, shift
from ..simd.lanes import Lanes, counted_loop, register_width

SQUARED, HUBER, ABSOLUTE = range(3)
# The options follow the bound function. GIVEN_SCALE is Huber's, or zero to estimate it.
TRACED, LOSS, GIVEN_SCALE, BUDGET, PREDICTORS, OPTIONS_SIZE = range(BOUND_SIZE, BOUND_SIZE + 6)
# Evaluations made, observations present, the norm of the data, and Huber's threshold (zero for squares).
CALLS, PRESENT, MAGNITUDE, THRESHOLD, CENTRAL, APPROXIMATE = range(6)
# A bound on the relative error of the derivatives, if they are APPROXIMATE.
DERIVATIVE_ERROR, BOUNDS = range(6, 8)
# LARGEST is the greatest squared norm that each column has had, and METRIC the weight that measures a step.
LOWER, UPPER, START, BEST, SLOPE, PROJECTION, NEWTON, STEP, SCRATCH, FREE, LARGEST, METRIC = range(12)
# For finite differences: the first step, its second difference, a limit on that step (zero for none), and the share of
# the derivative that is rounding error where curvature forbids a longer step (otherwise zero).
SPACING, BEND, LONGEST, ROUNDING, _VECTORS = range(12, 17)
GRAM, FACTORS, DAMPED, _MATRICES = range(4)
# After the derivatives, the residual, the predictors, the response and the weights come these.
DUAL, LAST_RESIDUAL, LAST_WEIGHT, SPARE = range(4)


class Curve(NamedTuple):
    options: Pointer
    size: int
    n: int
    work: Pointer
    columns: Pointer
    argument: Pointer  # The parameters, then the formula's constants.
    stop: IntPointer


@inline
def work_size(size: int) -> int:
    return padded(BOUNDS + size * (_VECTORS + _MATRICES * size))


@inline
def column_count(size: int, predictors: int) -> int:
    return 2 * size + predictors + 4 + SPARE


@inline
def vector(curve: Curve, name: int) -> Pointer:
    return shift(curve.work, BOUNDS + name * curve.size)


@inline
def matrix(curve: Curve, name: int) -> Pointer:
    return vector(curve, _VECTORS + name * curve.size)


@inline
def column(curve: Curve, number: int) -> Pointer:
    return shift(curve.columns, number * padded(curve.n))


@inline
def extra(curve: Curve, name: int) -> Pointer:
    """The weighted response is -2, and the weights -1."""
    return column(curve, curve.size + int(curve.options[PREDICTORS]) + 3 + name)


@intrinsic
def column_dot(typing_context: Any, left: Any, right: Any, n: Any) -> Any:
    """Padding is zero, so there is no remainder loop, which would cost short columns half their time."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        n, width = Lanes(builder, args[2]), register_width()
        totals = [Lanes(builder, context.get_constant(types.float64, 0.0)).repeat(8)]
        with counted_loop(n.like(0), n, 8, totals) as row:
            one, other = (Lanes.load(builder, builder.gep(start, [row.value]), 8) for start in args[:2])
            totals[0] = one.times_plus(other, totals[0])
        first, *others = totals[0].split(width)
        return sum(others, first).sum().value

    return types.float64(left, right, types.int64), generate
