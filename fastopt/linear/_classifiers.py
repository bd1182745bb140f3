"""Logistic regression, the support vector machine and the perceptron."""

import functools
import math
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import special

from .._checks import check_choice, check_count, check_number
from .._compile.cache import load
from .._kernels.linear import state
from .._kernels.linear.perceptron import perceptron
from .._kernels.philox import STREAM_SIZE
from .._kernels.status import CONVERGED, STALLED, UNBOUNDED, Status
from .._report import warn
from .._run.blocks import run_interruptibly
from .._run.seeds import philox_key, resolve_seed
from ._base import Classifier, standard_errors
from ._basis import Floats
from ._convex import MAX_COLUMNS, Convex, Solution
from ._inputs import MAX_COLUMNS as MAX_PATH_COLUMNS
from ._inputs import Data, read_problem
from ._problem import Grid, Problem
from ._tall import minimise, weighted_gram

_MOST_FOR_NEWTON = 300  # Columns. With more, a penalised fit is quicker by the path solver.


def _strength(C: Any) -> float:
    return 0.0 if math.inf == C else 1.0 / check_number("C", C, above=0.0)


def _margins(problem: Convex, solution: Solution) -> Floats:
    found = solution.basis.to_user @ solution.coefficients
    return problem.y * (found[0] + problem.X @ found[1:])


class LogisticRegression(Classifier):
    """Minimises ``C * sum(log-loss) + l1_ratio * |w|_1 + (1 - l1_ratio) / 2 * |w|_2^2``.

    ``C=np.inf`` is maximum likelihood, and also sets ``coef_se_``, ``intercept_se_`` and ``loglik_``. If the classes
    are then separated, ``status_`` is ``UNBOUNDED`` and ``separation_`` is ``"complete"`` or ``"quasi-complete"``.
    """

    _takes_sparse = True
    _most_columns = MAX_PATH_COLUMNS

    def __init__(
        self,
        *,
        C: float = 1.0,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        class_weight: Any = None,
        max_iter: int = 500,
    ) -> None:
        self.C, self.l1_ratio, self.fit_intercept = C, l1_ratio, fit_intercept
        self.class_weight, self.max_iter = class_weight, max_iter

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        data, strength = self._read_labelled(X, y, sample_weight), _strength(self.C)
        if not 0.0 <= check_number("l1_ratio", self.l1_ratio) <= 1.0:
            raise ValueError(f"l1_ratio must be between 0 and 1, not {self.l1_ratio}")
        for name in ("coef_se_", "intercept_se_", "loglik_"):  # Of an earlier fit without a penalty.
            self.__dict__.pop(name, None)
        fits = [
            (self._by_newton if self._suits_newton(data) else self._by_path)(data, signs)
            for signs in self._targets(data)
        ]
        rows, statuses, iterations, separations, errors, logliks = map(list, zip(*fits, strict=True))
        self._keep(rows, statuses, iterations)
        self.separation_ = separations[0] if len(fits) == 1 else separations
        if not strength:
            table = np.array(errors)
            self.intercept_se_, self.coef_se_, self.loglik_ = table[:, 0], table[:, 1:], np.squeeze(logliks)[()]
        return self

    def predict_log_proba(self, X: Any) -> Floats:
        scores = self.decision_function(X)
        return special.log_softmax(special.log_expit(np.c_[-scores, scores] if scores.ndim == 1 else scores), axis=1)

    def predict_proba(self, X: Any) -> Floats:
        """With more than two classes, each one's probability against the rest, scaled to add up to 1."""
        return np.exp(self.predict_log_proba(X))

    def _suits_newton(self, data: Data) -> bool:
        return not _strength(self.C) or not (self.l1_ratio or data.sparse or data.X.shape[1] > _MOST_FOR_NEWTON)

    def _pose(self, data: Data, signs: Floats) -> Convex:
        if data.X.shape[1] > MAX_COLUMNS:
            raise ValueError(f"X has {data.X.shape[1]:,} columns, and a fit without a penalty takes {MAX_COLUMNS:,}")
        options: Any = dict(ridge=_strength(self.C) / data.mean_weight, max_iter=check_count("max_iter", self.max_iter))
        X = data.X.toarray() if data.sparse else data.X
        return Convex(X, signs, data.relative_weights, self.fit_intercept, state.LOGISTIC, tolerance=1e-9, **options)

    def _by_newton(self, data: Data, signs: Floats) -> tuple[Any, ...]:
        solution = minimise(problem := self._pose(data, signs))
        basis, separation, loglik = solution.basis, None, np.nan
        found, errors = basis.to_user @ solution.coefficients, np.full(1 + len(basis.means), np.nan)
        status = solution.status
        if not problem.ridge:
            margins = _margins(problem, solution)
            weights = np.ones(len(signs)) if data.weights is None else data.weights
            loglik = float(weights @ special.log_expit(margins))
            if status == UNBOUNDED or margins.min() > 0.0:
                status, separation = UNBOUNDED, "complete" if margins.min() > 0.0 else "quasi-complete"
                pull = np.abs(basis.to_user[1:] @ solution.step) * problem.X.std(axis=0)
                columns = self._column_names(pull > 1e-4 * pull.max())
                warn(f"{separation} separation by columns {columns}: no finite estimate exists. A finite C gives one")
            elif status == CONVERGED:
                hessian = np.tril(solution.hessian) + np.tril(solution.hessian, -1).T if solution.hessian.size else None
                if hessian is None:
                    odds = np.exp(-np.abs(margins))
                    hessian = weighted_gram(problem.X, weights / data.mean_weight * odds / (1.0 + odds) ** 2, basis)
                errors = standard_errors(basis, np.linalg.inv(hessian) / data.mean_weight)
        return found, self._judge(status, basis, bool(problem.ridge)), solution.iterations, separation, errors, loglik

    def _by_path(self, data: Data, signs: Floats) -> tuple[Any, ...]:
        options: Any = dict(
            family="binomial", l1_ratio=self.l1_ratio, standardize=False, tol=1e-10, max_iter=20 * self.max_iter
        )
        posed = read_problem(data.X, signs, sample_weight=data.weights, fit_intercept=self.fit_intercept, **options)
        found = Problem(*posed, many=False).solve(Grid(np.array([1.0 / (self.C * data.mean_weight * len(signs))])))
        status = self._judge(found.status[0], None)
        return np.append(found.intercept, found.coef), status, int(found.n_iter[0]) + 1, None, None, None


