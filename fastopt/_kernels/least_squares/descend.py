"""One descent to a status: Levenberg-Marquardt, and a closer look wherever that ends short of a regular minimum."""

import math

import numpy as np

from ..core.jit import EPSILON, Pointer, inline, kernel, out_of_line
from ..core.pointers import copy
from ..core.status import BOUNDARY, CONVERGED, FLAT, MAX_EVALS, NOT_FINITE, STALLED, UNBOUNDED
from .differences import measure_precision
from .kinks import follow_kink
from .linearise import linearise
from .loss import loss_at
from .marquardt import DRIFTING, NO_EFFECT, has_no_effect, is_redundant, marquardt, verdict
from .profile import LONG_STRIDE, SHORT_STRIDE, drift, runs_away, scan
from .rank import mark_unidentified
from .state import (
    CALLS,
    CENTRAL,
    DEPENDENT,
    EARLIER,
    ENTRY,
    FEWEST_DEPENDENT,
    GRAM,
    LAST_VARIANCE,
    MAGNITUDE,
    PRECISION,
    RESOLVES,
    START,
    STEPS,
    TERMS,
    TOLERANCE,
    TRACED,
    UNIDENTIFIED,
    Curve,
    matrix,
    varying,
    vector,
)

_RESUME = -3  # The outcome of a closer look that found a better point.
_MOST_RESUMES = 30
_CANDIDATES = 3  # The parameters that are followed toward infinity from a singular point, furthest travelled first.
_FAR = 1e6  # A parameter this many times its start, whose column has become dependent on the way, is on no ridge.
_SIGNIFICANT = 25.0  # A gain of this many variances is five standard errors, which no rounding error would fit.
_CLOSE_FIT = 1e-3  # Rounding below this share of the data is acceptable even where the residuals are smaller still.
_ANY_LENGTH = 1e30  # A first step that is not limited.
_NO_EFFECT_MARK = 2.0
_GROWN, _FADED = 10.0, 1e-6  # A multiple of the start, and the share of a variance that doubling would gain or lose.


@kernel
def descend(curve: Curve, point: Pointer, reach: float, relative: bool, limit: float, fresh: bool) -> tuple[int, float]:
    """Move ``point`` and return its status and loss. The arguments are those of ``marquardt``."""
    work = curve.work
    work[STEPS] = min(work[STEPS], 0.0)
    if fresh:
        work[FEWEST_DEPENDENT] = curve.size
    may_be_noisy = not curve.options[TRACED] and work[PRECISION] == EPSILON
    for _ in range(_MOST_RESUMES):
        status, loss = marquardt(curve, point, reach, relative, limit, fresh, varying(True))
        if status in (MAX_EVALS, NOT_FINITE) or (status in (CONVERGED, BOUNDARY) and not _has_faded(curve, point)):
            return status, loss
        if may_be_noisy:
            may_be_noisy, work[PRECISION] = False, measure_precision(curve, point)
            if work[PRECISION] > EPSILON:  # The differences were noise, and so was the path.
                copy(vector(curve, START), point, curve.size)
                work[STEPS], work[FEWEST_DEPENDENT] = 0.0, curve.size
                continue
        status, loss = _examine(curve, point, status, loss, limit)
        if status not in (_RESUME, UNBOUNDED) and work[CALLS] >= limit:
            return MAX_EVALS, loss
        if status != _RESUME:
            return status, loss
    return STALLED, loss


@inline
def _has_faded(curve: Curve, point: Pointer) -> bool:
    """Whether a parameter has grown until it hardly matters, so that a seeming minimum may be an asymptote."""
    has_faded = False
    for j in range(curve.size):
        effect = matrix(curve, GRAM)[j * curve.size + j] * point[j] ** 2
        has_grown = abs(point[j]) > _GROWN * abs(vector(curve, START)[j]) > 0.0
        has_faded |= has_grown and effect < _FADED * curve.work[LAST_VARIANCE]
    return has_faded


@kernel
def _examine(curve: Curve, point: Pointer, status: int, loss: float, limit: float) -> tuple[int, float]:
    out_of_line()
    work, tolerance = curve.work, curve.work[TOLERANCE]
    if status == STALLED:
        if not _linearise_at(curve, point):
            return STALLED, loss
        is_minimum, loss = follow_kink(curve, point, loss, limit)
        if _linearise_at(curve, point) and is_minimum:
            status = verdict(curve, point, loss)

    has_lost_rank = not is_redundant(curve)
    if has_lost_rank:
        is_unbounded, lowest = _seek_asymptote(curve, point, status == DRIFTING, loss, limit)
        if is_unbounded:
            return UNBOUNDED, lowest
        if status == DRIFTING or lowest < loss - 10.0 * tolerance:
            return _RESUME, lowest
        if not _linearise_at(curve, point):
            return STALLED, loss

    if work[DEPENDENT] and not work[RESOLVES]:
        status, loss = _resolve(curve, point, status, loss, limit)
    if status not in (FLAT, NO_EFFECT):
        return status, loss
    is_doubtful = mark_unidentified(curve) or not _is_representable(curve, loss)
    for j in range(curve.size):
        is_doubtful |= has_lost_rank and abs(point[j]) > _FAR * (abs(vector(curve, START)[j]) or 1.0)
    if is_doubtful:
        return STALLED, loss
    return _scan_unidentified(curve, point, status, loss, limit)


