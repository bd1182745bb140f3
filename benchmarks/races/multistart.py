"""Nelder-Mead from the same random starts in [-5, 5]^d with the same jitted objective, microseconds a solved
start. A start is solved if BFGS cannot lower its end point by 1e-6. QuantEcon (under prange) and its rival use
all cores, SciPy and its rival one thread. Above two dimensions SciPy gets adaptive=True and a large budget.
"""

import numba
import numpy as np
from quantecon.optimize import nelder_mead
from scipy import optimize

import fastopt as fo

from ..suite import problems
from .timing import fastest, header, row, verdict


def quantecon_search(function):
    negated = numba.njit(lambda x: -function(x))

    @numba.njit(parallel=True)
    def search(starts):
        ends = np.empty_like(starts)
        for i in numba.prange(len(starts)):
            ends[i] = nelder_mead(negated, starts[i]).x
        return ends

    return search


def by_scipy(function, starts):
    options = {} if starts.shape[1] == 2 else {"adaptive": True, "maxfev": 200_000, "maxiter": 200_000}
    return [optimize.minimize(function, start, method="Nelder-Mead", options=options).x for start in starts]


def share_solved(function, ends):
    return np.mean([optimize.minimize(function, x, method="BFGS").fun > function(x) - 1e-6 for x in ends])


def race(plain, size, peer, target, peer_count):
    function = numba.njit(plain)
    starts = np.random.default_rng(size).uniform(-5, 5, (400_000 // size**2, size))
    rival = quantecon_search(function) if peer == "QuantEcon" else lambda starts: by_scipy(function, starts)
    (seconds, ends), (peer_seconds, peer_ends) = fastest(
        lambda: fo.multistart(function, starts=starts, workers=1 if peer == "SciPy" else None).runs.x,
        lambda: rival(starts[:peer_count]),
    )
    scored = min(peer_count, 500)
    solved, peer_solved = share_solved(function, ends[:scored]), share_solved(function, peer_ends[:scored])
    each, peer_each = seconds / len(ends) / solved * 1e6, peer_seconds / len(peer_ends) / peer_solved * 1e6
    row(
        plain.__name__,
        size,
        peer,
        each,
        peer_each,
        verdict(peer_each / each, target),
        f"{solved:.1%}",
        f"{peer_solved:.1%}",
    )


def run():
    header("function", "d", "peer", "fastopt", "peer", "ratio (target)", "fastopt solved", "peer solved")
    for plain in (problems.rosenbrock, problems.himmelblau, problems.six_hump_camel, problems.rastrigin):
        race(plain, 2, "QuantEcon", 5, 100_000)
        race(plain, 2, "SciPy", 500, 200)
    for plain in (problems.rosenbrock, problems.ellipsoid):
        for size in (5, 10, 20):
            race(plain, size, "SciPy", 100, 200 // size)
