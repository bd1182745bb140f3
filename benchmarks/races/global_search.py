"""Expected milliseconds to come within 1e-6 of the global minimum of a shifted, jitted function: the time of all runs
over the number that succeed. Every solver has its default options, and is stopped once it gets there. SciPy gets up to
20 seeds or 4 seconds, and at least 2. The last column is fastopt's whole run, with no target.
"""

import time

import numba
import numpy as np
from scipy import optimize

import fastopt as fo
from fastopt import problems

from .timing import header, row, verdict

GOAL = 1e-6


def by_annealing(fun, bounds, args, seed):
    return optimize.dual_annealing(fun, bounds, args, rng=seed, callback=lambda x, value, context: value <= GOAL)


def by_evolution(fun, bounds, args, seed):
    def stop(intermediate_result):
        return intermediate_result.fun <= GOAL

    return optimize.differential_evolution(fun, bounds, args, rng=seed, callback=stop)


def expected_time(solve, problem, fun):
    seconds, values = 0.0, []
    for seed in range(20):
        # The box stays, except for Schwefel's function, which falls lower outside its own.
        offset = np.random.default_rng(seed).uniform(-0.3, 0.3, problem.dimension) * problem.bounds[0][1]
        bounds = np.array(problem.bounds) + offset[:, None] * (problem.name == "schwefel")
        began = time.perf_counter()
        values.append(solve(fun, bounds, (offset,), seed).fun)
        seconds += time.perf_counter() - began
        if seconds > 4 and seed:
            break
    successes = np.sum(np.array(values) <= GOAL)
    return 1e3 * seconds / max(successes, 1), successes / len(values)


def race(ours, peer, make):
    plain = make().fun

    @numba.njit
    def fun(x, offset):
        return plain(x - offset)

    def solver(target):
        return lambda fun, bounds, args, seed: ours(fun, bounds, args=args, seed=seed, target=target)

    ours(problems.ackley(), [(-1, 1)] * 2, polish="nelder-mead")  # Loads the solvers.
    for problem in map(make, (2, 10, 30)):
        solver(GOAL)(fun, problem.bounds, (np.zeros(problem.dimension),), 0)
        (own, rate), (theirs, peer_rate), (whole, _) = (
            expected_time(solve, problem, fun) for solve in (solver(GOAL), peer, solver(None))
        )
        ratio = "over " * (not peer_rate) + verdict(theirs / own, 30)
        row(
            ours.__name__, problem.name, problem.dimension, own, theirs, ratio, f"{rate:.0%}", f"{peer_rate:.0%}", whole
        )


def run():
    header("method", "function", "d", "fastopt", "SciPy", "ratio (target)", "successes", "SciPy's", "whole run")
    for ours, peer in ((fo.anneal, by_annealing), (fo.genetic, by_evolution)):
        for make in (problems.rastrigin, problems.ackley, problems.schwefel, problems.rosenbrock):
            race(ours, peer, make)
