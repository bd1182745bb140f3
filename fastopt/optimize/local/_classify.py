"""The second-derivative test."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._checks import as_floats, check_count, check_finite
from ..._compile.bind.forms import NUMBER, VECTOR, Form
from ..._compile.bind.objective import Floats, as_arguments
from ..._kernels.core.jit import EPSILON
from ..._report import frozen, short

_MOST_COORDINATES = 1000
_STATIONARY = 0.1  # The Newton step, as a share of the spacing at which the function is still quadratic.


@dataclass(frozen=True, eq=False, repr=False)
class PointTest:
    """``kind`` is ``"minimum"``, ``"maximum"``, ``"saddle"``, ``"inconclusive"`` or ``"not stationary"``."""

    kind: str
    gradient: Floats
    hessian: Floats

    @property
    def eigenvalues(self) -> Any:
        return np.linalg.eigvalsh(self.hessian)

    def __repr__(self) -> str:
        return f"{self.kind}\ngradient     {short(self.gradient)}\neigenvalues  {short(self.eigenvalues)}"


def classify_point(
    fun: Callable[..., Any],
    x: ArrayLike,
    args: Any = (),
    *,
    jac: Callable[..., Any] | None = None,
    hess: Callable[..., Any] | None = None,
) -> PointTest:
    """Say from its Hessian whether ``x`` is a minimum, a maximum or a saddle of ``fun(x, *args)``.

    A curvature counts only if it is larger than its own error, which comes from differences at two spacings, and
    than its change over the distance to the true stationary point. If ``x`` is a number, ``fun`` is given numbers.
    """
    given, args = as_floats("x", x), as_arguments(args)
    point, kind = np.atleast_1d(given), VECTOR if given.ndim else NUMBER
    if point.ndim != 1:
        raise ValueError(f"x must be a number or 1-D, but has shape {point.shape}")
    size = check_count("the length of x", len(point), most=_MOST_COORDINATES)
    check_finite("x", point)

    def call(function: Any, name: str, shape: Any, at: Floats) -> Any:
        with np.errstate(all="ignore"):
            found = Form(name, size, kind, shape).evaluate(function, args, at, 0)
        return found[0] if shape is None else found[1:].reshape(shape)

    value_at = functools.partial(call, fun, "fun", None)
    value = value_at(point)
    if not np.isfinite(value):
        raise ValueError(f"fun must be finite at x, not {value}")
    steps = np.array([_spacing(value_at, point, value, axis) for axis in np.eye(size)])
    exact = [
        function and functools.partial(call, function, name, shape)
        for function, name, shape in ((jac, "jac", (size,)), (hess, "hess", (size, size)))
    ]
    gradient, slope_error, hessian, error = _derivatives(value_at, exact, point, steps)
    frozen(gradient, hessian)
    if not np.isfinite(hessian + error + gradient).all():
        return PointTest("inconclusive", gradient, np.nan_to_num(hessian, posinf=0.0, neginf=0.0))

    units = steps / np.sqrt(((np.abs(hessian) + error) * np.outer(steps, steps)).diagonal() + 1e-290)
    curvatures, axes = np.linalg.eigh(hessian * np.outer(units, units))
    axes *= units[:, None]

    def is_clear(error: Floats) -> Any:
        return np.abs(curvatures) > 4.0 * np.sum(np.abs(axes) * (error @ np.abs(axes)), axis=0)

    clear, pull = is_clear(error), gradient @ axes
    move = axes[:, clear] @ (pull[clear] / curvatures[clear])
    unexplained = np.abs(pull) > 4.0 * (slope_error + error @ steps) @ np.abs(axes)
    if unexplained[~clear].any() or np.any(np.abs(move) > _STATIONARY * steps):
        return PointTest("not stationary", gradient, hessian)
    if move.any():
        clear = is_clear(error + np.abs(_derivatives(value_at, exact, point - move, steps)[2] - hessian))
    rises, falls = np.any(clear & (curvatures > 0.0)), np.any(clear & (curvatures < 0.0))
    verdict = "saddle" if rises and falls else "inconclusive" if not clear.all() else "minimum" if rises else "maximum"
    return PointTest(verdict, gradient, hessian)


def _derivatives(
    value_at: Callable[[Floats], float], exact: list[Any], point: Floats, steps: Floats
) -> tuple[Floats, ...]:
    """The gradient and its error, then the Hessian and its error, by Richardson's extrapolation."""
    value, (jac, hess) = value_at(point), exact
    (wide_slope, wide), (slope, near) = (_model(value_at, point, value, share * steps) for share in (1.0, 0.5))
    gradient, hessian = slope + (slope - wide_slope) / 3.0, near + (near - wide) / 3.0
    changes = np.abs(wide_slope) * steps + np.abs(wide.diagonal()) * steps**2
    rounding = 16.0 * EPSILON * (changes + abs(value) + np.abs(point * gradient).sum())
    error = np.abs(near - wide) + np.add.outer(rounding, rounding) / np.outer(steps, steps)
    if hess is not None:
        hessian = hess(point)
        hessian, error = 0.5 * (hessian + hessian.T), 32.0 * EPSILON * np.abs(hessian)
    return gradient if jac is None else jac(point), np.abs(slope - wide_slope) + rounding / steps, hessian, error


def _spacing(value_at: Callable[[Floats], float], point: Floats, value: float, axis: Floats) -> float:
    """A thousandth of the coordinate, or the nearest spacing at which halving leaves the curvature unchanged."""
    position = abs(float(point @ axis))

    @functools.cache
    def bend(h: float) -> float:
        return (value_at(point + h * axis) - value) + (value_at(point - h * axis) - value)

    usual = 2.0 ** round(math.log2(1e-3 * position if position > 1e-100 else 1e-3))
    fallback = None
    for power in sorted(range(-20, 31), key=abs):
        h = usual * 8.0**power
        if h > 1e3 * EPSILON * position and 1e6 * EPSILON * abs(value) < abs(bend(h)) < np.inf:
            if abs(4.0 * bend(0.5 * h) - bend(h)) < 1e-3 * abs(bend(h)):
                # Near zero, a coordinate's size says nothing of the function's scale.
                while h < 1e-4 and abs(bend(8.0 * h) / 64.0 - bend(h)) < 1e-6 * abs(bend(h)) and position < 1e-6:
                    h *= 8.0
                return h
            fallback = fallback or h
    return fallback or usual


def _model(value_at: Callable[[Floats], float], point: Floats, value: float, steps: Floats) -> tuple[Floats, Floats]:
    """The gradient and Hessian, by central differences."""
    moves = np.diag(steps)
    ahead, behind = (np.array([value_at(point + sign * move) - value for move in moves]) for sign in (1.0, -1.0))
    bends = np.diag(ahead + behind)
    for i, j in zip(*np.tril_indices(len(point), -1), strict=True):
        corners = (value_at(point + moves[i] + moves[j]) - value) + (value_at(point - moves[i] - moves[j]) - value)
        bends[i, j] = bends[j, i] = 0.5 * (corners - bends[i, i] - bends[j, j])
    return (ahead - behind) / (2.0 * steps), bends / np.outer(steps, steps)
