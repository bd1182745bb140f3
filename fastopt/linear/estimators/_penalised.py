"""scikit-learn estimators on the path solver. A parameter named as in scikit-learn means the same."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import MultiOutputMixin
from sklearn.model_selection import GridSearchCV, check_cv

from ..._checks import as_floats, check_choice, check_number
from ..._kernels.core.status import Status
from ..._report import warn_of_failures
from .._inputs import Data, by_columns, read_options
from .._matrix import MAX_COLUMNS
from ..paths._cross_validation import lasso_cv
from ..paths._problem import Grid, Problem
from ._base import Regressor
from ._ridge_errors import leave_one_out_errors


def _each_response(data: Data) -> list[Data]:
    return [replace(data, y=np.ascontiguousarray(y)) for y in data.y.reshape(len(data.y), -1).T]


class _LinearModel(Regressor):
    _takes_sparse = True
    _most_columns = MAX_COLUMNS

    def predict(self, X: Any) -> NDArray[np.float64]:
        return self._linear(X)

    def _keep(self, solutions: list[Any], index: int, several: bool) -> Self:
        for name, field in (("coef_", "coef"), ("intercept_", "intercept"), ("gap_", "gap"), ("n_iter_", "n_iter")):
            values = [getattr(solution, field)[index] for solution in solutions]
            setattr(self, name, np.array(values) if several else values[0].copy())
        self.n_iter_: Any = self.n_iter_ + 1  # The check of the first point is an iteration too.
        statuses = [Status(solution.status[index]) for solution in solutions]
        self.status_ = statuses if several else statuses[0]
        return self


class _OnePenalty(MultiOutputMixin, _LinearModel):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Sets ``coef_``, ``intercept_``, ``status_``, the relative duality ``gap_`` and ``n_iter_``."""
        data = by_columns(self._read_data(X, y, sample_weight))  # The solver finds NaN in X at no cost.
        if check_number("alpha", self.alpha) < 0.0:
            raise ValueError(f"alpha must not be negative, and is {self.alpha}")
        settings = {name: getattr(self, name) for name in ("fit_intercept", "standardize", "tol", "max_iter")}
        options, grid = (
            read_options(data, False, **settings | self._penalty()),
            Grid(np.array([self._path_alpha(data)])),
        )
        solutions = [Problem(own, options, many=False).solve(grid) for own in _each_response(data)]
        warn_of_failures(np.concatenate([solution.status for solution in solutions]), "fits")
        return self._keep(solutions, 0, several=len(solutions) > 1)

    def _penalty(self) -> dict[str, Any]:
        return {"penalty_factor": self.penalty_factor}

    def _path_alpha(self, data: Data) -> float:
        return float(self.alpha)


class Lasso(_OnePenalty):
    """Minimises ``RSS / (2 n) + alpha * |w|_1``. The other parameters are those of ``lasso_path``."""

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        standardize: bool = False,
        penalty_factor: Any = None,
        tol: float = 1e-7,
        max_iter: int = 10_000,
    ) -> None:
        self.alpha, self.fit_intercept, self.standardize = alpha, fit_intercept, standardize
        self.penalty_factor, self.tol, self.max_iter = penalty_factor, tol, max_iter


class Ridge(Lasso):
    """Minimises ``RSS + alpha * |w|_2^2``, which unlike the Lasso's objective is not divided by n."""

    def _penalty(self) -> dict[str, Any]:
        return {
            **super()._penalty(),
            "l1_ratio": 0.0,
            "tol": 1e-4 * self.tol,
        }  # A direct solve's accuracy is expected.

    def _path_alpha(self, data: Data) -> float:
        return self.alpha / (len(data.y) if data.weights is None else data.weights.sum())


class ElasticNet(_OnePenalty):
    """Minimises ``RSS / (2 n) + alpha * (l1_ratio * |w|_1 + (1 - l1_ratio) / 2 * |w|_2^2)``."""

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        standardize: bool = False,
        penalty_factor: Any = None,
        tol: float = 1e-7,
        max_iter: int = 10_000,
    ) -> None:
        self.alpha, self.l1_ratio, self.fit_intercept, self.standardize = alpha, l1_ratio, fit_intercept, standardize
        self.penalty_factor, self.tol, self.max_iter = penalty_factor, tol, max_iter

    def _penalty(self) -> dict[str, Any]:
        return {**super()._penalty(), "l1_ratio": self.l1_ratio}


