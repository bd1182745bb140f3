"""What the estimators share: reading data as scikit-learn expects, and reporting."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import check_array, check_is_fitted

from ..._checks import check_choice, check_flag
from ..._inputs.labels import Rows, align, labels_of
from ..._kernels.core.status import Status
from ..._report import warn
from .._inputs import Data, Response, check_finite_columns, read_data
from .._matrix import Matrix, is_sparse, read_matrix
from .._vectors import in_order_of, read_non_negative
from ..convex._basis import Basis, Floats, multiply
from ..convex._convex import MAX_COLUMNS


class Estimator(BaseEstimator):
    """It reads its arguments as the functions do, and records what scikit-learn expects of a fit."""

    _takes_sparse = False
    _takes_categories = False
    _most_columns = MAX_COLUMNS
    _response: Response = "number"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._takes_sparse
        return tags

    def _read_matrix(self, X: Any, **context: Any) -> Matrix:
        if type(X) is np.ndarray and X.dtype.kind in "cO":  # scikit-learn's checks ask for its own errors here.
            check_array(X, dtype=float, ensure_all_finite=False)
        matrix = read_matrix(X, categorical=self._takes_categories, **context)
        if is_sparse(matrix.values) and not self._takes_sparse:
            raise TypeError(f"{type(self).__name__} needs dense data, and X is sparse: use X.toarray()")
        return matrix

    def _read_columns(self, X: Any, y: Any = None) -> Matrix:
        """X for a fit. Sets ``n_features_in_`` and, if the columns' names are all strings, ``feature_names_in_``."""
        matrix = self._read_matrix(X, y=y)
        if (count := matrix.values.shape[1]) > self._most_columns:
            raise ValueError(f"X has {count:,} columns, and {type(self).__name__} takes {self._most_columns:,}")
        self.n_features_in_, self._names = count, matrix.names
        self.__dict__.pop("feature_names_in_", None)
        if matrix.names and all(isinstance(name, str) for name in matrix.names):
            self.feature_names_in_ = np.array(matrix.names, object)
        return matrix

    def _read_data(self, X: Any, y: Any, sample_weight: Any) -> Data:
        """The arguments of ``fit``. X keeps its type, and may yet hold NaN."""
        check_flag("fit_intercept", getattr(self, "fit_intercept", True))
        several = isinstance(self, MultiOutputMixin)
        data = read_data(self._read_columns(X, y), y, sample_weight, "numbers" if several else self._response)
        if not several and len(getattr(y, "shape", ())) == 2:
            warn("A column-vector y was passed when a 1d array was expected: use y.ravel()", DataConversionWarning)
        self._response_names = labels_of(y, 1) if data.y.size > len(data.y) else None
        return data

    def _read_rows(self, X: Any, y: Any, sample_weight: Any) -> Data:
        """The arguments of ``fit``, with X as finite doubles."""
        data = self._read_data(X, y, sample_weight)
        data = replace(data, X=data.X.astype(float, copy=False))
        data.check_finite()
        return data

    def _match_columns(self, X: Any, y: Any = None) -> Matrix:
        """New rows, with the columns of the fit in their order."""
        if "_names" not in vars(self):
            check_is_fitted(self)
        matrix = self._read_matrix(X, y=y, fitted=self._names)
        if (count := matrix.values.shape[1]) != self.n_features_in_:
            name, expected = type(self).__name__, self.n_features_in_
            raise ValueError(f"X has {count} features, but {name} is expecting {expected} features as input")
        return matrix

    def _read_new(self, X: Any) -> Any:
        """New rows, as finite doubles."""
        values = self._match_columns(X).values.astype(float, copy=False)
        check_finite_columns(values, self._names)
        return values

    def _linear(self, X: Any) -> Floats:
        if "coef_" not in vars(self):
            check_is_fitted(self, "coef_")
        values = self._match_columns(X).values
        with np.errstate(all="ignore"):
            scores = values @ self.coef_.T
        # Finite products of whole rows show that X is finite, which saves a pass over it.
        if not (isinstance(values, np.ndarray) and values.flags.c_contiguous and np.isfinite(scores).all()):
            check_finite_columns(values, self._names)
        return scores + self.intercept_

    def _column_names(self, chosen: NDArray[np.bool_]) -> str:
        names = self._names or range(len(chosen))
        return ", ".join(repr(names[j]) for j in np.flatnonzero(chosen)[:10]) + ", ..." * bool(chosen.sum() > 10)

    def _judge(self, status: int, basis: Basis | None, penalised: bool = False) -> Status:
        """Warns of a failure, and of columns that depend on each other."""
        verdict = Status(status)
        if basis is not None:
            self.rank_ = len(basis.means) - basis.deficiency
        if verdict.success and basis is not None and basis.deficiency and not penalised:
            columns = self._column_names(basis.unidentified)
            warn(f"X is rank-deficient: the coefficients of columns {columns} are the shortest of many that fit alike")
            return Status.FLAT
        if not verdict.success and verdict != Status.UNBOUNDED:
            warn(f"{verdict}: {type(self).__name__} did not reach its optimum")
        return verdict


