"""A user's ``f(x, *parameters)`` on its way to the kernels: as a traced formula if it can be, or through Python."""

import contextlib
import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._checks import as_floats
from ..._compile.bind.objective import Floats, check_jit
from ..._compile.bind.server import Server, callback_memory
from ..._compile.cache import CompiledFunction, load, load_pointer
from ..._compile.codegen.emit import Program, compile_program
from ..._compile.codegen.hoisting import Layout, sample_sum
from ..._compile.trace.derivatives import differentiate
from ..._compile.trace.formula import Formula, remembered, trace
from ..._compile.trace.graph import Graph
from ..._kernels.core import callback
from ..._kernels.core.jit import EPSILON
from ..._kernels.core.pointers import padded
from ..._kernels.least_squares import fit, state
from ..._report import CompilationWarning, succeeded, warn
from ..._resampling.scheme import FactoredFits
from ..._run.backend import ONE_THREAD, Backend
from ..._run.blocks import Stop, private_memory, run_interruptibly
from ..._run.job import Block, Job, Worker, write_into
from .._batches import trial

_BRIEF_VALUES = 10**5  # Observations times parameters, for a fit too short to need a thread that hears Ctrl-C.
_BRIEF_EVALUATIONS = 10**7  # The same for values and slopes alone, at all points.
_WORTH_A_BLOCK = 30_000  # Observations times parameters squared: about a millisecond of fits.
_BLOCK_VALUES = 1 << 18  # In a block's temporary arrays.
_NO_CONTEXT, _NO_SLOPES = np.zeros(1), np.zeros((0, 0))


class Predictors(NamedTuple):
    """``rows`` has ``width`` predictors end to end, for all curves or each.

    Without any, f takes ``given``, and ``present`` marks the observations that it has unless it has them all.
    """

    rows: Floats
    width: int
    n: int
    given: Any = None
    present: NDArray[np.bool_] | None = None


class Fits(NamedTuple):
    """Each row of ``factor`` is a square matrix R, end to end, whose R'R is the unscaled covariance."""

    points: Floats
    status: NDArray[np.int8]
    summary: Floats
    factor: Floats

    @classmethod
    def blank(cls, points: Floats) -> Fits:
        count, size = points.shape
        summary, factor = np.full((count, fit.SUMMARY_SIZE), np.nan), np.full((count, size * size), np.nan)
        return cls(points, np.zeros(count, np.int8), summary, factor)


@functools.lru_cache(maxsize=256)
def _compile(formula: Formula, size: int, predictors: int, constants: int) -> CompiledFunction:
    """A pass that writes the weighted derivatives and residual, and returns the sum of squares."""
    graph = Graph()
    parameters = [graph.parameter(j) for j in range(size + constants)]
    *x, response, weight = (graph.column(size + 1 + k) for k in range(predictors + 2))
    value = formula(*x, *parameters)
    residual = response - weight * value
    slopes = [weight * differentiate([value], parameter)[0] for parameter in parameters[:size]]
    return compile_program(Program(Layout(0, (), ()), sample_sum(residual * residual), columns=[*slopes, residual]))


@functools.lru_cache(maxsize=256)
def _agreed(formula: Formula) -> set[Any]:
    """The code that has been seen to give the same values as this formula."""
    return set()


def _complete(x: Predictors, row: Floats) -> NDArray[np.bool_]:
    """The observations of one curve that have every predictor."""
    return np.asarray(~np.isnan(row.reshape(x.width, -1)[:, : x.n]).any(axis=0))


