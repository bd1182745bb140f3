"""Place the minimum of a noisy function within the user's tolerances, or find that this cannot be done.

Values at points a tolerance apart may differ by less than their noise, so comparing them says nothing. Instead a
quadratic response surface (Box and Wilson, 1951) is fitted on a stencil wide enough for the curvature to stand clear
of the noise. Its minima are averaged over rounds until their standard error and bias are within the tolerances.
"""

import math

import numpy as np

from ..core.jit import EPSILON, Pointer, inline, kernel, out_of_line, short_loops
from ..core.objective import Objective, clip, evaluate, irregular
from ..core.pointers import copy, shift
from ..linalg import ldl
from ..simd.vectors import add_multiple
from .certificate import MINIMUM, NOTHING

_SAMPLES = 24  # For the noise's standard deviation, which they give to about 15%.
_WIDE, _NARROW = 60.0, 3.0  # The stencil's second difference, in standard deviations: at first, and at least.
_STANDARD_ERRORS = 3.0
_MOST_RESHAPINGS = 40
_MOST_ROUNDS = 400


@inline
def workspace_size(size: int) -> int:
    return size * (2 * size + 10)


@kernel
def _value_near(objective: Objective, x: Pointer, first: Pointer, t: float, second: Pointer, u: float) -> float:
    """The value at ``x + t first + u second``."""
    out_of_line()
    short_loops()
    for j in range(objective.size):
        objective.argument[j] = clip(x[j] + t * first[j] + u * second[j], objective.lower[j], objective.upper[j])
    return evaluate(objective, objective.argument)


@kernel
def _fit_surface(
    objective: Objective,
    centre: Pointer,
    basis: Pointer,
    bend: float,
    slopes: Pointer,
    misfit: Pointer,
    matrix: Pointer,
) -> bool:
    """Differences along the rows of ``basis``, at one and two steps. Returns whether all are finite.

    ``slopes`` are extrapolated, and ``misfit`` receives what the cubic terms add to each slope, then what the quartic
    terms add to each curvature. A row of zeros gets the curvature ``bend``.
    """
    size, total = objective.size, 0.0
    middle = evaluate(objective, centre)
    for k in range(size):
        row, is_used = shift(basis, k * size), False
        for j in range(size):
            is_used |= row[j] != 0.0
            matrix[k * size + j] = 0.0
        slopes[k] = misfit[k] = misfit[size + k] = 0.0
        matrix[k * size + k] = bend
        if not is_used:
            continue
        forward = _value_near(objective, centre, row, 1.0, row, 0.0) - middle
        backward = _value_near(objective, centre, row, -1.0, row, 0.0) - middle
        ahead = _value_near(objective, centre, row, 2.0, row, 0.0) - middle
        behind = _value_near(objective, centre, row, -2.0, row, 0.0) - middle
        misfit[k] = (ahead - behind - 2.0 * (forward - backward)) / 12.0
        misfit[size + k] = (ahead + behind - 4.0 * (forward + backward)) / 3.0
        slopes[k] = 0.5 * (forward - backward) - misfit[k]
        matrix[k * size + k] = 0.25 * (ahead + behind)
        total += slopes[k]
        for i in range(k):
            for corner in range(4):
                t, u = 1.0 - 2.0 * (corner & 1), 1.0 - (corner & 2)
                found = _value_near(objective, centre, row, t, shift(basis, i * size), u) - middle
                matrix[k * size + i] += 0.25 * t * u * found
            total += matrix[k * size + i]
    return abs(total) < np.inf


@kernel
def _reshape(basis: Pointer, factors: Pointer, size: int, bend: float) -> None:
    """Make the rows of ``basis`` conjugate, each with the second difference ``bend``, as far as one fit can tell."""
    for k in range(size):
        for i in range(k):
            add_multiple(shift(basis, k * size), -clip(factors[k * size + i], -4.0, 4.0), shift(basis, i * size), size)
    for k in range(size):
        stretch = clip(math.sqrt(bend * factors[k * size + k]), 0.25, 4.0)
        for j in range(size):
            basis[k * size + j] *= stretch