class Regressor(RegressorMixin, Estimator):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The R^2 of the predictions for X. Labelled arguments are matched by label."""
        matrix = self._match_columns(X, y)
        y = align("y", y, "the fitted responses", self._response_names, axis=1)
        data = read_data(matrix, y, sample_weight, "numbers")
        return super().score(matrix, data.y, data.weights)


class Row(NamedTuple):
    """One class against the rest. ``found`` is the intercept, and then the coefficients."""

    found: Floats
    status: Status
    iterations: int


class Classifier(ClassifierMixin, Estimator):
    """Two classes have one row of ``coef_``, for the second. More have a row each, against the rest."""

    _response = "label"
    _weighs_the_rest = True  # Whether a class's weight also counts where it is one of the rest.

    def _read_labelled(self, X: Any, y: Any, sample_weight: Any) -> Data:
        """The rows that have weight. Sets ``classes_``, from all the rows."""
        data = self._read_rows(X, y, sample_weight)
        self.classes_ = classes = np.asarray(data.classes)
        if len(classes) < 2:
            raise ValueError(f"y has one class only, {classes.tolist()[0]!r}, and a classifier needs two or more")
        if len(classes) > 2 and classes.dtype.kind == "f" and np.any(classes != classes.round()):
            raise ValueError("y is continuous, and a classifier needs the labels of classes")
        if np.count_nonzero(np.bincount(data.y, data.weights)) < 2:
            raise ValueError("sample_weight leaves one class only, and a classifier needs two or more")
        return data.without_idle_rows()

    def _class_weights(self, totals: Floats) -> Floats:
        """``class_weight`` as a number for each class, from the ``totals`` of their rows' weights."""
        given, count = getattr(self, "class_weight", None), len(totals)
        if given is None:
            return np.ones(count)
        if isinstance(given, str):
            check_choice("class_weight", given, ("balanced",))
            return np.divide(totals[totals > 0.0].mean(), totals, out=np.zeros(count), where=totals > 0.0)
        return read_non_negative("class_weight", self._by_class("class_weight", given, 1.0), count, "class")

    def _by_class(self, name: str, values: Any, default: float) -> Any:
        """The entries of a series or mapping in the order of ``classes_``."""
        classes = Rows("the classes of y", list(self.classes_))
        return in_order_of(name, values, classes, len(self.classes_), lambda: default)

    def _against_the_rest(self, data: Data) -> Iterator[Data | None]:
        """The data for each row of ``coef_``, with responses of 1 and -1. None for a class without weight."""
        count = len(self.classes_)
        totals = np.bincount(data.y, data.weights, count).astype(float)
        by_class = self._class_weights(totals)
        if np.count_nonzero(totals * by_class) < 2:
            raise ValueError("class_weight leaves one class only, and a classifier needs two or more")
        for k in range(count == 2, count):
            if not totals[k] * by_class[k]:
                yield None
                continue
            factors, weights = by_class, data.weights
            if not self._weighs_the_rest and np.count_nonzero(totals) > 2:
                factors = np.where(np.arange(count) == k, by_class, 1.0)
            if np.any(factors != 1.0):
                weights = factors[data.y] * (1.0 if weights is None else weights)
            yield replace(data, y=2.0 * (data.y == k) - 1.0, weights=weights).without_idle_rows()

    def _never(self) -> Row:
        """A class without weight has its optimum at the end of the intercept's range, where it is never predicted."""
        return Row(np.append(-np.inf, np.zeros(self.n_features_in_)), Status.BOUNDARY, 0)

    def _keep(self, rows: list[Row]) -> None:
        table = np.array([row.found for row in rows])
        self.intercept_, self.coef_ = table[:, 0].copy(), table[:, 1:].copy()
        self.n_iter_ = np.array([row.iterations for row in rows])
        self.status_ = rows[0].status if len(rows) == 1 else [row.status for row in rows]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of the predictions for X. Labelled arguments are matched by label."""
        matrix = self._match_columns(X, y)
        data = read_data(matrix, y, sample_weight, "label")
        return float(np.average(np.asarray(data.classes)[data.y] == self.predict(matrix), weights=data.weights))

    def decision_function(self, X: Any) -> Floats:
        scores = self._linear(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> NDArray[Any]:
        scores = self.decision_function(X)
        return self.classes_[(scores > 0.0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)]


def standard_errors(basis: Basis, covariance: Floats) -> Floats:
    """Of the intercept and the coefficients, from the covariance in the basis. NaN where they are not identified."""
    sizes = np.abs(basis.to_user).max(axis=1, initial=1e-300)  # The squares of odd units could overflow.
    matrix = basis.to_user / sizes[:, None]
    errors = sizes * np.sqrt(np.abs(np.sum(multiply(matrix, covariance) * matrix, axis=1)))
    if basis.deficiency:
        errors[1:][basis.unidentified] = np.nan
        errors[0] = np.nan if basis.means[basis.unidentified].any() else errors[0]
    return errors
