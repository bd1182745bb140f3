"""Calls into the fitting kernel, and what they return in the user's terms."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._kernels.likelihood import task
from ..._kernels.likelihood.newton import FAR
from ..._report import succeeded
from ..._run.blocks import Stop, private_memory
from ..data._sample import Floats, Samples, column_of
from ._problem import Problem

NO_GUESS = np.zeros((0, 0))
_COLLINEAR = 1e-10  # Of a covariate's spread, what must be left once the others are taken out.


class Batch(NamedTuple):
    """Samples with orthonormal covariates, and weights whose mean is 1.

    ``maps`` turn each sample's coefficients into the user's, and ``weights`` are the mean weights that it had.
    ``redundant`` counts each sample's covariates that are combinations of the others.
    """

    columns: Floats
    offsets: NDArray[np.int64]
    maps: Floats | None = None
    weights: Floats | None = None
    redundant: NDArray[np.int64] | None = None
    design: Floats = NO_GUESS  # Covariates that all samples share, with one map. ``columns`` then has the data alone.


def condition(problem: Problem, samples: Samples) -> Batch:
    if not (problem.has_covariates or problem.structure.weighted):
        return Batch(*samples)
    columns = samples.columns.copy()
    maps = weights = redundant = None
    sizes, shares = np.maximum(np.diff(samples.offsets), 1), column_of(problem, samples.columns, "weights")
    if shares is not None:
        weights = samples.totals(shares) / sizes
        column_of(problem, columns, "weights")[:] = shares = shares / samples.to_rows(weights)
    if problem.has_covariates:
        maps = np.tile(np.eye(problem.size), (len(sizes), 1, 1))
        redundant = np.zeros(len(sizes), np.int64)

        def mean(values: Any) -> Floats:
            return samples.totals(values if shares is None else values * shares) / sizes

        for predictor in problem.predictors:
            coefficients = range(predictor.first, predictor.coefficients.stop)
            pairs = zip(coefficients, (None, *(columns[i] for i in predictor.columns)), strict=True)
            basis = [pair for pair in pairs if not problem.held[pair[0]]]
            redundant += _orthonormalise(basis, maps, mean, samples.to_rows)
    return Batch(columns, samples.offsets, maps, weights, redundant)


def _orthonormalise(basis: list[tuple[int, Any]], maps: Floats, mean: Callable[..., Any], to_rows: Any) -> Any:
    """Gram-Schmidt, twice over, for each sample. A column of None is the intercept's.

    A column that depends on the earlier ones becomes 0. Returns how many of those each sample has.
    """
    redundant = np.zeros(len(maps), np.int64)
    for place, (j, column) in enumerate(basis):
        if column is None:
            continue
        size = mean(np.abs(column))
        size[size == 0.0] = 1.0
        unit = np.exp2(-np.frexp(size)[1])  # A power of two, which costs a large offset no digits.
        column *= to_rows(unit)
        maps[:, :, j] *= unit[:, None]
        floor = np.full_like(size, 1e-15)
        for turn in range(2):
            for i, other in basis[:place]:
                overlap = mean(column if other is None else column * other)
                column -= to_rows(overlap) if other is None else to_rows(overlap) * other
                maps[:, :, j] -= overlap[:, None] * maps[:, :, i]
                if turn == 0 and i == basis[0][0]:
                    floor += _COLLINEAR * np.sqrt(mean(column * column) + (other is not None))
        left = np.sqrt(mean(column * column))
        dependent = left <= floor
        redundant += dependent
        column *= to_rows(np.where(dependent, 0.0, 1.0 / np.maximum(left, floor)))
        maps[:, :, j] /= np.where(dependent, 1.0, left)[:, None]
        for i, _ in basis[:place]:  # Rounding must not make an innocent coefficient look involved.
            maps[dependent & (np.abs(maps[:, i, j]) < 1e-9 * np.abs(maps[:, i, :j]).max(axis=1)), i, j] = 0.0
    return redundant


def from_user(problem: Problem, maps: Floats | None, values: Floats) -> Floats:
    """Rows of the user's coefficients, as the kernel takes them."""
    if problem.orthogonal:
        return np.column_stack(problem.orthogonal[2](*values.T))
    if maps is None:
        return np.ascontiguousarray(values)
    with np.errstate(invalid="ignore"):
        finite = np.nan_to_num(values, nan=np.nan, posinf=FAR)
        return np.ascontiguousarray(np.linalg.solve(maps, np.broadcast_to(finite, maps.shape[:2])[..., None])[..., 0])


def to_user(problem: Problem, maps: Floats | None, values: Any) -> Any:
    if problem.orthogonal:
        return np.column_stack(problem.orthogonal[1](*values.T))
    if maps is None:
        return values
    at_infinity = np.isinf(values)  # Only a parameter without covariates can be.
    finite = np.where(at_infinity, 0.0, values)
    # A product for each row. One for them all would round in ways that depend on how rows fall into blocks.
    return np.where(at_infinity, values, (maps @ finite[..., None])[..., 0])


