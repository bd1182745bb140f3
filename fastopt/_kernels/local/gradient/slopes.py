"""Gradients and Hessians, the user's or by differences, and the scales that the differences follow."""

import math

import numpy as np

from ...core.jit import EPSILON, Pointer, inline, kernel, out_of_line, short_loops
from ...core.objective import Objective, along_axis, clip, evaluate
from ...core.pointers import call_bound, copy, is_set, shift
from ...differences import cross_curvature, slope_and_curvature
from ...simd.vectors import assign, assign_finite, dot
from ..runs import (
    BY_DIFFERENCES,
    EVALUATIONS,
    GRADIENT,
    GRADIENTS,
    HAS_HESSIAN,
    HESS,
    JAC,
    LIMITED_BFGS,
    METHOD,
    SEPARATE,
    WITH_VALUE,
)
from .state import (
    CENTRAL,
    COMPLIANCE,
    ENDS,
    FIRST_VARIATION,
    FREE,
    JUST_EVALUATED,
    LEAST,
    LONGEST_STEP,
    MOST_DENSE,
    ORIGIN,
    PRODUCT,
    SCALE,
    SLOPE,
    SPACING,
    UNIT,
    VISIBLE,
    hessian_of,
    rescale,
    variation,
    vector,
)

# Spacings, as shares of a coordinate's scale.
_FORWARD, _CENTRAL, MODEL, _SURVEY = 1e-8, 1e-6, 1e-5, 1e-4
_FEWEST_POOLED = 6  # Three points in a plane. With fewer coordinates, like sizes are often chance.


@inline
def _allowed(objective: Objective, x: Pointer, j: int, h: float) -> float:
    return min(max(h, 16.0 * EPSILON * abs(x[j])), 0.2 * (objective.upper[j] - objective.lower[j]))


@inline
def _signed(objective: Objective, x: Pointer, j: int, h: float) -> float:
    """Inward, and exactly representable."""
    return (x[j] + (h if x[j] + h <= objective.upper[j] else -h)) - x[j]


@kernel
def gradient(objective: Objective, work: Pointer, x: Pointer, value: float, out: Pointer) -> None:
    """A slope that cannot be measured is zero here; the check of the end point does not pass it."""
    out_of_line()
    size = objective.size
    if work[GRADIENT] == BY_DIFFERENCES:
        _differences(objective, work, x, value, out)
    elif work[GRADIENT] == SEPARATE:
        assign(x, objective.argument, size)
        call_bound(shift(work, JAC), objective.argument, objective.n, out)
        objective.budget[GRADIENTS] += 1
        if is_set(objective.stop):
            objective.budget[EVALUATIONS] = 0
    elif not work[JUST_EVALUATED]:
        evaluate(objective, x)
    work[JUST_EVALUATED] = False
    assign_finite(objective.argument if work[GRADIENT] == WITH_VALUE else out, out, size)


@kernel
def _differences(objective: Objective, work: Pointer, x: Pointer, value: float, out: Pointer) -> None:
    """No spacing is so short that rounding swamps it (Gill, Murray and Wright, 1981, section 8.6)."""
    short_loops()
    size, central = objective.size, work[CENTRAL] != 0.0
    scale, compliance = vector(work, size, SCALE), vector(work, size, COMPLIANCE)
    share, noise = _CENTRAL if central else _FORWARD, EPSILON * abs(value)
    for j in range(size):
        blur = math.sqrt(noise * compliance[j]) / scale[j]
        h = scale[j] * clip(blur ** (2.0 / 3.0) if central else 2.0 * blur, share, 0.01)
        h, slope = _allowed(objective, x, j, h), np.nan
        if h > 0.0 and objective.budget[EVALUATIONS] > 0:
            if central:
                slope = slope_and_curvature(objective, x, value, j, h)[0]
            h = _signed(objective, x, j, h)
            for _ in range(2):  # Beside a wall, only one side has a value.
                if not abs(slope) < np.inf:
                    slope, h = (along_axis(objective, x, j, h) - value) / h, -h
        out[j] = slope


@kernel
def _measure(objective: Objective, work: Pointer, x: Pointer, value: float, j: int, h: float) -> tuple[float, float]:
    """The slope and curvature along one axis. The user's gradient leaves the Hessian's column in PRODUCT."""
    out_of_line()
    short_loops()
    size = objective.size
    spacing, slopes, column = vector(work, size, SPACING), vector(work, size, SLOPE), vector(work, size, PRODUCT)
    if work[GRADIENT] == BY_DIFFERENCES:
        slopes[j], curvature, spacing[j], vector(work, size, ENDS)[j] = slope_and_curvature(objective, x, value, j, h)
        return slopes[j], curvature
    start = x[j]
    spacing[j] = h = _signed(objective, x, j, h)
    x[j] = start + h
    gradient(objective, work, x, value, column)
    x[j] = start
    for i in range(size):
        column[i] = (column[i] - slopes[i]) / h
    return slopes[j], column[j]


