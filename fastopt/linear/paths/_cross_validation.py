"""Choosing the penalty by cross-validation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..._checks import check_choice
from ..._report import count_statuses, describe_counts, frozen, succeeded, table, warn_of_failures
from ..._run.backend import Backend
from ..._run.blas import single_threaded_blas
from ..._run.blocks import Stop
from ..._run.job import Block, write_into
from ..._run.resume import distributed
from ..._run.seeds import resolve_seed
from .._inputs import Data, count_observations, read_problem
from ._folds import Rows, read_folds
from ._path import LassoPath, as_path
from ._problem import Problem, Solutions, read_grid

_ROWS_AT_A_TIME = 2048


@dataclass(frozen=True, eq=False, repr=False)
class LassoCrossValidation:
    """The held-out error at each of ``path.alphas``: squared error, or deviance for the binomial family.

    ``path`` is fitted to all the data. ``fold_errors`` and ``fold_status`` have a row for each fold.
    """

    path: LassoPath
    mean: NDArray[np.float64]
    se: NDArray[np.float64]
    fold_errors: NDArray[np.float64]
    fold_status: NDArray[np.int8]
    seed: int

    @property
    def alphas(self) -> NDArray[np.float64]:
        return self.path.alphas

    @property
    def alpha_min(self) -> float:
        """The penalty with the least error."""
        return float(self.alphas[self.index("min")])

    @property
    def alpha_1se(self) -> float:
        """The largest penalty whose error is within one standard error of the least."""
        return float(self.alphas[self.index("1se")])

    @property
    def success(self) -> bool:
        return self.path.success and bool(succeeded(self.fold_status).all())

    def index(self, rule: str = "1se") -> int:
        """The row of ``path`` that ``"min"`` or ``"1se"`` chooses."""
        best = int(np.argmin(self.mean))
        if check_choice("rule", rule, ("min", "1se")) == "min":
            return best
        return int(np.argmax(self.mean <= self.mean[best] + self.se[best]))

    def predict(self, X: Any, rule: str = "1se") -> NDArray[np.float64]:
        """The mean response at the chosen penalty; for the binomial family, the probability of the second class."""
        return self.path.predict(X, self.index(rule))

    def plot(self, ax: Any = None) -> Any:
        """Draw the error curve with its bars and both chosen penalties, and return the matplotlib axes."""
        from ...plot import error_curve

        return error_curve(self, ax)

    def __repr__(self) -> str:
        chosen = {rule: self.index(rule) for rule in ("min", "1se")}
        rows = [(rule, self.alphas[i], self.mean[i], self.se[i], self.path.n_nonzero[i]) for rule, i in chosen.items()]
        counts = describe_counts(count_statuses(np.vstack([self.path.status, self.fold_status])))
        at_end = "\nThe least error is at the end of the grid: try smaller alphas." * (
            chosen["min"] == len(self.mean) - 1
        )
        return (
            f"{len(self.fold_errors):,} held-out sets at {len(self.mean):,} penalties: {counts}\n"
            f"{table(('rule', 'alpha', 'error', 'se', 'non-zero'), rows)}{at_end}"
        )


@distributed
def lasso_cv(
    X: Any,
    y: ArrayLike,
    alphas: Any = None,
    *,
    folds: Any = 10,
    frequency_weights: bool = False,
    alpha_min_ratio: float | None = None,
    seed: Any = None,
    workers: int | None = None,
    progress: bool | None = None,
    executor: Any = None,
    **options: Any,
) -> LassoCrossValidation:
    """Cross-validate ``lasso_path``. Each fold is standardised by itself.

    Parameters
    ----------
    X, y
        An array, data frame or sparse matrix, and a response for each row. Labelled rows are matched by label.
    alphas, alpha_min_ratio
        The penalties; or how many, by default 100, and the last one over the first.
    folds
        A count of random folds; a share below 1, for one random hold-out set; a label of any kind for each row;
        a scikit-learn splitter; or ``(train, test)`` pairs of positions or masks. Random folds keep the classes in
        proportion for the binomial family.
    frequency_weights
        True says that ``sample_weight`` counts separate observations, which random folds then deal out one by one.
        Otherwise a row goes to one fold with all its weight, so that no fit is tested on a row that it has seen.
    seed
        Decides the random folds.
    workers, progress, executor
        The number of threads, whether to show a bar, and an executor to run the folds on. Each copies its rows of X.
    **options
        Those of ``lasso_path``, such as ``family``, ``l1_ratio`` and ``sample_weight``.

    Returns
    -------
    LassoCrossValidation
        The ``mean`` error and its ``se`` at each penalty, ``alpha_min``, ``alpha_1se``, and the full ``path``.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(60, 4))
    >>> result = lasso_cv(X, 3 * X[:, 1], folds=["spring", "summer", "autumn"] * 20)
    >>> np.flatnonzero(result.path.coef[result.index("min")])
    array([1])
    """
    data, checked = read_problem("lasso_cv", X, y, **options)
    grid = read_grid(alphas, alpha_min_ratio, data)
    seed, backend = resolve_seed(seed), Backend.read(workers, progress, executor)
    splits = read_folds(folds, data, seed, frequency_weights)
    with single_threaded_blas():  # As on a worker, so that its path has the same bits.
        whole = [Problem(data, checked)]
        grid = whole[0].absolute(grid)
    whole, paths = whole[: backend.is_local], list[Solutions]()
    errors, spreads = np.empty((2, 1 + len(splits), len(grid.alphas)))
    sizes, statuses = np.empty(len(errors)), np.empty(errors.shape, np.int8)

    def task(number: int, stop: Stop) -> Block:
        """The path for all the rows, and then each fold."""
        if number == 0:
            solutions = (whole.pop() if whole else Problem(data, checked)).solve(grid, stop)
            unknown = np.full((1, len(grid.alphas)), np.nan)
            return unknown, solutions.status[None], unknown, 0.0, solutions
        train, test = splits[number - 1]
        own, rows = (train or test.rest_of(data)).within(data)
        solutions = Problem(own, checked, rows).solve(grid, stop)
        error, spread, size = _held_out_error(*test.within(data), solutions)
        return error[None], solutions.status[None], spread, size

    def keep(tasks: range, block: Block) -> None:
        write_into(errors, statuses, spreads, sizes)(tasks, block)
        paths.extend(block[4:])

    backend.each(task, len(errors), keep, ("fold_errors", "status"), "paths")
    warn_of_failures(statuses, "fits")
    errors, spreads, sizes, statuses = errors[1:], spreads[1:], sizes[1:], statuses[1:]
    if not sizes.any():
        raise ValueError("sample_weight is zero in every held-out row")
    mean = np.average(errors, axis=0, weights=sizes)
    if np.count_nonzero(sizes) > 1:
        se = np.sqrt(np.average((errors - mean) ** 2, axis=0, weights=sizes) / (np.count_nonzero(sizes) - 1))
    else:
        se = spreads[sizes.argmax()]
    errors[sizes == 0.0] = np.nan
    frozen(mean, se, errors, statuses)
    return LassoCrossValidation(as_path(paths[0], data), mean, se, errors, statuses, seed)


def _held_out_error(data: Data, test: Rows, solutions: Solutions) -> tuple[NDArray[Any], NDArray[Any], float]:
    """The mean error at each penalty, its standard error over the rows, and the rows' total weight."""
    used = np.flatnonzero(solutions.coef.any(axis=0))
    coef, held = solutions.coef[:, used].T, data.X[:, used].tocsr() if data.sparse else None
    weights = np.ones(len(test)) if data.weights is None else data.weights[test]
    shares = weights / (weights.sum() or 1.0)
    sums = np.zeros((2, len(solutions.alphas)))
    for first in range(0, len(test), _ROWS_AT_A_TIME):
        some = slice(first, first + _ROWS_AT_A_TIME)
        rows = test[some]
        fitted = (data.X[np.ix_(rows, used)] if held is None else held[rows]) @ coef + solutions.intercept
        y = data.y[rows, None]
        errors = (y - fitted) ** 2 if data.classes is None else 2.0 * np.logaddexp(0.0, (1.0 - 2.0 * y) * fitted)
        sums += shares[some] @ errors, shares[some] @ errors**2
    mean, square = sums
    return mean, np.sqrt(np.maximum(square - mean**2, 0.0) / max(count_observations(weights) - 1, 1)), weights.sum()
