"""The bootstrap of a fitted curve."""

import functools
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._checks import check_choice, check_count
from ..._replicates import Replicates, percentiles
from ..._run.blocks import Stop, check_progress, resolve_workers, run_tasks
from ..._run.seeds import resolve_seed
from ._result import Band, CurveFit

_BLOCK_VALUES, _BAND_VALUES = 1 << 15, 1 << 20


def run_bootstrap(fit: CurveFit, replicates: Any, kind: str, seed: Any, workers: Any, progress: Any) -> CurveBootstrap:
    y, model, x = fit._single("bootstrap"), fit._model, fit._x
    kind = check_choice("kind", kind, ("parametric", "residual", "resample"))
    count, seed = check_count("replicates", replicates, most=10**9 // len(model.names)), resolve_seed(seed)
    check_progress(progress)
    if not fit.success or not (fit.dof or (fit._absolute_sigma and kind == "parametric")):
        raise ValueError("only a fit that succeeded, with more observations than parameters, can be bootstrapped")
    if kind == "resample" and not x.width:
        raise ValueError(
            'kind="resample" needs x as an array, or a tuple of arrays, with an entry for each observation'
        )
    weights, fitted = np.ones(x.n) if fit._weights is None else fit._weights, fit.predict()
    errors = (y - fitted) * weights
    present = np.flatnonzero(~np.isnan(errors) & (weights > 0.0))
    pool = (errors[present] - errors[present].mean()) * np.sqrt(fit.n / max(fit.dof, 1))
    spread = 1.0 if fit._absolute_sigma else np.sqrt(fit.rss / fit.dof)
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


@dataclass(frozen=True, eq=False, repr=False)
class CurveBootstrap(Replicates):
    _fit: CurveFit

    def band(self, x: Any = None, *, level: float = 0.95) -> Band:
        """Pointwise percentiles of the refitted curves."""
        predictors, shape = self._fit._read(x)
        points, parts = self._estimates[self.success], [predictors]
        if predictors.width and predictors.n:  # All the curves at once could be far larger than the band.
            columns, step = predictors.rows.reshape(predictors.width, -1), max(_BAND_VALUES // len(self), 8)
            pieces = (columns[:, first : first + step] for first in range(0, predictors.n, step))
            parts = [predictors._replace(rows=piece.flatten()[None], n=piece.shape[1]) for piece in pieces]
        low, high = np.hstack([percentiles(self._fit._model.values(part, points)[0], level) for part in parts])
        return Band(self._fit.predict(x), low.reshape(shape)[()], high.reshape(shape)[()])
