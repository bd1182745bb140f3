"""Naive Bayes for columns that are yes or no, or one of a few categories."""

from typing import Any, Self

import numpy as np
from scipy import special

from .._checks import as_floats, check_choice, check_number
from .._kernels.status import Status
from ._base import Classifier
from ._basis import Floats
from ._inputs import MAX_COLUMNS

_MOST_CODES = 1 << 16


class NaiveBayes(Classifier):
    """Columns are independent within a class. ``alpha`` is added to every count.

    For the ``kind`` ``"bernoulli"``, a value above ``binarize`` is a yes. For ``"categorical"``, each distinct number
    is a category, and one that was not seen in ``fit`` carries no evidence.
    """

    _most_columns = MAX_COLUMNS

    def __init__(
        self,
        kind: str = "bernoulli",
        *,
        alpha: float = 1.0,
        binarize: float = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
    ) -> None:
        self.kind, self.alpha, self.binarize = kind, alpha, binarize
        self.fit_prior, self.class_prior = fit_prior, class_prior

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # On continuous columns.
        return tags

    @property
    def _takes_sparse(self) -> bool:  # type: ignore[override]
        return self.kind == "bernoulli"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Sets ``class_log_prior_``, ``feature_log_prob_`` and, for the categorical kind, ``categories_``."""
        kind, data = (
            check_choice("kind", self.kind, ("bernoulli", "categorical")),
            self._read_labelled(X, y, sample_weight),
        )
        if check_number("alpha", self.alpha) < 0.0:
            raise ValueError(f"alpha must not be negative, and is {self.alpha}")
        alpha, count, n = max(self.alpha, 1e-100), len(self.classes_), len(data.y)
        self.class_count_ = np.bincount(data.y, data.weights, count).astype(float)
        prior = self.class_count_ if self.fit_prior else np.ones(count)
        prior = prior if self.class_prior is None else as_floats("class_prior", self.class_prior)
        if prior.shape != (count,) or not np.all((prior > 0.0) & (prior < np.inf)):
            raise ValueError(f"class_prior must have a positive number for each of {count} classes")
        self.class_log_prior_, self.status_, totals = (
            np.log(prior / prior.sum()),
            Status.CONVERGED,
            self.class_count_[:, None],
        )
        self.feature_log_prob_: Any = []
        if kind == "bernoulli":
            members = (data.y == np.arange(count)[:, None]) * (1.0 if data.weights is None else data.weights)
            height = n if data.sparse else max(2**16 // data.X.shape[1], 64)
            yes = sum(
                members[:, top : top + height] @ self._answers(data.X[top : top + height])
                for top in range(0, n, height)
            )
            self.feature_log_prob_ = np.log((yes + alpha) / (totals + 2.0 * alpha))
            self._log_no = np.log((np.maximum(totals - yes, 0.0) + alpha) / (totals + 2.0 * alpha))
            return self
        self.categories_ = []
        for column in data.X.T:
            values, codes = _categories(np.ascontiguousarray(column))
            counts = np.bincount(codes * count + data.y, data.weights, count * len(values)).reshape(-1, count).T
            seen = counts.any(axis=0)
            self.categories_.append(values[seen])
            self.feature_log_prob_.append(np.log((counts[:, seen] + alpha) / (totals + alpha * seen.sum())))
        return self

    def decision_function(self, X: Any) -> Floats:
        """The log-odds of the second class; with more than two, each one's log-probability."""
        logs = self.predict_log_proba(X)
        return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs

    def predict_log_proba(self, X: Any) -> Floats:
        X = self._read_new(X)
        if not isinstance(self.feature_log_prob_, list):
            joint = self._answers(X) @ (self.feature_log_prob_ - self._log_no).T + self._log_no.sum(axis=1)
        else:
            joint = np.zeros((len(X), len(self.classes_)))
            for column, values, logs in zip(X.T, self.categories_, self.feature_log_prob_, strict=True):
                codes = np.minimum(values.searchsorted(column), len(values) - 1)
                joint += logs.T[codes] * (values[codes] == column)[:, None]
        return special.log_softmax(joint + self.class_log_prior_, axis=1)

    def predict_proba(self, X: Any) -> Floats:
        return np.exp(self.predict_log_proba(X))

    def _answers(self, X: Any) -> Any:
        if check_number("binarize", self.binarize) < 0.0 and not isinstance(X, np.ndarray):
            raise ValueError("binarize must not be negative for sparse X")
        return (self.binarize < X).astype(float)


def _categories(column: Floats) -> tuple[Floats, Any]:
    """Small whole numbers are their own codes, which saves a sort."""
    if (
        column.min() >= 0.0
        and (largest := column.max()) < _MOST_CODES
        and np.all((codes := column.astype(np.intp)) == column)
    ):
        return np.arange(largest + 1.0), codes
    values, codes = np.unique(column, return_inverse=True)
    return values, codes
