"""Fit blocks of curves: load each, try again where the first search fails, and find the covariance."""

import math

import numpy as np

from ..core.jit import (
    EPSILON,
    Int,
    IntVector,
    Matrix,
    Pointer,
    ReadMatrix,
    Statuses,
    Vector,
    inline,
    kernel,
    out_of_line,
    short_loops,
)
from ..core.objective import clip, irregular
from ..core.pointers import copy, is_set, padded, pointer, shift
from ..core.status import BAD_DATA, BOUNDARY, CONVERGED, FLAT, MAX_EVALS, NOT_FINITE, UNBOUNDED
from ..likelihood.median import median
from ..simd.vectors import assign
from .descend import descend
from .differences import differences
from .linearise import linearise
from .loss import huber_loss, residuals_at
from .marquardt import is_redundant
from .rank import mark_unidentified, null_direction
from .state import (
    ABSOLUTE,
    BEST,
    BUDGET,
    CALLS,
    CENTRAL,
    FACTORS,
    FREE,
    GIVEN_SCALE,
    KNOWN_PRECISION,
    LONGEST,
    LOSS,
    LOWER,
    MAGNITUDE,
    PRECISION,
    PREDICTORS,
    PRESENT,
    RESOLVES,
    SCRATCH,
    SPARE,
    SQUARED,
    START,
    STEPS,
    THRESHOLD,
    TRACED,
    UNIDENTIFIED,
    UPPER,
    Curve,
    column,
    column_dot,
    extra,
    matrix,
    varying,
    vector,
    work_size,
)

# What ``summary`` holds for each fit. COST compares the starts, and VARIANCE scales the covariance.
# ROUNDING_UNIT is the relative precision that the function was found to have.
COST, RSS, VARIANCE, DEGREES, OBSERVED, EVALUATIONS, ROUNDING_UNIT, SUMMARY_SIZE = range(8)
HUBER_TUNING = 1.345  # Huber's loss is then 95% efficient for normal errors.
_SAME_LIMIT = 1e-3  # Relative to the loss.
MAD_TO_SD = 1.482602218505602
LEAST_RESPONSE = 1e-145  # The squares of smaller residuals would lose their digits to underflow.


@inline
def _curve(options: Vector, size: int, n: int, work: Vector, columns: Vector, stop: IntVector) -> Curve:
    """The bounds are already in ``work``, which ends with the argument."""
    argument = shift(pointer(work), work_size(size))
    return Curve(pointer(options), size, n, pointer(work), pointer(columns), argument, pointer(stop))


@inline
def _row(table: ReadMatrix, number: int) -> Pointer:
    return shift(pointer(table), (number if len(table) > 1 else 0) * table.shape[1])


@kernel
def _load(curve: Curve, x: Pointer, y: Pointer, weights: Pointer) -> bool:
    """A missing row and the padding get no weight, and predictors that are safe.

    Returns False if any value is infinite, or the squares of the response overflow or underflow.
    """
    out_of_line()
    n, predictors, response, own = curve.n, int(curve.options[PREDICTORS]), extra(curve, -2), extra(curve, -1)
    for i in range(n):
        own[i] = weights[i] if (y[i] == y[i]) & (weights[i] == weights[i]) else 0.0
    for k in range(predictors):
        for i in range(n):
            size = abs(x[k * n + i])
            own[i] = own[i] if size < np.inf else size if size == np.inf and own[i] else 0.0
    present = safe = 0
    for i in range(n):
        response[i] = y[i] * own[i] if own[i] else 0.0
        present += own[i] != 0.0
    while safe < n - 1 and not own[safe]:
        safe += 1
    for k in range(predictors):
        target = column(curve, curve.size + 1 + k)
        assign(shift(x, k * n), target, n)
        for i in range(0 if present < n and curve.options[TRACED] else n, padded(n)):
            target[i] = target[i] if own[i] else x[k * n + safe]
    curve.work[PRESENT], curve.work[MAGNITUDE] = present, math.sqrt(column_dot(response, response, n))
    if curve.work[MAGNITUDE] < LEAST_RESPONSE:
        for i in range(n):
            if response[i]:
                return False
    return curve.work[MAGNITUDE] < np.inf


