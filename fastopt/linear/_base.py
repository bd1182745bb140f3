"""What the estimators share: reading data as scikit-learn expects, and reporting."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from .._checks import as_floats, check_flag
from .._kernels.status import Status
from .._report import warn
from ._basis import Basis, Floats
from ._convex import MAX_COLUMNS
from ._inputs import Data, read_weights


def unmasked(values: Any) -> Any:
    """scikit-learn would read the values under a mask."""
    return as_floats("X", values) if isinstance(values, np.ma.MaskedArray) else values


def _is_plain(X: Any) -> bool:
    """Such an array needs none of scikit-learn's conversions, whose checks take longer than a small fit."""
    return type(X) is np.ndarray and X.dtype == float and X.ndim == 2 and X.size > 0


class Estimator(BaseEstimator):
    _takes_sparse = False
    _most_columns = MAX_COLUMNS

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._takes_sparse
        return tags

    def _accepts_as_given(self, X: Any, y: Any, kinds: str) -> bool:
        """If so, it also records what ``validate_data`` would."""
        is_vector = _is_plain(X) and type(y) is np.ndarray and y.shape == X.shape[:1]
        if not (is_vector and y.dtype.kind in kinds and np.isfinite(y).all()):
            return False
        self.n_features_in_ = X.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        return True

    def _is_as_fitted(self, X: Any) -> bool:
        own = vars(self)
        return _is_plain(X) and X.shape[1] == own.get("n_features_in_") and "feature_names_in_" not in own

    def _read_rows(self, X: Any, y: Any, sample_weight: Any, **options: Any) -> Data:
        """Finite doubles, without the rows of no weight."""
        if not self._accepts_as_given(X, y, "fi" if options else "fib"):
            options |= {"accept_sparse": self._takes_sparse and "csr", "dtype": np.float64, "ensure_all_finite": False}
            X, y = validate_data(self, unmasked(X), unmasked(y), **options)
        if X.shape[1] > self._most_columns:
            raise ValueError(f"X has {X.shape[1]:,} columns, and {type(self).__name__} takes {self._most_columns:,}")
        check_flag("fit_intercept", getattr(self, "fit_intercept", True))
        weights = read_weights(np.full(len(y), sample_weight) if np.isscalar(sample_weight) else sample_weight, len(y))
        data = Data(X, y, weights, tuple(getattr(self, "feature_names_in_", ())) or None, None)
        data.check_finite()
        return data.without_idle_rows()

    def _read_new(self, X: Any) -> Any:
        if self._is_as_fitted(X) and np.isfinite(X).all():
            return X
        check_is_fitted(self)
        return validate_data(
            self, unmasked(X), accept_sparse=("csr", "csc") if self._takes_sparse else False, reset=False
        )

    def _linear(self, X: Any) -> Floats:
        if self._is_as_fitted(X) and X.flags.c_contiguous and hasattr(self, "coef_"):
            with np.errstate(all="ignore"):
                scores = X @ self.coef_.T + self.intercept_
            if np.isfinite(scores).all():  # Then so is X, which saves a pass over it.
                return scores
        check_is_fitted(self, "coef_")
        return self._read_new(X) @ self.coef_.T + self.intercept_

    def _column_names(self, chosen: NDArray[np.bool_]) -> str:
        names = getattr(self, "feature_names_in_", range(len(chosen)))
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


class Classifier(ClassifierMixin, Estimator):
    """Two classes have one row of ``coef_``, for the second. More have a row each, against the rest."""

    def _read_labelled(self, X: Any, y: Any, sample_weight: Any) -> Data:
        """Sets ``classes_``, and numbers the labels."""
        data = self._read_rows(X, y, sample_weight)
        if data.y.dtype.kind not in "ibU":
            check_classification_targets(data.y)
        if data.y.dtype.kind in "ib" and data.y.min() >= 0 and data.y.max() < 1000:  # Without a sort.
            present = np.bincount(data.y) > 0
            self.classes_, codes = (
                np.flatnonzero(present).astype(data.y.dtype),
                (present.cumsum() - 1)[data.y.astype(np.intp)],
            )
        else:
            self.classes_, codes = np.unique(data.y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"y has one class only, {self.classes_.tolist()[0]!r}, and a classifier needs two or more")
        weights, by_class = data.weights, getattr(self, "class_weight", None)
        if by_class is not None:
            base = np.ones(len(codes)) if weights is None else weights
            balanced = isinstance(by_class, str) and by_class == "balanced"
            totals = np.bincount(codes, base)
            weights = base * ((totals.mean() / totals)[codes] if balanced else compute_sample_weight(by_class, data.y))
        return Data(data.X, codes, weights, data.names, self.classes_).without_idle_rows()

    def _targets(self, data: Data) -> list[Floats]:
        count = len(self.classes_)
        return [2.0 * (data.y == k) - 1.0 for k in range(count == 2, count)]

    def _keep(self, rows: list[Floats], statuses: list[Status], iterations: list[int]) -> None:
        """Each row is an intercept and its coefficients."""
        table = np.array(rows)
        self.intercept_, self.coef_, self.n_iter_ = table[:, 0].copy(), table[:, 1:].copy(), np.array(iterations)
        self.status_ = statuses[0] if len(statuses) == 1 else statuses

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
    errors = sizes * np.sqrt(np.abs(np.sum(matrix @ covariance * matrix, axis=1)))
    if basis.deficiency:
        errors[1:][basis.unidentified] = np.nan
        errors[0] = np.nan if basis.means[basis.unidentified].any() else errors[0]
    return errors
