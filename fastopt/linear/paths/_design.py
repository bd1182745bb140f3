"""The solver's one copy of X: standardised columns, or for tall data their triangular factor."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._compile.cache import load
from ..._kernels.lasso.columns import NORM, standardise
from ..._run.blocks import in_background_if_long
from .._inputs import Data

_NO_ROWS = np.zeros(0, np.int32)
_CHUNK = 1 << 17  # Values copied at a time, so that they are still in the cache when they are standardised.


class Design(NamedTuple):
    """Columns as ``_kernels.lasso.columns`` takes them. An intercept that needs a column has the last one."""

    values: NDArray[np.float64]
    rows: NDArray[np.int32]
    starts: NDArray[np.int64]
    y: NDArray[np.float64]
    table: NDArray[np.float64]  # The mean taken out, standard deviation and norm of each column.
    sparse: bool = False


def dense_design(
    X: NDArray[Any],
    rows: Any,
    order: Any,
    y: NDArray[np.float64],
    weights: NDArray[np.float64],
    centre: bool,
    binomial: bool,
) -> Design:
    n, p = len(y), X.shape[1]
    values = np.empty((p + (binomial and centre), n))
    values[p:] = 1.0
    design = Design(values.ravel(), _NO_ROWS, np.arange(len(values) + 1) * n, y, np.empty((3, p)))
    scratch, width = _scratch(weights), max(_CHUNK // n, 16)
    for first in range(0, p, width):
        last = min(first + width, p)
        for top in range(0, n, _CHUNK // 16):
            some = slice(top, top + _CHUNK // 16)
            values[first:last, some] = _part(
                X, rows, some, slice(first, last) if order is None else order[first:last]
            ).T
        load(standardise)(*design[:3], weights, centre, not binomial, design.table, scratch, first, last)
    return design


def sparse_design(
    X: Any, rows: Any, order: Any, y: NDArray[np.float64], weights: NDArray[np.float64], centre: bool, binomial: bool
) -> Design:
    """Columns that are mostly zero stay uncentred, beside an intercept column; their means are too small to harm."""
    X = X if order is None else X[:, order]
    X = X if rows is None else X[rows]
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    n, p = X.shape
    counts = np.diff(X.indptr)
    filled = np.flatnonzero(counts > n // 2)
    counts[filled] = n
    starts = np.concatenate([[0], np.cumsum(np.append(counts, n) if centre else counts, dtype=np.int64)])
    values, indices = np.zeros(starts[-1]), np.empty(starts[-1], np.int32)
    for first, last in zip([0, *(filled + 1)], [*filled, p], strict=True):
        source, target = slice(X.indptr[first], X.indptr[last]), slice(starts[first], starts[last])
        values[target], indices[target] = X.data[source], X.indices[source]
        if last < p:
            source = slice(X.indptr[last], X.indptr[last + 1])
            values[starts[last] + X.indices[source]] = X.data[source]
        if last < len(starts) - 1:
            indices[starts[last] : starts[last + 1]] = np.arange(n)
    if centre:
        values[starts[p] :] = 1.0 if binomial else np.sqrt(weights)
    design = Design(values, indices, starts, y, np.empty((3, p)), sparse=True)
    load(standardise)(*design[:3], weights, centre, not binomial, design.table, _scratch(weights), 0, p)
    return design


@in_background_if_long(lambda data, *_: data.X.size * data.X.shape[1])
def tall_design(
    data: Data, rows: Any, order: Any, y: NDArray[np.float64], weights: NDArray[np.float64], centre: bool
) -> Design | None:
    """A least-squares problem with p + 1 rows and the same objective: the Cholesky factor of the Gram matrix.

    None if the Gram matrix would lose digits that matter, to near-dependent columns or to overflow.
    """
    X, p = data.X, data.X.shape[1]
    roots = np.sqrt(weights)
    with np.errstate(all="ignore"):
        gram = None
        if rows is None and data.weights is None and X.dtype == np.float64 and (X.flags.forc and X.flags.aligned):
            gram, origin, pair = (X.T @ X) / len(y), np.zeros(p), np.array([weights, y * roots])
            means, pulls = pair @ X if X.flags.c_contiguous else (row @ X for row in pair)  # Whichever is quicker.
        if gram is None or not np.all(means**2 <= 0.999 * gram.diagonal()):
            # Centred a chunk at a time, on an origin within a few deviations of the mean.
            origin = _part(X, rows, slice(None, None, max(len(y) // 256, 1)), slice(None)).mean(axis=0, dtype=float)
            gram, means, pulls = np.zeros((p, p)), np.zeros(p), np.zeros(p)
            height = max(_CHUNK // (2 * p), min(p, 1024), 256)
            for top in range(0, len(y), height):
                some = slice(top, top + height)
                chunk = _part(X, rows, some, slice(None)) - origin
                chunk *= roots[some, None]
                gram += chunk.T @ chunk
                means += roots[some] @ chunk
                pulls += y[some] @ chunk
        squares = gram.diagonal().copy()
        gram -= np.outer(means, means)
        variances, total = gram.diagonal().copy(), float(y @ roots)
        pulls -= means * total
        means += origin
        varies = variances > (4e-16 * means) ** 2 + 1e-14 * squares
        if not np.all(
            (squares < 1e200) & np.where(varies, variances > 1e-4 * squares + 1e-200, squares <= (1e-15 * means) ** 2)
        ):
            return None
        if not centre:
            gram, pulls = gram + np.outer(means, means), pulls + means * total
        table = np.array(
            [means * centre, np.sqrt(variances * varies), np.sqrt(gram.diagonal() * (varies | (not centre)))]
        )
        if order is not None:
            gram, pulls, table = gram[np.ix_(order, order)], pulls[order], table.take(order, axis=1)
        live = table[NORM] > 0.0
        units = np.where(live, 1.0 / table[NORM], 0.0)
        gram *= np.outer(units, units)
    np.fill_diagonal(gram, 1.0)
    # With the response as a last column, whose generous diagonal entry cannot make the factorisation fail.
    gram = np.pad(gram, (0, 1))
    gram[p, :p], gram[p, p] = pulls * units, 2.0 * (y @ y) + 1e-300
    try:
        lower = np.linalg.cholesky(gram)  # NumPy's, since waking SciPy's BLAS threads too makes both crawl.
    except np.linalg.LinAlgError:
        return None
    lower, rotated = lower[:p, :p], lower[p, :p]
    if lower.diagonal().min() < 1e-4:
        return None
    rest = math.sqrt(max(y @ y - rotated @ rotated, 0.0))
    lower[~live, ~live] = 0.0
    # Each column ends at its diagonal, rounded up to whole vectors.
    lengths = np.minimum((np.arange(p) | 15) + 1, p)
    values = lower[np.arange(p) < lengths[:, None]]
    return Design(values, _NO_ROWS, np.concatenate([[0], np.cumsum(lengths)]), np.append(rotated, rest), table)


def _part(X: NDArray[Any], rows: Any, some: slice, columns: Any) -> NDArray[Any]:
    if rows is None:
        return X[some, columns]
    return X[rows[some], columns] if isinstance(columns, slice) else X[np.ix_(rows[some], columns)]


def _scratch(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    scratch = np.empty((3, len(weights)))
    np.sqrt(weights, out=scratch[1])
    return scratch
