"""What the surrogates share: scaled inputs, compiled predictions, and the reach of their data."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import ConvexHull, KDTree, QhullError
from sklearn.utils.validation import check_is_fitted

from .._checks import as_floats
from .._compile.bind.forms import Form
from .._compile.bind.objective import Floats, Prepared
from .._compile.bind.wrappers import counted_pass
from .._compile.cache import CompiledFunction
from .._compile.codegen.emit import Program, compile_program
from .._compile.codegen.hoisting import Layout, sample_sum
from .._compile.trace.graph import PARAMETERS, Graph
from .._inputs.labels import align
from .._kernels.core.pointers import padded
from .._run.backend import Backend
from ..linear._inputs import Data
from ..linear.estimators._base import Regressor
from ..optimize._jobs import worth_threads
from ..optimize.local._valleys import Valleys

_MOST_FOR_HULL = 4


class ScaledRegressor(Regressor):
    _most_columns = 200

    def _read(self, X: Any, y: Any) -> tuple[Floats, Floats]:
        """X scaled to [0, 1], in which a constant column is zero, and y."""
        return self._keep(self._read_rows(X, y, None))

    def _keep(self, data: Data) -> tuple[Floats, Floats]:
        self.X_, self.y_ = data.X.copy(), data.y.copy()
        self._origin, self._spans = self.X_.min(axis=0), np.ptp(self.X_, axis=0)
        varies = self._spans > 1e-14 * np.abs(self._origin)
        self._rates = np.divide(1.0, self._spans, out=np.zeros_like(self._spans), where=varies)
        return self._scaled(self.X_), self.y_

    def _scaled(self, X: Any) -> Floats:
        return (X - self._origin) * self._rates

    def outside(self, X: Any) -> NDArray[np.bool_]:
        """For each row, whether it lies beyond the data, or in a hole wider than the gaps between its points."""
        X = self._read_new(X)
        margin, live = 1e-9 * self._spans + 1e-14 * np.abs(self._origin), self._rates > 0.0
        beyond = np.any((self._origin - margin > X) | (self._origin + self._spans + margin < X), axis=1)
        if not live.any():
            return beyond
        known, asked = np.unique(self._scaled(self.X_)[:, live], axis=0), self._scaled(X)[:, live]
        gap = neighbour_distances(known).max() * max(1.5, 0.55 * np.sqrt(live.sum()))
        beyond |= KDTree(known).query(asked, distance_upper_bound=gap)[0] > gap
        with contextlib.suppress(QhullError):  # Flat data has no hull, and the distances serve.
            for face in ConvexHull(known).equations if 1 < live.sum() <= _MOST_FOR_HULL else ():
                beyond |= asked @ face[:-1] + face[-1] > 1e-9
        return beyond


class Surrogate(ScaledRegressor):
    """It can stand in for ``fun`` in any search, and then runs compiled."""

    def predict(self, X: Any) -> Floats:
        return self._values(self._read_new(X))

    def __call__(self, x: Any) -> float:
        check_is_fitted(self)
        point = as_floats("x", align("x", x, "the fitted columns", self._names, np.ndim(x) - 1)).reshape(1, -1)
        self._check_size(point.size)
        return float(self._values(point)[0])

    def _prepare(self, form: Form, args: tuple[Any, ...]) -> Prepared:
        check_is_fitted(self)
        self._check_size(form.size)
        if args or form.outputs:
            raise TypeError(
                f"a surrogate is a function of x alone, with one value, and cannot serve as this {form.name}"
            )
        return self._objective(form.sign)

    def _check_size(self, size: int) -> None:
        if size != self.n_features_in_:
            raise ValueError(f"the surrogate was fitted to {self.n_features_in_} columns, not {size}")

    def _values(self, X: Any) -> Floats:
        objective, edge = self._objective(1.0), np.full(X.shape[1], np.inf)
        backend = Backend.read(None, False).threaded_if(worth_threads([], len(X) * objective.seconds / 3e-8, 0))
        return Valleys(objective, -edge, edge).values(np.ascontiguousarray(X, float), backend)

    def _objective(self, sign: float) -> Prepared:
        raise NotImplementedError


def sorted_rows(X: Floats, y: Floats) -> NDArray[np.intp]:
    """An order that depends only on the rows' values, so that folds and subsamples of it do too."""
    return np.lexsort((y, *X.T[::-1]))


def neighbour_distances(distinct: Floats) -> Floats:
    return KDTree(distinct).query(distinct, [2])[0][:, 0] if len(distinct) > 1 else np.ones(1)


@functools.cache
def _radial_pass(profile: Callable[[Any], Any], size: int) -> CompiledFunction:
    graph = Graph()
    constants = [graph.node("context", detail=i, depends=PARAMETERS) for i in range(3 * size + 1)]
    shifted = [graph.parameter(j) - constants[j] for j in range(size)]
    squares = sum((graph.column(j) - shifted[j] * constants[size + j]) ** 2 for j in range(size))
    trend = sum((shifted[j] * constants[2 * size + j] for j in range(size)), constants[-1])
    return compile_program(
        Program(Layout(size + 1, (), constants), trend + sample_sum(profile(squares), graph.column(size)))
    )


def radial_sum(
    profile: Callable[[Any], Any], origin: Floats, rates: Floats, centres: Floats, weights: Floats, trend: Floats
) -> Prepared:
    """The weighted sum of ``profile`` of squared distances, in which x counts as (x - origin) * rates.

    ``trend`` has the slopes of x - origin, and then a constant.
    """
    (count, size), header = centres.shape, padded(3 * len(origin) + 1)
    sample = np.zeros(header + (size + 1) * padded(count))
    sample[: 3 * size + 1] = *origin, *rates, *trend
    sample[header:].reshape(size + 1, padded(count))[:, :count] = *centres.T, weights
    return counted_pass(_radial_pass(profile, size), sample, count, 3e-8 + 3e-9 * count)