@dataclass(frozen=True, eq=False)
class Model:
    """Either ``formula``, with its ``constants``, or ``function``. ``stacked`` says that x is a sequence of arrays.

    A function that ``needs_every_row`` cannot take a shorter x. ``witness`` is a point and the values that it gave.
    ``precision`` is its relative rounding error.
    """

    names: tuple[str, ...]
    lower: Floats
    upper: Floats
    stacked: bool
    function: Callable[..., Any] | None
    loss: int
    scale: float
    max_evals: int
    formula: Formula | None = None
    constants: tuple[float, ...] = ()
    needs_every_row: bool = False
    witness: tuple[Floats, Floats] | None = None
    precision: float = EPSILON

    def call(self, x: Predictors, row: Floats, point: Floats) -> Floats:
        """The function's values at one ``row`` of predictors. It never sees a missing one, whose value is NaN."""
        if not x.width:
            return self._spread(x.given, x.n, x.present, point)
        columns = row.reshape(x.width, -1)[:, : x.n].copy()
        present = _complete(x, row) if np.count_nonzero(np.isnan(columns)) else None
        if present is not None and not present.any():
            return np.full(x.n, np.nan)
        if present is not None and self.needs_every_row:
            columns[:, ~present] = columns[:, present.argmax(), None]
        elif present is not None:
            columns = columns.compress(present, axis=1)
        return self._spread(columns if self.stacked else columns[0], x.n, present, point)

    def _spread(self, argument: Any, n: int, present: NDArray[np.bool_] | None, point: Floats) -> Floats:
        """What the function returns, in the places of the observations that are ``present``."""
        assert self.function is not None
        with np.errstate(all="ignore"):
            values = as_floats("what f returns", self.function(argument, *point))
        if present is not None and values.shape == (present.sum(),):
            values, returned = np.empty(n), values
            values[present] = returned
        if values.shape != (n,) and values.size != 1:
            raise ValueError(
                f"f must return a value for each of {n:,} observations, not an array of shape {values.shape}"
            )
        return values.ravel() if present is None else np.where(present, values.ravel(), np.nan)

    def suited_to_gaps(self, x: Predictors, point: Floats) -> Model:
        """A function that reads an array as long as x cannot take a shorter one, so its gaps are filled instead."""
        if not np.count_nonzero(np.isnan(x.rows)):
            return self
        gaps = np.asarray(np.isnan(x.rows.reshape(len(x.rows), x.width, x.n)).any(axis=1))
        row = x.rows[(gaps.any(axis=1) & ~gaps.all(axis=1)).argmax()]
        return replace(self, needs_every_row=trial(self.call, x, row, point) is None)

    def witnessed(self, x: Predictors, point: Floats) -> Model:
        """With what it takes to notice a later change in what the function reads. A formula has its own copy."""
        if self.formula:
            return self
        values, again = (trial(self.call, x, x.rows[0], point) for _ in range(2))
        is_repeatable = values is not None and again is not None and np.array_equal(values, again, equal_nan=True)
        return replace(self, witness=(point.copy(), values.copy())) if is_repeatable else self

    def check_unchanged(self, x: Predictors) -> None:
        if self.witness is None:
            return
        point, values = self.witness
        size = np.abs(values[np.isfinite(values)]).max(initial=0.0)
        if not np.allclose(self.call(x, x.rows[0], point), values, rtol=0.0, atol=1e-9 * size, equal_nan=True):
            raise ValueError(
                "something that f reads from outside has changed since this fit: restore it or fit again. In a loop, "
                "bind each value to its own function with functools.partial"
            )

    def traced(self, x: Predictors, point: Floats, jit: bool | None, batch: bool) -> Model:
        """With a formula, if ``f`` has one that agrees with it at ``point``."""
        check_jit(jit)
        if jit is False:
            return self
        function: Any = getattr(self.function, "py_func", self.function)

        def of_stack(*nodes: Any) -> Any:
            return function(nodes[: x.width], *nodes[x.width :])

        def lifted() -> Any:
            return trace(of_stack if self.stacked else function, "f", x.width, len(point)).lifted(x.width + len(point))

        try:
            if not x.width:
                raise TypeError("x is not an array with an entry or a column for each observation")
            formula, constants = remembered(function, (self.stacked, x.width, len(point)), lifted)
            model = replace(self, function=None, formula=formula, constants=constants)
            agreed = _agreed(formula)
            if (code := getattr(function, "__code__", None)) not in agreed:
                self._check_agreement(model, x, point)
                agreed.update([code] if code else [])
        except Exception as error:
            self.call(x, x.rows[0], point)  # This raises if the fault is the function's own.
            if jit:
                raise TypeError(f"f has no formula (jit=True): {error}") from error
            if batch:
                warn(f"f runs in Python, with finite differences, which is slower: {error}", CompilationWarning)
            return self
        return model

    def _check_agreement(self, model: Model, x: Predictors, point: Floats) -> None:
        expected = self.call(x, x.rows[0], point)
        found = model.values(x._replace(rows=x.rows[:1]), point[None])[0][0]
        with np.errstate(invalid="ignore"):
            known = np.isfinite(expected + found) | (np.isnan(expected) != np.isnan(found))
            known &= _complete(x, x.rows[0])
            miss, size = np.abs(found - expected)[known], np.abs(found[np.isfinite(found)]).max(initial=0.0)
        if not miss.max(initial=0.0) <= 1e-6 * size:
            raise TypeError("its formula disagrees with it")

    def fit(self, x: Predictors, y: Floats, weights: Floats, points: Floats, backend: Backend = ONE_THREAD) -> Fits:
        """From each row of ``points``, which becomes the result's."""
        (count, size), tables = points.shape, (x.rows, y, weights)
        results = Fits.blank(points)
        # A table with one row for all curves travels with the job, and any other with its blocks.
        shared, bare = [table if len(table) == 1 else None for table in tables], x._replace(rows=_NO_SLOPES)

        def read(tasks: range) -> list[Any]:
            rows = slice(tasks.start, tasks.stop)
            curves = rows if count == len(y) else np.arange(tasks.start, tasks.stop) % len(y)
            return [*(table[curves] if len(table) > 1 else None for table in tables), points[rows]]

        def run(tasks: range, given: list[Any], worker: Worker) -> Block:
            rows, *own = (each if one is None else one for one, each in zip(shared, given, strict=False))
            found = Fits.blank(np.array(given[-1]))
            self._launch(fit.fit_block, bare._replace(rows=rows), (*own, *found), worker.stop)
            return *found.points.T, *found[1:]

        job = Job(count, "fits", run, write_into(*points.T, *results[1:]), read, (*self.names, "status"))
        job.load, job.brief = functools.partial(self._load, fit.fit_block, x), self._is_brief(x)
        job.input_bytes = sum(table[0].nbytes for table in tables if len(table) > 1)
        job.most = max(_BLOCK_VALUES // (size * size + (x.n if count > len(y) > 1 else 0)), 1)
        job.least += _WORTH_A_BLOCK // (x.n * size * size) if self.formula else 0
        backend.run(job)
        return results

    def factored(self, fits: Fits, absolute_sigma: bool) -> FactoredFits:
        """The fits with their covariances, which are NaN for a fit that failed."""
        is_known, size = absolute_sigma and self.loss == state.SQUARED, len(self.names)
        noise = np.where(succeeded(fits.status), 1.0 if is_known else fits.summary[:, fit.VARIANCE], np.nan)
        factors = (fits.factor * np.sqrt(noise)[:, None]).reshape(len(noise), size, size)
        return FactoredFits(
            fits.points, fits.status, factors, (fits.points == self.lower) | (fits.points == self.upper)
        )

    def variances(self, x: Predictors, fits: FactoredFits) -> tuple[Floats, Floats]:
        """Each fit's curve at x, and its variance by the delta method."""
        values, slopes = self.values(x, fits.estimates, fits.se)
        # A sum of squares. A product with the covariance itself would cancel where x has a large offset.
        return values, np.sum((fits.free_factors @ slopes) ** 2, axis=1)

    def values(self, x: Predictors, points: Floats, errors: Floats | None = None) -> tuple[Floats, Floats]:
        """A row for each point and, given their standard ``errors``, derivatives of shape (point, parameter, x)."""
        values = np.empty((len(points), x.n))
        slopes = np.empty((len(points), points.shape[1] * x.n)) if errors is not None else _NO_SLOPES
        errors = _NO_SLOPES if errors is None else np.nan_to_num(errors)
        arrays = np.ascontiguousarray(points), errors, values, slopes
        self._load(fit.values_block, x)
        is_brief = self._is_brief(x) and (not self.formula or values.size * points.shape[1] <= _BRIEF_EVALUATIONS)
        run_interruptibly(
            functools.partial(self._launch, fit.values_block, x, arrays, count=len(points)), brief=is_brief
        )
        return values, slopes.reshape(len(slopes), points.shape[1], x.n)

    def _is_brief(self, x: Predictors) -> bool:
        return not self.formula or x.n * len(self.names) <= _BRIEF_VALUES

    def _load(self, entry: Any, x: Predictors) -> tuple[Any, CompiledFunction]:
        """The kernel, and the function that it calls for a pass over the observations."""
        if not self.formula:
            return load(entry), load_pointer(callback.call_python)
        return load(entry), _compile(self.formula, len(self.names), x.width, len(self.constants))

    def _launch(self, entry: Any, x: Predictors, arrays: Any, stop: Stop, count: int | None = None) -> None:
        """Run a kernel for ``count`` rows of its arrays: by default, those of the last."""
        (kernel, function), size, is_traced = self._load(entry, x), len(self.names), self.formula is not None
        budget = self.max_evals or (400 * size + 1000) * (1 if is_traced else size + 1) * (10 if self.loss else 1)
        options, work = np.zeros(state.OPTIONS_SIZE), private_memory(state.work_size(size) + size + len(self.constants))
        options[state.TRACED :] = is_traced, self.loss, self.scale, budget, x.width, self.precision
        work[state.BOUNDS :][: 2 * size] = [*self.lower, *self.upper]
        work[state.work_size(size) + size :] = self.constants
        columns = private_memory(state.column_count(size, x.width) * padded(x.n))
        context, server = _NO_CONTEXT, contextlib.nullcontext()
        if not is_traced:
            context = callback_memory(size)
            server = Server(self._residuals, (x, columns.reshape(-1, padded(x.n))[size:]), context)  # type: ignore[assignment]
        function.bind(context, options)
        with server:
            kernel(options, x.rows, *arrays, work, columns, stop, 0, len(arrays[-1]) if count is None else count)

    def _residuals(self, point: Floats, x: Predictors, columns: Floats) -> float:
        """What a formula's pass does, but for the derivatives."""
        residuals, response, weights = columns[0, : x.n], columns[x.width + 1, : x.n], columns[x.width + 2, : x.n]
        values = self.call(x, columns[1 : x.width + 1].ravel(), point)
        with np.errstate(all="ignore"):
            residuals[:] = np.where(weights, response - weights * values, 0.0)
            return float(residuals @ residuals)
