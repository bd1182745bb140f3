"""Draw resamples of a linear model's rows, and fit them in a kernel or by the model's own ``fit``."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import clone

from .._kernels.core.status import BAD_DATA, CONVERGED, FLAT
from .._kernels.linear import blocks, state
from .._report import quietly, succeeded
from .._resampling.scheme import FactoredFits, Scheme
from .._run.backend import Backend
from .._run.blas import single_threaded_blas
from .._run.blocks import NEVER, Stop, private_memory
from .._run.job import Job, Worker
from .._run.seeds import philox_key
from ._inputs import Data
from ._matrix import Matrix
from .convex._basis import Floats
from .convex._convex import Convex, kernel_for
from .estimators._classifiers import LogisticRegression
from .estimators._regressions import _Regression

# Resamples of a resample, for its standard errors. Efron and Tibshirani (1993, section 6.4) find 50 often enough. An
# error in the standard error of the original fit would not average out, so that gets more.
_INNER_RESAMPLES, _RESAMPLES_OF_ORIGINAL = 50, 1000
_BLOCK_VALUES, _LEAST_BLOCK = 1 << 22, 16
_BRIEF_WORK = 10**5  # Rows times the square of the columns, for a fit too short to need a thread that hears Ctrl-C.

# The numbers of a resample's rows; or, where the rows stand for several observations, the count of each.
Resample = NDArray[Any]
Fitted = tuple[Floats, NDArray[np.int8]]


class Resamples(NamedTuple):
    """Those that are ``given``, or else those with the numbers ``tasks``, which are drawn as they are fitted."""

    seed: int
    tasks: range
    given: Sequence[Resample] | None = None


def scheme_for(fitted: Any, data: Data, names: list[str], are_counts: bool, seed: int) -> RowScheme:
    """For a fitted estimator and its rows. ``are_counts`` says whether a weight is a number of observations."""
    if isinstance(fitted, _Regression):
        return KernelScheme(fitted, data, names, are_counts, seed, *fitted._pose(data))
    # Balanced weights depend on the resample, so each needs a whole fit.
    is_logistic = isinstance(fitted, LogisticRegression) and not isinstance(fitted.class_weight, str)
    if is_logistic and fitted._suits_newton(data):
        (binary,) = filter(None, fitted._against_the_rest(data))
        return KernelScheme(fitted, data, names, are_counts, seed, fitted._pose(binary), 0.0)
    return EstimatorScheme(fitted, data, names, are_counts, seed)


class RowScheme(Scheme[Resamples]):
    """Draws observations with replacement. A subclass fits them."""

    kind = "resample"

    def __init__(self, fitted: Any, data: Data, names: list[str], are_counts: bool, seed: int) -> None:
        self.names, self.origin, self.seed = names, np.append(fitted.intercept_, fitted.coef_), seed
        self.counts, self.is_counted = np.ones(len(data.y)), False
        if are_counts and data.weights is not None and np.any(data.weights != 1.0):
            self.counts, self.is_counted = data.weights.copy(), True
            if not 1.5 <= (total := self.counts.sum()) < 2.0**62:
                raise ValueError(
                    f"sample_weight counts observations, and adds up to {total:.3g}: scale it to add up to their "
                    "number, or pass frequency_weights=False"
                )

    def draw(self, seed: int, tasks: range) -> Resamples:
        return Resamples(seed, tasks)

    def reweigh(self, counts: Floats) -> Resamples:
        given = [own if self.is_counted else np.flatnonzero(own) for own in counts]
        return Resamples(self.seed, range(len(given)), given)

    def refit(self, samples: Resamples, worker: Worker, with_errors: bool) -> FactoredFits:
        fits = FactoredFits(*self._fit(samples, worker.stop))
        if not with_errors:
            return fits
        factors = np.full((len(samples.tasks), len(self.names), len(self.names)), np.nan)
        with single_threaded_blas():
            for i in np.flatnonzero(succeeded(fits.status)).tolist():
                if not worker.stop[0]:
                    rng = np.random.default_rng([samples.seed, samples.tasks[i], 1])
                    sample = self._sample(samples, i)
                    factors[i] = self._factor(sample, fits.estimates[i], _INNER_RESAMPLES, rng, worker.stop)
        return fits._replace(factors=factors)

    def original(self) -> FactoredFits:
        rng = np.random.default_rng([self.seed, 0, 2])
        factor = self._factor(self._whole, self.origin, _RESAMPLES_OF_ORIGINAL, rng, NEVER)
        return FactoredFits(self.origin[None], np.array([CONVERGED], np.int8), factor[None])

    def sized(self, job: Job, backend: Backend, is_drawn: bool) -> Job:
        return replace(job, most=max(_BLOCK_VALUES // max(len(self.counts), len(self.names) ** 2), 1))

    @abstractmethod
    def _fit(self, samples: Resamples, stop: Stop) -> Fitted:
        """For each resample, the intercept with the coefficients, and the status."""

    @property
    def _whole(self) -> Resample:
        return self.counts if self.is_counted else np.arange(len(self.counts))

    def _sample(self, samples: Resamples, i: int) -> Resample:
        if samples.given is not None:
            return samples.given[i]
        return self._resample(self._whole, np.random.default_rng([samples.seed, samples.tasks[i]]))

    def _resample(self, sample: Resample, rng: np.random.Generator) -> Resample:
        if not self.is_counted:
            return sample[rng.integers(len(sample), size=len(sample))]
        total = float(sample.sum())  # The counts keep their sum, even if that is not whole.
        return rng.multinomial(round(total), sample / total) * (total / round(total))

    def _factor(self, sample: Resample, point: Floats, count: int, rng: np.random.Generator, stop: Stop) -> Floats:
        """The factor R of the covariance R'R of a sample's fit, from ``count`` resamples of that sample."""
        step, found = max(_BLOCK_VALUES // len(sample), 1), []
        for first in range(0, count, step):
            given = [self._resample(sample, rng) for _ in range(min(step, count - first))]
            points, status = self._fit(Resamples(self.seed, range(len(given)), given), stop)
            found.append(points[succeeded(status)])
        points = np.vstack(found)
        if len(points) < 2:
            return np.full((len(point), len(point)), np.nan)
        return _square_factor((points - points.mean(axis=0)) / np.sqrt(len(points) - 1))


class KernelScheme(RowScheme):
    """Fits a convex problem, in the orthonormal basis of the whole data and from its solution."""

    def __init__(
        self, fitted: Any, data: Data, names: list[str], are_counts: bool, seed: int, problem: Convex, offset: float
    ) -> None:
        super().__init__(fitted, data, names, are_counts, seed)
        solution, n = problem.solve(), len(problem.y)
        basis = solution.basis
        # The last step is applied, and for the logistic loss squares the error.
        tolerance = 1e-3 if problem.loss == state.LOGISTIC else max(problem.tolerance, 1e-9)
        weights = np.ones(n) if problem.weights is None else problem.weights
        self.rows = np.vstack([problem.y, weights, basis.columns(np.empty((basis.size, n)))])
        # The problem is kept for its options and tables. It must not hold on to the user's arrays.
        self.problem = replace(
            problem, X=np.empty((n, 0)), y=self.rows[0], weights=self.rows[1], scale=solution.scale, tolerance=tolerance
        )
        self.start, self.penalty = solution.coefficients, basis.ridge(problem.ridge)
        self.to_user, self.offset = basis.to_user, offset

    def sized(self, job: Job, backend: Backend, is_drawn: bool) -> Job:
        job = super().sized(job, backend, is_drawn)
        # A block's tables cost nearly as much to set up as one least-squares fit.
        least = min(_LEAST_BLOCK, max(job.count // (2 * backend.workers), 1))
        is_brief = self.rows.size * len(self.rows) <= _BRIEF_WORK
        return replace(job, least=least, most=max(job.most, least), brief=is_brief, load=self._load)

    def _load(self) -> Any:
        return kernel_for(blocks.resample_block, self.problem.is_smooth)

    def _fit(self, samples: Resamples, stop: Stop) -> Fitted:
        problem, size, n = self.problem, len(self.start), len(self.counts)
        first, last = samples.tasks.start, samples.tasks.stop
        # The kernel writes each result at its task's number. The earlier rows are never touched, so take no memory.
        estimates, status = np.empty((last, size)), np.empty(last, np.int8)
        estimates[first:], status[first:] = 0.0, BAD_DATA
        work = private_memory(state.work_size(size))
        arguments = problem.options(), n, problem.table(size), self.penalty, np.zeros(size), self.start, work, stop
        arguments_of_block = *arguments, self.rows, *philox_key(samples.seed), estimates, status
        kernel = self._load()
        if samples.given is None and not self.is_counted:
            kernel(*arguments_of_block, np.zeros(0), first, last)  # It draws the rows itself.
        else:
            for i, task in enumerate(samples.tasks):
                if not stop[0]:
                    kernel(*arguments_of_block, self._counts(self._sample(samples, i)) / self.counts, task, task + 1)
        # Unlike a product by BLAS, this rounds a replicate alike in a block of any size.
        points = np.einsum("ij,kj->ik", estimates[first:], self.to_user)
        points[:, 0] += self.offset
        return points, status[first:].copy()

    def _sample(self, samples: Resamples, i: int) -> Resample:
        if samples.given is not None or self.is_counted:
            return super()._sample(samples, i)
        # The rows that the kernel draws. NumPy's Philox advances its counter before the first draw.
        counter, n = ((samples.tasks[i] << 64) - 1) % 2**256, len(self.counts)
        words = np.random.Philox(key=np.array(philox_key(samples.seed)), counter=counter).random_raw(n)
        return (((words >> np.uint64(12)) + 0.5) * 2.0**-52 * n).astype(np.intp)

    def _counts(self, sample: Resample) -> NDArray[Any]:
        return sample if self.is_counted else np.bincount(sample, minlength=len(self.counts))

    def _factor(self, sample: Resample, point: Floats, count: int, rng: np.random.Generator, stop: Stop) -> Floats:
        """The sandwich of White (1982), for the two losses that have a second derivative everywhere."""
        if self.problem.loss not in (state.SQUARED, state.LOGISTIC):
            return super()._factor(sample, point, count, rng, stop)
        counts, y, weights, columns = self._counts(sample), self.rows[0], self.rows[1] / self.counts, self.rows[2:]
        predictions = self._in_basis(point) @ columns
        if self.problem.loss == state.SQUARED:
            slopes, curvatures = y - predictions, 1.0
        else:
            miss = expit(-y * predictions)
            slopes, curvatures = y * miss, miss * (1.0 - miss)
        hessian = columns * (counts * weights * curvatures) @ columns.T + self.penalty
        scores = columns * (weights * slopes)
        scores -= (scores @ counts / counts.sum())[:, None]  # With a penalty, they do not add up to zero.
        return _square_factor((self.to_user @ np.linalg.solve(hessian, scores * np.sqrt(counts))).T)

    def _in_basis(self, point: Floats) -> Floats:
        """The inverse of ``to_user``. Its rows are scaled first, since columns of X may have very different units."""
        sizes = np.abs(self.to_user).max(axis=1, initial=1e-300)
        change = np.linalg.lstsq(self.to_user / sizes[:, None], (point - self.origin) / sizes)[0]
        return self.start + change


class EstimatorScheme(RowScheme):
    """Fits a copy of any estimator to each resample."""

    def __init__(self, fitted: Any, data: Data, names: list[str], are_counts: bool, seed: int) -> None:
        super().__init__(fitted, data, names, are_counts, seed)
        self.fitted, self.columns, self.classes = fitted, data.names, data.classes
        self.X = data.X.tocsr(copy=True) if data.sparse else data.X.copy()
        self.y, self.weights = data.y.flatten(), None if data.weights is None else data.weights.copy()

    def _fit(self, samples: Resamples, stop: Stop) -> Fitted:
        count = len(samples.tasks)
        points, status = np.zeros((count, len(self.names))), np.full(count, BAD_DATA, np.int8)
        with quietly(), single_threaded_blas():
            for i in range(count):
                if stop[0]:
                    break
                sample = self._sample(samples, i)
                rows, weights = (np.flatnonzero(sample), sample) if self.is_counted else (sample, self.weights)
                if self.classes is not None and np.ptp(self.y[rows]) == 0:
                    continue
                y = self.y[rows] if self.classes is None else self.classes[self.y[rows]]
                weighted = {} if weights is None else {"sample_weight": weights[rows]}
                found = clone(self.fitted).fit(Matrix(self.X[rows], names=self.columns), y, **weighted)
                lost_a_column = found.status_ == FLAT and found.rank_ < self.fitted.rank_
                points[i] = np.append(found.intercept_, found.coef_)
                status[i] = BAD_DATA if lost_a_column else found.status_
        return points, status


def _square_factor(rows: Floats) -> Floats:
    """A square matrix R with the same R'R as these rows."""
    factor = np.linalg.qr(rows, mode="r")
    return np.vstack([factor, np.zeros((rows.shape[1] - len(factor), rows.shape[1]))])