@kernel
def _pool_units(objective: Objective, work: Pointer, x: Pointer) -> None:
    """Give all coordinates one unit and one curvature, if they are many and alike but their curvatures are not.

    Where a function is not convex, its curvatures tell more of the point than of the units. Two atoms that overlap
    make a few axes a million times stiffer than the rest, and steps scaled by that would scatter the other atoms.
    """
    short_loops()
    size, compliance, unit = (
        objective.size,
        vector(work, objective.size, COMPLIANCE),
        vector(work, objective.size, UNIT),
    )
    free, smallest = 0, np.inf
    largest = softest = stiffness = squares = total = 0.0
    for j in range(size):
        if objective.lower[j] < objective.upper[j]:
            free += 1
            largest, smallest = max(largest, abs(x[j])), min(smallest, abs(x[j]))
            softest = max(softest, compliance[j])
            stiffness += 1.0 / compliance[j]
            squares += unit[j] ** 2
            total += x[j]
    alike, spread = 0, 0.0
    for j in range(size):
        if objective.lower[j] < objective.upper[j]:
            alike += abs(x[j]) > 0.1 * largest
            spread += (x[j] - total / free) ** 2
    # A start of equal numbers says nothing about the units.
    if free >= _FEWEST_POOLED and 2 * alike > free and smallest < largest and softest * stiffness > 30.0 * free:
        squares = clip(spread, 1e-6 * squares, squares)  # The points' spread is a unit that ignores a common offset.
        work[LONGEST_STEP] = 0.5
        for j in range(size):
            compliance[j] = free / stiffness
            unit[j] = vector(work, size, LEAST)[j] = math.sqrt(squares / free)


@kernel
def survey(objective: Objective, work: Pointer, x: Pointer, value: float) -> None:
    """Find the gradient, and each coordinate's unit: its own size, unless the function shows that to be wrong."""
    out_of_line()
    short_loops()
    size = objective.size
    unit, least, compliance = vector(work, size, UNIT), vector(work, size, LEAST), vector(work, size, COMPLIANCE)
    slopes, given = vector(work, size, SLOPE), work[GRADIENT] != BY_DIFFERENCES
    copy(x, vector(work, size, ORIGIN), size)
    if given:
        gradient(objective, work, x, value, slopes)
    is_convex = True
    for j in range(size):
        width = objective.upper[j] - objective.lower[j]
        unit[j] = min(abs(x[j]) if abs(x[j]) > 1e-100 else 1.0, width or 1.0)
        least[j], compliance[j] = 0.1 * unit[j], 1.0
        if width == 0.0:
            slopes[j] = 0.0
        if width == 0.0 or (given and size > MOST_DENSE):
            continue
        first = h = _allowed(objective, x, j, _SURVEY * unit[j])
        for _ in range(12):
            slope, curvature = _measure(objective, work, x, value, j, h)
            bend, change = abs(curvature) * h * h, abs(slope * h)
            faint = bend <= 0.01 * VISIBLE * abs(value) and change <= 1e-5 * abs(value)
            # A second difference as large as the value and the first difference spans the whole problem.
            coarse = not bend <= 1e-3 * (abs(value) + change) and abs(value) + change != 0.0
            if coarse and h <= first and h > max(1e7 * EPSILON * abs(x[j]), 1e-12 * first):
                h *= 0.01
            elif faint and first <= h < min(0.1 * width, 1e8 * max(unit[j], 1.0)):
                h = _allowed(objective, x, j, h * (10.0 if bend > 0.0 else 100.0))
            else:
                break
        usual = min(max(unit[j], 1.0), width)
        if not abs(slope) < np.inf or (h > first and curvature == 0.0 == slope):
            slopes[j] = slope = curvature = 0.0
            unit[j] = usual
        else:  # A large constant in the function also calls for a wide spacing, but says nothing of the units.
            unit[j] = min(100.0 * h / _SURVEY, max(usual, 3.0 * h)) if h > first else h / _SURVEY
        least[j] = unit[j] if h > first else 0.1 * unit[j]
        is_convex &= curvature * h * h >= -0.01 * VISIBLE * abs(value)
        stiffness = max(abs(curvature), 0.01 * abs(slope) / unit[j])
        compliance[j] = 1.0 / stiffness if 1e-300 < stiffness < np.inf else unit[j] ** 2 / (abs(value) or 1.0)
    work[LONGEST_STEP] = 100.0
    if given and size > MOST_DENSE and work[METHOD] != LIMITED_BFGS:
        # No curvature was measured. BFGS soon lengthens steps that are too short, but is slow to shorten long ones.
        guess = min(0.1 * math.sqrt(dot(unit, unit, size) / dot(slopes, slopes, size)), 1.0)
        for j in range(size):
            compliance[j] = guess if guess > 0.0 else 1.0
    if not is_convex:
        _pool_units(objective, work, x)
    rescale(objective, work, x)
    work[FIRST_VARIATION] = variation(work, size)