@kernel
def _spread(curve: Curve, point: Pointer) -> float:
    """Of the residuals, as a standard deviation from their median size, but not below rounding."""
    out_of_line()
    squares, sizes, count = residuals_at(curve, point), extra(curve, SPARE), 0
    for i in range(curve.n):
        sizes[count] = abs(column(curve, curve.size)[i])
        count += extra(curve, -1)[i] != 0.0
    return max(MAD_TO_SD * median(sizes, count), _least_threshold(curve)) if squares < np.inf else 1.0


@inline
def _least_threshold(curve: Curve) -> float:
    return 1e4 * EPSILON * curve.work[MAGNITUDE] / math.sqrt(curve.work[PRESENT]) + 1e-150


@kernel
def _search(curve: Curve, point: Pointer, reach: float, relative: bool, limit: float) -> tuple[int, float]:
    """Huber's threshold follows the spread of the residuals. For the absolute loss it then shrinks to nothing."""
    out_of_line()
    work, loss, given = curve.work, curve.options[LOSS], curve.options[GIVEN_SCALE]
    work[THRESHOLD] = 0.0 if loss == SQUARED else HUBER_TUNING * (given or _spread(curve, point))
    last = last_miss = 0.0
    fresh = varying(True)
    for stage in range(200):
        status, cost = descend(curve, point, reach, relative, limit, fresh)
        fresh = status == UNBOUNDED
        if loss == SQUARED or given or status in (MAX_EVALS, NOT_FINITE):
            break
        threshold, wanted = work[THRESHOLD], HUBER_TUNING * _spread(curve, point)
        miss = wanted - threshold
        if fresh:  # Outliers may have drawn the fit away, so it starts again if they are to count for much less.
            if stage >= 2 if loss == ABSOLUTE else miss > -0.2 * threshold:
                break
            copy(vector(curve, START), point, curve.size)
            wanted = min(0.2 * threshold, wanted) if loss == ABSOLUTE else wanted
        elif loss == ABSOLUTE:
            least = max(1e-10 * cost / (threshold * work[PRESENT]), _least_threshold(curve))
            if threshold <= 2.0 * least:
                break
            wanted = max(min(0.2 * threshold, wanted), 0.01 * threshold, least)
        elif abs(miss) <= 1e-8 * threshold + 1e-3 * _least_threshold(curve):
            break
        elif stage and abs(miss) < 0.2 * threshold and miss != last_miss:  # A secant step toward the fixed point.
            wanted = threshold + miss * clip((threshold - last) / (last_miss - miss), 0.2, 5.0)
        work[THRESHOLD], last, last_miss = wanted, threshold, miss
    else:
        status = MAX_EVALS
    if loss != SQUARED and not given and cost < np.inf:  # Thresholds differ, so the absolute loss compares starts.
        residuals_at(curve, point)
        cost = huber_loss(column(curve, curve.size), curve.n, 1e-100) * 0.5e100
    return status, cost


@inline
def _is_held(curve: Curve, point: Pointer) -> bool:
    """Whether a parameter that is not fixed lies on a bound."""
    is_held = False
    for j in range(curve.size):
        is_held |= (point[j] == vector(curve, LOWER)[j]) != (point[j] == vector(curve, UPPER)[j])
    return is_held


