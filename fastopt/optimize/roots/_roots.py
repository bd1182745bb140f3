"""Roots of a function of one number, singly or in batches, and of systems."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..._checks import as_floats, check_choice, check_count, check_number
from ..._compile.bind.objective import Floats, as_arguments
from ..._compile.trace.formula import remembered
from ..._inputs.bounds import read_ends
from ..._inputs.labels import is_labelled
from ..._kernels.core.objective import irregular
from ..._kernels.roots import blocks, real
from ..._run.backend import Backend
from ..._run.resume import distributed
from .._batches import Batch, as_numbers, trial
from ._root_jobs import BUDGET, RootJob, RootResult

METHODS = ("brent", "bisect", "newton", "secant", "muller", "broyden")  # The first four in the kernel's order.
_NUDGES = np.array([1e-3 * irregular(j) for j in range(61)])


@distributed
def find_root(
    fun: Callable[..., Any],
    bracket: Any = None,
    x0: ArrayLike | None = None,
    *,
    x1: ArrayLike | None = None,
    fprime: Callable[..., Any] | None = None,
    method: str | None = None,
    args: Any = (),
    xtol: float | None = None,
    max_evals: int | None = None,
    jit: bool | None = None,
    workers: int | None = None,
    progress: bool | None = None,
    executor: Any = None,
) -> RootResult:
    """Solve ``fun(x, *args) = 0``, and check that the answer is a root.

    Arrays among the bracket's ends, the starts and ``args`` broadcast into one batch of problems in one unknown.
    Labelled ones are matched by label. If ``fun`` needs the whole of ``x0``, it is a system, and the rows of a 2-D
    ``x0`` are a batch of starts.

    Parameters
    ----------
    bracket
        ``(low, high)``, with values of opposite signs. The search stays inside.
    x0, x1
        A start, and a second one for the secant or Muller's method.
    fprime
        The derivative, or a system's Jacobian, called like ``fun``.
    method
        ``"brent"`` or ``"bisect"`` with a bracket; ``"newton"``, ``"secant"`` or ``"muller"``, which reaches
        complex roots; ``"broyden"`` for systems. The default suits what is given, and if a start leads to no
        root, it searches outward for a sign change.
    xtol
        In one unknown, the absolute accuracy that is enough. By default, that of rounding.
    max_evals
        For each search. By default 1,000 for each unknown.
    jit, workers, progress
        As for ``multistart`` in a batch, and for ``minimize`` otherwise.
    executor
        A Dask client or a ``concurrent.futures.Executor`` to run a batch on.
    """
    if not callable(fun):
        raise TypeError(f"fun must be callable, not {type(fun).__name__}")
    backend = Backend.read(workers, progress, executor)
    method = None if method is None else check_choice("method", method, METHODS)
    points = _name_points(bracket, x0, x1, method)
    read = as_numbers if method in (None, "muller") and bracket is None else as_floats
    given = {name: read(name, value) for name, value in points.items()}
    if method is None and any(array.dtype.kind == "c" for array in given.values()):
        method = "muller"
    if method == "broyden" or (method in (None, "newton") and _is_system(fun, given, as_arguments(args))):
        method = "broyden"
    if fprime is not None and method not in (None, "newton", "broyden"):
        raise ValueError(f"{method} does not use fprime")
    job = RootJob(fun, fprime, jit, backend)
    settings = job.options[blocks.SETTINGS :]
    unknowns = given["x0"].shape[-1] if method == "broyden" and given["x0"].ndim else 1
    settings[real.BUDGET] = BUDGET * unknowns if max_evals is None else check_count("max_evals", max_evals, most=2**53)
    if xtol is not None:
        settings[real.XTOL] = check_number("xtol", xtol, above=0.0)
    if method == "broyden":
        return job.solve_systems(np.atleast_1d(given["x0"]), args)

    point = next(iter(given.values()))
    labelled = {name: value for name, value in points.items() if is_labelled(value)}
    batch = Batch(fun, given | labelled, args, point.flat[0] if point.size else 0.0)
    given = batch.given
    if not batch.shape:
        for name, array in given.items():
            if not math.isfinite(abs(array)):
                raise ValueError(f"{name} must be finite, not {array}")
    if method == "muller":
        return job.solve_complex(batch, given)
    settings[real.EXPANDS] = method is None
    method = "newton" if fprime else "secant" if method == "newton" else method or ("secant", "brent")[len(given) > 1]
    method = "secant" if bracket is None and method == "brent" else method
    settings[real.METHOD] = METHODS.index(method)
    return job.solve_real(batch, given, method)


def _name_points(bracket: Any, x0: Any, x1: Any, method: str | None) -> dict[str, Any]:
    if bracket is None and (x0 is None or method in ("brent", "bisect")):
        raise ValueError(f"{method} needs a bracket" if x0 is not None else "give a bracket or a start x0")
    if bracket is not None and (x1 is not None or method == "broyden"):
        raise ValueError("a bracket does not go with x1, or with a system")
    given = {"x0": x0, "x1": x1}
    if bracket is not None:
        given["bracket[0]"], given["bracket[1]"] = read_ends("bracket", bracket)
    return {name: value for name, value in given.items() if value is not None or name.startswith("bracket")}


def _is_system(fun: Any, given: dict[str, NDArray[Any]], args: tuple[Any, ...]) -> bool:
    """Whether ``fun`` takes a row of ``x0`` whole, and does something other than work on each entry."""
    if given.keys() != {"x0"} or not given["x0"].ndim or not given["x0"].size > 0:
        return False
    row = given["x0"].reshape(-1, given["x0"].shape[-1])[0]
    if args:
        return _mixes_entries(fun, row, args)
    known = remembered(getattr(fun, "py_func", fun), ("mixes entries", len(row)), list[bool])
    if not known and _mixes_entries(fun, row, args):
        known.append(True)
    return bool(known)


def _mixes_entries(fun: Any, row: Floats, args: tuple[Any, ...]) -> bool:
    nudges = _NUDGES.take(np.arange(len(row)), mode="wrap")  # Equal entries would hide a sum or a mean.
    point = np.where(np.isfinite(row) & (row != 0.0), row + row * nudges, abs(nudges))
    # Labelled arguments would reorder each other, which looks like a mixing of entries.
    whole = trial(fun, point.copy(), *(np.asarray(arg) if is_labelled(arg) else arg for arg in args))
    if whole is None and any(map(is_labelled, args)):
        whole = trial(fun, point.copy(), *args)
    if whole is None:
        return False
    last = [np.asarray(arg).flat[-1] if isinstance(arg, list) or np.ndim(arg) else arg for arg in args]
    single = trial(fun, point[-1], *last)
    if single is None or single.size != 1:
        return True
    return whole.shape == row.shape and not np.allclose(whole[-1], single, rtol=1e-9, atol=0.0, equal_nan=True)