@kernel
def _average_surfaces(
    objective: Objective, x: Pointer, noise: float, xtol: Pointer, ftol: float, spacing: Pointer, work: Pointer
) -> bool:
    """Move ``x`` to the mean of the surfaces' minima. Returns whether that is within the tolerances."""
    short_loops()
    size = objective.size
    centre, steps, target, errors = work, shift(work, size), shift(work, 2 * size), shift(work, 3 * size)
    misfit, mean_misfit, basis = shift(work, 4 * size), shift(work, 6 * size), shift(work, 8 * size)
    matrix = shift(basis, size * size)
    for k in range(size):
        for j in range(size):
            basis[k * size + j] = spacing[j] if j == k else 0.0
    bend, rounds, reshapings, offset = _WIDE * noise, 0, 0, 0.0
    while rounds < _MOST_ROUNDS and reshapings < _MOST_RESHAPINGS and objective.budget[0] > 0:
        fits = True
        for j in range(size):  # The stencil is shifted inward from the bounds.
            margin = 0.0
            for k in range(size):
                margin = max(margin, 2.0 * abs(basis[k * size + j]))
            fits &= 2.0 * margin <= objective.upper[j] - objective.lower[j]
            centre[j] = clip(x[j], objective.lower[j] + margin, objective.upper[j] - margin)
        if not (fits and _fit_surface(objective, centre, basis, bend, steps, misfit, matrix)):
            for i in range(size * size):
                basis[i] *= 0.5
            bend, rounds, reshapings = max(0.25 * bend, _NARROW * noise), 0, reshapings + 1
            continue

        # The stencil suits the function once the Hessian in its basis is about ``bend`` times the identity.
        is_shaped, blur = True, (4.0 if rounds else 2.0) * noise
        for k in range(size):
            for i in range(k + 1):
                is_shaped &= abs(matrix[k * size + i] - bend * (i == k)) < 0.3 * bend / (size if i < k else 1) + blur
            matrix[k * size + k] = max(matrix[k * size + k], noise)
        ldl.factor(matrix, size, matrix)
        ldl.solve(matrix, size, steps)
        copy(centre, target, size)
        longest = 0.0
        for k in range(size):
            add_multiple(target, -clip(steps[k], -3.0, 3.0), shift(basis, k * size), size)
            longest = max(longest, abs(steps[k]))
        rounds = rounds + 1 if is_shaped else 0
        if rounds <= 1:
            offset = 0.0
        weight = 1.0 / max(rounds, 1)
        offset += weight * (longest - offset)  # A minimum away from the centre feels the errors of the curvature too.

        is_placed, is_biased, is_pinned, excess = rounds > 1 and offset < 3.0, False, False, 0.0
        for k in range(2 * size):
            mean_misfit[k] = misfit[k] if rounds <= 1 else mean_misfit[k] + weight * (misfit[k] - mean_misfit[k])
        firmness = 1.0  # The least share of the stencil's curvature that may be left at its centre.
        for k in range(size):
            firmness = min(firmness, 1.0 - (mean_misfit[size + k] + 2.8 * noise * math.sqrt(weight)) / bend)
        is_placed &= firmness > 0.5
        # The standard error of the mean step along each row.
        deviation = noise / (bend * max(firmness, 1e-3)) * math.sqrt(weight * (1.0 + offset * offset))
        for k in range(size):  # A misfit counts as bias beyond twice its standard error, which is 0.3 or 2.8 of noise.
            cubic = max(abs(mean_misfit[k]) - 0.6 * noise * math.sqrt(weight), 0.0) / bend
            quartic = max(mean_misfit[size + k] - 5.6 * noise * math.sqrt(weight), 0.0) / bend
            errors[k] = cubic * (1.0 + 6.0 * offset**2) + quartic**2
            excess += 0.5 * bend * (errors[k] + 2.0 * deviation) ** 2
            is_biased |= 0.0 < ftol < 2.0 * size * bend * errors[k] ** 2
        travel = 0.0  # Of the estimate in this round, as a share of the stencil.
        for j in range(size):
            reach = bias = 0.0
            for k in range(size):
                reach += basis[k * size + j] ** 2
                bias += abs(basis[k * size + j]) * errors[k]
            error = bias + _STANDARD_ERRORS * deviation * math.sqrt(reach)
            is_placed &= not 0.0 < xtol[j] < error
            is_biased |= 0.0 < xtol[j] < 2.0 * bias
            mean = x[j] + weight * (target[j] - x[j])
            inside = clip(mean, objective.lower[j], objective.upper[j])
            if reach > 0.0:
                travel = max(travel, abs(inside - x[j]) / math.sqrt(reach))
            x[j] = inside
            if is_shaped and abs(mean - x[j]) > weight * error:  # The bound holds this coordinate from now on.
                is_pinned = True
                spacing[j] = 0.0
        if is_pinned:
            for k in range(size):
                for j in range(size):
                    basis[k * size + j] = spacing[j] if j == k else 0.0
        elif is_placed and not 0.0 < ftol < excess:
            return True
        elif is_shaped and is_biased and longest < 3.0 and bend > _NARROW * noise:
            bend = max(0.4 * bend, _NARROW * noise)
            _reshape(basis, matrix, size, bend)
        elif not is_shaped:
            _reshape(basis, matrix, size, bend)
        elif longest < 3.0 and travel < 0.5:
            continue
        rounds, reshapings = 0, reshapings + 1
    return False


