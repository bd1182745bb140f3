"""The bootstrap of a fitted curve."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..._checks import check_choice
from ..._compile.bind.objective import Floats
from ..._intervals import Band
from ..._kernels.core.status import FLAT
from ..._kernels.least_squares.fit import HUBER_TUNING, MAD_TO_SD, RSS
from ..._kernels.least_squares.state import ABSOLUTE, HUBER, SQUARED
from ..._resampling.replicates import CHUNK_VALUES, Replicates
from ..._resampling.scheme import FactoredFits, Scheme
from ..._resampling.statistic import Statistic
from ..._run.backend import Backend
from ..._run.job import Job, Worker
from ._model import Fits, Model, Predictors

_BLOCK_VALUES = 1 << 15
_CENTRING_STEPS = 30  # Each shrinks the error by the share of outliers.


class Curves(NamedTuple):
    """Data sets for one model. ``y`` has a row for each, and ``x`` and ``weights`` a row for each or one for all."""

    model: Model
    x: Predictors
    y: Floats
    weights: Floats


class CurveScheme(Scheme[Curves]):
    """Adds new errors to a fitted curve, or draws its observations with replacement.

    ``data`` has one curve, whose fit is ``fits``. ``read`` turns the user's new x into predictors and their shape.
    """

    def __init__(
        self,
        data: Curves,
        fits: Fits,
        dof: int,
        absolute_sigma: bool,
        kind: str | None,
        read: Callable[[Any], tuple[Predictors, tuple[int, ...]]],
    ) -> None:
        model, x, (y,), (weights,) = data
        default = "parametric" if model.loss == SQUARED else "residual"
        self.kind = check_choice("kind", default if kind is None else kind, ("parametric", "residual", "resample"))
        if not (dof or (absolute_sigma and self.kind == "parametric")):
            raise ValueError("only a fit with more observations than parameters can be bootstrapped")
        self.data, self.absolute_sigma, self.read = data, absolute_sigma, read
        self.fit = model.factored(fits, absolute_sigma)
        self.names, self.origin = model.names, fits.points[0]
        if fits.status[0] == FLAT:
            self.unidentified = np.isnan(self.fit.free_factors[0]).any(axis=0)
        model.check_unchanged(x)
        self.fitted = model.values(x, fits.points)[0][0]
        errors = (y - self.fitted) * weights
        self.present = np.flatnonzero(~np.isnan(errors) & (weights > 0.0))
        self.counts, self.grain = np.ones(len(self.present)), min(max(_BLOCK_VALUES // x.n, 1), 256)
        pool = errors[self.present]
        if model.loss == ABSOLUTE and dof:  # The curve passes through a point for each parameter, which is no error.
            pool = pool[np.sort(np.argsort(np.abs(pool))[-dof:])]
        self.pool = (pool - _centre(pool, model)) * np.sqrt(len(pool) / max(dof, 1))
        if absolute_sigma:
            self.spread = 1.0
        elif model.loss == SQUARED:
            self.spread = np.sqrt(fits.summary[0, RSS] / dof)
        else:
            self.spread = model.scale or _robust_spread(self.pool)

    def draw(self, seed: int, tasks: range) -> Curves:
        (model, x, (y,), (weights,)), present = self.data, self.present
        rng, shape = np.random.default_rng([seed, tasks.start]), (len(tasks), len(present))
        if self.kind == "resample":
            if model.formula is None:
                model, x = _by_row_number(model, x)
            rows = present[np.sort(rng.integers(len(present), size=shape))]
            columns = x.rows.reshape(x.width, -1)[:, rows].swapaxes(0, 1).reshape(len(rows), -1)
            return Curves(model, x._replace(rows=np.ascontiguousarray(columns), n=len(present)), y[rows], weights[rows])
        drawn = np.full((len(tasks), x.n), np.nan)
        noise = self.spread * rng.standard_normal(shape) if self.kind == "parametric" else rng.choice(self.pool, shape)
        drawn[:, present] = self.fitted[present] + noise / weights[present]
        return self.data._replace(y=drawn)

    def reweigh(self, counts: Floats) -> Curves:
        y = np.full((len(counts), self.data.x.n), np.nan)
        y[:, self.present] = np.where(counts > 0.0, self.data.y[:, self.present], np.nan)
        return self.data._replace(y=y)

    def refit(self, samples: Curves, worker: Worker, with_errors: bool) -> FactoredFits:
        model, x, y, weights = samples
        fits = model.fit(x, y, weights, np.tile(self.origin, (len(y), 1)))
        return model.factored(fits, self.absolute_sigma) if with_errors else FactoredFits(fits.points, fits.status)

    def original(self) -> FactoredFits:
        return self.fit

    def sized(self, job: Job, backend: Backend, is_drawn: bool) -> Job:
        self.data.model.check_unchanged(self.data.x)  # An interval may need further fits long after the first.
        return replace(job, grain=self.grain, most=self.grain, brief=True)


def _robust_spread(errors: Floats) -> float:
    return MAD_TO_SD * float(np.median(np.abs(errors)))


def _centre(errors: Floats, model: Model) -> float:
    """The constant that minimises the fit's own loss. Errors about it leave the replicates without a bias."""
    if model.loss == SQUARED:
        return float(errors.mean())
    centre, threshold = float(np.median(errors)), HUBER_TUNING * (model.scale or _robust_spread(errors))
    for _ in range(_CENTRING_STEPS if model.loss == HUBER else 0):
        centre += float(np.clip(errors - centre, -threshold, threshold).mean())
    return centre


