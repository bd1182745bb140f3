"""The bootstrap of a linear model's coefficients, by resampling rows."""

import functools
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone

from .._checks import check_count, check_flag
from .._kernels.core.status import BAD_DATA, FLAT
from .._kernels.linear import blocks, state
from .._report import quietly
from .._resampling.replicates import Replicates
from .._run.blas import single_threaded_blas
from .._run.blocks import Stop, check_progress, private_memory, resolve_workers, run_each, run_tasks
from .._run.seeds import philox_key, resolve_seed
from ._inputs import Data
from ._matrix import Matrix
from .convex._basis import Basis, Floats
from .convex._convex import Convex, kernel_for
from .estimators._base import Classifier, Regressor
from .estimators._classifiers import LogisticRegression
from .estimators._regressions import _Regression


@dataclass(frozen=True, eq=False, repr=False)
class CoefficientBootstrap(Replicates):
    """``coef`` has a row for each replicate. ``params``, ``se`` and ``confint`` are by name, the intercept first."""

    @property
    def intercept(self) -> Floats:
        return self._estimates[:, 0]

    @property
    def coef(self) -> Floats:
        return self._estimates[:, 1:]


def bootstrap(
    model: Any,
    X: Any,
    y: Any,
    replicates: int = 10_000,
    *,
    sample_weight: Any = None,
    frequency_weights: bool | None = None,
    seed: Any = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> CoefficientBootstrap:
    """Refit a regression, or a classifier of two classes, to resamples of the observations.

    Parameters
    ----------
    model
        An estimator from ``fastopt.linear``. It is copied, and itself left alone.
    X, y
        As the model's ``fit`` takes them. Labelled rows are matched by label.
    replicates : int
        How many resamples to fit.
    sample_weight : array-like, optional
        How many observations each row stands for. A resample draws as many as they add up to.
    frequency_weights : bool, optional
        False says that the weights are precisions or sampling weights, and no counts: rows are then drawn evenly, each
        with its whole weight. By default it is true, except that a ``LinearRegression`` follows its own setting.
    seed
        Decides the resamples.
    workers, progress
        The number of threads, and whether to show a bar.

    Returns
    -------
    CoefficientBootstrap
        ``coef`` and ``intercept`` for each replicate, and ``se`` and ``confint()`` by name. A resample that is
        separated, or cannot tell two columns apart, fails and has NaN for its coefficients.

    Examples
    --------
    >>> from fastopt.linear import LADRegressor
    >>> x = np.arange(30.0)
    >>> bootstrap(LADRegressor(), x[:, None], 2 * x + np.sin(x), 200, seed=1).coef.shape
    (200, 1)
    """
    check_progress(progress)
    seed, options = resolve_seed(seed), dict(workers=resolve_workers(workers), progress=progress, unit="replicates")
    if not isinstance(model, Regressor | Classifier):
        raise TypeError(f"the bootstrap takes an estimator from fastopt.linear, not a {type(model).__name__}")
    fitted = clone(model).fit(X, y, **({} if sample_weight is None else {"sample_weight": sample_weight}))
    if np.size(getattr(fitted, "intercept_", ())) != 1:
        raise ValueError("the bootstrap takes a linear model of one response, or of two classes")
    if not fitted.status_.success:
        raise ValueError(f"there is no fit to work from: its status is {fitted.status_}")
    original = np.append(fitted.intercept_, fitted.coef_)
    count = check_count("replicates", replicates, most=10**9 // len(original))
    with quietly():  # The fit has given any warning about its arguments.
        data = fitted._read_rows(X, y, sample_weight).without_idle_rows()
    if frequency_weights is None:
        frequency_weights = getattr(fitted, "frequency_weights", True)
    counts = _Counts.of(data, seed) if check_flag("frequency_weights", frequency_weights) else None
    problem, offset = None, 0.0
    if isinstance(fitted, _Regression):
        problem, offset = fitted._pose(data)
    # Balanced weights depend on the resample, so each needs a whole fit.
    elif (
        isinstance(fitted, LogisticRegression)
        and fitted._suits_newton(data)
        and not isinstance(fitted.class_weight, str)
    ):
        (binary,) = filter(None, fitted._against_the_rest(data))
        problem = fitted._pose(binary)
    if problem:
        estimates, status = _in_kernel(problem, counts, count, seed, options)
    else:
        estimates, status = _by_refitting(fitted, data, counts, count, seed, options)
    estimates[:, 0] += offset
    names = [str(name) for name in getattr(fitted, "feature_names_in_", [f"x{j}" for j in range(len(original) - 1)])]
    if len(set(names)) < len(names):
        raise ValueError("the columns of X must have different names, since the bootstrap reports by name")
    first = "(intercept)" if "intercept" in names else "intercept"
    return CoefficientBootstrap.of(
        dict(zip([first, *names], original.tolist(), strict=True)), estimates, status, "resample", seed
    )


class _Counts(NamedTuple):
    """Resamples of rows that stand for ``weights`` observations each."""

    weights: Floats
    draws: int
    seed: int

    @classmethod
    def of(cls, data: Data, seed: int) -> Self | None:
        """None if each row is one observation."""
        if data.weights is None or np.all(data.weights == 1.0):
            return None
        total = float(data.weights.sum())
        if not 1.5 <= total < 2.0**62:
            raise ValueError(
                f"sample_weight counts observations, and adds up to {total:.3g}: scale it to add up to their number, "
                "or pass frequency_weights=False"
            )
        return cls(data.weights, round(total), seed)

    def draw(self, number: int) -> Floats:
        """The rows' weights in one resample. They keep their sum, even if that is not whole."""
        total = self.weights.sum()
        drawn = np.random.default_rng([self.seed, number]).multinomial(self.draws, self.weights / total)
        return drawn * (total / self.draws)


def _in_kernel(problem: Convex, counts: _Counts | None, count: int, seed: int, options: Any) -> tuple[Floats, Any]:
    solution, n = problem.solve(), len(problem.y)
    basis: Basis = solution.basis
    # The last step is applied, and for the logistic loss squares the error.
    tolerance = 1e-3 if problem.loss == state.LOGISTIC else max(problem.tolerance, 1e-9)
    problem = replace(problem, scale=solution.scale, tolerance=tolerance)
    original = np.vstack(
        [problem.table(0)[state.RESPONSE : state.WEIGHT + 1, :n], basis.columns(np.empty((basis.size, n)))]
    )
    estimates, status = np.zeros((count, basis.size)), np.zeros(count, np.int8)
    kernel, penalty = kernel_for(blocks.resample_block, problem.is_smooth), basis.ridge(problem.ridge)

    def worker(stop: Stop) -> Any:
        memory = (
            n,
            problem.table(basis.size),
            penalty,
            np.zeros(basis.size),
            solution.coefficients,
            private_memory(state.work_size(basis.size)),
        )
        run = functools.partial(
            kernel, problem.options(), *memory, stop, original, *philox_key(seed), estimates, status
        )
        if counts is None:
            return nullcontext(functools.partial(run, np.zeros(0)))

        def run_weighted(first: int, last: int) -> None:
            for number in range(first, last):
                if not stop[0]:
                    run(counts.draw(number) / counts.weights, number, number + 1)

        return nullcontext(run_weighted)

    run_tasks(worker, count, **options)
    return estimates @ basis.to_user.T, status


def _by_refitting(
    fitted: Any, data: Data, counts: _Counts | None, count: int, seed: int, options: Any
) -> tuple[Floats, Any]:
    X, (n, p) = data.X.tocsr() if data.sparse else data.X, data.X.shape
    y = data.y.ravel() if data.classes is None else data.classes[data.y]

    def refit(number: int, stop: Stop) -> Floats:
        if counts is None:
            rows, weights = np.random.default_rng([seed, number]).integers(n, size=n), data.weights
        else:
            weights = counts.draw(number)
            rows = np.flatnonzero(weights)
        weighted = {} if weights is None else {"sample_weight": weights[rows]}
        if data.classes is not None and np.ptp(data.y[rows]) == 0:
            return np.r_[BAD_DATA, np.zeros(1 + p)]
        found = clone(fitted).fit(Matrix(X[rows], names=data.names), y[rows], **weighted)
        lost_a_column = found.status_ == FLAT and found.rank_ < fitted.rank_
        return np.r_[BAD_DATA if lost_a_column else found.status_, np.ravel(found.intercept_), np.ravel(found.coef_)]

    with quietly(), single_threaded_blas():
        table = np.array(run_each(refit, count, **options))
    return table[:, 1:].copy(), table[:, 0].astype(np.int8)
