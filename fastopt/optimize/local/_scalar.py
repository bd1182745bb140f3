"""Minima of a function of one number, singly or in batches."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._checks import as_floats
from ..._compile.bind.forms import NUMBER
from ..._compile.bind.objective import Floats
from ..._inputs.bounds import read_ends
from ..._inputs.labels import align_together, is_labelled
from ..._kernels.core.status import BAD_DATA, NOT_FINITE, STALLED
from ..._run.backend import Backend
from ..._run.resume import distributed
from .._batches import Batch
from .._jobs import suit_threads
from ._results import MESSAGES, OneOrMany
from ._search import Search

_SHARES = (0.381966, 0.7, 0.15, 0.55, 0.9, 0.02, 0.27, 0.8, 0.0, 1.0)  # Of the interval: the start, then others.


@dataclass(frozen=True, eq=False, repr=False)
class ScalarResult(OneOrMany):
    """``x``, ``fun``, ``status``, ``success`` and ``nfev``: arrays for a batch."""

    _TASKS = "searches"
    _MESSAGES = MESSAGES


@distributed
def minimize_scalar(
    fun: Callable[..., Any],
    bounds: Any = None,
    args: Any = (),
    *,
    x0: ArrayLike | None = None,
    maximize: bool = False,
    xtol: float | None = None,
    max_evals: int | None = None,
    jit: bool | None = None,
    workers: int | None = None,
    progress: bool | None = None,
    executor: Any = None,
) -> ScalarResult:
    """Find a local minimum of ``fun(x, *args)`` for a number x by Brent's method, and check it.

    ``bounds`` is ``(low, high)``, with ``None`` or infinity for an open side. Arrays among the bounds, the start
    ``x0`` and ``args`` broadcast into one batch, and labelled ones are matched by label. The other options are those
    of ``minimize`` and ``multistart``.
    """
    backend = Backend.read(workers, progress, executor)
    options = dict(max_evals=max_evals, xtol=xtol, maximize=maximize)
    ends = zip((None, None) if bounds is None else read_ends("bounds", bounds), (-np.inf, np.inf), strict=True)
    points = {f"bounds[{i}]": default if end is None else end for i, (end, default) in enumerate(ends)}
    points |= {} if x0 is None else {"x0": x0}
    given = {name: as_floats(name, value) for name, value in align_together(points).items()}
    start = _start(given)
    labelled = {name: value for name, value in points.items() if is_labelled(value)}
    batch = Batch(fun, given | labelled, args, start.flat[0] if start.size else 0.0)
    low, high, start = batch.given["bounds[0]"], batch.given["bounds[1]"], _start(batch.given) if labelled else start
    low, high, start = map(batch.flat, (low, high, start))
    usable = (low <= start) & (start <= high) & np.isfinite(start)
    if not usable.all():
        if not batch.shape and x0 is not None and low[0] <= high[0]:
            raise ValueError(f"x0 must be finite and inside the bounds ({low[0]}, {high[0]}), not {start[0]}")
        if not batch.shape:
            raise ValueError(f"bounds = ({low[0]}, {high[0]}) is crossed, or holds no finite number")
        fill = start[usable.argmax()] if usable.any() else 0.0
        low, high, start = (np.where(usable, array, fill) for array in (low, high, start))
        return _search(fun, batch, low, high, start, ~usable, options, jit, backend)
    return _search(fun, batch, low, high, start, None, options, jit, backend)


def _start(given: dict[str, Floats]) -> Floats:
    return given["x0"] if "x0" in given else np.asarray(_inside(given["bounds[0]"], given["bounds[1]"], _SHARES[0]))


def _search(
    fun: Any,
    batch: Batch,
    low: Any,
    high: Any,
    start: Any,
    bad: Any,
    options: Any,
    jit: Any,
    backend: Backend,
) -> ScalarResult:
    """``bad`` marks the tasks whose bounds and start are only placeholders, if there are any."""
    search = Search("coordinate", low[:, None], high[:, None], **options)
    points = start[:, None].copy()
    search.prepare(fun, batch.args, points, jit, batch=bool(batch.shape), kind=NUMBER, batched=batch.batched)
    backend = backend.threaded_if(batch.count > 1 and suit_threads(search.functions))
    runs = search.run(points, backend)
    for share in _SHARES[1:] if batch.shape or runs.status[0] in (STALLED, NOT_FINITE) else ():
        # The start may lie on a plateau, or outside the function's domain.
        rows = np.flatnonzero(((runs.status == STALLED) | (runs.status == NOT_FINITE)) & (bad is None or ~bad))
        if not len(rows):
            break
        search.retry(runs, "coordinate", rows, _inside(low, high, share)[:, None], backend)
    if bad is not None:
        runs.x[bad], runs.fun[bad], runs.status[bad] = np.nan, np.nan, BAD_DATA
    search.finish(runs)
    return ScalarResult.of(batch.shape, runs.x[:, 0], runs.fun, runs.status, runs.nfev, "brent", search.functions)


def _inside(low: Any, high: Any, share: float) -> Any:
    """A point at that share of the interval, in which an open side is closed at a few units."""
    with np.errstate(invalid="ignore"):
        point = low + share * (high - low)
        if np.isfinite(point).all():
            return np.minimum(point, high)
        left = np.where(low == -np.inf, np.where(high == np.inf, -2.0, high - 2.0 * np.maximum(np.abs(high), 1)), low)
        right = np.where(high == np.inf, left + 3.0 * np.maximum(np.abs(left), 1.0), high)
        return np.clip((1.0 - share) * left + share * right, low, high)
