"""The bootstrap of a linear model's coefficients, by resampling rows."""

import functools
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from .._checks import check_count
from .._kernels.linear import blocks, state
from .._kernels.status import BAD_DATA
from .._replicates import Replicates
from .._report import quietly
from .._run.blas import single_threaded_blas
from .._run.blocks import check_progress, private_memory, resolve_workers, run_each, run_tasks
from .._run.seeds import philox_key, resolve_seed
from ._basis import Basis, Floats
from ._classifiers import LogisticRegression
from ._convex import Convex, kernel_for
from ._regressions import _Regression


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
    seed: Any = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> CoefficientBootstrap:
    """Refit a regression, or a classifier of two classes, to resamples of the rows. ``model`` itself is left alone.

    A resample that is separated, or cannot tell two columns apart, fails and has NaN for its coefficients.
    """
    check_progress(progress)
    seed, options = resolve_seed(seed), dict(workers=resolve_workers(workers), progress=progress, unit="replicates")
    weighted = {} if sample_weight is None else {"sample_weight": sample_weight}
    fitted = clone(model).fit(X, y, **weighted)
    if np.size(getattr(fitted, "intercept_", ())) != 1:
        raise ValueError("the bootstrap takes a linear model of one response, or of two classes")
    if not fitted.status_.success:
        raise ValueError(f"there is no fit to work from: its status is {fitted.status_}")
    original = np.append(fitted.intercept_, fitted.coef_)
    count = check_count("replicates", replicates, most=10**9 // len(original))
    problem, offset = None, 0.0
    if isinstance(fitted, _Regression):
        problem, offset = fitted._pose(fitted._read_rows(X, y, sample_weight, y_numeric=True))
    elif isinstance(fitted, LogisticRegression) and fitted._suits_newton(
        data := fitted._read_labelled(X, y, sample_weight)
    ):
        problem = fitted._pose(data, fitted._targets(data)[0])
    estimates, status = (
        _in_kernel(problem, count, seed, options)
        if problem
        else _by_refitting(fitted, X, y, weighted, count, seed, options)
    )
    estimates[:, 0] += offset
    names = [str(name) for name in getattr(fitted, "feature_names_in_", [f"x{j}" for j in range(len(original) - 1)])]
    first = "(intercept)" if "intercept" in names else "intercept"
    return CoefficientBootstrap.of(
        dict(zip([first, *names], original.tolist(), strict=True)), estimates, status, "resample", seed
    )


def _in_kernel(problem: Convex, count: int, seed: int, options: Any) -> tuple[Floats, Any]:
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

    def worker(stop: Any) -> Any:
        memory = (
            n,
            problem.table(basis.size),
            penalty,
            np.zeros(basis.size),
            solution.coefficients,
            private_memory(state.work_size(basis.size)),
        )
        return nullcontext(
            functools.partial(kernel, problem.options(), *memory, stop, original, *philox_key(seed), estimates, status)
        )

    run_tasks(worker, count, **options)
    return estimates @ basis.to_user.T, status


def _by_refitting(
    fitted: Any, X: Any, y: Any, weighted: Any, count: int, seed: int, options: Any
) -> tuple[Floats, Any]:
    X, y = X.tocsr() if hasattr(X, "tocsr") else np.asarray(X, float), np.ravel(y)

    def refit(number: int, stop: Any) -> Floats:
        rows = np.random.default_rng([seed, number]).integers(len(y), size=len(y))
        if is_classifier(fitted) and np.all(y[rows] == y[rows[0]]):
            return np.r_[BAD_DATA, np.zeros(1 + X.shape[1])]
        own = {name: np.broadcast_to(value, len(y))[rows] for name, value in weighted.items()}
        found = clone(fitted).fit(X[rows], y[rows], **own)
        return np.r_[found.status_, np.ravel(found.intercept_), np.ravel(found.coef_)]

    with quietly(), single_threaded_blas():
        table = np.array(run_each(refit, count, **options))
    return table[:, 1:].copy(), table[:, 0].astype(np.int8)