def _has_safe_squares(matrix: Floats) -> bool:
    return np.abs(np.log10(np.abs(matrix.diagonal()))).max() < 100.0


class Solutions:
    """The kernel's rows of results. Every array has a row for each sample."""

    def __init__(self, problem: Problem, rows: Floats, status: NDArray[np.int8], batch: Batch) -> None:
        self.problem, self.rows, self.status = problem, rows, status
        self.maps, self.weights, self._has_shared_map = batch.maps, batch.weights, len(batch.design) > 0
        self.redundant = batch.redundant

    @property
    def dimension(self) -> NDArray[np.int64]:
        """The parameters that an information criterion counts. A redundant covariate adds none."""
        return np.broadcast_to(self.problem.free - (0 if self.redundant is None else self.redundant), len(self.rows))

    @property
    def n_starts(self) -> NDArray[np.int64]:
        return self.rows[:, task.DESCENTS].astype(np.int64)

    @property
    def rivals(self) -> NDArray[np.int64]:
        return self.rows[:, task.RIVALS].astype(np.int64)

    @property
    def internal(self) -> Floats:
        return self.rows[:, task.ESTIMATES : task.ESTIMATES + self.problem.size]

    @property
    def standard(self) -> Floats:
        """Where the search ended, in the units of the standardised sample."""
        return self.rows[:, task.ESTIMATES + self.problem.size :][:, : self.problem.size]

    @property
    def estimates(self) -> Floats:
        return to_user(self.problem, self.maps, self.internal)

    @property
    def supremum(self) -> Floats:
        """The log-likelihood; or, for one that only nears a limit, that limit."""
        return self.rows[:, task.LOGLIK] if self.weights is None else self.rows[:, task.LOGLIK] * self.weights

    @property
    def success(self) -> NDArray[np.bool_]:
        return succeeded(self.status)

    @property
    def regular(self) -> NDArray[np.bool_]:
        """A success that is not at a degenerate edge."""
        return self.success & (self.rows[:, task.NULL] >= 0)

    @property
    def loglik(self) -> Floats:
        return np.where(self.success, self.supremum, np.nan)

    @property
    def frame(self) -> Floats:
        """The centre and the spread by which the data were standardised."""
        return self.rows[:, task.CENTRE : task.SPREAD + 1]

    @property
    def units(self) -> Floats:
        return np.where(self.problem.table[task.POWER], self.rows[:, task.SPREAD, None], 1.0)

    @property
    def origins(self) -> Floats:
        table, rows = self.problem.table, self.rows
        return table[task.SHIFT] * rows[:, task.CENTRE, None] + table[task.LOG_SHIFT] * np.log(
            rows[:, task.SPREAD, None]
        )

    @cached_property
    def jacobian(self) -> Floats:
        """The derivatives of the user's coefficients in the standard ones."""
        problem, units = self.problem, self.units
        if problem.orthogonal:
            values = np.nan_to_num(self.internal, nan=1.0)
            steps = 1e-20 * values
            nudged = [to_user(problem, None, values + 1j * steps * axis) for axis in np.eye(problem.size)]
            return np.stack(nudged, axis=2).imag * (units / steps)[:, None]
        return (np.eye(problem.size) if self.maps is None else self.maps) * units[:, None]

    @cached_property
    def _swept(self) -> tuple[Floats, Floats]:
        """The covariance of the standard coefficients, and their null vectors as columns."""
        size, mask = self.problem.size, self.rows[:, task.NULL].astype(np.int64)
        matrix = self.rows[:, task.ESTIMATES + 2 * size :].reshape(-1, size, size)
        null = (mask[:, None, None] >> np.arange(size)) & 1 == 1
        covariance = np.where(mask[:, None, None] < 0, np.nan, np.where(null, 0.0, matrix))
        covariance = covariance if self.weights is None else covariance / self.weights[:, None, None]
        return covariance, np.where(null & (mask[:, None, None] >= 0), matrix, 0.0)

    @property
    def standard_covariance(self) -> Floats:
        return self._swept[0]

    @property
    def unidentified(self) -> NDArray[np.bool_]:
        if not (self.rows[:, task.NULL] > 0).any():
            return np.zeros((len(self.rows), self.problem.size), bool)
        null = self._swept[1]
        return (np.abs(self.jacobian @ null) > 1e-7 * (np.abs(self.jacobian) @ np.abs(null))).any(axis=2)

    @property
    def on_bound(self) -> NDArray[np.bool_]:
        table, values = self.problem.table, self.internal
        return ((values == table[task.LOWER]) | (values >= table[task.UPPER])) & ~self.problem.held

    @property
    def se(self) -> Floats:
        size = self.problem.size
        if self.maps is None and not self.problem.orthogonal:
            diagonal = self.rows[:, task.ESTIMATES + 2 * size :: size + 1]
            scales, variances = self.units, diagonal if self.weights is None else diagonal / self.weights[:, None]
            errors = scales * np.sqrt(np.abs(variances))
        elif self.maps is not None and self._has_shared_map and _has_safe_squares(self.maps[0]):
            pairs = self.maps[0][:, :, None] * self.maps[0][:, None]  # A map mixes only coefficients of one unit.
            variances = (pairs.reshape(size, -1) @ self.rows[:, task.ESTIMATES + 2 * size :, None])[..., 0]
            errors = self.units * np.sqrt(np.abs(variances))
            if (has_null := self.rows[:, task.NULL, None] > 0).any():
                errors = np.where(has_null, self._general_errors, errors)
        else:
            errors = self._general_errors
        return np.where(self.unidentified | self.on_bound, np.nan, errors)

    @property
    def _general_errors(self) -> Floats:
        scales, scaled = self._scaled_covariance
        return scales * np.sqrt(np.abs(scaled.diagonal(axis1=1, axis2=2)))

    @property
    def cov(self) -> Floats:
        scales, scaled = self._scaled_covariance
        scales = np.where(np.isnan(self.se), np.nan, scales)
        return 0.5 * (scaled + scaled.transpose(0, 2, 1)) * (scales[:, :, None] * scales[:, None])

    @property
    def _scaled_covariance(self) -> tuple[Floats, Floats]:
        """In two factors, so that standard errors survive units whose squares would overflow."""
        scales = np.abs(self.jacobian).max(axis=2)
        rates = self.jacobian / scales[:, :, None]
        return scales, rates @ self._swept[0] @ rates.transpose(0, 2, 1)

    def delta_se(self, function: Callable[[Any], Any], *, analytic: bool) -> Floats:
        """The standard error of a function of the user's coefficients, which it gets as rows of arrays.

        An ``analytic`` one takes a complex step (Squire and Trapp, 1998), which subtracts nothing.
        """
        (covariance, null), estimates = self._swept, self.estimates
        known = np.isfinite(covariance).all(axis=(1, 2))
        errors = np.sqrt(np.abs(np.nan_to_num(covariance.diagonal(axis1=1, axis2=2))))
        errors[errors == 0.0] = 1.0
        values, vectors = np.linalg.eigh(np.nan_to_num(covariance) / errors[:, :, None] / errors[:, None])

        def slopes(directions: Floats) -> Floats:
            steps = 1e-4 * (self.jacobian @ directions).T
            with np.errstate(all="ignore"):
                if analytic:
                    return np.array([function(estimates.T + 1e-6j * step).imag for step in steps]) * 1e10
                return np.array([function(estimates.T + step) - function(estimates.T - step) for step in steps]) * 5e3

        se = np.hypot.reduce(slopes(errors[:, :, None] * vectors * np.sqrt(np.abs(values))[:, None]), axis=0)
        if null.any():
            known &= np.abs(slopes(null)).max(axis=0) <= 1e-4 * se
        return np.where(known, np.abs(se), np.nan)


