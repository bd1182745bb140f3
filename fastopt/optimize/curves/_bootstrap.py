"""The bootstrap of a fitted curve."""

import functools
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._checks import check_choice, check_count, check_number
from ..._compile.bind.objective import Floats
from ..._kernels.least_squares.fit import HUBER_TUNING, MAD_TO_SD
from ..._kernels.least_squares.state import ABSOLUTE, HUBER, SQUARED
from ..._resampling.replicates import Replicates
from ..._run.blocks import Stop, check_progress, resolve_workers, run_tasks
from ..._run.seeds import resolve_seed
from ._model import Model, Predictors
from ._result import Band, CurveFit

_BLOCK_VALUES, _BAND_VALUES = 1 << 15, 1 << 20
_CENTRING_STEPS = 30  # Each shrinks the error by the share of outliers.


def run_bootstrap(
    fit: CurveFit, replicates: Any, kind: str | None, seed: Any, workers: Any, progress: Any
) -> CurveBootstrap:
    y, model, x = fit._single("bootstrap"), fit._model, fit._x
    is_robust = model.loss != SQUARED
    kind = ("residual" if is_robust else "parametric") if kind is None else kind
    kind = check_choice("kind", kind, ("parametric", "residual", "resample"))
    count, seed = check_count("replicates", replicates, most=10**9 // len(model.names)), resolve_seed(seed)
    check_progress(progress)
    if not fit.success or not (fit.dof or (fit._absolute_sigma and kind == "parametric")):
        raise ValueError("only a fit that succeeded, with more observations than parameters, can be bootstrapped")
    weights, fitted = np.ones(x.n) if fit._weights is None else fit._weights, fit.predict()
    errors = (y - fitted) * weights
    present = np.flatnonzero(~np.isnan(errors) & (weights > 0.0))
    pool = errors[present]
    if model.loss == ABSOLUTE and fit.dof:  # The curve passes through a point for each parameter, which is no error.
        pool = pool[np.sort(np.argsort(np.abs(pool))[-fit.dof :])]
    pool = (pool - _centre(pool, model)) * np.sqrt(len(pool) / max(fit.dof, 1))
    if fit._absolute_sigma:
        spread = 1.0
    else:
        spread = (model.scale or _robust_spread(pool)) if is_robust else np.sqrt(fit.rss / fit.dof)
    if kind == "resample" and not fit.compiled:
        model, x = _by_row_number(model, x)
    estimates, status = np.empty((count, len(model.names))), np.zeros(count, np.int8)
    grain = min(max(_BLOCK_VALUES // x.n, 1), 256)

    def run(stop: Stop, first: int, last: int) -> None:
        for start in range(first, last, grain):
            if stop[0]:
                return
            rng, shape = np.random.default_rng([seed, start]), (min(grain, count - start), len(present))
            if kind == "resample":
                rows = present[np.sort(rng.integers(len(present), size=shape))]
                columns = x.rows.reshape(x.width, -1)[:, rows].swapaxes(0, 1).reshape(len(rows), -1)
                data = x._replace(rows=np.ascontiguousarray(columns), n=len(present)), y[rows], weights[rows]
            else:
                drawn = np.full((shape[0], x.n), np.nan)
                noise = spread * rng.standard_normal(shape) if kind == "parametric" else rng.choice(pool, shape)
                drawn[:, present] = fitted[present] + noise / weights[present]
                data = x, drawn, weights[None]
            found = model.fit(*data, np.repeat(fit._fits.points, shape[0], axis=0))
            estimates[start : start + grain], status[start : start + grain] = found.points, found.status

    threads = resolve_workers(workers) if workers or fit.compiled else 1
    options: Any = dict(workers=threads, progress=progress, unit="replicates", interruptible=True, grain=grain)
    run_tasks(lambda stop: nullcontext(functools.partial(run, stop)), count, **options)
    return CurveBootstrap.of(fit.params, estimates, status, kind, seed, fit)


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


def _percentile_curves(model: Model, x: Predictors, points: Floats, level: float) -> Floats:
    """Of the curves at these ``points``, a block at a time. Only the values in the two tails need be kept."""
    if not len(points):
        return np.full((2, x.n), np.nan)
    rank, share = divmod((len(points) - 1) * 0.5 * (1.0 - level), 1.0)
    kept = min(int(rank) + 2, len(points))
    tails, undefined, step = [np.empty((0, x.n))] * 2, np.zeros(x.n, bool), max(_BAND_VALUES // max(x.n, 1), kept)
    for first in range(0, len(points), step):
        values = model.values(x, points[first : first + step])[0]
        undefined |= np.isnan(values).any(axis=0)
        tails = [
            np.sort(np.vstack([tail, own]), axis=0)[:kept] for tail, own in zip(tails, (values, -values), strict=True)
        ]
    with np.errstate(invalid="ignore"):
        low, high = (tail[int(rank)] + share * (tail[-1] - tail[int(rank)]) for tail in tails)
    return np.where(undefined, np.nan, [low, -high])


@dataclass(frozen=True, eq=False, repr=False)
class CurveBootstrap(Replicates):
    _fit: CurveFit

    def band(self, x: Any = None, *, level: float = 0.95) -> Band:
        """Pointwise percentiles of the refitted curves."""
        predictors, shape = self._fit._read(x)
        points, parts = self._estimates[self.success], [predictors]
        level = check_number("level", level, above=0.0, below=1.0)
        if self._fit.compiled and predictors.n:  # A formula takes each x by itself, so memory can be saved.
            columns, step = predictors.rows.reshape(predictors.width, -1), max(_BAND_VALUES // len(self), 8)
            pieces = (columns[:, first : first + step] for first in range(0, predictors.n, step))
            parts = [predictors._replace(rows=piece.flatten()[None], n=piece.shape[1]) for piece in pieces]
        low, high = np.hstack([_percentile_curves(self._fit._model, part, points, level) for part in parts])
        return Band(self._fit.predict(x), low.reshape(shape)[()], high.reshape(shape)[()])
