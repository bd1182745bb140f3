"""Jobs on which a GPU must agree with the CPU. The tests share them with the check on a real GPU."""

import numpy as np

import fastopt as fo

from .suite.problems import gev_grid, gev_sample


@fo.model(mean=(None, None), spread=(0, None))
def hyperbolic_secant(x, mean, spread):
    return -np.log(np.pi * spread * np.cosh((x - mean) / spread))


@hyperbolic_secant.simulator
def _(rng, size, mean, spread):
    return mean + spread * np.log(np.tan(0.5 * np.pi * rng.random(size)))


def wells(x, depth, centres):
    return depth * np.sqrt(1 + (x[0] ** 2 - centres[0]) ** 2 + (x[1] - centres[1] * x[0]) ** 2) + np.exp(0.1 * x[0])


def _replicates(fit, count, **options):
    found = fit.bootstrap(count, seed=1, **options)
    return found.status, np.array([*found.params.values()])


def _fits(family, data, **options):
    found = fo.fit_many(family, data, **options)
    return found.status, found.loglik


def _runs(count, **options):
    runs = fo.multistart(wells, [(-3, 3)] * 2, count, args=(2.0, [1.5, 0.5]), seed=1, **options).runs
    return runs.status, runs.fun


def _chains(count, **options):
    problem = fo.problems.rastrigin(2)
    found = fo.anneal(problem, problem.bounds, chains=max(count // 50, 4), seed=1, **options)
    return found.status, found.fun


def _cells(count):
    grid = gev_grid(count)
    grid[0], grid[1], grid[2, 12:] = np.nan, 3.0, np.nan
    return grid


CASES = {
    "GEV bootstrap": lambda count, **on: _replicates(fo.fit("gev", gev_sample(65)), count, **on),
    "GEV grid": lambda count, **on: _fits("gev", _cells(count), **on),
    "own model": lambda count, **on: _fits(hyperbolic_secant, _cells(count), **on),
    "own simulator": lambda count, **on: _replicates(fo.fit(hyperbolic_secant, gev_sample(50)), count, **on),
    "multi-start": _runs,
    "annealing": _chains,
    "gamma bootstrap": lambda count, **on: _replicates(fo.fit("gamma", gev_sample(40)), count, **on),
    "trend grid": lambda count, **on: _fits("gev", _cells(count), covariates={"loc": np.arange(50)}, **on),
    "multi-start by BFGS": lambda count, **on: _runs(count, method="bfgs", **on),
}


def disagreement(name, count):
    """The tasks whose status differs, and the largest difference in log-likelihood, value or relative estimate."""
    (status, values), (expected_status, expected) = (CASES[name](count, device=each) for each in ("cuda", "cpu"))
    size = 1 + np.abs(expected) if np.ndim(values) == 2 else 1
    differences = np.where(np.isnan(values) & np.isnan(expected), 0.0, np.abs(values - expected) / size)
    return np.count_nonzero(status != expected_status), float(differences.max())
