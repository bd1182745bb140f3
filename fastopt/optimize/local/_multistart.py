"""Local searches from many starts."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..._checks import as_floats, check_count, check_finite
from ..._inputs.bounds import check_order_of_columns, coordinate_labels, read_bounds
from ..._inputs.labels import align, is_labelled, labels_of
from ..._kernels.core.status import Status
from ..._report import warn_of_failures
from ..._run.backend import Backend
from ..._run.resume import distributed
from ..._run.seeds import resolve_seed
from .._jobs import suit_threads
from ._optima import Optima, list_optima
from ._results import Outcome, Runs
from ._search import Search
from ._valleys import Valleys

MAX_COORDINATES = 10**9  # Starts times dimension.


@dataclass(frozen=True, eq=False, repr=False)
class MultistartResult(Outcome):
    """The best run's ``x``, ``fun`` and ``status``, every run in ``runs``, and the distinct ``optima``."""

    runs: Runs
    seed: int
    _sign: float
    _valleys: Valleys | None

    @property
    def nfev(self) -> int:
        """Evaluations over all runs."""
        return int(self.runs.nfev.sum())

    @functools.cached_property
    def optima(self) -> Optima:
        optima = list_optima(self.runs, self._sign * self.runs.fun, self._sign, self._valleys)
        return optima.with_details(best_x=self.x, best_fun=self.fun, seed=self.seed, compiled=self.compiled)

    def __getstate__(self) -> dict[str, Any]:
        """The objective stays behind, so what needs it is done first."""
        return {**vars(self), "optima": self.optima, "_valleys": None}

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n{self.runs!r}\n{self.optima!r}"


@distributed
def multistart(
    fun: Callable[..., Any],
    bounds: Any = None,
    starts: int | ArrayLike = 1000,
    *,
    method: str | Sequence[str] | None = "nelder-mead",
    args: Any = (),
    jac: Callable[..., Any] | bool | None = None,
    hess: Callable[..., Any] | None = None,
    maximize: bool = False,
    blocks: Any = None,
    update: str = "gauss-seidel",
    max_evals: int | None = None,
    xtol: ArrayLike | None = None,
    ftol: float | None = None,
    jit: bool | None = None,
    seed: Any = None,
    workers: int | None = None,
    progress: bool | None = None,
    executor: Any = None,
    device: str | None = None,
) -> MultistartResult:
    """Run the search of ``minimize`` from many starts, on all cores.

    Parameters
    ----------
    fun, bounds, args, jac, hess, maximize, blocks, update, max_evals, xtol, ftol
        As for ``minimize``. ``max_evals`` applies to each run.
    method
        As for ``minimize``. With a list, every method runs from every start, and each start keeps its best.
    starts
        A count of scrambled Sobol points inside finite ``bounds``, or an ``(n, d)`` array of your own.
        The columns of a data frame are matched to labelled ``bounds`` by name.
    jit
        By default a plain function is compiled and compared with Python; if that fails it runs in Python,
        with a warning. ``True`` makes that an error, and ``False`` does not try.
    seed
        Fixes the Sobol points. The result does not depend on ``workers``.
    workers
        Threads. By default every CPU that the process may use, or one if ``fun`` runs in Python or is parallel itself.
    progress
        By default a bar appears after two seconds, on a terminal or in a notebook.
    executor, device
        A Dask client or a ``concurrent.futures.Executor`` to run on, or ``device="cuda"`` for a GPU.

    Gives one ``ConvergenceWarning``, with counts, if any run fails.
    """
    seed, backend = resolve_seed(seed), Backend.read(workers, progress, executor, device)
    starts, owner, names = _in_order_of_bounds(starts, bounds)
    check_order_of_columns(fun, names, bounds)
    xtol = align("xtol", xtol, owner, names)
    options = dict(max_evals=max_evals, xtol=xtol, ftol=ftol, jac=jac, hess=hess, blocks=blocks, update=update)
    if np.isscalar(starts):
        if bounds is None:
            raise ValueError("bounds are needed to place the starts: give them, or give starts as an (n, d) array")
        search = Search(method, *read_bounds(bounds, None), maximize=maximize, **options)
        count = check_count("starts", starts, most=MAX_COORDINATES // search.size)
        points = sobol_points(search.lower[0], search.upper[0], count, seed)
    else:
        points = np.ascontiguousarray(as_floats("starts", starts, copy=True))
        if points.ndim != 2 or not points.size:
            raise ValueError(f"starts must be a count or a non-empty (n, d) array, but has shape {points.shape}")
        check_finite("starts", points)
        box = read_bounds(bounds, points.shape[1], names=names, owner=owner, start=points)
        search = Search(method, *box, maximize=maximize, **options)
        search.check_inside("starts", points)

    search.prepare(fun, args, points, backend.jit(jit), batch=True)
    runs = search.run(points, backend.threaded_if(suit_threads(search.functions)))
    warn_of_failures(runs.status, "runs")
    best = best_run(runs)
    valleys = Valleys(search.functions[0], search.lower[0], search.upper[0])
    return MultistartResult(*search.finish(runs).outcome(best), search.compiled, runs, seed, search.sign, valleys)


def best_run(runs: Runs) -> int:
    """The lowest run. A checked one is preferred unless a failed one is clearly lower."""
    lowest = int(np.argmin(runs.fun))
    if Status(runs.status[lowest]).success or not runs.success.any():
        return lowest
    checked = int(np.argmin(np.where(runs.success, runs.fun, np.inf)))
    return checked if runs.fun[checked] - runs.fun[lowest] <= runs._resolution[checked, -1] else lowest


def sobol_points(lower: NDArray[np.float64], upper: NDArray[np.float64], count: int, seed: int) -> NDArray[np.float64]:
    from scipy.stats import qmc  # Slow to import, and only needed here.

    for j in np.flatnonzero(np.isinf(lower) | np.isinf(upper)):
        raise ValueError(f"bounds[{j}] must be finite to place the starts; or give starts as an (n, d) array")
    sequence = qmc.Sobol(len(lower), rng=np.random.default_rng(seed))
    # Any count is sound for starts, and SciPy warns of one that is not a power of two on the first draw only.
    shares = np.concatenate([sequence.random(1), sequence.random(count - 1)])
    for column, low, high in zip(shares.T, lower, upper, strict=True):
        np.clip((1.0 - column) * low + column * high, low, high, out=column)
    return shares


def _in_order_of_bounds(starts: Any, bounds: Any) -> tuple[Any, str, Any]:
    """The starts with their coordinates in one order, the argument that gives that order, and its labels."""
    owner, names = "bounds", coordinate_labels(bounds)
    if isinstance(starts, list | tuple) and any(map(is_labelled, starts[:1])):
        if names is None:
            owner, names = "starts[0]", labels_of(starts[0])
        return [align(f"starts[{i}]", start, owner, names) for i, start in enumerate(starts)], owner, names
    if names is None:
        return starts, "starts", labels_of(starts, 1)
    return align("starts", starts, owner, names, axis=1), owner, names
