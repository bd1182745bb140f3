"""Accuracy, tracked as speed is. asv takes a rise for a regression, so each figure is a shortfall."""

import numba
import numpy as np

import fastopt as fo

from .linear import SHAPES
from .problems import gev_grid, regression


def peak_ratio(problem, seeds, moved=False):
    fun, found = problem.fun, 0
    transformed = numba.njit(lambda x, origin, unit: fun((x - origin) / unit))
    for seed in range(seeds):
        rng, size = np.random.default_rng(seed), problem.dimension
        unit = rng.choice([-1, 1], size) * 10 ** rng.uniform(-3, 3, size) if moved else np.ones(size)
        origin = moved * unit * rng.uniform(-100, 100, size)
        bounds = np.sort(origin[:, None] + unit[:, None] * problem.bounds)
        options = {"args": (origin, unit), "maximize": True, "max_evals": problem.max_evals, "seed": seed}
        optima = fo.find_optima(transformed, bounds, **options)
        best = (optima.x[optima.fun > problem.value - 1e-5] - origin) / unit
        found += np.sum(np.abs(best[:, None] - problem.optima).max(axis=2).min(axis=0, initial=1) < 0.01)
    return found / (seeds * len(problem.optima))


class PeakRatio:
    params, param_names, unit = list(range(1, 11)), ("problem",), "share"

    def track_optima_missed(self, problem):
        """One less the peak ratio."""
        return 1.0 - peak_ratio(fo.problems.niching()[problem - 1], 3)


class DualityGap:
    params, param_names, unit = (list(SHAPES), ["gaussian", "binomial"]), ("shape", "family"), "relative gap"

    def track_worst_gap(self, shape, family):
        return float(fo.lasso_path(*regression(*SHAPES[shape], family=family), family=family).gap.max())


class Maxima:
    params, param_names, unit = ([20, 50], ["stationary", "trend"]), ("years", "model"), "share"

    def track_fits_below_the_maximum(self, years, model):
        """Of the samples in which 30 starts find a regular one."""
        grid, covariates = gev_grid(2000, years), {"loc": np.arange(years)} if model == "trend" else None
        usual, thorough = (fo.fit_many("gev", grid, covariates=covariates, starts=starts) for starts in (None, 30))
        return float(1.0 - np.mean((usual.loglik > thorough.loglik - 1e-6)[thorough.status == fo.Status.CONVERGED]))
