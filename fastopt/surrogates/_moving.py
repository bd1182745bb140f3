"""Moving least squares."""

import copy
import functools
import math
from contextlib import nullcontext
from typing import Any, Self

import numpy as np

from .._checks import check_count, check_number
from .._compile.bind.objective import Floats, Prepared
from .._compile.cache import load, load_pointer
from .._compile.codegen.likelihood import compile_transform
from .._kernels.surrogates import local_polynomial as local
from .._run.blocks import private_memory, resolve_workers, run_tasks
from ..optimize._jobs import worth_threads
from ._base import Surrogate

_MOST_TERMS, _MOST_SCORED = 500, 1000
_NO_CONTEXT = np.zeros(1)


@functools.cache
def _weights_pass() -> Any:
    return compile_transform(lambda squares, theta, nearest: np.exp(theta * (nearest - squares)), 2)


class MovingLeastSquares(Surrogate):
    """A polynomial of ``degree`` 0 to 2, fitted at each point with the weights exp(-theta d^2), on inputs in [0, 1].

    ``theta`` is by default the one with the least leave-one-out error. ``fit`` sets ``theta_``.
    """

    def __init__(self, degree: int = 2, *, theta: float | None = None) -> None:
        self.degree, self.theta = degree, theta

    def fit(self, X: Any, y: Any) -> Self:
        scaled, y = self._read(X, y)
        degree, live = check_count("degree", self.degree, least=0, most=2), np.flatnonzero(self._rates)
        live = live if len(live) else np.zeros(1, np.intp)
        (n, size), terms = (len(y), len(live)), math.comb(len(live) + degree, degree)
        if terms > _MOST_TERMS:
            raise ValueError(f"degree {degree} in {size} columns takes {terms:,} terms, and the limit is {_MOST_TERMS}")
        points, strips = scaled[:, live], 1 if size == 1 else max(int(math.sqrt(n) / 6), 1)
        numbers = np.minimum(points[:, 0] * strips, strips - 1).astype(np.intp)
        self._order = np.lexsort((y, *points.T, points[:, min(size - 1, 1)], numbers))
        starts = numbers[self._order].searchsorted(np.arange(strips + 1))
        scaling = np.c_[live, self._origin[live], self._rates[live]]
        self._table = np.concatenate([points[self._order].T, y[self._order], starts, scaling], axis=None, dtype=float)
        self._settings = np.array([n, size, degree, terms, strips, 1e-9, 0, -1, 1], float)
        context = self._context()  # With equal weights, it counts the terms that the data cannot determine.
        load_pointer(local.local_objective)(self.X_.mean(axis=0), 0, context, _NO_CONTEXT)
        self._settings[local.LACKING - local.COUNT] = context[local.LACKING]
        self.theta_ = (
            self._choose_theta(n, size)
            if self.theta is None
            else check_number("theta", self.theta, above=0.0, below=1e15)
        )
        self._settings[local.THETA - local.COUNT] = self.theta_
        return self

    def loo_residuals(self) -> Floats:
        """Each y less its prediction from the other points."""
        residuals = np.empty(len(self.y_))
        residuals[self._order] = self._left_out(np.arange(len(self.y_)), self.theta_)
        return residuals

    def _choose_theta(self, n: int, size: int) -> float:
        """From weights about as narrow as the gaps between points, wider until the error has clearly turned."""
        rows = np.unique(np.linspace(0, n - 1, min(n, _MOST_SCORED)).astype(np.int64))
        errors: dict[float, float] = {}
        theta, worse = 8.0 * max(n ** (2.0 / size), 2.0), 0
        unit = np.ptp(self.y_) or 1.0

        def score(theta: float) -> float:
            errors[theta] = float(np.mean((self._left_out(rows, theta) / unit) ** 2)) if n > 1 else 0.0
            return errors[theta]

        while theta > 0.02 and worse < 3:
            worse, theta = worse + 1 if score(theta) > 1.02 * min(errors.values()) else 0, theta / 2.5
        best = min(errors, key=errors.__getitem__)
        for factor in (0.63, 1.58):
            score(best * factor)
        return min(errors, key=errors.__getitem__)

    def _left_out(self, rows: Any, theta: float) -> Floats:
        values, chosen = np.empty(len(rows)), self._order[rows]
        arrays = self.X_.take(chosen, axis=0), rows, values

        def worker(stop: Any) -> Any:
            context = self._context()
            context[local.THETA] = theta
            return nullcontext(functools.partial(load(local.left_out), context, *arrays, stop))

        workers = resolve_workers(None) if worth_threads([], len(rows) * len(self.y_) / 20, 0) else 1
        run_tasks(worker, len(rows), workers=workers, interruptible=True)
        return self.y_[chosen] - values

    def _context(self, sign: float = 1.0) -> Floats:
        n, size, _, terms = self._settings[:4].astype(int).tolist()
        context = private_memory(local.context_size(n, size, terms))
        _weights_pass().bind(_NO_CONTEXT, context)
        context[local.COUNT : local.ADDRESS], context[local.SIGN] = self._settings, sign
        context[local.ADDRESS :][:1].view(np.uintp)[0] = self._table.__array_interface__["data"][0]
        return context

    def _objective(self, sign: float) -> Prepared:
        frozen = copy.copy(self)  # A search keeps its own table, even if this model is fitted again.
        return Prepared(
            load_pointer(local.local_objective), functools.partial(frozen._context, sign), 1e-6 + 2e-9 * len(self.y_)
        )
