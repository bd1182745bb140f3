"""A user's three-parameter model in `fit_many`: 10,000 samples, one thread, microseconds a fit. iminuit gets a
jitted likelihood, and makes one descent from the true parameters. fastopt makes the same one descent, and then its
default search with no start. Last, the seconds until a new model has given its first fit, against Numba's time to
compile a plain loop of it.
"""

import math
import time

import numba
import numpy as np
from scipy import special, stats

import fastopt as fo

from ..suite.problems import GEV_BOUNDS, SAMPLERS, own_gev
from .bootstrap import by_iminuit, jitted_cost
from .timing import fastest, header, row, verdict


def own_t(x, loc, scale, df):
    constant = special.gammaln((df + 1) / 2) - special.gammaln(df / 2) - 0.5 * np.log(np.pi * df) - np.log(scale)
    return constant - (df + 1) / 2 * np.log1p(((x - loc) / scale) ** 2 / df)


@numba.njit
def t_cost(theta, x):
    loc, scale, df = theta[0], theta[1], theta[2]
    total = 0.0
    for value in x:
        total += math.log1p(((value - loc) / scale) ** 2 / df)
    constant = math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - 0.5 * math.log(math.pi * df) - math.log(scale)
    return (df + 1) / 2 * total - len(x) * constant


def own_burr(x, c, k, scale):
    return np.log(c * k / scale) + (c - 1) * np.log(x / scale) - (k + 1) * np.log1p((x / scale) ** c)


@numba.njit
def burr_cost(theta, x):
    c, k, scale = theta[0], theta[1], theta[2]
    total = len(x) * math.log(c * k / scale)
    for value in x:
        logarithm = math.log(value / scale)
        total += (c - 1) * logarithm - (k + 1) * math.log1p(math.exp(c * logarithm))
    return -total


DRAWS = SAMPLERS | {"burr": lambda rng, size: stats.burr12.rvs(3, 1.2, scale=2, size=size, random_state=rng)}
MODELS = {
    "gev": (own_gev, GEV_BOUNDS, jitted_cost, [5, 2, 0.1]),
    "student_t": (own_t, {"loc": (None, None), "scale": (0, None), "df": (0, None)}, t_cost, [5, 2, 3.0]),
    "burr": (own_burr, dict.fromkeys(("c", "k", "scale"), (0, None)), burr_cost, [3, 1.2, 2.0]),
}


def race(name, n):
    density, bounds, cost, truth = MODELS[name]
    model, samples = fo.model(**bounds)(density), DRAWS[name](np.random.default_rng(n), (10_000, n))
    (local, _), (searched, fits), (peer, estimates) = fastest(
        lambda: fo.fit_many(model, samples, start=truth, starts=1, workers=1),
        lambda: fo.fit_many(model, samples, workers=1),
        lambda: by_iminuit(samples[:1000], np.array(truth), cost),
    )
    theirs = np.array([-cost(*pair) for pair in zip(estimates, samples, strict=False)])
    best = np.fmax(fo.fit_many(model, samples[:1000], starts=40).loglik, theirs)
    shares = (f"{np.mean(found >= best - 1e-3):.2%}" for found in (fits.loglik[:1000], theirs))
    ratios = verdict(10 * peer / local, 30), verdict(10 * peer / searched, 5)
    row(name, n, peer * 1000, local * 100, ratios[0], searched * 100, ratios[1], float(fits.n_starts.mean()), *shares)


def first_fit(name):
    density, bounds, cost, truth = MODELS[name]
    x, novelty = DRAWS[name](np.random.default_rng(0), 300), time.time() % 1
    began = time.perf_counter()
    fo.fit(unseen(density, bounds, novelty), x)
    middle = time.perf_counter()
    numba.njit(cost.py_func)(np.array(truth), x)
    ours, loop = middle - began, time.perf_counter() - middle
    row(name, ours, loop, verdict(ours / loop, 5, at_most=True))


def unseen(density, bounds, novelty):
    """A model that no cache has seen: every pass of it depends on ``novelty``."""
    return fo.model(**dict(zip("abc", bounds.values(), strict=True)))(
        lambda x, a, b, c: density(x + np.log(x * x) * novelty * 1e-9, a, b, c)
    )


def run():
    timings = "iminuit", "one start", "ratio (target)", "default search", "ratio (target)", "starts"
    header("model", "n", *timings, "fastopt at maximum", "iminuit at maximum")
    for name in MODELS:
        for n in (200, 500):
            race(name, n)
    header("model", "first fit", "plain loop", "ratio (target)")
    for name in MODELS:
        first_fit(name)
