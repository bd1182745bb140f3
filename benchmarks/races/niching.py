"""`find_optima` on the niching problems F1 to F10, within their budgets: the share of global optima found to 1e-5
over 50 seeds, as given and with each axis shifted, mirrored and stretched at random.
"""

import time

import numba
import numpy as np

import fastopt as fo

from .timing import header, row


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


def run(seeds=50):
    header("problem", "global optima", "peak ratio", "transformed", "ms a run")
    ratios = []
    for number, problem in enumerate(fo.problems.niching(), 1):
        began = time.perf_counter()
        ratios.append([peak_ratio(problem, seeds, moved) for moved in (False, True)])
        each = (time.perf_counter() - began) * 500 / seeds
        row(f"F{number} {problem.name}", len(problem.optima), *(f"{ratio:.4f}" for ratio in ratios[-1]), each)
    row("mean (0.98)", "", *(f"{ratio:.4f}" for ratio in np.mean(ratios, axis=0)), "")
