"""A real or complex root, from the parabola through the last three points (Muller, 1956)."""

import cmath

import numpy as np

from ..core.jit import EPSILON, Pointer, kernel, out_of_line
from ..core.objective import Objective
from ..core.pointers import call_bound
from ..core.status import CONVERGED, MAX_EVALS, NOT_FINITE, STALLED

_IDLE_TURNS = 25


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
def _is_root(objective: Objective, z: complex, residual: float, size: float) -> bool:
    """An analytic function that is larger all round a circle than at its centre has a root inside."""
    radius = 1e-13 * size
    while radius < 2e-4 * size:
        turn, larger = complex(radius, 0.0), True
        for _ in range(3 if z.imag else 2):  # A real root is checked with real numbers, which every function takes.
            larger = larger and abs(_value(objective, z + turn)) > 4.0 * residual
            turn *= complex(-0.5, 0.8660254037844386) if z.imag else -1.0
        if larger:
            return True
        radius *= 10.0
    return False


@kernel
def muller(objective: Objective, x: Pointer, second: complex, xtol: float, out: Pointer) -> int:
    """From the two numbers in ``x``, ``second``, and the point between them. ``out`` receives the value."""
    z2 = complex(x[0], x[1])
    z0, z1, unit = second, 0.5 * (z2 + second), min(abs(z2) or 1.0, 1.0)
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
    x[0], x[1], out[0], out[1] = best.real, best.imag, at_best.real, at_best.imag
    if not abs(at_best) < np.inf:
        return NOT_FINITE if objective.budget[0] > 0 else MAX_EVALS
    if _is_root(objective, best, abs(at_best), max(abs(best), unit, 1e5 * xtol)):
        return CONVERGED
    return STALLED if objective.budget[0] > 0 else MAX_EVALS
