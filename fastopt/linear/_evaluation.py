"""How well a classifier does."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.model_selection import check_cv, cross_validate

from .._report import Tabular
from ._basis import Floats


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Tabular):
    """``confusion`` has a row for each true class, and a column for each predicted one.

    The other figures are for the ``positive`` class or, with more than two, arrays for each against the rest. ``roc``
    is the false and true positive rates and their thresholds, and ``knee`` the threshold nearest to a perfect
    classifier.
    """

    classes: Any
    positive: Any
    confusion: Any
    accuracy: float
    precision: Any
    sensitivity: Any
    specificity: Any
    auc: Any
    knee: Any
    roc: Any

    def plot(self, axes: Any = None) -> Any:
        """Draw the confusion matrix and the ROC curves, and return the two matplotlib axes."""
        from ..plot import evaluation

        return evaluation(self, axes)

    def _report(self) -> Any:
        names = "precision", "sensitivity", "specificity", "auc", "knee"
        columns = {
            "": np.atleast_1d(self.positive).tolist(),
            **{name: np.atleast_1d(getattr(self, name)) for name in names},
        }
        title = f"{self.confusion.sum():,} predictions, with accuracy {self.accuracy:.4g}"
        rows = [
            f"true {label}: predicted {counts}"
            for label, counts in zip(self.classes.tolist(), self.confusion.tolist(), strict=True)
        ]
        return [title], columns, rows


def _rows(X: Any, rows: Any) -> Any:
    return X.iloc[rows] if hasattr(X, "iloc") else X.tocsr()[rows] if hasattr(X, "tocsr") else np.asanyarray(X)[rows]


def _scores(model: Any, X: Any, classes: Any) -> Floats:
    """A column for each class: probabilities if the model has them."""
    scores = model.predict_proba(X) if hasattr(model, "predict_proba") else model.decision_function(X)
    if not np.array_equal(model.classes_, classes):
        raise ValueError("a fold lacks one of the classes: use a stratified splitter, or fewer folds")
    return np.c_[-scores, scores] if scores.ndim == 1 else scores


def evaluate(model: Any, X: Any, y: Any, *, cv: Any = None, groups: Any = None, positive: Any = None) -> Evaluation:
    """Score a fitted classifier or pipeline on ``X`` and ``y``.

    With ``cv``, a count of stratified folds or a scikit-learn splitter, copies are fitted instead, and their
    predictions for the rows that they did not see are pooled. ``positive`` is by default the second of two classes.
    """
    truth = np.ravel(y)
    if len(truth) != np.shape(X)[0]:
        raise ValueError(f"X has {np.shape(X)[0]:,} rows, but y has {len(truth):,} labels")
    pairs = [(model, X)]
    if cv is not None:
        splitter = check_cv(cv, truth, classifier=True)
        found = cross_validate(
            model, X, truth, groups=groups, cv=splitter, return_estimator=True, return_indices=True, error_score="raise"
        )
        pairs = [(own, _rows(X, rows)) for own, rows in zip(found["estimator"], found["indices"]["test"], strict=True)]
    predicted = np.concatenate([own.predict(part) for own, part in pairs])
    classes = model.classes_ if cv is None else np.unique(truth)
    truth = truth if cv is None else truth[np.concatenate(found["indices"]["test"])]
    for label in truth[~np.isin(truth, classes)][:1].tolist() + [positive] * (
        positive is not None and positive not in classes
    ):
        raise ValueError(f"{label!r} is not one of the model's classes, {classes.tolist()}")
    scores = np.concatenate([_scores(own, part, classes) for own, part in pairs])
    confusion = metrics.confusion_matrix(truth, predicted, labels=classes)
    if not confusion.sum(axis=1).all():
        raise ValueError("y must hold every class, or there is no ROC curve")
    hits, said, actual = confusion.diagonal(), confusion.sum(axis=0), confusion.sum(axis=1)
    curves = [
        metrics.roc_curve(truth == label, own, drop_intermediate=False)
        for label, own in zip(classes, scores.T, strict=True)
    ]
    with np.errstate(invalid="ignore"):
        figures = [hits / said, hits / actual, 1.0 - (said - hits) / (len(truth) - actual)]
    figures.append(np.array([metrics.auc(false, true) for false, true, _ in curves]))
    figures.append(np.array([limits[1 + np.hypot(false, 1.0 - true)[1:].argmin()] for false, true, limits in curves]))
    own: Any = classes.tolist().index(positive) if positive is not None else 1 if len(classes) == 2 else slice(None)
    precision, sensitivity, specificity, auc, knee = (figure[own] for figure in figures)
    return Evaluation(
        classes,
        classes[own],
        confusion,
        hits.sum() / len(truth),
        precision,
        sensitivity,
        specificity,
        auc,
        knee,
        curves[own],
    )
