"""Least squares, Huber's loss and least absolute deviations."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin

from ..._checks import check_choice, check_count, check_flag, check_number
from ..._kernels.core.status import CONVERGED
from ..._kernels.linear import state
from .._inputs import Data
from ..convex._basis import Basis, Floats, invert, multiply
from ..convex._convex import Convex, Solution
from ..convex._tall import minimise
from ._base import Regressor, standard_errors

_FAR = 1e4  # Typical deviations of y.


class _Regression(Regressor):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Sets ``coef_``, ``intercept_``, ``status_``, ``rank_`` and ``n_iter_``."""
        return self._fit(self._read_rows(X, y, sample_weight))

    def _fit(self, data: Data) -> Self:
        problem, offset = self._pose(data.without_idle_rows())
        solution = self._solve(problem)
        found = solution.basis.to_user @ solution.coefficients
        self.intercept_, self.coef_, self.n_iter_ = float(found[0] + offset), found[1:], solution.iterations
        self.status_ = self._judge(solution.status, solution.basis)
        return self

    def predict(self, X: Any) -> Floats:
        return self._linear(X)

    def _pose(self, data: Data) -> tuple[Convex, float]:
        """The problem, and what was taken from y for the intercept."""
        y = data.y.ravel()
        sample = y[:: 1 + len(y) // 200]
        offset = float(np.partition(sample, len(sample) // 2)[len(sample) // 2]) if self.fit_intercept else 0.0
        return Convex(data.X, y - offset, data.relative_weights, self.fit_intercept, **self._loss(data)), offset

    def _loss(self, data: Data) -> dict[str, Any]:
        return {"loss": state.SQUARED, "scale": 1.0, "tolerance": 1e300}  # One Newton step is exact.

    def _solve(self, problem: Convex) -> Solution:
        return minimise(problem)


class LinearRegression(MultiOutputMixin, _Regression):
    """Ordinary or weighted least squares, for one response or several.

    Parameters
    ----------
    fit_intercept : bool
    frequency_weights : bool
        What ``sample_weight`` means for the standard errors and the bootstrap. By default a weight is the reciprocal
        of a row's relative variance. If true, it is the number of observations that the row stands for.

    Attributes
    ----------
    coef_, intercept_, coef_se_, intercept_se_, rank_, status_
    rss_, scale_
        The weighted sum of the squared residuals, and their standard deviation at a weight of 1.

    Examples
    --------
    >>> model = LinearRegression(frequency_weights=True).fit([[0], [0], [1], [1]], [0, 2, 3, 5], [3, 3, 2, 2])
    >>> model.coef_.round(3), model.coef_se_.round(3)
    (array([3.]), array([0.722]))
    """

    def __init__(self, *, fit_intercept: bool = True, frequency_weights: bool = False) -> None:
        self.fit_intercept, self.frequency_weights = fit_intercept, frequency_weights

    def _fit(self, data: Data) -> Self:
        data = data.without_idle_rows()
        n, weights = len(data.y), data.relative_weights
        basis, targets = Basis(data.X, weights, self.fit_intercept), data.y.reshape(n, -1).astype(float)
        columns = basis.columns(np.empty((basis.size, n)))
        weighted, to_user = columns if weights is None else columns * weights, basis.to_user
        inverse = invert(multiply(weighted, columns.T))  # All but a multiple of the identity.
        found = to_user @ (inverse @ (weighted @ targets))
        # Refinement. Its residuals need extra digits if the terms of a prediction cancel.
        precise: Any = float if basis.is_well_conditioned and n > 10_000 else np.longdouble
        for _ in range(1 if basis.is_well_conditioned else 3):
            residuals = (
                targets - found[0].astype(precise) - np.dot(data.X.astype(precise, copy=False), found[1:])
            ).astype(float)
            change = inverse @ (weighted @ residuals)
            found += to_user @ change
        squares = (residuals - columns.T @ change) ** 2
        rss = squares.sum(axis=0) if data.weights is None else data.weights @ squares
        are_counts = check_flag("frequency_weights", self.frequency_weights) and data.weights is not None
        freedom = (n * data.mean_weight if are_counts else n) - basis.size
        scale = np.sqrt(rss / freedom) if freedom > 0 else rss * np.nan
        errors = np.outer(standard_errors(basis, inverse / data.mean_weight), scale)
        own = slice(None) if data.y.ndim > 1 else 0
        self.intercept_, self.coef_, self.rss_, self.scale_ = found[0, own], found[1:, own].T, rss[own], scale[own]
        self.intercept_se_, self.coef_se_, self.status_ = (
            errors[0, own],
            errors[1:, own].T,
            self._judge(CONVERGED, basis),
        )
        return self


class HuberRegressor(_Regression):
    """Squared loss for residuals within ``epsilon`` times the scale, and absolute loss beyond, with a ridge ``alpha``.

    ``scale`` is ``"joint"``, estimated with the coefficients as in scikit-learn; ``"mad"``, the median size of the
    residuals over 0.6745; or a number. ``fit`` also sets ``scale_`` and the mask ``outliers_``.
    """

    def __init__(
        self,
        *,
        epsilon: float = 1.35,
        scale: float | str = "joint",
        alpha: float = 1e-4,
        fit_intercept: bool = True,
        max_iter: int = 500,
    ) -> None:
        self.epsilon, self.scale, self.alpha = epsilon, scale, alpha
        self.fit_intercept, self.max_iter = fit_intercept, max_iter

    def _fit(self, data: Data) -> Self:
        super()._fit(data)
        self.outliers_ = np.abs(data.y - (data.X @ self.coef_ + self.intercept_)) > self.epsilon * self.scale_
        return self

    def _loss(self, data: Data) -> dict[str, Any]:
        if check_number("alpha", self.alpha) < 0.0:
            raise ValueError(f"alpha must not be negative, and is {self.alpha}")
        if isinstance(self.scale, str):
            rule, scale = (
                {"joint": state.JOINT, "mad": state.MAD}[check_choice("scale", self.scale, ("joint", "mad"))],
                0.0,
            )
        else:
            rule, scale = state.FIXED, check_number("scale", self.scale, above=0.0)
        level = check_number("epsilon", self.epsilon, above=1.0 - 1e-15 if rule == state.JOINT else 0.0)
        limits = dict(level=level, max_iter=check_count("max_iter", self.max_iter))
        return dict(loss=state.HUBER, ridge=self.alpha / data.mean_weight, rule=rule, scale=scale, **limits)

    def _solve(self, problem: Convex) -> Solution:
        solution = minimise(problem)
        self.scale_ = float(solution.scale)
        return solution


class LADRegressor(_Regression):
    """Least absolute deviations, or the regression of another ``quantile``, at the exact optimum.

    ``status_`` is ``FLAT`` if that is not unique. ``fit`` also sets ``scale_``, the mean size of the residuals, which
    with the median is the maximum-likelihood scale of Laplace errors.
    """

    def __init__(self, *, quantile: float = 0.5, fit_intercept: bool = True) -> None:
        self.quantile, self.fit_intercept = quantile, fit_intercept

    def _loss(self, data: Data) -> dict[str, Any]:
        return dict(
            loss=state.QUANTILE, level=check_number("quantile", self.quantile, above=0.0, below=1.0), tolerance=1e-12
        )

    def _solve(self, problem: Convex) -> Solution:
        """Wild values would swamp the duality gap. Drawing them in changes nothing while they stay on their side."""
        sizes = np.abs(problem.y)
        sample = sizes[:: 1 + len(sizes) // 200]
        typical = _FAR * np.partition(sample, len(sample) // 2)[len(sample) // 2]
        for limit in (typical, np.inf) if 0.0 < typical < sizes.max() else (np.inf,):
            solution = minimise(replace(problem, y=np.clip(problem.y, -limit, limit)) if limit < np.inf else problem)
            found = solution.basis.to_user @ solution.coefficients
            fitted = found[0] + problem.X @ found[1:]
            if np.abs(fitted).max() < 0.99 * limit:
                break
        self.scale_ = float(np.average(np.abs(problem.y - fitted), weights=problem.weights))
        return solution
