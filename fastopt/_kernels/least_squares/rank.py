"""Columns of the Jacobian that depend on the others, or only seem to.

A large offset in x makes columns nearly parallel: over a minute of Unix time, 1 and x agree to eight digits. What tells
them apart is then smaller than the usual allowance for error, and has to be measured directly.
"""

import math

import numpy as np

from ..core.jit import EPSILON, Pointer, inline, kernel, out_of_line, short_loops
from ..simd.vectors import add_multiple, assign
from .differences import centre_residuals
from .loss import residuals_at
from .state import (
    ALONG,
    APPROXIMATE,
    FACTORS,
    FREE,
    GRAM,
    LOWER,
    NULL,
    PRECISION,
    SAVED,
    SPACING,
    SPARE,
    STEP,
    TERMS,
    THRESHOLD,
    TRACED,
    UNIDENTIFIED,
    UPPER,
    Curve,
    column,
    column_dot,
    extra,
    matrix,
    vector,
)

_INVOLVED = 1e-5  # The share of a dependent column that another must supply, to count as part of the dependence.
_LENGTHENING, _ROUNDS = 100.0, 12  # Of the step along a null direction.
_AMPLE = 1e6  # A ratio of a difference to its error that needs no longer step.
_WEAK_PIVOT = 1e-12  # Its column keeps a millionth of its norm, and the square of that is near rounding.


@kernel
def null_direction(curve: Curve, k: int, out: Pointer) -> None:
    """Row k of the inverse of L: it moves parameter k by one, and the earlier ones so as to cancel its effect."""
    short_loops()
    size, factors = curve.size, matrix(curve, FACTORS)
    for i in range(size):
        out[i] = i == k
    for i in range(k - 1, -1, -1):
        for j in range(i + 1, k + 1):
            out[i] -= factors[j * size + i] * out[j]


@inline
def _norm_of(curve: Curve, j: int) -> float:
    return math.sqrt(matrix(curve, GRAM)[j * curve.size + j])


@inline
def _is_dependent(curve: Curve, k: int) -> bool:
    return vector(curve, FREE)[k] != 0.0 and not matrix(curve, FACTORS)[k * curve.size + k]


@kernel
def mark_unidentified(curve: Curve) -> bool:
    """Fill UNIDENTIFIED from the factors. Returns whether a dependence may be no more than rounding.

    It may where it rests on several columns that are themselves nearly parallel, as that of x**2 rests on 1 and x.
    """
    out_of_line()
    short_loops()
    size, marks, direction, is_doubtful = curve.size, vector(curve, UNIDENTIFIED), vector(curve, NULL), False
    involved = max(_INVOLVED, 10.0 * math.sqrt(curve.work[PRECISION]))
    for k in range(size):
        marks[k] = _is_dependent(curve, k)
        if marks[k] and _norm_of(curve, k):
            null_direction(curve, k, direction)
            count, has_weak = 0, False
            for j in range(k):
                if abs(direction[j]) * _norm_of(curve, j) > involved * _norm_of(curve, k):
                    marks[j] = True
                    count += 1
                    has_weak |= matrix(curve, FACTORS)[j * size + j] * _norm_of(curve, j) ** 2 > 1.0 / _WEAK_PIVOT
            is_doubtful |= count > 1 and has_weak
    return is_doubtful


@kernel
def _project_out(curve: Curve, values: Pointer, k: int) -> None:
    """Remove from ``values`` what the columns before k explain, and add their shares to row k of L."""
    factors = matrix(curve, FACTORS)
    for j in range(k):
        share = factors[j * curve.size + j] * column_dot(column(curve, j), values, curve.n)
        add_multiple(values, -share, column(curve, j), curve.n)
        factors[k * curve.size + j] += share


@kernel
def _cancelling_norm(curve: Curve, k: int) -> float:
    """Fill NULL for column k. Returns the summed norms of the terms that cancel along it."""
    direction, total = vector(curve, NULL), 0.0
    null_direction(curve, k, direction)
    for j in range(k + 1):
        total += abs(direction[j]) * _norm_of(curve, j)
    return total


@kernel
def _difference_along_null(curve: Curve, point: Pointer, step: float) -> float:
    """Fill ALONG with a central difference. Returns the norm of the second difference, or infinity on failure."""
    trial, out, residuals = vector(curve, STEP), extra(curve, ALONG), column(curve, curve.size)
    for sign in (-1.0, 1.0):
        for j in range(curve.size):
            trial[j] = point[j] + sign * step * vector(curve, NULL)[j]
            if not vector(curve, LOWER)[j] <= trial[j] <= vector(curve, UPPER)[j]:
                return np.inf
        if not residuals_at(curve, trial) < np.inf:
            return np.inf
        if sign < 0.0:
            assign(residuals, out, curve.n)
    bend = 0.0
    for i in range(curve.n):
        weight = extra(curve, SPARE)[i] if curve.work[THRESHOLD] else 1.0
        bend += (weight * (out[i] + residuals[i] - 2.0 * centre_residuals(curve)[i])) ** 2
        out[i] = weight * (out[i] - residuals[i]) / (2.0 * step)
    return math.sqrt(bend)


@kernel
def resolve_column(curve: Curve, point: Pointer, k: int) -> bool:
    """During Gram-Schmidt, improve what is left of column k. Returns whether that is clear of its error.

    Exact derivatives need only a second projection. Differences are taken again along the null direction, where the
    large terms cancel inside the function and the step can be far longer.
    """
    out_of_line()
    own, along, n = column(curve, k), extra(curve, ALONG), curve.n
    if not curve.work[APPROXIMATE]:
        _project_out(curve, own, k)
        return math.sqrt(column_dot(own, own, n)) > EPSILON * _cancelling_norm(curve, k)
    if curve.options[TRACED]:  # A formula's pass would overwrite the columns.
        return False
    assign(column(curve, curve.size), extra(curve, SAVED), n)
    step, best = vector(curve, SPACING)[k], 1.0
    for _ in range(_ROUNDS):
        terms = step * _cancelling_norm(curve, k)
        noise = curve.work[PRECISION] * (curve.work[TERMS] + terms)
        bend = _difference_along_null(curve, point, step)
        curvature = max(bend - 4.0 * noise, 0.0)
        if not curvature <= 0.1 * step * math.sqrt(column_dot(along, along, n)):
            break
        _project_out(curve, along, k)
        clarity = step * math.sqrt(column_dot(along, along, n)) / (noise + curvature)
        if clarity > best:
            best = clarity
            assign(along, own, n)
        if curvature or clarity > _AMPLE or terms > 10.0 * curve.work[TERMS]:
            break
        step *= _LENGTHENING
    assign(extra(curve, SAVED), column(curve, curve.size), n)
    return best > 1.0
