"""The quantities that a bootstrap gives intervals for."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .scheme import Floats, Refits

type NameOrFunction = str | Callable[[Mapping[str, float]], float]


class Statistic(NamedTuple):
    """``size`` quantities that are computed together.

    ``of(points)`` takes points as columns, and gives a row for each quantity. ``se(refits, points)`` gives their
    standard errors in the same form. The quantities are parameters if they have ``positions``.
    """

    name: str
    of: Callable[[Floats], Floats]
    se: Callable[[Refits, Floats], Floats]
    size: int = 1
    positions: slice | None = None
    uses_nuisance: bool = False


def parameters(name: str, positions: slice) -> Statistic:
    size = positions.stop - positions.start
    return Statistic(name, lambda points: points[positions], lambda refits, _: refits.se.T[positions], size, positions)


def read_statistic(names: Sequence[str], of: NameOrFunction) -> Statistic:
    """A parameter by name, or the user's function of the mapping from names to values."""
    if isinstance(of, str) and of in names:
        return parameters(of, slice(names.index(of), names.index(of) + 1))
    name, function = read_function(names, of)
    return Statistic(
        name,
        lambda points: function(points[: len(names)])[None],
        lambda refits, _: refits.delta_se(function, analytic=False)[None],
    )


def read_function(names: Sequence[str], of: NameOrFunction) -> tuple[str, Callable[[Floats], Floats]]:
    """The function's name, and a form of it that takes one point or columns of them. A point with NaN gives NaN."""
    if not callable(of):
        raise ValueError(f"{of!r} is neither a function of the parameters nor one of {', '.join(names)}")

    def at_point(point: Floats) -> float:
        # NumPy's numbers overflow to infinity, where Python's would raise an error.
        with np.errstate(all="ignore"):
            result = np.asarray(of(dict(zip(names, map(np.float64, point), strict=True))), float)
        if result.size != 1:
            raise ValueError(f"the function must return one number, not an array of shape {result.shape}")
        return float(result.item())

    def function(points: Floats) -> Floats:
        if np.ndim(points) == 1:
            return at_point(points)  # type: ignore[return-value]
        return np.array([math.nan if np.isnan(point).any() else at_point(point) for point in np.transpose(points)])

    return getattr(of, "__name__", "function").strip("<>"), function
