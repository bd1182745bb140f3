"""One curve in memory: the options, a few numbers, vectors and matrices over the parameters, and its columns."""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from ..core.jit import IntPointer, Pointer, inline
from ..core.pointers import BOUND_SIZE, padded, shift
from ..simd.lanes import Lanes, counted_loop, register_width

SQUARED, HUBER, ABSOLUTE = range(3)
# The options follow the bound function. GIVEN_SCALE is Huber's, or zero to estimate it.
# KNOWN_PRECISION is what a fit found for the function, and serves the derivatives of its bands.
TRACED, LOSS, GIVEN_SCALE, BUDGET, PREDICTORS, KNOWN_PRECISION, OPTIONS_SIZE = range(BOUND_SIZE, BOUND_SIZE + 7)
# Evaluations made, observations present, the norm of the data, and Huber's threshold (zero for squares).
CALLS, PRESENT, MAGNITUDE, THRESHOLD, CENTRAL, APPROXIMATE = range(6)
# A bound on the relative error of the derivatives, if they are APPROXIMATE.
DERIVATIVE_ERROR = 6
# The relative rounding error of the function, and the summed norms of the terms that it acts on.
PRECISION, TERMS = range(7, 9)
# At the last linearisation: the variance of a residual, the least change in the loss that is believed, and the number
# of dependent columns. FEWEST_DEPENDENT is over the whole search, which has taken STEPS steps.
# A count of minus infinity turns off the reviews of its path.
LAST_VARIANCE, TOLERANCE, DEPENDENT, FEWEST_DEPENDENT, STEPS = range(9, 14)
# Whether nearly dependent columns are measured again, more closely.
RESOLVES = 14
BUNDLE_SIZE = 8  # The gradients kept at a kink.
BUNDLE_WEIGHTS, BOUNDS = 15, 15 + BUNDLE_SIZE
# LARGEST is the greatest squared norm that each column has had, and METRIC the weight that measures a step.
LOWER, UPPER, START, BEST, SLOPE, PROJECTION, NEWTON, STEP, SCRATCH, FREE, LARGEST, METRIC = range(12)
# For finite differences: the first step, its second difference, a limit on that step (zero for none), and the share of
# the derivative that is rounding error where curvature forbids a longer step (otherwise zero).
SPACING, BEND, LONGEST, ROUNDING = range(12, 16)
# For examining an end point: a point earlier on the path, the end point as it was, a point on trial, the best of those,
# a direction in which the curve does not change, and a mark for each parameter that the data leaves open.
EARLIER, ENTRY, TRIAL, BEST_TRIAL, NULL, UNIDENTIFIED, BUNDLE = range(16, 23)
_VECTORS = BUNDLE + BUNDLE_SIZE
GRAM, FACTORS, DAMPED, _MATRICES = range(4)
# After the derivatives, the residual, the predictors, the response and the weights come these.
DUAL, LAST_RESIDUAL, LAST_WEIGHT, SAVED, ALONG, SPARE = range(6)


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


@inline
def varying(flag: bool) -> bool:
    """The same flag, but no longer a literal, for each of which Numba would compile the callee again."""
    return bool(np.bool_(flag))
