"""A regression's data and options, checked once, so that folds and subsamples need no more checks."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .._checks import as_floats, check_choice, check_count, check_finite, check_flag, check_number
from .._inputs.labels import Rows
from ._matrix import Matrix, Names, read_matrix
from ._vectors import in_order_of, read_labels, read_non_negative, read_numbers, read_weights

Response = Literal["number", "numbers", "label"]  # What y holds for each row.


@dataclass(frozen=True)
class Data:
    """Its arrays are the caller's own wherever possible, so they are only read, and no result keeps them.

    With ``classes``, ``y`` has each row's position among them. ``row_labels`` matches further arguments to the rows.
    """

    X: Any
    y: NDArray[Any]
    weights: NDArray[np.float64] | None
    names: Names | None
    classes: NDArray[Any] | None
    row_labels: Rows

    @property
    def matrix(self) -> Matrix:
        return Matrix(self.X, self.row_labels.labels, self.names)

    @property
    def n_observations(self) -> float:
        return len(self.y) if self.weights is None else count_observations(self.weights)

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
        return replace(self, X=self.X[rows], y=self.y[rows], weights=self.weights[rows], row_labels=Rows("X", None))

    def check_finite(self) -> None:
        """For callers that do not standardise X, which finds the same at no cost."""
        check_finite_columns(self.X, self.names)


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


def check_finite_columns(X: Any, names: Names | None) -> None:
    with np.errstate(all="ignore"):
        for j in np.flatnonzero(~np.isfinite(X.T @ np.full(X.shape[0], 1e-20)))[:1]:
            refuse_column(int(j), names)


def refuse_column(j: int, names: Names | None) -> None:
    raise ValueError(f"X must be finite, but column {names[j] if names else j!r} holds NaN or infinity")


def count_observations(weights: NDArray[np.float64]) -> float:
    """How many observations the rows stand for. Weights scaled to a small sum do not make them fewer than the rows."""
    return max(float(weights.sum()), float(np.count_nonzero(weights)))


def read_data(matrix: Matrix, y: Any, sample_weight: Any, response: Response) -> Data:
    """The responses and weights of the rows of X, matched to them by label."""
    if y is None:
        raise ValueError("the fit requires y to be passed, but the target y is None")
    n, classes = matrix.values.shape[0], None
    row_labels = Rows("X", matrix.index)
    y = row_labels.align("y", y)
    if response == "label":
        classes, y = read_labels("y", y, n, "row of X")
    elif (y := as_floats("y", y)).ndim == 2 and response == "numbers" and len(y) == n and y.size:
        check_finite("y", y)
    else:
        y = read_numbers("y", y, n, "row of X")
    return Data(matrix.values, y, read_weights(sample_weight, row_labels, n), matrix.names, classes, row_labels)


def read_problem(
    caller: str, X: Any, y: Any, /, *, family: str = "gaussian", sample_weight: Any = None, **options: Any
) -> tuple[Data, Options]:
    """The arguments of ``lasso_path``, which the other functions on paths share. ``caller`` names the user's."""
    for name in sorted(options.keys() - (read_options.__kwdefaults__ or {}).keys()):
        raise TypeError(f"{caller}() got an unexpected keyword argument {name!r}")
    matrix = read_matrix(X, y=y)
    binomial = check_choice("family", family, ("gaussian", "binomial")) == "binomial"
    data = read_data(matrix, y, sample_weight, "label" if binomial else "number")
    if data.classes is not None and len(data.classes) != 2:
        raise ValueError(f"y must have two classes for the binomial family, but has {len(data.classes):,}")
    return by_columns(data), read_options(data, binomial, **options)


def by_columns(data: Data) -> Data:
    """As the path solver takes it: a sparse X stored by columns, and the classes as 0.0 and 1.0."""
    return replace(data, X=data.X.tocsc() if data.sparse else data.X, y=data.y.astype(float, copy=False))


def read_options(
    data: Data,
    binomial: bool,
    /,
    *,
    l1_ratio: float = 1.0,
    standardize: bool = True,
    fit_intercept: bool = True,
    penalty_factor: Any = None,
    groups: Any = None,
    tol: float = 1e-7,
    max_iter: int = 10_000,
) -> Options:
    if not 0.0 <= check_number("l1_ratio", l1_ratio) <= 1.0:
        raise ValueError(f"l1_ratio must be between 0 and 1, not {l1_ratio}")
    return Options(
        binomial,
        float(l1_ratio),
        check_flag("standardize", standardize),
        check_flag("fit_intercept", fit_intercept),
        *_read_groups(groups, penalty_factor, data.names, data.X.shape[1]),
        check_number("tol", tol, above=0.0),
        check_count("max_iter", max_iter),
    )


def _read_groups(
    groups: Any, penalty_factor: Any, names: Names | None, p: int
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The ``factors``, ``order`` and ``group_starts`` of the options."""
    factors, columns = np.ones(p), Rows("the columns of X", names)
    if penalty_factor is not None:
        given = in_order_of("penalty_factor", penalty_factor, columns, p, lambda: 1.0)
        factors = read_non_negative("penalty_factor", given, p, "column of X")
    if groups is None:
        return factors, np.arange(p), np.arange(p + 1)
    # A column that a mapping leaves out gets a label unlike any other, and so a group of its own.
    given = in_order_of("groups", groups, columns, p, object)
    labels, codes = read_labels("groups", given, p, "column of X")
    order, starts = np.argsort(codes, kind="stable"), np.concatenate([[0], np.cumsum(np.bincount(codes))])
    shared = factors[order[starts[:-1]]]
    for j in np.flatnonzero(shared[codes] != factors)[:1]:
        raise ValueError(f"penalty_factor must be the same within a group, but differs in group {labels[codes[j]]}")
    return shared, order, starts