def _by_row_number(model: Model, x: Predictors) -> tuple[Model, Predictors]:
    """The same curve as a function of row numbers. A function in Python may read any part of x, so it gets it all."""

    def at_rows(rows: Floats, *point: float) -> Floats:
        return np.broadcast_to(model.call(x, x.rows[0], np.array(point)), x.n)[rows.astype(np.intp)]

    return replace(model, function=at_rows, stacked=False), Predictors(np.arange(float(x.n))[None], 1, x.n)


def _curve_at(model: Model, x: Predictors) -> Statistic:
    def errors(refits: Any, points: Floats) -> Floats:
        return np.sqrt(model.variances(x, refits)[1]).T

    return Statistic("the curve", lambda points: model.values(x, points.T)[0].T, errors, x.n)


@dataclass(frozen=True, eq=False, repr=False)
class CurveBootstrap(Replicates):
    """The replicates of a fitted curve, which ``CurveFit.bootstrap`` returns.

    Attributes
    ----------
    params, se : dict
        Each parameter's estimates, which are NaN where a replicate failed, and their standard deviation.
    status, success, counts, n_failed, kind, seed
        How the replicates ended, and what repeats them.

    Examples
    --------
    >>> from fastopt import curve_fit
    >>> curve_fit(lambda x, a: a * x, [1, 2, 3, 4], [2.1, 3.9, 6.2, 7.7]).bootstrap(200, seed=1).params["a"].shape
    (200,)
    """

    _scheme: CurveScheme

    def band(self, x: Any = None, *, level: float = 0.95, method: str = "percentile") -> Band:
        """Pointwise confidence limits for the curve.

        Parameters
        ----------
        x : optional
            Where, in the form that the fit took. By default, at the data.
        level : float
            The confidence.
        method : str
            ``"percentile"``, ``"basic"``, ``"studentised"`` or ``"bca"``.

        Returns
        -------
        Band
            ``estimate``, ``low``, ``high`` and ``se``, each with a value for each point.

        Examples
        --------
        >>> from fastopt import curve_fit
        >>> replicates = curve_fit(lambda x, a: a * x, [1, 2, 3, 4], [2.1, 3.9, 6.2, 7.7]).bootstrap(2000, seed=1)
        >>> replicates.band([0, 5], method="studentised").high.round()
        array([ 0., 10.])
        """
        (predictors, shape), model = self._scheme.read(x), self._scheme.data.model
        parts = [predictors]
        if model.formula and predictors.n:  # A formula takes each x by itself, so memory can be saved.
            columns, step = predictors.rows.reshape(predictors.width, -1), max(CHUNK_VALUES // len(self), 8)
            pieces = (columns[:, first : first + step] for first in range(0, predictors.n, step))
            parts = [predictors._replace(rows=piece.flatten()[None], n=piece.shape[1]) for piece in pieces]
        return Band._shaped(self._intervals([_curve_at(model, part) for part in parts], level, method), shape)