class GroupLasso(_OnePenalty):
    """Minimises ``RSS / (2 n) + alpha * sum(sqrt(size) * |w_group|_2)``. ``groups`` has a label for each column."""

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        groups: Any = None,
        fit_intercept: bool = True,
        standardize: bool = False,
        penalty_factor: Any = None,
        tol: float = 1e-7,
        max_iter: int = 10_000,
    ) -> None:
        self.alpha, self.groups, self.fit_intercept, self.standardize = alpha, groups, fit_intercept, standardize
        self.penalty_factor, self.tol, self.max_iter = penalty_factor, tol, max_iter

    def _penalty(self) -> dict[str, Any]:
        return {**super()._penalty(), "groups": self.groups}


class LassoCV(_LinearModel):
    """The Lasso at the penalty that cross-validation chooses, by the ``rule`` ``"min"`` or ``"1se"``.

    ``alphas`` is a count, reaching down to ``eps`` times the largest, or the penalties. ``n_jobs`` counts
    threads, and by default uses every CPU.
    """

    def __init__(
        self,
        *,
        alphas: Any = 100,
        eps: float = 1e-3,
        cv: Any = None,
        rule: str = "min",
        fit_intercept: bool = True,
        standardize: bool = False,
        tol: float = 1e-7,
        max_iter: int = 10_000,
        n_jobs: int | None = None,
    ) -> None:
        self.alphas, self.eps, self.cv, self.rule, self.n_jobs = alphas, eps, cv, rule, n_jobs
        self.fit_intercept, self.standardize, self.tol, self.max_iter = fit_intercept, standardize, tol, max_iter

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Also sets ``alpha_``, ``alphas_``, ``mse_path_`` and ``cv_result_``, the result of ``lasso_cv``."""
        data = self._read_data(X, y, sample_weight)
        rule = check_choice("rule", self.rule, ("min", "1se"))
        data.check_finite()
        names = "fit_intercept", "standardize", "tol", "max_iter"
        options = {"sample_weight": data.weights, **{name: getattr(self, name) for name in names}}
        result = lasso_cv(
            data.matrix,
            data.y,
            self.alphas,
            folds=check_cv(self.cv),
            alpha_min_ratio=self.eps,
            workers=self.n_jobs,
            **options,
        )
        # scikit-learn gives every fold the same weight, whatever its size.
        index = int(np.nanmean(result.fold_errors, axis=0).argmin()) if rule == "min" else result.index(rule)
        self.cv_result_, self.alphas_, self.mse_path_ = result, result.alphas.copy(), result.fold_errors.T.copy()
        self.alpha_ = float(result.alphas[index])
        return self._keep([result.path], index, several=False)


class RidgeCV(MultiOutputMixin, _LinearModel):
    """``Ridge`` at the best of ``alphas``: by leave-one-out squared error, or by ``scoring`` over the folds ``cv``."""

    def __init__(
        self, alphas: Any = (0.1, 1.0, 10.0), *, fit_intercept: bool = True, cv: Any = None, scoring: Any = None
    ) -> None:
        self.alphas, self.fit_intercept, self.cv, self.scoring = alphas, fit_intercept, cv, scoring

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Also sets ``alpha_`` and ``best_score_``."""
        data = self._read_data(X, y, sample_weight)
        alphas = np.atleast_1d(as_floats("alphas", self.alphas))
        if alphas.ndim != 1 or not alphas.size or not np.all((alphas > 0.0) & (alphas < np.inf)):
            raise ValueError(f"alphas must be positive, finite penalties, not {self.alphas}")
        data.check_finite()
        X, y, weights, ridge = data.X, data.y, data.weights, Ridge(fit_intercept=self.fit_intercept)
        if self.cv is not None:
            search = GridSearchCV(
                ridge, {"alpha": alphas}, cv=self.cv, scoring=self.scoring, refit=False, error_score="raise"
            )
            scores = search.fit(X, y, **({} if weights is None else {"sample_weight": weights})).cv_results_[
                "mean_test_score"
            ]
        elif self.scoring is not None:
            raise ValueError("scoring needs cv: leave-one-out is scored by squared error")
        elif len(y) < 2:
            raise ValueError("leave-one-out needs at least two rows, and X has 1 sample")
        else:
            errors = [leave_one_out_errors(own, alphas, self.fit_intercept) for own in _each_response(data)]
            scores = -np.mean(errors, axis=0)
        self.alpha_, self.best_score_ = float(alphas[scores.argmax()]), float(scores.max())
        ridge.set_params(alpha=self.alpha_).fit(X, y, weights)
        self.coef_, self.intercept_, self.status_ = ridge.coef_, ridge.intercept_, ridge.status_
        return self
