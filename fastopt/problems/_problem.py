"""A test function with its answer."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._checks import as_floats, check_count
from .._report import frozen

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Problem:
    """``fun`` is an ``@njit`` function, whose best ``value`` inside ``bounds`` is at each row of ``optima``.

    The niching problems are to ``maximize``, within ``max_evals``.
    """

    name: str
    fun: Any
    x0: Floats
    bounds: list[tuple[float, float]]
    optima: Floats
    value: float
    maximize: bool = False
    max_evals: int | None = None

    @property
    def dimension(self) -> int:
        return len(self.x0)

    @property
    def _jitted(self) -> Any:
        """What a solver calls when it is given the problem itself."""
        return self.fun

    def __call__(self, x: ArrayLike) -> float:
        point = as_floats("x", x, copy=True)
        if point.shape != self.x0.shape:
            raise ValueError(f"x must have shape {self.x0.shape}, not {point.shape}")
        return float(self.fun(point))


jitted = functools.cache(numba.njit(error_model="numpy"))


def make(fun: Callable[..., Any], x0: Any, box: Any, optima: Any, value: float = 0.0, **details: Any) -> Problem:
    start = np.array(x0, float)
    points = np.atleast_2d(optima) + np.zeros(len(start))
    frozen(start, points)
    bounds = [(low, high) for low, high in np.broadcast_to(np.array(box, float), (len(start), 2)).tolist()]
    return Problem(fun.__name__.strip("_"), jitted(fun), start, bounds, points, value, **details)


def read_dimension(dimension: Any, least: int = 1, multiple: int = 1, most: int = 10**7) -> int:
    size = check_count("dimension", dimension, least=least, most=most)
    if size % multiple:
        raise ValueError(f"dimension must be a multiple of {multiple}, not {size}")
    return size
