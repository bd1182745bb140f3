"""The direction that each method takes, among the coordinates that no bound holds.

Section numbers are those of Nocedal and Wright (2006), Numerical Optimization.
"""

import numpy as np

from ...core.jit import EPSILON, Pointer, kernel, out_of_line, short_loops, summing
from ...core.pointers import copy, shift
from ...linalg import ldl
from ...simd.vectors import add_multiple, assign, dot, weighted_dot
from .state import (
    CHANGE,
    COMPLIANCE,
    DIRECTION,
    FREE,
    LATEST,
    PAIRS,
    PRODUCT,
    REMEMBERED,
    SLOPE,
    STEP,
    hessian_of,
    memory_of,
    vector,
)


@kernel
def steepest(work: Pointer, size: int) -> None:
    out_of_line()
    slope, free, direction = vector(work, size, SLOPE), vector(work, size, FREE), vector(work, size, DIRECTION)
    compliance = vector(work, size, COMPLIANCE)
    for j in range(size):
        direction[j] = -slope[j] * compliance[j] * free[j]


@kernel
def bfgs(work: Pointer, size: int, stepped: bool) -> None:
    """Section 6.1, with the inverse scaled up whenever it proves too small (Al-Baali, 1998)."""
    out_of_line()
    inverse, free, product = memory_of(work, size), vector(work, size, FREE), vector(work, size, PRODUCT)
    step, change, direction = vector(work, size, STEP), vector(work, size, CHANGE), vector(work, size, DIRECTION)
    if not work[REMEMBERED]:
        for i in range(size * size):
            inverse[i] = 0.0
    for j in range(size):
        row = shift(inverse, j * size)
        if free[j] and row[j] == 0.0:
            row[j] = vector(work, size, COMPLIANCE)[j]
        elif not free[j] and row[j] != 0.0:  # The Schur complement is the inverse for the other coordinates.
            for i in range(size):
                if i != j:
                    add_multiple(shift(inverse, i * size), -row[i] / row[j], row, size)
            for i in range(size):
                row[i] = inverse[i * size + j] = 0.0
        step[j] *= free[j]
    work[REMEMBERED] = 1.0
    along = dot(step, change, size) if stepped else 0.0
    if along > 0.0:
        for i in range(size):
            product[i] = dot(shift(inverse, i * size), change, size)
        ratio = dot(product, change, size) / along
        growth = min(1.0 / ratio, 100.0) if 0.0 < ratio < 1.0 else 1.0
        for i in range(size):
            row, own = shift(inverse, i * size), growth * step[i] / along
            other = ((1.0 + growth * ratio) * step[i] - growth * product[i]) / along
            for j in range(size):
                row[j] = growth * row[j] + other * step[j] - own * product[j]
    for i in range(size):
        direction[i] = -dot(shift(inverse, i * size), vector(work, size, SLOPE), size)


@summing
def _update_diagonal(compliance: Pointer, step: Pointer, change: Pointer, along: float, size: int) -> None:
    """Scale it to the latest step, then take the diagonal of its BFGS update (Gilbert and Lemarechal, 1989)."""
    ratio, energy = weighted_dot(change, change, compliance, size) / along, 0.0
    for j in range(size):
        energy += step[j] * step[j] / compliance[j]
    if 0.0 < ratio * energy < np.inf:
        for j in range(size):
            stiffness = 1.0 / compliance[j]
            kept = max(1.0 - step[j] * step[j] * stiffness / energy, 1e-3)
            compliance[j] = 1.0 / (ratio * stiffness * kept + change[j] * change[j] / along)