@kernel
def recalibrate(objective: Objective, work: Pointer, x: Pointer, value: float) -> None:
    """Give each coordinate a scale at which two spacings agree on the curvature, if there is one."""
    out_of_line()
    short_loops()
    size = objective.size
    scale, compliance = vector(work, size, SCALE), vector(work, size, COMPLIANCE)
    for j in range(size):
        h, last, factor = MODEL * scale[j], np.nan, 0.1
        for attempt in range(9 if objective.lower[j] < objective.upper[j] else 0):
            h = _allowed(objective, x, j, h)
            curvature = _measure(objective, work, x, value, j, h)[1]
            if abs(curvature - last) < 1e-3 * abs(curvature) and curvature != last:
                agreed = (h if factor > 1.0 or attempt > 1 else 10.0 * h) / MODEL
                agreed = min(agreed, max(scale[j], 1.0))
                vector(work, size, LEAST)[j], vector(work, size, UNIT)[j] = agreed, agreed
                vector(work, size, ORIGIN)[j], compliance[j] = x[j], 1.0 / abs(curvature)
                break
            last = curvature
            if factor < 1.0 and (attempt == 5 or abs(curvature) * h * h <= 0.1 * VISIBLE * abs(value)):
                h, last, factor = MODEL * scale[j], np.nan, 10.0  # Perhaps the spacing was lost in noise.
            h *= factor
            if h > 0.1 * scale[j]:
                break
    rescale(objective, work, x)


@kernel
def _rises_inward(objective: Objective, work: Pointer, x: Pointer, value: float, j: int) -> bool:
    """Whether the slope just measured at a bound is real.

    A one-sided difference also slopes upward where level ground ends in a fall, or is rough with rounding.
    """
    size = objective.size
    step, rise = vector(work, size, SPACING)[j], vector(work, size, ENDS)[j] - value
    if not rise > 0.5 * vector(work, size, SLOPE)[j] * step:
        return False
    if rise > 1e3 * VISIBLE * abs(value):
        return True
    factor = min(20.0, (objective.upper[j] - objective.lower[j]) / abs(step))
    return 0.5 * factor * rise < along_axis(objective, x, j, factor * step) - value < 2.0 * factor**2 * rise


@kernel
def fit_model(objective: Objective, work: Pointer, x: Pointer, value: float, symmetric: bool, whole: bool) -> bool:
    """Fill SLOPE, FREE and SPACING and, if ``whole``, the Hessian, in which a bound's coordinate stands alone.

    Returns whether every curvature was finite and clear of rounding. SLOPE must hold the user's gradient, if any.
    """
    out_of_line()
    short_loops()
    size, hessian = objective.size, hessian_of(work, objective.size)
    scale, compliance, free = vector(work, size, SCALE), vector(work, size, COMPLIANCE), vector(work, size, FREE)
    slopes, spacing, ends = vector(work, size, SLOPE), vector(work, size, SPACING), vector(work, size, ENDS)
    given = whole and work[HAS_HESSIAN] != 0.0
    by_values = work[GRADIENT] == BY_DIFFERENCES
    if given:
        copy(x, objective.argument, size)
        call_bound(shift(work, HESS), objective.argument, objective.n, hessian)
    visible, clear = VISIBLE * abs(value), True
    for j in range(size):
        low, high = objective.lower[j], objective.upper[j]
        h, free[j], curvature = MODEL * scale[j], 0.0, 0.0
        if by_values:
            h = max(h, min(2.0 * math.sqrt(visible * compliance[j]), 0.01 * scale[j]))
        while low < high:
            spacing[j] = h = _allowed(objective, x, j, h)
            if by_values or not given:
                curvature = _measure(objective, work, x, value, j, h)[1]
            curvature = hessian[j * size + j] if given else curvature
            bend, slope = abs(curvature) * h * h, slopes[j]
            is_pressed = x[j] == (low if slope > 0.0 else high) and abs(slope * h) > max(1e-3 * visible, 0.01 * bend)
            if is_pressed and (not by_values or _rises_inward(objective, work, x, value, j)):
                break
            if not bend + abs(slope) < np.inf:
                slopes[j], clear = 0.0, False
                break
            free[j] = 1.0
            if bend > (visible if by_values else 1e-6 * visible):
                compliance[j] = 1.0 / abs(curvature)
                break
            if h >= min(0.01 * scale[j], 0.2 * (high - low)):
                clear = False
                break
            h, free[j] = 8.0 * h, 0.0
        if whole and not given:
            for i in range(0 if by_values else size):
                hessian[j * size + i] = vector(work, size, PRODUCT)[i]
            hessian[j * size + j] = curvature

    for i in range(size if whole else 0):
        for j in range(i):
            cross = 0.0
            if free[i] and free[j] and (given or not by_values):
                cross = 0.5 * (hessian[i * size + j] + hessian[j * size + i])
            elif free[i] and free[j]:
                cross = cross_curvature(objective, x, value, i, j, spacing, ends, symmetric, hessian)
            clear &= abs(cross) < np.inf
            hessian[i * size + j] = hessian[j * size + i] = cross if abs(cross) < np.inf else 0.0
        if not free[i]:
            hessian[i * size + i] = 1.0
    return clear