@kernel
def check_under_noise(
    certificate: int, objective: Objective, x: Pointer, value: float, xtol: Pointer, ftol: float, scale: Pointer,
    work: Pointer,
) -> tuple[int, float]:  # fmt: skip
    """Replace the certificate, and move ``x``, if the value is noisy. A zero tolerance sets no limit."""
    out_of_line()
    short_loops()
    size = objective.size
    spacing, found, rest = work, shift(work, size), shift(work, 2 * size)
    for j in range(size):
        width = objective.upper[j] - objective.lower[j]
        spacing[j] = min(xtol[j] or 0.01 * scale[j], 0.1 * width)
        found[j] = abs(irregular(j)) * (spacing[j] if x[j] + spacing[j] <= objective.upper[j] else -spacing[j])
    # Over 1e-7 of a tolerance, a function without noise changes about 1e-7 as much as over the whole of it.
    jitter = abs(_value_near(objective, x, found, 1e-7, found, 0.0) - value)
    if not 64.0 * EPSILON * abs(value) < jitter < np.inf:
        return certificate, value
    rise = abs(_value_near(objective, x, found, 1.0, found, 0.0) - value)
    if not jitter > 1e-5 * rise:
        return certificate, value

    mean = squares = 0.0
    for count in range(1, _SAMPLES + 1):
        deviation = _value_near(objective, x, found, 1e-7 * (count + 1), found, 0.0) - value - mean
        mean += deviation / count
        squares += deviation * deviation * (count - 1) / count
    noise = math.sqrt(squares / (_SAMPLES - 1))
    if not 0.0 < noise < np.inf:
        return certificate, value
    # Noise that is faint beside the rise along every axis has not misled the search, even where no quadratic fits.
    is_faint = True
    for j in range(size):
        if spacing[j] > 0.0:
            for i in range(size):
                rest[i] = found[j] if i == j else 0.0
            ahead = _value_near(objective, x, rest, 1.0, rest, 0.0)
            behind = _value_near(objective, x, rest, -1.0, rest, 0.0)
            is_faint &= max(ahead, behind) - value > _WIDE * noise
    copy(x, found, size)
    if _average_surfaces(objective, found, noise, xtol, ftol, spacing, rest) and objective.budget[0] > 1:
        copy(found, x, size)
        return MINIMUM, evaluate(objective, x)
    return (certificate if is_faint else NOTHING), value
