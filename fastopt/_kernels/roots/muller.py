"""A real or complex root, from the parabola through the last three points (Muller, 1956)."""

import cmath

import numpy as np

from ..core.jit import EPSILON, Pointer, kernel, out_of_line
from ..core.objective import Objective
from ..core.pointers import call_bound
from ..core.status import CONVERGED, MAX_EVALS, NOT_FINITE, STALLED
from . import confirm

_IDLE_TURNS = 25
_NEAR_ZERO = 1e-6  # A search that ends within this share of its travel from zero tries zero itself.
_ZOOM = 1e-3  # A search that moved less than this share of its first spacing begins again with that share of it.


@kernel
def _value(objective: Objective, z: complex) -> complex:
    out_of_line()
    point = objective.argument
    if objective.budget[0] <= 0:
        return complex(np.nan, 0.0)
    point[0], point[1] = z.real, z.imag
    objective.budget[0] -= 1
    call_bound(objective.function, point, objective.n, point)
    return complex(point[0], point[1])


@kernel
def _over(top: complex, bottom: complex) -> complex:
    return top / bottom if bottom != 0.0 else complex(np.nan, 0.0)  # Complex division by zero raises.


@kernel
def _is_root(objective: Objective, z: complex, residual: float, start: complex, xtol: float, check: Pointer) -> bool:
    direction = complex(0.8, 0.6) if z.imag else complex(1.0, 0.0)  # Some functions take only real numbers.
    reach = confirm.reach_from_start(abs(z - start), max(abs(z), abs(start) or 1.0), residual)
    confirm.begin(check, residual, False, EPSILON * abs(z) + xtol, reach, (np.inf, np.inf))
    status = confirm.PENDING
    while status == confirm.PENDING and objective.budget[0] > 0:
        status = confirm.tell(check, abs(_value(objective, z + check[confirm.OFFSET] * direction)))
    return status == CONVERGED


@kernel
def _descend(objective: Objective, start: complex, second: complex, xtol: float) -> tuple[complex, complex]:
    """From two points and the one between them. Returns the best point and its value."""
    z2 = start
    z0, z1, unit = second, 0.5 * (z2 + second), abs(second - z2)
    f0, f1, f2 = _value(objective, z0), _value(objective, z1), _value(objective, z2)
    best, at_best, idle = z2, f2, 0
    while idle < _IDLE_TURNS and objective.budget[0] > 0 and abs(at_best) > 0.0:
        norm = 1.0 / max(abs(f0), abs(f1), abs(f2))
        ratio = _over(z2 - z1, z1 - z0)
        older, newer = norm * (f1 - f0), norm * (f2 - f1)
        bend = ratio * (newer - ratio * older)
        slope, height = bend + (1.0 + ratio) * newer, (1.0 + ratio) * (norm * f2)
        root = cmath.sqrt(slope * slope - 4.0 * bend * height)
        step = (z1 - z2) * _over(2.0 * height, slope + root if abs(slope + root) >= abs(slope - root) else slope - root)
        if not abs(step) < np.inf:  # Level so far.
            step = 30.0 * (z2 - z0)
        found = _value(objective, z2 + step)
        while not abs(found) <= 10.0 * abs(f2) and abs(step) > abs(z2 - z1) * 1e-3 and objective.budget[0] > 0:
            step *= 0.3
            found = _value(objective, z2 + step)
        z0, z1, z2, f0, f1, f2 = z1, z2, z2 + step, f1, f2, found
        idle += 1
        if abs(f2) < abs(at_best):
            best, at_best, idle = z2, f2, 0
        if not abs(step) > 4.0 * EPSILON * max(abs(z2), EPSILON * unit) + xtol:
            break
    if 0.0 < abs(best.imag) < 1e-7 * abs(best.real):  # A real root, reached through the complex plane?
        found = _value(objective, complex(best.real, 0.0))
        if abs(found) <= 2.0 * abs(at_best) or abs(best.imag) < 4.0 * EPSILON * abs(best.real):
            best, at_best = complex(best.real, 0.0), found
    if abs(at_best) > 0.0 and 0.0 < abs(best) < _NEAR_ZERO * abs(best - start):
        found = _value(objective, 0j)  # A multiple root there is approached for ever.
        if abs(found) <= abs(at_best):
            best, at_best = 0j, found
    return best, at_best


@kernel
def muller(objective: Objective, x: Pointer, second: complex, xtol: float, out: Pointer, check: Pointer) -> int:
    """Move the two numbers in ``x`` to a root, and put its value in ``out``."""
    start = best = complex(x[0], x[1])
    while True:
        spacing = second - best
        best, at_best = _descend(objective, best, second, xtol)
        x[0], x[1], out[0], out[1] = best.real, best.imag, at_best.real, at_best.imag
        if abs(at_best) < np.inf and _is_root(objective, best, abs(at_best), start, xtol, check):
            return CONVERGED
        if objective.budget[0] <= 0:
            return MAX_EVALS
        # The first spacing follows the size of the start, which is too coarse where that is a large offset.
        second = best + _ZOOM * spacing
        if not max(abs(best - start), EPSILON * (abs(start) or 1.0)) < _ZOOM * abs(spacing):
            return STALLED if abs(at_best) < np.inf else NOT_FINITE
