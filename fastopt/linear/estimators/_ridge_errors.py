"""Leave-one-out errors of ridge regression for many penalties, from one decomposition.

Golub, Heath and Wahba (1979), Technometrics 21(2): a row's held-out residual is its residual over 1 - leverage.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._run.blocks import in_background_if_long
from .._inputs import Data

MAX_RANK = 20_000
_ROWS_AT_A_TIME = 1024


@in_background_if_long(lambda data, *_, **__: max(data.X.shape) * min(data.X.shape) ** 2)
def leave_one_out_errors(data: Data, alphas: NDArray[np.float64], fit_intercept: bool) -> NDArray[np.float64]:
    """The mean weighted squared error for each alpha of ``||y - X w||^2 + alpha ||w||^2``."""
    n = len(data.y)
    if min(data.X.shape) > MAX_RANK:
        raise ValueError(f"leave-one-out needs at most {MAX_RANK:,} rows or at most as many columns: give cv")
    weights = np.ones(n) if data.weights is None else data.weights
    roots, shares = np.sqrt(weights), weights / weights.sum() * fit_intercept
    y = (data.y - shares @ data.y) * roots
    squares, basis, rotate = _left_singular(data, shares, roots, alphas.min())
    parts = [slice(first, first + _ROWS_AT_A_TIME) for first in range(0, n, _ROWS_AT_A_TIME)]
    rotated = rotate(y)
    with_ones = np.column_stack([np.ones(len(squares)), alphas / (squares[:, None] + alphas)])  # Then each damping.
    errors = np.zeros(len(alphas))
    for some in parts:
        rows = basis(some)
        # What lies outside the columns' span is kept apart, since for wide data it is zero and would cancel.
        outside = 1.0 - shares[some] - (leverages := rows * rows @ with_ones)[:, 0]
        spanned = outside < 1e-10
        fitted = rows @ (rotated[:, None] * with_ones)
        residuals = np.where(spanned, 0.0, y[some] - fitted[:, 0])[:, None] + fitted[:, 1:]
        errors += np.sum((residuals / (np.where(spanned, 0.0, outside)[:, None] + leverages[:, 1:])) ** 2, axis=0)
    return errors / n


def _left_singular(
    data: Data, shares: Any, roots: Any, alpha: float
) -> tuple[Any, Callable[[slice], Any], Callable[[Any], Any]]:
    """Squared singular values of the centred, weighted X, and functions of the left vectors.

    One gives their rows, and the other their products with a centred vector.
    """
    X, (n, p) = data.X, data.X.shape
    means = X.T @ shares  # What is still to be subtracted from the rows of ``scaled``.
    if data.sparse:
        scaled = X.multiply(roots[:, None]).tocsr()
        gram = (scaled @ scaled.T if n <= p else scaled.T @ scaled).toarray()
    else:
        scaled, means = X - means, np.zeros(p)
        if data.weights is not None:
            scaled *= roots[:, None]
        gram = scaled @ scaled.T if n <= p else scaled.T @ scaled
        if alpha < 1e-10 * gram.trace():  # The penalty is lost in the Gram matrix's rounding.
            left, singular, _ = np.linalg.svd(scaled, full_matrices=False)
            kept = singular > 1e-14 * singular[0]
            return singular[kept] ** 2, lambda some: left[some, kept], lambda y: y @ left[:, kept]
    if n <= p:
        mixed = np.outer(scaled @ means, roots)
        gram += (means @ means) * np.outer(roots, roots) - mixed - mixed.T
    else:
        gram -= (roots @ roots) * np.outer(means, means)
    squares, vectors = np.linalg.eigh(gram)
    kept = squares > 1e-14 * squares[-1]
    squares, vectors = squares[kept], vectors[:, kept]
    if n <= p:
        return squares, lambda some: vectors[some], lambda y: y @ vectors
    vectors /= np.sqrt(squares)

    def rows(some: slice) -> Any:
        return (
            scaled[some] @ vectors - np.outer(roots[some], means @ vectors) if data.sparse else scaled[some] @ vectors
        )

    return squares, rows, lambda y: (scaled.T @ y - (roots @ y) * means) @ vectors
