"""How well a classifier does."""

import numbers
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context, get_config, metrics
from sklearn.base import clone
from sklearn.model_selection import check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from .._checks import check_count
from .._inputs.labels import Rows, is_pandas, labels_of
from .._report import Tabular, frozen
from .._run.backend import Backend
from .._run.job import Block, Job, Worker
from .._run.resume import distributed
from ._matrix import is_sparse, read_sparse
from ._vectors import read_labels, read_weights
from .convex._basis import Floats
from .paths._folds import Part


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
        title = f"{round(self.confusion.sum(), 3):,.15g} predictions, with accuracy {self.accuracy:.4g}"
        rows = [
            f"true {label}: predicted {counts}"
            for label, counts in zip(self.classes.tolist(), self.confusion.round(3).tolist(), strict=True)
        ]
        return [title], columns, rows


@distributed
def evaluate(
    model: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    groups: Any = None,
    positive: Any = None,
    sample_weight: Any = None,
    workers: int | None = None,
    progress: bool | None = None,
    executor: Any = None,
) -> Evaluation:
    """Score a classifier or pipeline: its confusion matrix, error rates and ROC curves.

    Parameters
    ----------
    model
        A scikit-learn classifier, which must be fitted unless there is a ``cv``.
    X, y
        Whatever the model takes, and each row's true class. Labelled rows are matched by label.
    cv : int or splitter, optional
        A count of stratified folds, or a scikit-learn splitter. Copies of the model are then fitted, and their
        predictions for the rows that they did not see are pooled.
    groups : array-like, optional
        A label for each row, for a splitter that takes groups.
    positive : optional
        The class that the figures are for. By default the second of two, or each of more against the rest.
    sample_weight : array-like, optional
        How many times each row counts, in the figures and in the fits of the folds. A count of folds divides the
        observations, as if the rows were repeated. A splitter divides whole rows.
    workers : int, optional
        Threads for the folds. By default one, since the model may not be safe on several.
    progress : bool, optional
        Whether to show a bar; by default, only for a long job on a terminal.
    executor : optional
        A Dask client or a ``concurrent.futures.Executor`` to fit the folds on.

    Returns
    -------
    Evaluation
        ``confusion``, ``accuracy``, ``precision``, ``sensitivity``, ``specificity``, ``roc``, ``auc`` and ``knee``.

    Examples
    --------
    >>> from fastopt.linear import LogisticRegression
    >>> X, y = [[0], [1], [2], [3]], ["ill", "ill", "well", "well"]
    >>> evaluate(LogisticRegression().fit(X, y), X, y, sample_weight=[1, 2, 3, 4]).confusion
    array([[3, 0],
           [0, 7]])
    """
    backend = Backend.read(workers, progress, executor).threaded_if(False)
    # X goes to the model unread, since a pipeline may take text or categories.
    X = read_sparse(X) if is_sparse(X) else X
    row_labels, n = Rows("X", labels_of(X)), X.shape[0] if hasattr(X, "shape") else len(X)
    labels, codes = read_labels("y", row_labels.align("y", y), n, "row of X")
    weights = read_weights(sample_weight, row_labels, n)
    classes = np.array(model.classes_) if cv is None else labels
    truth = _positions(labels, classes)[codes]
    own: int | slice = slice(None) if len(classes) > 2 else 1
    own = own if positive is None else int(_positions([positive], classes)[0])
    if cv is None:
        predicted, scores = _predict(model, X, classes)
    else:
        if groups is not None:
            groups = read_labels("groups", row_labels.align("groups", groups), n, "row of X")[1]
        splits = list(_splits(cv, X, codes, groups, np.ones(n) if weights is None else weights))
        weighted = [] if weights is None else _weight_parameters(model)
        predicted, scores = _cross_predict(model, X, labels[codes], classes, splits, weighted, backend)
        rows, weights = map(np.concatenate, zip(*(test for _, test in splits), strict=True))
        truth = truth[rows]
    return _summarise(classes, own, truth, predicted, scores, weights)


def _cross_predict(
    model: Any,
    X: Any,
    y: NDArray[Any],
    classes: NDArray[Any],
    splits: list[tuple[Part, Part]],
    weight_parameters: list[str],
    backend: Backend,
) -> list[NDArray[Any]]:
    """The predicted classes and the scores of each fold's held-out rows, end to end."""
    config, folds = get_config(), list[Any]([None] * len(splits))

    def run(tasks: range, split: tuple[Part, Part], worker: Worker) -> Block:
        train, test = split
        with config_context(**config):  # scikit-learn keeps its settings for each thread.
            weights = dict.fromkeys(weight_parameters, train.weights)
            fitted = clone(model).fit(_rows(X, train.rows), y[train.rows], **weights)
            predicted, scores = _predict(fitted, _rows(X, test.rows), classes)
        return [np.mean(classes[predicted] == y[test.rows])], (predicted, scores)

    def keep(tasks: range, block: Block) -> None:
        folds[tasks.start] = block[1]

    job = Job(len(splits), "folds", run, keep, lambda tasks: splits[tasks.start], ("accuracy",), most=1, brief=True)
    job.input_bytes = 16 * len(y)
    backend.run(job)
    return [np.concatenate(arrays) for arrays in zip(*folds, strict=True)]


