"""Logistic regression, the support vector machine and the perceptron."""

import functools
import math
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import special

from ..._checks import check_choice, check_count, check_number
from ..._compile.cache import load
from ..._kernels.core.philox import STREAM_SIZE
from ..._kernels.core.status import CONVERGED, STALLED, UNBOUNDED, Status
from ..._kernels.linear import state
from ..._kernels.linear.perceptron import perceptron
from ..._report import warn
from ..._run.blocks import run_interruptibly
from ..._run.seeds import philox_key, resolve_seed
from .._inputs import Data, by_columns, read_options
from .._matrix import MAX_COLUMNS as MAX_PATH_COLUMNS
from ..convex._basis import Floats, invert
from ..convex._convex import MAX_COLUMNS, Convex, Solution
from ..convex._tall import minimise, weighted_gram
from ..paths._problem import Grid, Problem
from ._base import Classifier, Row, standard_errors

_MOST_FOR_NEWTON = 300  # Columns. With more, a penalised fit is quicker by the path solver.


def _strength(C: Any) -> float:
    return 0.0 if math.inf == C else 1.0 / check_number("C", C, above=0.0)


def _margins(problem: Convex, solution: Solution) -> Floats:
    found = solution.basis.to_user @ solution.coefficients
    return problem.y * (found[0] + problem.X @ found[1:])


class LogisticRegression(Classifier):
    """Minimises ``C * sum(log-loss) + l1_ratio * |w|_1 + (1 - l1_ratio) / 2 * |w|_2^2``.

    With more than two classes, each is fitted against the rest. One whose rows have no weight keeps its place, with an
    intercept of minus infinity and a probability of zero.

    Parameters
    ----------
    C : float
        The cost of the loss. ``np.inf`` is maximum likelihood.
    l1_ratio : float
        0 is a ridge penalty, and 1 is the Lasso's.
    fit_intercept : bool
        Whether there is an intercept. It is never penalised.
    class_weight : dict, series or "balanced", optional
        Multiplies the weight of each class's rows.
    max_iter : int
        The most Newton steps for each fit.

    Attributes
    ----------
    classes_, coef_, intercept_, status_, n_iter_
        Two classes have one row of ``coef_``, for the second. More have a row each.
    coef_se_, intercept_se_, loglik_
        Only for maximum likelihood.
    separation_ : {None, "complete", "quasi-complete"}
        If the classes are separated, the likelihood has no maximum and ``status_`` is ``UNBOUNDED``.

    Examples
    --------
    >>> model = LogisticRegression(C=np.inf).fit([[0], [0], [1], [1]], [0, 1, 0, 1], sample_weight=[3, 1, 1, 3])
    >>> model.predict_proba([[1]]).round(3)
    array([[0.25, 0.75]])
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
        solve = self._by_newton if self._suits_newton(data) else self._by_path
        unweighted = self._never(), None, np.full(1 + self.n_features_in_, np.nan), 0.0
        fits = [unweighted if own is None else solve(own) for own in self._against_the_rest(data)]
        rows, separations, errors, logliks = map(list, zip(*fits, strict=True))
        self._keep(rows)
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

    def _pose(self, data: Data) -> Convex:
        if data.X.shape[1] > MAX_COLUMNS:
            raise ValueError(f"X has {data.X.shape[1]:,} columns, and a fit without a penalty takes {MAX_COLUMNS:,}")
        options: Any = dict(ridge=_strength(self.C) / data.mean_weight, max_iter=check_count("max_iter", self.max_iter))
        X = data.X.toarray() if data.sparse else data.X
        return Convex(X, data.y, data.relative_weights, self.fit_intercept, state.LOGISTIC, tolerance=1e-9, **options)

    def _by_newton(self, data: Data) -> tuple[Any, ...]:
        solution = minimise(problem := self._pose(data))
        basis, separation, loglik = solution.basis, None, np.nan
        found, errors = basis.to_user @ solution.coefficients, np.full(1 + len(basis.means), np.nan)
        status = solution.status
        if not problem.ridge:
            margins = _margins(problem, solution)
            weights = np.ones(len(data.y)) if data.weights is None else data.weights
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
                errors = standard_errors(basis, invert(hessian) / data.mean_weight)
        row = Row(found, self._judge(status, basis, bool(problem.ridge)), solution.iterations)
        return row, separation, errors, loglik

    def _by_path(self, data: Data) -> tuple[Any, ...]:
        settings: Any = dict(l1_ratio=self.l1_ratio, standardize=False, tol=1e-10, max_iter=20 * self.max_iter)
        options = read_options(data, True, fit_intercept=self.fit_intercept, **settings)
        grid = Grid(np.array([1.0 / (self.C * data.mean_weight * len(data.y))]))
        found = Problem(by_columns(replace(data, y=data.y > 0.0)), options, many=False).solve(grid)
        row = Row(np.append(found.intercept, found.coef), self._judge(found.status[0], None), int(found.n_iter[0]) + 1)
        return row, None, None, None


class LinearSVC(Classifier):
    """A support vector machine, which minimises ``|w|^2 / 2 + C * sum(loss)``. The intercept is not penalised.

    Parameters
    ----------
    C : float
        The cost of the loss. ``np.inf`` asks for a hard margin, which is an error if no plane separates the classes.
    loss : {"squared_hinge", "hinge"}
    fit_intercept : bool
    class_weight : dict or "balanced", optional
        Multiplies ``C`` for the rows of a class. With more than two classes, it does so only in that class's own fit
        against the rest, as in scikit-learn.
    max_iter : int
        The most steps for each fit.

    Attributes
    ----------
    classes_, coef_, intercept_, status_, n_iter_
        Two classes have one row of ``coef_``, for the second. More have a row each.

    Examples
    --------
    >>> LinearSVC().fit([[0.0], [1.0], [3.0], [4.0]], ["a", "a", "b", "b"]).predict([[2.5]]).tolist()
    ['b']
    """

    _weighs_the_rest = False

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
        data = self._read_labelled(X, y, sample_weight)
        self._keep([self._never() if own is None else self._solve(own) for own in self._against_the_rest(data)])
        return self

    def _solve(self, data: Data) -> Row:
        ridge, most = _strength(self.C) / data.mean_weight, check_count("max_iter", self.max_iter)
        hinge = check_choice("loss", self.loss, ("hinge", "squared_hinge")) == "hinge"
        problem = Convex(
            data.X,
            data.y,
            data.relative_weights,
            self.fit_intercept,
            state.HINGE,
            ridge,
            tolerance=1e-11,
            max_iter=most,
        )
        if not ridge:
            solution = self._hard_margin(replace(problem, weights=None))
        elif hinge:
            solution = minimise(problem)
        else:
            solution = minimise(replace(problem, loss=state.SQUARED_HINGE, ridge=0.5 * ridge, tolerance=1e-9))
        status = self._judge(solution.status, solution.basis, penalised=True)
        return Row(solution.basis.to_user @ solution.coefficients, status, solution.iterations)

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
        rows = []
        for own in filter(None, self._against_the_rest(data)):  # Without weights, no class is left out.
            run = functools.partial(
                load(perceptron), X, own.y, *settings, np.arange(n), np.zeros(STREAM_SIZE), found := np.zeros(p + 1)
            )
            status, epochs = run_interruptibly(run, brief=X.size * self.max_iter < 10**8)
            rows.append(Row(np.append(found[p], found[:p]), Status(status), epochs))
        self._keep(rows)
        self.n_iter_ = self.n_iter_.max()
        if not all(row.status.success for row in rows):
            warn("the perceptron still makes mistakes: perhaps no plane separates the classes")
        return self
