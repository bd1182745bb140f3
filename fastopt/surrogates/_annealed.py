"""A curve found by annealing, one bump or ramp at a time."""

from typing import Any, Self

import numpy as np

from .._compile.bind.objective import Floats
from .._report import quietly
from ..optimize import anneal
from ._curve import FreeCurve, place


def _feature(count: int, u: Floats, i: int) -> float:
    """At knot i, the bump or ramp that ``u`` chooses: of any width, and of a height from 1e-5 to 1."""
    z = (i - (count - 1) * (1.2 * u[0] - 0.1)) / (1.0 + 2.0 * count * u[1] ** 3)
    if u[3] < 0.1:
        return 0.5 + 0.5 * z / (1.0 + z * z) ** 0.5
    return max(1.0 - z * z, 0.0) ** 3 if u[3] < 0.98 else z


def _height(u: Floats) -> float:
    return np.copysign(1e-5 ** abs(2.0 * u[2] - 1.0), u[2] - 0.5)


def _move(curve: Floats, u: Floats, bands: Floats) -> None:
    height = _height(u)
    for i in range(len(curve)):
        curve[i] += height * _feature(len(curve), u, i)


def _energy(curve: Floats, bands: Floats) -> float:
    """f' A f - 2 b' f. The rows of ``bands`` are A's diagonal and the two below it, and b."""
    total, count = 0.0, len(curve)
    for i in range(count):
        below = bands[1, i] * curve[(i + 1) % count] + bands[2, i] * curve[(i + 2) % count]
        total += curve[i] * (bands[0, i] * curve[i] + 2.0 * (below - bands[3, i]))
    return total


class AnnealedCurve(FreeCurve):
    """Minimises the mean squared error plus ``smoothing`` times the integral of the squared second derivative.

    x is scaled to [0, 1] for that. A neighbour is the curve plus a small bump or ramp. By default the corrected AIC
    chooses the smoothing. ``fit`` sets ``smoothing_``, the degrees of freedom ``df_``, and ``search_``.
    """

    _decades = 0.25

    def __init__(
        self, smoothing: float | None = None, *, n_knots: int = 50, max_evals: int | None = None, random_state: Any = 0
    ) -> None:
        self.smoothing, self.n_knots, self.max_evals, self.random_state = smoothing, n_knots, max_evals, random_state

    def fit(self, X: Any, y: Any) -> Self:
        x, y, smoothings = self._read_curve(self._read_rows(X, y, None), 500)
        (segments, shares), count, n = place(x, len(self.knots_)), len(self.knots_), len(y)
        middle, unit = y.mean(), np.ptp(y) or 1.0
        y, gram, pulls = (y - middle) / unit, 1e-12 * np.eye(count), np.zeros(count)
        for i, own in enumerate((1.0 - shares, shares)):
            np.add.at(pulls, segments + i, own * y / n)
            for j, other in enumerate((1.0 - shares, shares)):
                np.add.at(gram, (segments + i, segments + j), own * other / n)
        bends = np.diff(np.eye(count), 2, axis=0)
        roughness = bends.T @ bends * (count - 1) ** 3

        def criterion(smoothing: float) -> tuple[float, float, float]:
            """Hurvich, Simonoff and Tsai's (1998), at the energy's least value, which a linear solve gives."""
            solved = np.linalg.lstsq(gram + smoothing * roughness, np.c_[gram, pulls], 1e-15)[0]
            freedom, error = solved.trace(), np.mean((y - np.interp(x, np.linspace(0, 1, count), solved[:, -1])) ** 2)
            score = np.log(error + 1e-20) + 2.0 * (freedom + 1.0) / (n - freedom - 2.0) if n > freedom + 2.0 else np.inf
            return score, smoothing, freedom

        _, self.smoothing_, self.df_ = min(map(criterion, smoothings), key=lambda found: found[0])
        matrix = gram + self.smoothing_ * roughness
        bands = np.array([*(np.pad(matrix.diagonal(-k), (0, k)) for k in range(3)), pulls])
        options: Any = dict(
            x0=np.zeros(count), move=_move, args=(bands,), chains=2, temperature=1e-3, seed=self.random_state
        )
        with quietly():  # A continuous state goes on improving, by less and less.
            self.search_ = anneal(
                _energy, max_evals=self.max_evals or 4000 * count, cooling=lambda share: 1e-10**share, **options
            )
        self.values_ = middle + unit * self.search_.x
        return self