@kernel
def _fit(curve: Curve, point: Pointer) -> tuple[int, float]:
    """If bold steps fail, start again with cautious ones, and then from a shaken start.

    Two attempts that run to the same limit end the search, and so does a model whose parameters always trade off.
    """
    short_loops()
    size, start, best = curve.size, vector(curve, START), vector(curve, BEST)
    copy(point, start, size)
    curve.work[CALLS], kept, lowest, threshold = 0.0, NOT_FINITE, np.inf, 0.0
    precision, resolves = EPSILON, 0.0
    for attempt in range(4):
        for j in range(size):
            shake = irregular(j + attempt) * (abs(start[j]) or 1.0) * (0.0, 0.01, 0.01, 0.5)[attempt]
            point[j] = clip(start[j] + shake, vector(curve, LOWER)[j], vector(curve, UPPER)[j])
        limit = curve.work[CALLS] + (curve.options[BUDGET] - curve.work[CALLS]) * (0.4, 0.6, 0.7, 1.0)[attempt]
        curve.work[PRECISION], curve.work[RESOLVES] = EPSILON, False
        # The long strides of a review would defeat a cautious attempt, unless it is only to confirm an asymptote.
        curve.work[STEPS] = -np.inf if attempt in (1, 2) and kept != UNBOUNDED else 0.0
        status, cost = _search(curve, point, (1.0, 0.1, 0.01, 1.0)[attempt], attempt & 1 == 1, limit)
        margin = (1e-9 * lowest + (1e3 * EPSILON * curve.work[MAGNITUDE]) ** 2) if lowest < np.inf else 0.0
        regular = status in (CONVERGED, BOUNDARY)
        if status == UNBOUNDED or kept == UNBOUNDED:  # A walk toward infinity stops a little short of the limit.
            margin = max(margin, _SAME_LIMIT * min(cost, lowest))
        is_same_limit = status == kept == UNBOUNDED and abs(cost - lowest) <= margin
        is_tied = cost <= lowest + margin and (regular or status == UNBOUNDED or (status == FLAT and kept != UNBOUNDED))
        if cost < lowest - margin or is_tied:
            kept, lowest, threshold = status, cost, curve.work[THRESHOLD]
            precision, resolves = curve.work[PRECISION], curve.work[RESOLVES]
            if regular or is_same_limit or (status == FLAT and is_redundant(curve) and not _is_held(curve, point)):
                return status, cost
            copy(point, best, size)
        if curve.work[CALLS] >= curve.options[BUDGET]:
            break
    copy(best if lowest < np.inf else start, point, size)
    curve.work[THRESHOLD], curve.work[PRECISION], curve.work[RESOLVES] = threshold, precision, resolves
    return kept, lowest


@kernel
def _robust_variance(curve: Curve, point: Pointer, degrees: float) -> float:
    """Huber's (1981, section 7.6) or, for the absolute loss, from the density of the residuals about zero."""
    present, threshold, absolute = curve.work[PRESENT], curve.work[THRESHOLD], curve.options[LOSS] == ABSOLUTE
    spread = _spread(curve, point)
    threshold = 1.5 * spread * present**-0.2 if absolute else threshold
    inside = pulls = 0.0
    for i in range(curve.n):
        size = abs(column(curve, curve.size)[i])
        inside += size <= threshold and extra(curve, -1)[i] != 0.0
        pulls += min(size, threshold) ** 2
    if absolute:  # Each parameter makes one residual zero.
        return (threshold * degrees / max(inside - (present - degrees), 1.0)) ** 2
    share = inside / present
    return (1.0 + (1.0 - degrees / present) * (1.0 - share) / share) ** 2 * pulls / degrees / share**2


@kernel
def _covariance_factor(curve: Curve, out: Pointer) -> None:
    """The matrix R whose R'R is the inverse of the factored Gram matrix.

    A parameter on a bound, or not identified, has a column of NaN.
    """
    short_loops()
    size, row = curve.size, vector(curve, SCRATCH)
    mark_unidentified(curve)
    for k in range(size):
        null_direction(curve, k, row)
        weight = math.sqrt(matrix(curve, FACTORS)[k * size + k])
        for j in range(size):
            is_held = not vector(curve, FREE)[j] and vector(curve, LOWER)[j] < vector(curve, UPPER)[j]
            out[k * size + j] = np.nan if is_held or vector(curve, UNIDENTIFIED)[j] else weight * row[j]


