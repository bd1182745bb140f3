"""One local search."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._checks import as_floats, check_bounds, check_finite
from .._compile.objective import prepare_objective
from .._report import warn
from ._search import Outcome, Search


@dataclass(frozen=True, eq=False, repr=False)
class MinimizeResult(Outcome):
    """``x``, ``fun`` and ``status``, with the evaluations and iterations that they took."""

    nfev: int
    nit: int

    def __repr__(self) -> str:
        return f"{super().__repr__()}\nnfev  {self.nfev:,}"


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
    result = MinimizeResult(*runs.outcome(0), objective.compiled, int(runs.nfev[0]), int(runs.nit[0]))
    if not result.success:
        warn(f"{result.status}: {result.message}")
    return result