class Solver:
    """One thread's memory, and the kernel call: here, or on a ``gpu``."""

    def __init__(self, problem: Problem, stop: Stop, gpu: Any = None) -> None:
        self.problem, self.stop, self.gpu = problem, stop, gpu
        self.work, self.sample = private_memory(problem.work_size), np.zeros(0)

    def __call__(
        self, batch: Batch, settings: NDArray[np.int64], guesses: Floats = NO_GUESS, **options: Any
    ) -> Solutions:
        size = self.problem.sample_size(int((batch.offsets[1:] - batch.offsets[:-1]).max()))
        if len(self.sample) < size:
            self.sample = self.problem.set_up(private_memory(size))
        memory = self.sample, self.work, self.stop
        return solve(self.problem, batch, settings, guesses, *memory, gpu=self.gpu, **options)


def solve(
    problem: Problem,
    batch: Batch,
    settings: NDArray[np.int64],
    guesses: Floats,
    sample: Floats,
    work: Floats,
    stop: Stop,
    *,
    in_full: bool = True,
    functions: Floats | None = None,
    simulated: range | None = None,
    key: tuple[Any, Any] = (np.uint64(0), np.uint64(0)),
    gpu: Any = None,
) -> Solutions:
    """Fit each sample of the batch; or the ``simulated`` replicates that have the design of its one sample."""
    size, count = problem.size, len(simulated) if simulated else len(batch.offsets) - 1
    rows, status = (
        np.empty((count, task.ESTIMATES + (size * (2 + size) if in_full else size))),
        np.zeros(count, np.int8),
    )
    if functions is None:
        functions = problem.simulating_functions if simulated else problem.functions
    arguments = (
        functions,
        problem.table,
        settings,
        batch.columns,
        batch.offsets,
        batch.design,
        guesses,
        *key,
        simulated.start if simulated else 0,
        rows,
        status,
    )
    if gpu is None:
        problem.kernel(*arguments, sample, work, stop, 0, count)
    else:
        called = [*problem.passes.values(), *([problem.quantile] if problem.simulates_itself else [])]
        gpu.run(problem.entry, arguments, (rows, status), (len(sample), len(work)), functions=called, fresh=[rows])
    return Solutions(problem, rows, status, batch)
