"""Naive Bayes for columns that are yes or no, or one of a few categories."""

from typing import Any, Self

import numpy as np
from scipy import special

from ..._checks import as_floats, check_choice, check_number
from ..._kernels.core.status import Status
from .._matrix import MAX_COLUMNS
from ..convex._basis import Floats
from ._base import Classifier

_MOST_CODES = 1 << 16


class NaiveBayes(Classifier):
    """A classifier that takes the columns to be independent within each class.

    Parameters
    ----------
    kind : {"bernoulli", "categorical"}
        Each column is a yes or a no; or each distinct number in it is a category, even in a pandas categorical. A
        category that was not seen in ``fit`` carries no evidence.
    alpha : float
        Added to every count.
    binarize : float
        For the Bernoulli kind, a value above this is a yes.
    fit_prior : bool
        Whether the classes' prior follows their counts, or is even.
    class_prior : array-like, dict or series, optional
        A prior of your own, by class or in the order of ``classes_``.

    Attributes
    ----------
    classes_, class_count_, class_log_prior_, feature_log_prob_, status_
    categories_
        For the categorical kind, those of each column.

    Examples
    --------
    >>> NaiveBayes().fit([[1], [1], [0], [0]], ["wet", "wet", "dry", "dry"]).predict_proba([[1]])
    array([[0.25, 0.75]])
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

    @property
    def _takes_categories(self) -> bool:  # type: ignore[override]
        return self.kind == "categorical"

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
        self.class_log_prior_, self.status_ = self._log_prior(), Status.CONVERGED
        totals = self.class_count_[:, None]
        self.feature_log_prob_: Any = []
        if kind == "bernoulli":
            members = (data.y == np.arange(count)[:, None]) * (1.0 if data.weights is None else data.weights)
            X = data.X.tocsr() if data.sparse else data.X
            height = n if data.sparse else max(2**16 // data.X.shape[1], 64)
            yes = sum(
                members[:, top : top + height] @ self._answers(X[top : top + height]) for top in range(0, n, height)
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

    def _log_prior(self) -> Floats:
        count = len(self.classes_)
        if self.class_prior is None:
            prior = self.class_count_ if self.fit_prior else 1.0 * (self.class_count_ > 0.0)
        else:
            prior = as_floats("class_prior", self._by_class("class_prior", self.class_prior, np.nan))
            if prior.shape != (count,) or not np.all((prior > 0.0) & (prior < np.inf)):
                raise ValueError(f"class_prior must have a positive number for each of {count} classes")
        with np.errstate(divide="ignore"):  # A class without weight is impossible.
            return np.log(prior / prior.sum())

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