@kernel
def limited_bfgs(work: Pointer, size: int, stepped: bool, bounded: bool) -> None:
    """Section 7.2. The remembered pairs are cut to the free coordinates (Kim, Sra and Dhillon, 2010)."""
    out_of_line()
    curvatures, free, compliance = memory_of(work, size), vector(work, size, FREE), vector(work, size, COMPLIANCE)
    step, change, direction = vector(work, size, STEP), vector(work, size, CHANGE), vector(work, size, DIRECTION)
    weights, pairs = shift(curvatures, PAIRS), shift(curvatures, 2 * PAIRS)
    if stepped and dot(step, change, size) > 0.0:
        work[LATEST] = latest = (int(work[LATEST]) + 1) % PAIRS
        work[REMEMBERED] = min(work[REMEMBERED] + 1.0, PAIRS)
        assign(step, shift(pairs, 2 * latest * size), 2 * size)
        curvatures[latest] = dot(step, change, size)
        for j in range(size if bounded else 0):
            change[j] *= free[j]
        _update_diagonal(compliance, step, change, dot(step, change, size), size)
    count, latest = int(work[REMEMBERED]), int(work[LATEST])
    for j in range(size):
        direction[j] = -vector(work, size, SLOPE)[j] * free[j]
    for turn in range(2 * count + 1):
        if turn == count:
            for j in range(size):
                direction[j] *= compliance[j]
            continue
        k = (latest + PAIRS - (turn if turn < count else 2 * count - turn)) % PAIRS
        step, change = shift(pairs, 2 * k * size), shift(pairs, (2 * k + 1) * size)
        if turn < count and (bounded or curvatures[k] < 0.0):
            # A negative entry holds for one set of free coordinates only.
            curvatures[k] = -max(weighted_dot(step, change, free, size), 0.0) if bounded else dot(step, change, size)
            curvatures[k] = curvatures[k] or -np.inf
        if turn < count:
            weights[k] = dot(step, direction, size) / abs(curvatures[k])
            add_multiple(direction, -weights[k], change, size)
        else:
            add_multiple(direction, weights[k] - dot(change, direction, size) / abs(curvatures[k]), step, size)
        for j in range(size if bounded else 0):
            direction[j] *= free[j]


@kernel
def conjugate(work: Pointer, size: int, stepped: bool) -> None:
    """Section 5.2, preconditioned, with Hestenes and Stiefel's weight.

    A third term keeps the direction downhill after an inexact search (Zhang, Zhou and Li, 2007).
    """
    out_of_line()
    slope, free, compliance = vector(work, size, SLOPE), vector(work, size, FREE), vector(work, size, COMPLIANCE)
    step, change, direction = vector(work, size, STEP), vector(work, size, CHANGE), vector(work, size, DIRECTION)
    steepest(work, size)
    along = weighted_dot(step, change, free, size) if stepped else 0.0
    weight = -dot(direction, change, size)
    if along > 0.0 and weight > 0.0:
        correction = weighted_dot(slope, step, free, size)
        for j in range(size):
            direction[j] += free[j] * (weight * step[j] - correction * compliance[j] * change[j]) / along
    work[REMEMBERED] = along > 0.0


@kernel
def solve_model(work: Pointer, size: int) -> None:
    """The Newton step of the factored Hessian."""
    out_of_line()
    short_loops()
    direction = vector(work, size, DIRECTION)
    for j in range(size):
        direction[j] = -vector(work, size, SLOPE)[j] * vector(work, size, FREE)[j]
    ldl.solve(shift(hessian_of(work, size), size * size), size, direction)


@kernel
def factor_model(work: Pointer, size: int, lift: float) -> tuple[float, float]:
    """Factor the Hessian, its diagonal raised by the share ``lift``, or more if need be (section 3.4).

    Returns the least ratio of a pivot to its diagonal entry, and the lift.
    """
    out_of_line()
    short_loops()
    hessian, compliance = hessian_of(work, size), vector(work, size, COMPLIANCE)
    factors = shift(hessian, size * size)
    while True:
        copy(hessian, factors, size * size)
        for j in range(size):
            factors[j * size + j] += lift / compliance[j]
        least = ldl.factor(factors, size, factors)
        if least > 0.1 * min(lift, 1.0) or lift > 1.0 / EPSILON:
            return least, lift
        lift = 30.0 * lift if 0.0 < lift < 1e-3 else 4.0 * lift or 1e-9
