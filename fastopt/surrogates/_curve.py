"""What the free-form curves share: one input, and values at even knots."""

from typing import Any

import numpy as np

from .._checks import check_count, check_number
from .._compile.bind.objective import Floats
from ..linear._inputs import Data
from ._base import ScaledRegressor


class FreeCurve(ScaledRegressor):
    """Straight between ``knots_``, where it has ``values_``, and level beyond them."""

    _most_columns = 1

    def predict(self, X: Any) -> Floats:
        return np.interp(self._read_new(X)[:, 0], self.knots_, self.values_)

    def _read_curve(self, data: Data, most: int) -> tuple[Floats, Floats, list[float]]:
        """x in [0, 1], y, and the smoothings to choose from, the smoothest first."""
        scaled, y = self._keep(data)
        self.knots_ = self._origin[0] + np.linspace(
            0.0, self._spans[0], check_count("n_knots", self.n_knots, least=3, most=most)
        )
        given = self.smoothing is not None
        return (
            scaled[:, 0],
            y,
            [check_number("smoothing", self.smoothing, above=0.0)]
            if given
            else (0.1 ** np.arange(1, 11, self._decades)).tolist(),
        )


def place(x: Floats, knots: int) -> tuple[Any, Floats]:
    """The segment that each x lies in, and how far along it."""
    segments = np.minimum((x * (knots - 1)).astype(np.intp), knots - 2)
    return segments, x * (knots - 1) - segments
