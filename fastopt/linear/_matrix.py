"""The one reader of X, for fits and predictions alike."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import as_floats
from .._inputs.labels import align, is_pandas, is_xarray, labels_of, positions

MAX_COLUMNS = 10**8
MAX_ROWS = 2**31 - 1

Names = tuple[Hashable, ...]


@dataclass(frozen=True)
class Matrix:
    """X as it has been read. Every call takes one in place of X, and does not read it again."""

    values: Any  # A 2-D array of any real type, or a CSC or CSR matrix. It may be the caller's own.
    index: Any = None  # The rows' labels, if they have any.
    names: Names | None = None


def read_matrix(X: Any, *, y: Any = None, fitted: Names | None = None, categorical: bool = False) -> Matrix:
    """X with a row for each observation, and with the ``fitted`` columns in their order if it names its own.

    ``y`` only says which dimension of an xarray holds the rows. ``categorical`` says that the caller takes every
    number as the label of a category, so that a categorical column is welcome.
    """
    if isinstance(X, Matrix):
        return X
    if type(X) is np.ndarray and X.dtype.kind in "fiub":  # Looking for labels would take longer than a prediction.
        _check_shape(X.shape)
        return Matrix(X)
    if is_xarray(X) and X.ndim == 2 and _is_transposed(X, y, fitted):
        X = X.transpose()
    names = _column_names(X)
    if names != fitted and (order := positions("X", names, "the fitted columns", fitted)) is not None:
        X, names = _take_columns(X, order.tolist()), fitted
    index = labels_of(X)
    if is_pandas(X) and X.ndim == 2:
        X = _frame_values(X, categorical)
    elif is_xarray(X):
        X = X.to_numpy()
    elif names and isinstance(X, list | tuple):  # Each row has its own labels, in its own order.
        X = [align("a row of X", row, "the first row", names) for row in X]
    elif names:
        X = _stacked(((name, X[name]) for name in names), categorical)
    if not is_sparse(X) and (type(X) is not np.ndarray or X.dtype.kind not in "fiub"):
        X = as_floats("X", X)
    _check_shape(X.shape)
    return Matrix(read_sparse(X) if is_sparse(X) else X, index, names)


def is_sparse(X: object) -> bool:
    """Whether it is a SciPy sparse matrix or array."""
    return hasattr(X, "tocsc")


def read_sparse(X: Any) -> Any:
    """X as a CSC or CSR matrix whose every index is in range.

    SciPy lets its arrays be set to anything, and its conversions write through them unchecked, as our kernels do.
    Each format is therefore checked before it is converted.
    """
    from scipy import sparse

    if X.dtype.kind not in "fiub":
        raise TypeError(f"X must be numeric and real, not {X.dtype}")
    try:
        if X.format == "coo":  # The constructors of these two formats check their arrays.
            X = sparse.coo_array((X.data, X.coords), shape=X.shape)
        elif X.format == "dia":
            X = sparse.dia_array((X.data, X.offsets), shape=X.shape)
        elif X.format == "lil":
            if len(X.rows) != X.shape[0] or list(map(len, X.rows)) != list(map(len, X.data)):
                raise ValueError("its lists of columns and of values differ in length")
        elif X.format == "bsr":
            _check_compressed(X, X.shape[0] // X.blocksize[0], X.shape[1] // X.blocksize[1])
        X = X if X.format == "csc" else X.tocsr()
        _check_compressed(X, *(X.shape[::-1] if X.format == "csc" else X.shape))
        # A new object around the same arrays forgets what the old one remembered of their order.
        return (sparse.csc_array if X.format == "csc" else sparse.csr_array)((X.data, X.indices, X.indptr), X.shape)
    except ValueError as error:
        raise ValueError(f"X is a malformed sparse matrix: {error}") from error


def _check_compressed(X: Any, lines: int, length: int) -> None:
    """Of a matrix stored as ``lines`` rows or columns of that ``length``. SciPy's own check changes the matrix."""
    starts, indices = X.indptr, X.indices
    if starts.dtype.kind != "i" or indices.dtype.kind != "i":
        raise ValueError("indptr and indices must be signed integers")
    if starts.shape != (lines + 1,) or starts[0] != 0 or np.any(starts[1:] < starts[:-1]):
        raise ValueError(f"indptr must have {lines + 1:,} entries, which start at 0 and never fall")
    if not starts[-1] <= len(indices) == len(X.data):
        raise ValueError("indices and data must have the same length, no less than the end of indptr")
    used = indices[: starts[-1]]
    if len(used) and not 0 <= used.min() <= used.max() < length:
        raise ValueError(f"its indices run from {used.min()} to {used.max()}, outside 0 to {length - 1}")


def _is_transposed(X: Any, y: Any, fitted: Names | None) -> bool:
    """Whether an xarray has its observations along its second dimension."""
    if is_xarray(y) and y.ndim:
        return y.dims[0] == X.dims[1]
    if fitted is None:
        return False
    first, second = (labels is not None and set(fitted) <= set(labels) for labels in (labels_of(X, 0), labels_of(X, 1)))
    return first and not second


def _column_names(X: Any) -> Names | None:
    """Arrow tables and Polars frames name their columns, though not their rows."""
    if is_pandas(X) or is_xarray(X):
        names = labels_of(X, 1)
    elif isinstance(X, list | tuple):
        names = labels_of(X[0]) if X else None
    else:
        names = X.column_names if hasattr(X, "column_names") else getattr(X, "columns", None)
    return None if names is None else tuple(names)


def _take_columns(X: Any, order: list[int]) -> Any:
    if is_pandas(X):
        return X.take(order, axis=1)
    if isinstance(X, list | tuple):
        return [X[0][order] if is_xarray(X[0]) else X[0].iloc[order], *X[1:]]  # The others follow the first row.
    return X.select(order) if hasattr(X, "column_names") else X[:, order]


def _frame_values(frame: Any, categorical: bool) -> Any:
    """Without a copy if the columns share a NumPy type, and sparse if they all are."""
    dtypes = set(frame.dtypes)
    if dtypes and all(getattr(dtype, "fill_value", None) == 0 for dtype in dtypes):
        return frame.sparse.to_coo()
    if any(dtype.kind not in "fiub" for dtype in dtypes):
        return _stacked(frame.items(), categorical)
    return frame.to_numpy() if len(dtypes) == 1 and isinstance(dtypes.pop(), np.dtype) else frame


def _stacked(columns: Iterable[tuple[Hashable, Any]], categorical: bool) -> NDArray[np.float64]:
    """Each column is read alone, so that its own type is checked and an error names it."""
    return np.array([as_floats(f"X[{name!r}]", np.asarray(own) if categorical else own) for name, own in columns]).T


def _check_shape(shape: tuple[int, ...]) -> None:
    """The errors hold the phrases that scikit-learn's checks of an estimator look for."""
    if len(shape) != 2:
        raise ValueError(f"X must be 2-D, but has shape {shape}. Reshape your data to a row for each observation")
    if not all(shape):
        lacking = "feature" if shape[0] else "sample"
        raise ValueError(f"X is empty: it has 0 {lacking}(s) (shape={shape}) while a minimum of 1 is required.")
    if shape[0] > MAX_ROWS or shape[1] > MAX_COLUMNS:
        raise ValueError(f"X has shape {shape}, and the limit is {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns")