def fit_block(
    options: Vector,
    x: ReadMatrix,
    y: ReadMatrix,
    weights: ReadMatrix,
    points: Matrix,
    statuses: Statuses,
    summaries: Matrix,
    covariance_factors: Matrix,
    work: Vector,
    columns: Vector,
    stop: IntVector,
    first: Int,
    last: Int,
) -> None:
    """Fit from rows of ``points``, in place. They may outnumber the curves, which are then taken in turn again."""
    size = points.shape[1]
    curve = _curve(options, size, y.shape[1], work, columns, stop)
    for task in range(first, last):
        if is_set(curve.stop):
            return
        number, point, summary = task % len(y), shift(pointer(points), task * size), summaries[task]
        usable, degrees = _load(curve, _row(x, number), _row(y, number), _row(weights, number)), curve.work[PRESENT]
        for j in range(size):
            usable &= abs(point[j]) < np.inf
            degrees -= vector(curve, LOWER)[j] < vector(curve, UPPER)[j]
        summary[OBSERVED], summary[EVALUATIONS], summary[COST] = curve.work[PRESENT], 0.0, np.inf
        if not usable or degrees < 0.0 or not curve.work[PRESENT]:
            statuses[task] = BAD_DATA
            continue
        status, cost = _fit(curve, point)
        statuses[task], summary[COST], summary[RSS], summary[EVALUATIONS] = status, cost, cost, curve.work[CALLS]
        summary[ROUNDING_UNIT] = curve.work[PRECISION]
        if cost == np.inf:
            continue
        threshold = curve.work[THRESHOLD]
        if options[LOSS] != SQUARED or status not in (CONVERGED, BOUNDARY):
            curve.work[THRESHOLD], summary[RSS] = 0.0, residuals_at(curve, point)
            if linearise(curve, point, threshold < 0.0) < 0:
                continue
        for j in range(size):
            degrees += vector(curve, FREE)[j] != 0.0 and not matrix(curve, FACTORS)[j * size + j]
        _covariance_factor(curve, shift(pointer(covariance_factors), task * size * size))
        curve.work[THRESHOLD], summary[DEGREES] = threshold, degrees
        variance = _robust_variance(curve, point, degrees) if threshold else summary[RSS] / degrees
        summary[VARIANCE] = variance if degrees else np.nan


def values_block(
    options: Vector,
    x: ReadMatrix,
    points: ReadMatrix,
    errors: ReadMatrix,
    values: Matrix,
    slopes: Matrix,
    work: Vector,
    columns: Vector,
    stop: IntVector,
    first: Int,
    last: Int,
) -> None:
    """Each curve's values and, unless ``slopes`` is empty, its derivatives, a parameter after another.

    The parameters' standard ``errors``, or zeros, keep difference steps short where a parameter has a large offset.
    """
    size, n = points.shape[1], values.shape[1]
    curve = _curve(options, size, n, work, columns, stop)
    point = vector(curve, START)
    for task in range(first, last):
        copy(_row(points, task), point, size)
        for k in range(int(options[PREDICTORS])):
            assign(shift(_row(x, task), k * n), column(curve, size + 1 + k), n)
        for i in range(n):
            extra(curve, -1)[i] = 1.0
        residuals_at(curve, point)
        exact = options[TRACED] != 0.0
        for i in range(n):
            values[task, i] = 0.0 - column(curve, size)[i]
            for j in range(size if len(slopes) else 0):
                exact &= abs(column(curve, j)[i]) < np.inf or not abs(values[task, i]) < np.inf
        if len(slopes) and not exact:
            curve.work[CENTRAL], curve.work[PRECISION] = True, options[KNOWN_PRECISION]
            copy(_row(errors, task), vector(curve, LONGEST), size)
            differences(curve, point)
        for j in range(size if len(slopes) else 0):
            assign(column(curve, j), shift(pointer(slopes), (task * size + j) * n), n)