def _splits(cv: Any, X: Any, codes: NDArray[np.intp], groups: Any, weights: Floats) -> Iterator[tuple[Part, Part]]:
    """The rows to fit and the rows to hold out in each fold, with their weights there."""
    if isinstance(cv, numbers.Integral) and np.any(weights != 1.0):
        for held in _stratified_weights(codes, weights, check_count("cv", cv, least=2)):
            train, test = (Part(np.flatnonzero(own), own[own > 0.0]) for own in (weights - held, held))
            yield train, test
    else:
        for split in check_cv(cv, codes, classifier=True).split(X, codes, groups):
            train, test = (Part(np.arange(len(codes))[rows], weights[rows]) for rows in split)
            yield train, test


def _stratified_weights(codes: NDArray[np.intp], weights: Floats, count: int) -> Floats:
    """How much of each row's weight each of ``count`` folds holds out, as if the rows were repeated.

    Each class's observations are cut into consecutive stretches, so only a row that lies across a cut is shared.
    """
    held, dealt, are_whole = np.zeros((count, len(codes))), 0.0, np.all(weights % 1.0 == 0.0)
    for code in dict.fromkeys(codes[weights > 0.0]):
        rows = np.flatnonzero(codes == code)
        ends = np.cumsum(weights[rows])
        sizes = np.full(count, ends[-1] / count)
        if are_whole:  # The observations that are left over go to the folds in turn, class after class.
            sizes = ends[-1] // count + ((np.arange(count) - dealt) % count < ends[-1] % count)
        cuts = np.r_[0.0, np.cumsum(sizes)[:-1], np.inf]
        reached = np.clip(cuts[:, None] - np.r_[0.0, ends[:-1]], 0.0, weights[rows])
        held[:, rows], dealt = np.diff(reached, axis=0), dealt + ends[-1]
    if not held.any(axis=1).all():
        raise ValueError(f"cv asks for {count} folds, but sample_weight counts fewer observations")
    return held


def _rows(X: Any, rows: Any) -> Any:
    if is_pandas(X):
        return X.iloc[rows]
    if isinstance(X, list | tuple):  # Which may hold masked rows, or text.
        return [X[i] for i in np.arange(len(X))[rows]]
    return X.take(rows) if hasattr(X, "column_names") else X[rows]


def _weight_parameters(model: Any) -> list[str]:
    """The options of ``fit`` that carry the weights: in a pipeline, to the classifier and each step that takes them."""
    if not isinstance(model, Pipeline) or get_config()["enable_metadata_routing"]:
        return ["sample_weight"]
    *first, last = model.steps
    steps = [(name, step) for name, step in first if has_fit_parameter(step, "sample_weight")]
    return [f"{name}__{parameter}" for name, step in [*steps, last] for parameter in _weight_parameters(step)]


def _positions(labels: Any, classes: NDArray[Any]) -> NDArray[np.intp]:
    position = {label: k for k, label in enumerate(classes)}
    for label in (label for label in labels if label not in position):
        raise ValueError(f"{np.asarray(label).tolist()!r} is not one of the model's classes, {classes.tolist()}")
    return np.array([position[label] for label in labels], np.intp)


def _predict(model: Any, X: Any, classes: NDArray[Any]) -> tuple[NDArray[np.intp], Floats]:
    """The position of each predicted class, and a column of scores for each: probabilities if the model has them."""
    if not np.array_equal(model.classes_, classes):
        raise ValueError("a fold lacks one of the classes: use a stratified splitter, or fewer folds")
    scores = model.predict_proba(X) if hasattr(model, "predict_proba") else model.decision_function(X)
    scores = np.clip(scores, -1e300, 1e300)  # A class that had no weight scores minus infinity.
    labels, codes = read_labels("the predictions", model.predict(X), len(scores), "row of X")
    return _positions(labels, classes)[codes], np.c_[-scores, scores] if scores.ndim == 1 else scores


def _summarise(
    classes: NDArray[Any],
    own: int | slice,
    truth: NDArray[np.intp],
    predicted: NDArray[np.intp],
    scores: Floats,
    weights: Floats | None,
) -> Evaluation:
    """The figures for the ``own`` class or classes, from the position of each row's true and predicted class."""
    count = len(classes)
    confusion = np.bincount(truth * count + predicted, weights, count * count).reshape(count, count)
    if np.all(confusion % 1 == 0) and confusion.sum() < 2**53:
        confusion = confusion.astype(np.int64)
    hits, said, actual, total = confusion.diagonal(), confusion.sum(axis=0), confusion.sum(axis=1), confusion.sum()
    if not actual.all():
        raise ValueError("y must hold every class, with some weight, or there is no ROC curve")
    curves = [
        metrics.roc_curve(truth == k, scores[:, k], sample_weight=weights, drop_intermediate=False)
        for k in range(count)
    ]
    with np.errstate(invalid="ignore"):
        figures = [hits / said, hits / actual, 1.0 - (said - hits) / (total - actual)]
    figures.append(np.array([metrics.auc(false, true) for false, true, _ in curves]))
    figures.append(np.array([limits[1 + np.hypot(false, 1.0 - true)[1:].argmin()] for false, true, limits in curves]))
    frozen(classes, confusion, *figures)
    precision, sensitivity, specificity, auc, knee = (figure[own] for figure in figures)
    accuracy = hits.sum() / total
    return Evaluation(
        classes, classes[own], confusion, accuracy, precision, sensitivity, specificity, auc, knee, curves[own]
    )
