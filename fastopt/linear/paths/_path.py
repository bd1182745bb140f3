"""Penalised regression paths."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..._kernels.core.status import Status
from ..._report import count_statuses, describe_counts, frozen, succeeded, table, warn_of_failures
from .._inputs import Data, read_problem
from .._matrix import read_matrix
from ._problem import Problem, Solutions, read_grid

_ROWS_SHOWN = 8


@dataclass(frozen=True, eq=False, repr=False)
class LassoPath:
    """Solutions for falling ``alphas``, on the data's own scale. ``coef`` has a row for each.

    ``gap`` bounds how far each objective is above its least value, as a share of the objective at zero.
    """

    alphas: NDArray[np.float64]
    coef: NDArray[np.float64]
    intercept: NDArray[np.float64]
    gap: NDArray[np.float64]
    status: NDArray[np.int8]
    n_iter: NDArray[np.int64]
    feature_names: tuple[Any, ...] | None
    classes: NDArray[Any] | None

    @property
    def success(self) -> bool:
        """Whether every point is within ``tol``. ``status`` tells them apart."""
        return bool(succeeded(self.status).all())

    @property
    def n_nonzero(self) -> NDArray[np.intp]:
        return np.count_nonzero(self.coef, axis=1)

    def predict(self, X: Any, index: Any = slice(None)) -> NDArray[np.float64]:
        """The mean response, a column for each alpha or for those at ``index``.

        For the binomial family it is the probability of ``classes[1]``. A data frame's columns are matched by name.
        """
        X = read_matrix(X, fitted=self.feature_names).values
        if X.shape[1] != self.coef.shape[1]:
            raise ValueError(f"X has {X.shape[1]:,} columns, but the path was fitted to {self.coef.shape[1]:,}")
        linear = X @ self.coef[index].T + self.intercept[index]
        return linear if self.classes is None else np.exp(-np.logaddexp(0.0, -linear))

    def plot(self, ax: Any = None) -> Any:
        """Draw the coefficients against the penalty, and return the matplotlib axes."""
        from ...plot import coefficient_paths

        return coefficient_paths(self, ax)

    def __len__(self) -> int:
        return len(self.alphas)

    def __repr__(self) -> str:
        shown = np.unique(np.linspace(0, len(self) - 1, _ROWS_SHOWN).astype(int))
        rows = [
            (self.alphas[i], np.count_nonzero(self.coef[i]), f"{self.gap[i]:.1e}", Status(int(self.status[i])))
            for i in shown
        ]
        counts = describe_counts(count_statuses(self.status))
        return (
            f"{len(self):,} penalties on {self.coef.shape[1]:,} columns: {counts}\n"
            f"{table(('alpha', 'non-zero', 'gap', 'status'), rows)}"
        )


def as_path(solutions: Solutions, data: Data) -> LassoPath:
    frozen(*solutions, *([] if data.classes is None else [data.classes]))
    return LassoPath(*solutions, data.names, data.classes)


def lasso_path(
    X: Any,
    y: ArrayLike,
    alphas: Any = None,
    *,
    l1_ratio: float = 1.0,
    family: str = "gaussian",
    standardize: bool = True,
    fit_intercept: bool = True,
    penalty_factor: ArrayLike | Mapping[Any, float] | None = None,
    groups: ArrayLike | Mapping[Any, Hashable] | None = None,
    sample_weight: ArrayLike | None = None,
    alpha_min_ratio: float | None = None,
    tol: float = 1e-7,
    max_iter: int = 10_000,
) -> LassoPath:
    """Minimise ``loss + alpha * (l1_ratio * |w|_1 + (1 - l1_ratio) / 2 * |w|_2^2)`` for each alpha.

    The loss is ``RSS / (2 n)``, or the mean log-loss for ``family="binomial"``.

    Parameters
    ----------
    X
        An array in either memory order, a data frame, or a SciPy sparse matrix, which stays sparse.
        Labelled arguments are matched to its rows and columns by label.
    y
        The response; for the binomial family, any two labels.
    alphas
        The penalties, which the result holds largest first; or, as an integer, how many to space
        geometrically from the smallest that leaves every coefficient zero. By default 100.
    l1_ratio
        1 is the Lasso, and 0 is ridge regression.
    family
        ``"gaussian"`` or ``"binomial"``.
    standardize
        Apply the penalty to each coefficient times its column's standard deviation.
    fit_intercept
        Whether there is an intercept. It is never penalised.
    penalty_factor
        Multiplies each column's penalty. Zero leaves the column free. A dictionary by column may leave some at 1.
    groups
        A label for each column. ``|w|_1`` becomes the sum over groups of ``sqrt(size) * |w_group|_2``.
        A column that a dictionary leaves out is a group of its own.
    sample_weight
        Weighs the loss and the standardisation, as repeated rows would.
    alpha_min_ratio
        The last penalty of an automatic grid over its first: 1e-4 with more observations than columns, else 1e-2.
    tol
        The bound on each point's duality gap, as a share of the objective with no coefficients.
    max_iter
        The most steps at one penalty.

    Returns
    -------
    LassoPath
        ``coef``, ``intercept`` and ``status`` at each of ``alphas``. The path is never cut short: one
        ``ConvergenceWarning`` counts the points that miss ``tol``.

    Examples
    --------
    >>> lasso_path([[1.0], [-1.0]], [2.0, -2.0], [0.5]).coef
    array([[1.5]])
    """
    data, options = read_problem(
        "lasso_path",
        X,
        y,
        l1_ratio=l1_ratio,
        family=family,
        standardize=standardize,
        fit_intercept=fit_intercept,
        penalty_factor=penalty_factor,
        groups=groups,
        sample_weight=sample_weight,
        tol=tol,
        max_iter=max_iter,
    )
    grid = read_grid(alphas, alpha_min_ratio, data)
    solutions = Problem(data, options, many=len(grid.alphas) >= 10).solve(grid)
    warn_of_failures(solutions.status, "penalties")
    return as_path(solutions, data)
