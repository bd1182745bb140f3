"""Orthonormal coordinates for the columns of X, so that their units and correlations cannot harm a solver."""

import functools

import numpy as np
from numpy.typing import NDArray

from ..._kernels.core.jit import EPSILON
from ..._run.blocks import in_background_if_long

Floats = NDArray[np.float64]
_WELL_CONDITIONED = 1e-3  # The least diagonal entry of the Cholesky factor that leaves enough digits.


invert = in_background_if_long(lambda matrix: len(matrix) ** 3)(np.linalg.inv)
multiply = in_background_if_long(lambda left, right: left.size * right.shape[1])(np.matmul)


class Basis:
    """``columns`` gives a row for each direction, with weighted mean square 1. Any intercept comes first.

    ``transform`` turns their coefficients into those of X less its ``means``: if several fit alike, the shortest.
    """

    @in_background_if_long(lambda self, X, *_, **__: X.size * min(X.shape))
    def __init__(self, X: Floats, weights: Floats | None, intercept: bool, penalised: bool = False) -> None:
        (n, p), self.intercept = X.shape, int(intercept)
        self.means = np.zeros(p) if not intercept else np.full(n, 1.0 / n) @ X if weights is None else weights @ X / n
        centred = X - self.means
        scaled = centred if weights is None else centred * np.sqrt(weights)[:, None]
        with np.errstate(all="ignore"):
            transform = self._by_cholesky(scaled) if n > p else None
        self._involved = np.zeros(p, bool)
        self.is_well_conditioned = transform is not None
        self.transform = self._by_rotations(scaled) if transform is None else transform
        if penalised and self.transform.size:  # A penalty that is all but diagonal loses no digits to odd units.
            self.transform = self.transform @ np.linalg.svd(self.transform, full_matrices=False)[2].T
        self.size, self.deficiency = self.intercept + self.transform.shape[1], p - self.transform.shape[1]
        self._centred = centred

    def _by_cholesky(self, scaled: Floats) -> Floats | None:
        gram = scaled.T @ scaled / len(scaled)
        norms = np.sqrt(gram.diagonal())
        if not np.all((norms > 1e-9 * np.abs(self.means) + 1e-140) & (norms < 1e140)):
            return None
        try:
            lower = np.linalg.cholesky(gram / norms / norms[:, None])
        except np.linalg.LinAlgError:
            return None
        inverse = np.linalg.inv(lower)
        return inverse.T / norms[:, None] if np.abs(inverse).max() < 1.0 / _WELL_CONDITIONED else None

    def _by_rotations(self, scaled: Floats) -> Floats:
        sizes = np.abs(scaled).max(axis=0)
        varies = sizes > 64.0 * EPSILON * np.abs(self.means) + 1e-300
        units = np.divide(1.0, sizes, out=np.zeros_like(sizes), where=varies)
        _, values, axes = np.linalg.svd(np.linalg.qr(scaled * units, mode="r"), full_matrices=False)
        # A large mean leaves its rounding in the centred column.
        noise = EPSILON * np.sqrt(len(scaled)) * (np.abs(axes) @ (np.abs(self.means) * units))
        kept = values > 4.0 * noise + 1e-13 * values[0]
        transform = units[:, None] * axes[kept].T * (np.sqrt(len(scaled)) / values[kept])
        if kept.sum() == varies.sum():
            return transform
        spanned = np.linalg.qr((sizes * varies)[:, None] * axes[kept].T)[0]
        self._involved = np.sum(axes[kept] ** 2, axis=0) < 1.0 - 1e-10
        return spanned @ (spanned.T @ transform)

    @in_background_if_long(lambda self, out, X=None: out.size * len(self.means))
    def columns(self, out: Floats, X: Floats | None = None) -> Floats:
        """Of the rows that it was made from, or of others."""
        out[: self.intercept] = 1.0
        np.matmul(self.transform.T, (self._centred if X is None else X - self.means).T, out=out[self.intercept :])
        return out

    @functools.cached_property
    def to_user(self) -> Floats:
        """The matrix that gives the intercept, and then the coefficients of X."""
        matrix = np.zeros((1 + len(self.means), self.size))
        matrix[0, : self.intercept], matrix[1:, self.intercept :] = 1.0, self.transform
        matrix[0] -= self.means @ matrix[1:]
        return matrix

    @property
    def unidentified(self) -> NDArray[np.bool_]:
        """For each column of X, whether the others or the intercept can stand in for it."""
        return self._involved | ~self.transform.any(axis=1)

    @in_background_if_long(lambda self, strength: self.transform.size * self.size)
    def ridge(self, strength: float) -> Floats:
        """The squared length of the coefficients of X, as a matrix."""
        penalty = np.zeros((self.size, self.size))
        if strength:
            penalty[self.intercept :, self.intercept :] = strength * (self.transform.T @ self.transform)
        return penalty
