"""One local search."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._checks import as_floats, check_finite
from ..._inputs.bounds import check_order_of_columns, read_bounds
from ..._inputs.labels import align, labels_of
from ..._report import warn
from ._history import History, Watcher
from ._results import METHODS, Outcome
from ._search import Search


@dataclass(frozen=True, eq=False, repr=False)
class MinimizeResult(Outcome):
    """``x``, ``fun`` and ``status``, the ``method`` that found them, and the work that it took.

    ``nfev`` and ``njev`` count calls of ``fun`` and of a separate ``jac``, and ``nit`` iterations.
    """

    nfev: int
    nit: int
    njev: int
    method: str
    history: History | None

    def __repr__(self) -> str:
        return f"{super().__repr__()}\nnfev  {self.nfev:,} ({self.method})"


def minimize(
    fun: Callable[..., Any],
    x0: ArrayLike,
    args: Any = (),
    *,
    method: str | None = None,
    jac: Callable[..., Any] | bool | None = None,
    hess: Callable[..., Any] | None = None,
    bounds: Any = None,
    maximize: bool = False,
    blocks: Any = None,
    update: str = "gauss-seidel",
    max_evals: int | None = None,
    xtol: ArrayLike | None = None,
    ftol: float | None = None,
    history: bool = False,
    callback: Callable[..., Any] | None = None,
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
        ``"bfgs"``, ``"l-bfgs-b"``, ``"cg"``, ``"newton"``, ``"coordinate"`` or ``"nelder-mead"``. By default a
        gradient method suited to the size, and then Nelder-Mead if its end point cannot be confirmed.
    jac, hess
        The gradient and the Hessian, called like ``fun``; by default, finite differences. ``jac=True`` says
        that ``fun`` returns the value and the gradient.
    bounds
        A ``(low, high)`` pair for each coordinate, with ``None`` or infinity for an open side.
        Equal bounds fix a coordinate. If ``x0`` is labelled, a mapping or a labelled table is matched to it by name.
    maximize
        Find a maximum. Values are reported as ``fun`` gives them.
    blocks, update
        For ``"coordinate"``: lists of coordinates that move together, by default one each, and whether they move
        in turn (``"gauss-seidel"``) or all from the same point (``"jacobi"``).
    max_evals
        The most evaluations that the search may make. By default ``1000 d (d + 8)`` for d coordinates.
    xtol, ftol
        By default the search goes as far as rounding allows. For a noisy or costly ``fun``, stop once the
        minimum is placed within ``xtol`` in each coordinate and ``ftol`` in value.
    history, callback
        Keep the best point after each iteration, or pass it to ``callback(x, value)``, which may stop the search
        by raising ``StopIteration``. Both send the calls of ``fun`` through Python.
    jit
        ``True`` compiles a plain function; ``False`` calls even a jitted one through Python.

    Warns with ``ConvergenceWarning`` unless the result's ``success`` is true.
    """
    start = np.atleast_1d(as_floats("x0", x0, copy=True))
    if start.ndim != 1 or not start.size:
        raise ValueError(f"x0 must be 1-D and not empty, but has shape {start.shape}")
    check_finite("x0", start)
    names = labels_of(x0)
    check_order_of_columns(fun, names, bounds)
    xtol = align("xtol", xtol, "x0", names)
    options = dict(max_evals=max_evals, xtol=xtol, ftol=ftol, jac=jac, hess=hess, blocks=blocks, update=update)
    search = Search(method, *read_bounds(bounds, len(start), names=names, start=start), maximize=maximize, **options)
    if bounds is not None:
        search.check_inside("x0", start)
    starts, watcher = start.reshape(1, -1), None
    if history or callback is not None:
        fun = watcher = Watcher(fun, search.sign, history, callback)
        search.watch, jit = watcher.attach, False
    search.prepare(fun, args, starts, jit, batch=False)
    runs = search.finish(search.run(starts))
    x, value, status = runs.outcome(0)
    nfev, nit, njev = runs._counts[0].tolist()
    trail = watcher.finish(x, value, nit) if watcher else None
    result = MinimizeResult(x, value, status, search.compiled, nfev, nit, njev, METHODS[runs._method[0]], trail)
    if not result.success:
        warn(f"{result.status}: {result.message}")
    return result