class LinearSVC(Classifier):
    """Minimises ``|w|^2 / 2 + C * sum(loss)``, for the ``"squared_hinge"`` or the ``"hinge"``. The intercept is free.

    ``C=np.inf`` asks for a hard margin, which is an error if no plane separates the classes.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        loss: str = "squared_hinge",
        fit_intercept: bool = True,
        class_weight: Any = None,
        max_iter: int = 500,
    ) -> None:
        self.C, self.loss, self.fit_intercept = C, loss, fit_intercept
        self.class_weight, self.max_iter = class_weight, max_iter

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        data, strength = self._read_labelled(X, y, sample_weight), _strength(self.C)
        hinge = check_choice("loss", self.loss, ("hinge", "squared_hinge")) == "hinge"
        solutions, most = [], check_count("max_iter", self.max_iter)
        for signs in self._targets(data):
            problem = Convex(
                data.X, signs, data.relative_weights, self.fit_intercept, state.HINGE, tolerance=1e-11, max_iter=most
            )
            if not strength:
                solutions.append(self._hard_margin(replace(problem, weights=None)))
            elif hinge:
                solutions.append(minimise(replace(problem, ridge=strength / data.mean_weight)))
            else:
                solutions.append(
                    minimise(
                        replace(
                            problem, loss=state.SQUARED_HINGE, ridge=0.5 * strength / data.mean_weight, tolerance=1e-9
                        )
                    )
                )
        statuses = [self._judge(each.status, each.basis, penalised=True) for each in solutions]
        self._keep(
            [each.basis.to_user @ each.coefficients for each in solutions], statuses, [s.iterations for s in solutions]
        )
        return self

    def _hard_margin(self, problem: Convex) -> Solution:
        """The duals add up to the optimum's squared length, so any separating plane gives a C that is enough."""
        plane = replace(problem, loss=state.LOGISTIC).solve()
        least = _margins(problem, plane).min()
        if not least > 0.0:
            raise ValueError("no plane separates the classes, so there is no hard margin: give a finite C")
        length = np.linalg.norm(plane.basis.to_user[1:] @ plane.coefficients) / least
        solution = replace(problem, ridge=0.5 / length**2).solve()
        return solution if _margins(problem, solution).min() > 1.0 - 1e-6 else solution._replace(status=STALLED)


class Perceptron(Classifier):
    """Corrects one mistake at a time, on columns that are standardised unless ``standardize`` is false.

    ``status_`` is ``CONVERGED`` after an epoch without a mistake. It is ``STALLED`` if the mean loss fails to fall by
    ``tol`` in ``n_iter_no_change`` epochs, as when no plane separates the classes.
    """

    _most_columns = MAX_PATH_COLUMNS

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        n_iter_no_change: int = 5,
        shuffle: bool = True,
        eta0: float = 1.0,
        standardize: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.fit_intercept, self.max_iter, self.tol, self.n_iter_no_change = (
            fit_intercept,
            max_iter,
            tol,
            n_iter_no_change,
        )
        self.shuffle, self.eta0, self.standardize, self.random_state = shuffle, eta0, standardize, random_state

    def fit(self, X: Any, y: Any) -> Self:
        data, rate = self._read_labelled(X, y, None), check_number("eta0", self.eta0, above=0.0)
        X, (n, p) = np.ascontiguousarray(data.X), data.X.shape
        centres, rates = np.zeros(p), np.full(p, rate)
        if self.standardize:
            centres = np.full(n, 1.0 / n) @ X * self.fit_intercept
            squares = (
                sum(np.einsum("ij,ij->j", part := X[top : top + 2048] - centres, part) for top in range(0, n, 2048)) / n
            )
            rates = np.divide(rate, squares, out=np.zeros(p), where=squares > (1e-14 * centres) ** 2)
        tolerance = -np.inf if self.tol is None else check_number("tol", self.tol)
        limits = (
            check_count("max_iter", self.max_iter),
            tolerance,
            check_count("n_iter_no_change", self.n_iter_no_change),
        )
        settings = (
            centres,
            rates,
            rate * self.fit_intercept,
            bool(self.shuffle),
            *limits,
            *philox_key(resolve_seed(self.random_state)),
        )
        rows, outcomes = [], []
        for signs in self._targets(data):
            run = functools.partial(
                load(perceptron), X, signs, *settings, np.arange(n), np.zeros(STREAM_SIZE), found := np.zeros(p + 1)
            )
            outcomes.append(run_interruptibly(run, brief=X.size * self.max_iter < 10**8))
            rows.append(np.append(found[p], found[:p]))
        statuses = [Status(status) for status, _ in outcomes]
        self._keep(rows, statuses, [epochs for _, epochs in outcomes])
        self.n_iter_ = self.n_iter_.max()
        if not all(status.success for status in statuses):
            warn("the perceptron still makes mistakes: perhaps no plane separates the classes")
        return self
