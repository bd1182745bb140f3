"""The factored linear model around a point."""

import math

import numpy as np

from ..core.jit import EPSILON, Pointer, inline, kernel, out_of_line, short_loops
from ..linalg import ldl
from ..simd.vectors import add_multiple
from .differences import differences
from .rank import resolve_column
from .state import (
    APPROXIMATE,
    DERIVATIVE_ERROR,
    DUAL,
    FACTORS,
    FREE,
    GRAM,
    LARGEST,
    LAST_RESIDUAL,
    LAST_WEIGHT,
    LOWER,
    PRECISION,
    PROJECTION,
    RESOLVES,
    ROUNDING,
    SLOPE,
    SPARE,
    THRESHOLD,
    TRACED,
    UPPER,
    Curve,
    column,
    column_dot,
    extra,
    matrix,
    vector,
)

_WELL_CONDITIONED = 1e-6  # The least pivot ratio at which the normal equations are accurate enough.


@kernel
def reweight(curve: Curve, first: bool) -> None:
    """Scale the rows, so that least squares takes a primal-dual Newton step for Huber's loss.

    An outlier has no curvature once its dual variable agrees with it (Chan, Golub and Mulet, 1999).
    """
    out_of_line()
    residuals, threshold, roots = column(curve, curve.size), curve.work[THRESHOLD], extra(curve, SPARE)
    dual, last, weights = extra(curve, DUAL), extra(curve, LAST_RESIDUAL), extra(curve, LAST_WEIGHT)
    for i in range(curve.n):
        residual = residuals[i]
        pull = min(max(residual / threshold, -1.0), 1.0)
        expected = 0.0 if first else min(max(dual[i] + weights[i] * (residual - last[i]), -1.0), 1.0)
        weight = 1.0 if abs(pull) < 1.0 else max(1.0 - expected * pull, 0.02) * threshold / abs(residual)
        dual[i], last[i], weights[i], roots[i] = pull, residual, weight / threshold, math.sqrt(weight)
        residuals[i] = pull * threshold / roots[i]
    for j in range(curve.size):
        for i in range(curve.n):
            column(curve, j)[i] *= roots[i]


@inline
def _products(curve: Curve) -> bool:
    size, gram, total = curve.size, matrix(curve, GRAM), 0.0
    for i in range(size):
        vector(curve, SLOPE)[i] = column_dot(column(curve, i), column(curve, size), curve.n)
        for j in range(i + 1):
            gram[i * size + j] = gram[j * size + i] = column_dot(column(curve, i), column(curve, j), curve.n)
        total += gram[i * size + i]
    return total < np.inf


@kernel
def _orthogonalise(curve: Curve, point: Pointer) -> int:
    """Modified Gram-Schmidt, as accurate as any QR for this (Bjorck, 1967). Counts the dependent columns."""
    out_of_line()
    size, n, factors, dependent = curve.size, curve.n, matrix(curve, FACTORS), 0
    # A column is dependent if the share of it that is left could be the error of the derivatives.
    usual_error = 1e-7 if curve.work[PRECISION] == EPSILON else math.sqrt(_WELL_CONDITIONED)
    error = min(10.0 * curve.work[DERIVATIVE_ERROR], usual_error) if curve.work[APPROXIMATE] else 0.0
    for k in range(size):
        own_error = vector(curve, ROUNDING)[k] if curve.work[APPROXIMATE] else 0.0
        least = max(error**2, own_error**2, 1e-25)
        own = column(curve, k)
        norm = column_dot(own, own, n)
        whole = matrix(curve, GRAM)[k * size + k]
        clear = norm > max(least * whole, 1e-290)
        if curve.work[RESOLVES] and vector(curve, FREE)[k] and max(norm, 1e-280) < _WELL_CONDITIONED * whole:
            clear |= resolve_column(curve, point, k)
            norm = column_dot(own, own, n)
        dependent += vector(curve, FREE)[k] != 0.0 and not clear
        factors[k * size + k] = reciprocal = 1.0 / norm if clear and vector(curve, FREE)[k] else 0.0
        for j in range(k + 1, size + 1):
            share = reciprocal * column_dot(own, column(curve, j), n)
            add_multiple(column(curve, j), -share, own, n)
            if j < size:
                factors[j * size + k] = share * vector(curve, FREE)[j]
            else:
                vector(curve, PROJECTION)[k] = share
    return dependent


@kernel
def linearise(curve: Curve, point: Pointer, first: bool) -> int:
    """After ``loss_at``: the Gram matrix, its L D L' over the free parameters, and the residual's projection.

    Returns the number of free parameters that the others make redundant, or -1 if there are no derivatives.
    """
    out_of_line()
    short_loops()
    size, gram, factors = curve.size, matrix(curve, GRAM), matrix(curve, FACTORS)
    slope, free, projection = vector(curve, SLOPE), vector(curve, FREE), vector(curve, PROJECTION)
    curve.work[APPROXIMATE] = False
    if not (curve.options[TRACED] and _products(curve)):  # A formula's derivative may be 0 / 0 at some x.
        differences(curve, point)
    if curve.work[THRESHOLD]:
        reweight(curve, first)
    if (curve.work[THRESHOLD] or curve.work[APPROXIMATE]) and not _products(curve):
        return -1
    held = False
    for j in range(size):
        low, high = vector(curve, LOWER)[j], vector(curve, UPPER)[j]
        free[j] = low < high and point[j] != (high if slope[j] > 0.0 else low if slope[j] < 0.0 else np.nan)
        vector(curve, LARGEST)[j] = max(vector(curve, LARGEST)[j], gram[j * size + j])
        held |= free[j] == 0.0
    if held or not ldl.factor(gram, size, factors) > _WELL_CONDITIONED:
        return _orthogonalise(curve, point)
    for i in range(size):
        entry = slope[i]
        for j in range(i):
            entry -= factors[j * size + i] * projection[j]
        projection[i] = entry * factors[i * size + i]
    return 0
