"""One local search."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._checks import as_floats, check_bounds, check_finite
from .._compile.objective import prepare_objective
from .._kernels.status import Status
from .._report import short, warn
from ._search import MESSAGES, Search


@dataclass(frozen=True, eq=False, repr=False)
class MinimizeResult:
    """The best point found, and how the search ended. ``compiled`` tells whether ``fun`` ran compiled."""

    x: NDArray[np.float64]
    fun: float
    status: Status
    nfev: int
    nit: int
    compiled: bool

    @property
    def success(self) -> bool:
        return self.status.success

    @property
    def message(self) -> str:
        return MESSAGES[self.status]

    def __repr__(self) -> str:
        return (
            f"{self.status}: {self.message}\n"
            f"x     {short(self.x)}\n"
            f"fun   {self.fun:.10g}\n"
            f"nfev  {self.nfev:,} ({'compiled' if self.compiled else 'in Python'})"
        )


def minimize(
    fun: Callable[..., Any],
    x0: ArrayLike,
    args: Any = (),
    *,
    method: str | None = None,
    bounds: Any = None,
    max_evals: int | None = None,
    xtol: ArrayLike | None = None,
    ftol: float | None = None,
    jit: bool | None = None,
) -> MinimizeResult:
    """Find a local minimum of ``fun(x, *args)``, and check it.

    Parameters
    ----------
    fun
        A plain or ``@njit`` function of a 1-D array. NaN and +inf mark points as infeasible.
    x0
        The start, inside the bounds.
    method
        ``"nelder-mead"``, which is also the default.
    bounds
        A ``(low, high)`` pair for each coordinate, with ``None`` or infinity for an open side.
        Equal bounds fix a coordinate.
    max_evals
        The most evaluations that the search may make. By default ``1000 d (d + 8)`` for d coordinates.
    xtol, ftol
        By default the search goes as far as rounding allows. For a noisy or costly ``fun``, stop once the
        simplex is within ``xtol`` in each coordinate and ``ftol`` in value, and a restart agrees.
    jit
        ``True`` compiles a plain function; ``False`` calls even a jitted one through Python.

    Warns with ``ConvergenceWarning`` unless the result's ``success`` is true.
    """
    start = np.atleast_1d(as_floats("x0", x0, copy=True))
    if start.ndim != 1 or not start.size:
        raise ValueError(f"x0 must be 1-D and not empty, but has shape {start.shape}")
    check_finite("x0", start)
    search = Search(method, *check_bounds(bounds, len(start)), max_evals, xtol, ftol)
    if bounds is not None:
        search.check_inside("x0", start)
    starts = start.reshape(1, -1)
    objective = prepare_objective(fun, args, starts, jit, batch=False)
    runs = search.run(objective, starts)
    result = MinimizeResult(
        runs.x[0], float(runs.fun[0]), Status(runs.status[0]), int(runs.nfev[0]), int(runs.nit[0]), objective.compiled
    )
    if not result.success:
        warn(f"{result.status}: {result.message}")
    return result
