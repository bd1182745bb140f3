"""Fitted curves, with their standard errors and bands."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._checks import as_floats, check_choice, check_count, check_number
from ..._compile.bind.objective import Floats
from ..._inputs.labels import align, align_together, includes, is_xarray, labels_of
from ..._intervals import Band, Interval
from ..._kernels.core.status import BAD_DATA, Status
from ..._kernels.least_squares.fit import DEGREES, EVALUATIONS, OBSERVED, RSS, VARIANCE
from ..._report import Tabular, count_statuses, describe_counts, frozen, succeeded
from ..._resampling.scheme import FactoredFits
from ..._run.backend import Backend
from ..._run.resume import distributed
from ..._run.seeds import resolve_seed
from .._batches import trial
from ._bootstrap import CurveBootstrap, Curves, CurveScheme
from ._data import as_it_is, read_new_sigma
from ._model import Fits, Model, Predictors

LOSSES = ("squared", "huber", "absolute")  # In the kernel's order.
_MESSAGES = {
    Status.CONVERGED: "a local minimum of the loss",
    Status.BOUNDARY: "a local minimum, with a parameter on its bound",
    Status.FLAT: "a local minimum, but the data does not identify every parameter",
    Status.UNBOUNDED: "the fit keeps improving as a parameter runs to infinity or to zero, and has no minimum",
    Status.MAX_EVALS: "max_evals was reached before a minimum was confirmed. Try another p0, or starts=",
    Status.STALLED: (
        "no minimum was confirmed: a parameter may have lost its effect, or rounding may hide it. "
        "Try another p0 or starts=, or subtract an origin from x"
    ),
    Status.NOT_FINITE: "f is NaN or infinite at p0 and at the points tried around it",
}


@dataclass(frozen=True, eq=False, repr=False)
class CurveFit(Tabular):
    """For a batch, every figure is an array with the batch's shape."""

    _model: Model
    _fits: Fits
    _shape: tuple[int, ...]
    _absolute_sigma: bool
    _weighted: bool
    _x: Predictors
    _y: Floats | None
    _weights: Floats | None
    _row_labels: Any
    _curves: Any

    def __post_init__(self) -> None:
        self._fits.points[self._fits.status == BAD_DATA] = np.nan
        frozen(*self._fits)

    @property
    def params(self) -> dict[str, Any]:
        return self._by_name(self._fits.points)

    @property
    def se(self) -> dict[str, Any]:
        """NaN for a parameter that is on a bound or not identified, and for a fit that failed."""
        return self._by_name(self._factored.se)

    @property
    def cov(self) -> Floats:
        return self._shaped(self._covariances)

    @property
    def rss(self) -> Any:
        """The sum of the squared residuals, each over its ``sigma``, whatever the loss."""
        return self._shaped(self._fits.summary[:, RSS])

    @property
    def n(self) -> Any:
        """The observations used."""
        return self._shaped(self._fits.summary[:, OBSERVED].astype(int))

    @property
    def empty(self) -> Any:
        """True for a curve of a batch that has no complete observation. It is ``BAD_DATA``, but is no failure."""
        return self._shaped(self._fits.summary[:, OBSERVED] == 0.0)

    @property
    def dof(self) -> Any:
        return self._shaped(np.nan_to_num(self._fits.summary[:, DEGREES]).astype(int))

    @property
    def nfev(self) -> Any:
        return self._shaped(self._fits.summary[:, EVALUATIONS].astype(int))

    @property
    def status(self) -> Any:
        return self._shaped(self._fits.status) if self._shape else Status(self._fits.status[0])

    @property
    def success(self) -> Any:
        return self._shaped(succeeded(self._fits.status))

    @property
    def message(self) -> str:
        if self._shape:
            empty = self.empty.ravel()
            counts = (
                describe_counts(count_statuses(self._fits.status[~empty])),
                f"{empty.sum():,} empty" * bool(empty.any()),
            )
            return f"{len(empty):,} curves: {', '.join(filter(None, counts))}"
        return _MESSAGES[self.status]

    @property
    def compiled(self) -> bool:
        """Whether ``f`` was traced, and so had exact derivatives."""
        return self._model.formula is not None

    @property
    def residuals(self) -> Floats:
        """Of a single curve: y less the fit, with NaN where an observation is missing."""
        return self._single("residuals") - self.predict()

    def predict(self, x: Any = None) -> Any:
        """The curve at ``x``, by default that of the data. A batch adds its own axes in front."""
        predictors, shape = self._read(x)
        return self._model.values(predictors, self._fits.points)[0].reshape(self._shape + shape)[()]

    def confint(self, level: float = 0.95) -> dict[str, tuple[Any, Any]]:
        """``name -> (low, high)``, from the standard errors and Student's t."""
        reach, params = self._shaped(self._quantiles(level)), self.params
        return {name: (params[name] - reach * se, params[name] + reach * se) for name, se in self.se.items()}

    def band(
        self, x: Any = None, *, level: float = 0.95, kind: str = "confidence", sigma: ArrayLike | None = None
    ) -> Band:
        """Pointwise limits for the curve or, as a ``"prediction"``, for a new observation with error ``sigma``."""
        (predictors, shape), summary = self._read(x), self._fits.summary
        values, variances = self._model.variances(predictors, self._factored)
        if check_choice("kind", kind, ("confidence", "prediction")) == "prediction":
            if sigma is None and self._weighted and (x is not None or self._weights is None):
                raise ValueError("the fit has sigma, so a prediction band needs the sigma of the new observations")
            with np.errstate(divide="ignore"):
                known = 1.0 if self._weights is None else 1.0 / self._weights
            rows = self._row_labels if x is None else labels_of(x[0] if isinstance(x, tuple) else x)
            errors = known if sigma is None else read_new_sigma(sigma, self._curves, rows)
            errors = np.broadcast_to(errors, self._shape + shape)
            noise = 1.0 if self._absolute_sigma else summary[:, VARIANCE, None]
            variances += noise * errors.reshape(values.shape) ** 2
        se = np.sqrt(variances)
        reach = self._quantiles(level)[:, None] * se
        return Band._shaped(Interval(values, values - reach, values + reach, se, level, "delta"), self._shape + shape)

    @distributed
    def bootstrap(
        self,
        replicates: int = 1000,
        *,
        kind: str | None = None,
        seed: Any = None,
        workers: int | None = None,
        progress: bool | None = None,
        executor: Any = None,
    ) -> CurveBootstrap:
        """Refit a single curve to many data sets like its own.

        Parameters
        ----------
        replicates : int
            How many.
        kind : str, optional
            ``"parametric"`` adds normal errors to the curve, ``"residual"`` adds the fit's own, and ``"resample"``
            draws whole observations. The default is ``"parametric"`` for the squared loss, and ``"residual"`` for a
            robust one, whose errors are not taken to be normal.
        seed, workers, progress
            The seed of the draws, the number of threads, and whether to show a bar. ``workers`` changes no result.
        executor : optional
            A Dask client or a ``concurrent.futures.Executor``, whose workers then fit the replicates.

        Returns
        -------
        CurveBootstrap
            ``params`` and ``se``, with four kinds of interval from ``confint``, ``interval`` and ``band``.

        Examples
        --------
        >>> fit = curve_fit(lambda x, a: a * x, [1, 2, 3, 4, 5], [2.1, 3.9, 6.2, 30.0, 9.9], loss="huber")
        >>> fit.bootstrap(200, seed=1).kind
        'residual'
        """
        y, weights = self._single("bootstrap"), np.ones(self._x.n) if self._weights is None else self._weights
        count = check_count("replicates", replicates, most=10**9 // len(self._model.names))
        seed, backend = resolve_seed(seed), Backend.read(workers, progress, executor).threaded_if(self.compiled)
        if not self.success:
            raise ValueError(f"only a fit that succeeded can be bootstrapped, and this one is {self.status}")
        data = Curves(self._model, self._x, y[None], weights[None])
        scheme = CurveScheme(data, self._fits, self.dof, self._absolute_sigma, kind, self._read)
        return CurveBootstrap._run(scheme, count, seed, backend)

    def to_frame(self) -> Any:
        """A pandas data frame with a row for each parameter or, of a batch, for each curve."""
        if not self._shape:
            return super().to_frame()
        import pandas

        columns = self.params | {f"se.{name}": se for name, se in self.se.items()}
        extras = {"rss": self.rss, "n": self.n, "status": self.status}
        columns |= {f"fit.{name}" if name in columns else name: values for name, values in extras.items()}
        index = labels_of(self._curves.to_series() if is_xarray(self._curves) else self._curves)
        return pandas.DataFrame({name: values.ravel() for name, values in columns.items()}, index=index)

    def _report(self) -> Any:
        if self._shape:
            good = self._fits.points[succeeded(self._fits.status)]
            quantiles = (
                np.quantile(good, [0.05, 0.5, 0.95], axis=0) if len(good) else np.full((3, good.shape[1]), np.nan)
            )
            return (
                [self.message],
                {"": self._model.names, **dict(zip(("5%", "median", "95%"), quantiles, strict=True))},
                [],
            )
        columns = {"": self._model.names, "estimate": self.params.values(), "se": self.se.values()}
        missing = f", {self._x.n - self.n:,} missing" * (self._x.n > self.n)
        below = f"{LOSSES[self._model.loss]} loss, n = {self.n:,}{missing}, rss = {self.rss:.6g}"
        return [f"{self.status}: {self.message}"], columns, [below]

    @cached_property
    def _factored(self) -> FactoredFits:
        return self._model.factored(self._fits, self._absolute_sigma)

    @cached_property
    def _covariances(self) -> Floats:
        covariances = self._factored.factors.swapaxes(1, 2) @ self._factored.factors
        frozen(covariances)
        return covariances

    def _quantiles(self, level: float) -> Floats:
        from scipy import special

        degrees = self._fits.summary[:, DEGREES]
        tail = 0.5 + 0.5 * check_number("level", level, above=0.0, below=1.0)
        return np.full_like(degrees, special.ndtri(tail)) if self._absolute_sigma else special.stdtrit(degrees, tail)

    def _shaped(self, array: Any) -> Any:
        return (
            array.reshape(self._shape + array.shape[1:])
            if self._shape
            else array[0]
            if array.ndim > 1
            else array.item()
        )

    def _by_name(self, table: Floats) -> dict[str, Any]:
        return {name: self._shaped(column) for name, column in zip(self._model.names, table.T, strict=True)}

    def _single(self, what: str) -> Floats:
        if self._y is None:
            raise ValueError(f"{what}: this needs a fit of a single curve, and a batch does not keep its data")
        return self._y

    def _read(self, x: Any) -> tuple[Predictors, tuple[int, ...]]:
        """Points that all curves share, and their shape."""
        model, count = self._model, self._x.width
        model.check_unchanged(self._x)
        if x is None:
            return self._x, (self._x.n,)
        if not count:
            x = as_floats("x", x) if isinstance(self._x.given, np.ndarray) else x
            x = tuple(as_floats("x", part) for part in x) if type(self._x.given) is tuple else x
            if includes(labels_of(x, 1), columns := labels_of(self._x.given, 1)):
                x = align("x", x, "the fitted x", columns, axis=1)  # f may read the columns by position.
            n = np.size(trial(model.function, x, *self._fits.points[0]))
            return as_it_is(x, n, model.function, self._fits.points[0]), (n,)
        if model.stacked and not (hasattr(x, "__len__") and len(x) == count):
            raise ValueError(f"x must hold {count} predictors, as it did in the fit")
        named = align_together({f"x[{i}]": part for i, part in enumerate(x)} if model.stacked else {"x": x})
        parts = np.broadcast_arrays(*(as_floats(name, part) for name, part in named.items()))
        return Predictors(np.concatenate(parts, axis=None)[None], count, parts[0].size), parts[0].shape