@kernel
def _linearise_at(curve: Curve, point: Pointer) -> bool:
    """Returns whether there are derivatives."""
    out_of_line()
    curve.work[CENTRAL] = True
    dependent = linearise(curve, point, varying(False)) if loss_at(curve, point) < np.inf else -1
    curve.work[DEPENDENT] = max(dependent, 0)
    return dependent >= 0


@kernel
def _seek_asymptote(curve: Curve, point: Pointer, is_drifting: bool, loss: float, limit: float) -> tuple[bool, float]:
    """Follow the parameter that leads a drift or, at an end point, those that have come furthest from the start."""
    ceiling, tolerance = np.inf, curve.work[TOLERANCE]
    for _ in range(1 if is_drifting else _CANDIDATES):
        if not is_drifting:
            copy(vector(curve, START), vector(curve, EARLIER), curve.size)
        leader, lead = -1, 0.0
        for j in range(curve.size):
            change = drift(curve, point, j)
            score = max(change, -0.25 * change)  # A parameter that shrinks is usually making up for one that grows.
            if lead < score < ceiling:
                leader, lead = j, score
        if leader < 0:
            break
        curve.work[TOLERANCE] = tolerance
        is_unbounded, lowest = runs_away(
            curve, point, leader, LONG_STRIDE if is_drifting else SHORT_STRIDE, loss, limit
        )
        if is_unbounded or lowest < loss:
            return is_unbounded, lowest
        ceiling = lead
    curve.work[TOLERANCE] = tolerance
    return False, loss


@inline
def _is_representable(curve: Curve, loss: float) -> bool:
    """Whether the curve's terms cancel mildly enough for rounding to stay below its residuals."""
    rounding = curve.work[PRECISION] * curve.work[TERMS]
    return rounding <= max(math.sqrt(loss), _CLOSE_FIT * curve.work[MAGNITUDE])


@kernel
def _resolve(curve: Curve, point: Pointer, status: int, loss: float, limit: float) -> tuple[int, float]:
    """Descend again with the dependent columns measured more closely, and keep the result if it is a minimum."""
    work, entry = curve.work, vector(curve, ENTRY)
    dependent, variance, tolerance, terms = work[DEPENDENT], work[LAST_VARIANCE], work[TOLERANCE], work[TERMS]
    work[RESOLVES] = True
    if _linearise_at(curve, point) and work[DEPENDENT] == dependent:
        work[RESOLVES] = False
        return status, loss
    copy(point, entry, curve.size)
    outcome, _ = marquardt(curve, point, _ANY_LENGTH, varying(False), limit, varying(True), varying(False))
    found = loss_at(curve, point)
    is_minimum = outcome in (CONVERGED, BOUNDARY, FLAT) and work[DEPENDENT] < dependent
    if is_minimum and found <= loss + work[TOLERANCE] and _is_representable(curve, found):
        return outcome, found
    work[RESOLVES] = False
    if found < loss - _SIGNIFICANT * min(variance, work[LAST_VARIANCE]) - tolerance:
        return STALLED, found
    copy(entry, point, curve.size)
    work[LAST_VARIANCE], work[TOLERANCE], work[TERMS] = variance, tolerance, terms
    return (status if _linearise_at(curve, point) else STALLED), loss


@kernel
def _scan_unidentified(curve: Curve, point: Pointer, status: int, loss: float, limit: float) -> tuple[int, float]:
    """FLAT needs that no parameter which is left open leads lower, and that one without effect is hemmed in."""
    work, marks = curve.work, vector(curve, UNIDENTIFIED)
    dependent, tolerance, outcome = work[DEPENDENT], work[TOLERANCE], FLAT
    for j in range(curve.size):
        marks[j] = _NO_EFFECT_MARK if status == NO_EFFECT and has_no_effect(curve, point, j) else marks[j]
    for j in range(curve.size - 1, -1, -1):  # Models tend to list their positions after their amplitudes.
        if marks[j]:
            work[TOLERANCE], needs_walls = tolerance, marks[j] == _NO_EFFECT_MARK
            is_hemmed_in, lowest = scan(curve, point, j, needs_walls, loss, limit)
            if lowest < loss:
                return _RESUME, lowest
            if needs_walls and not is_hemmed_in:
                outcome = STALLED
    work[DEPENDENT] = dependent
    return outcome, loss
