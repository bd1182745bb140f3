"""A regression's data and options, checked once, so that folds and subsamples need no more checks."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import as_floats, check_choice, check_count, check_finite, check_flag, check_number

MAX_COLUMNS = 10**8
MAX_ROWS = 2**31 - 1


@dataclass(frozen=True)
class Data:
    """``X`` is the caller's own array or sparse matrix wherever possible, and is only read."""

    X: Any
    y: NDArray[np.float64]
    weights: NDArray[np.float64] | None
    names: tuple[Any, ...] | None
    classes: NDArray[Any] | None

    @property
    def sparse(self) -> bool:
        return not isinstance(self.X, np.ndarray)

    @property
    def mean_weight(self) -> float:
        return 1.0 if self.weights is None else float(self.weights.mean())

    @property
    def relative_weights(self) -> NDArray[np.float64] | None:
        return None if self.weights is None else self.weights / self.mean_weight

    def without_idle_rows(self) -> Data:
        if self.weights is None or self.weights.all():
            return self
        rows = np.flatnonzero(self.weights)
        return replace(self, X=self.X[rows], y=self.y[rows], weights=self.weights[rows])

    def check_finite(self) -> None:
        """For callers that do not standardise X, which finds the same at no cost."""
        with np.errstate(all="ignore"):
            for j in np.flatnonzero(~np.isfinite(self.X.T @ np.full(len(self.y), 1e-20)))[:1]:
                self.refuse_column(int(j))

    def refuse_column(self, j: int) -> None:
        raise ValueError(f"X must be finite, but column {self.names[j] if self.names else j!r} holds NaN or infinity")


@dataclass(frozen=True)
class Options:
    """Columns are solved in ``order``, which puts the members of each group together from ``group_starts`` on."""

    binomial: bool
    l1_ratio: float
    standardize: bool
    fit_intercept: bool
    factors: NDArray[np.float64]  # For each group.
    order: NDArray[np.int64]
    group_starts: NDArray[np.int64]
    tol: float
    max_iter: int

    @property
    def grouped(self) -> bool:
        return len(self.factors) < len(self.order)


def read_matrix(X: Any) -> tuple[Any, tuple[Any, ...] | None]:
    """A 2-D array of any real type, or a CSC matrix; and a data frame's column names."""
    names = tuple(X.columns) if hasattr(X, "columns") else None
    if names and all(getattr(kind, "fill_value", None) == 0 for kind in getattr(X, "dtypes", [None])):
        X = X.sparse.to_coo()
    if hasattr(X, "tocsc"):
        if X.ndim == 2:
            X = X.tocsc()
        if X.dtype.kind not in "fiub":
            raise TypeError(f"X must be numeric and real, not {X.dtype}")
    else:
        if names is not None and hasattr(X, "dtypes"):
            for name, kind in zip(names, X.dtypes, strict=True):
                if getattr(kind, "kind", "f") not in "fiub":
                    as_floats(f"X[{name!r}]", X[name])
        X = np.asarray(X) if names is not None else X
        if type(X) is not np.ndarray or X.dtype.kind not in "fiub":
            X = as_floats("X", X)
    if X.ndim != 2 or not all(X.shape):
        raise ValueError(f"X must be 2-D and not empty, with a row for each observation, but has shape {X.shape}")
    if X.shape[0] > MAX_ROWS or X.shape[1] > MAX_COLUMNS:
        raise ValueError(f"X has shape {X.shape}, and the limit is {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns")
    return X, names


def read_problem(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 1.0,
    family: str = "gaussian",
    standardize: bool = True,
    fit_intercept: bool = True,
    penalty_factor: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    tol: float = 1e-7,
    max_iter: int = 10_000,
) -> tuple[Data, Options]:
    X, names = read_matrix(X)
    n, p = X.shape
    binomial = check_choice("family", family, ("gaussian", "binomial")) == "binomial"
    if not 0.0 <= check_number("l1_ratio", l1_ratio) <= 1.0:
        raise ValueError(f"l1_ratio must be between 0 and 1, not {l1_ratio}")
    classes = None
    if binomial:
        classes, y = _two_classes(y)
    y = _vector("y", y, n, "row")
    weights = read_weights(sample_weight, n)
    options = Options(
        binomial,
        float(l1_ratio),
        check_flag("standardize", standardize),
        check_flag("fit_intercept", fit_intercept),
        *_read_groups(groups, penalty_factor, p),
        check_number("tol", tol, above=0.0),
        check_count("max_iter", max_iter),
    )
    return Data(X, y, weights, names, classes), options


def read_weights(sample_weight: Any, n: int) -> NDArray[np.float64] | None:
    weights = None if sample_weight is None else _non_negative("sample_weight", sample_weight, n, "row")
    if weights is not None and not weights.any():
        raise ValueError("sample_weight is all zero: at least one weight must be non-zero")
    return weights


def _vector(name: str, values: Any, length: int, of: str) -> NDArray[np.float64]:
    vector = as_floats(name, values)
    if vector.shape not in ((length,), (length, 1)):
        raise ValueError(f"{name} must have one value for each {of} of X, {length:,}, but has shape {vector.shape}")
    check_finite(name, vector)
    return vector.ravel()


def _non_negative(name: str, values: Any, length: int, of: str) -> NDArray[np.float64]:
    vector = _vector(name, values, length, of)
    if vector.min() < 0.0:
        raise ValueError(f"{name} must not be negative, but {name}[{vector.argmin()}] is {vector.min()}")
    return vector


def _two_classes(y: Any) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    labels = np.asarray(y)
    try:
        complete = not np.ma.is_masked(y) and bool(np.all(labels == labels))
        classes = np.unique(labels)
    except TypeError:
        complete = False
    if not complete:
        raise ValueError("y must not have missing labels")
    if len(classes) != 2:
        raise ValueError(f"y must have two classes for the binomial family, but has {len(classes):,}")
    return classes, labels == classes[1]


def _read_groups(groups: Any, penalty_factor: Any, p: int) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    factors = np.ones(p) if penalty_factor is None else _non_negative("penalty_factor", penalty_factor, p, "column")
    if groups is None:
        return factors, np.arange(p), np.arange(p + 1)
    labels = np.asarray(groups)
    if labels.shape != (p,) or np.any(labels != labels):
        raise ValueError(f"groups must have a label for each column of X, {p:,}, but has shape {labels.shape} or NaN")
    _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    order, starts = np.argsort(codes, kind="stable"), np.concatenate([[0], np.cumsum(sizes)])
    shared = factors[order[starts[:-1]]]
    for j in np.flatnonzero(shared[codes] != factors)[:1]:
        raise ValueError(f"penalty_factor must be the same within a group, but differs in group {labels[j]}")
    return shared, order, starts
