"""One `fit` against `scipy.stats`, with the location fixed at zero where the family has none: fastopt's
microseconds, and SciPy's time over it. Where SciPy would take minutes, its time at the largest size run is scaled
by n, and marked *. "Lower" counts the sizes at which fastopt's log-likelihood is below SciPy's.
"""

import timeit

import numpy as np
from scipy import stats

import fastopt as fo

from ..suite.problems import SAMPLERS
from .timing import figure, header, row

SIZES = 30, 1000, 100_000, 10_000_000
CLOSED_FORMS = "normal", "lognormal", "exponential", "laplace"


def continuous(distribution, **fixed):
    return lambda x: (distribution.logpdf, distribution.fit(x, **fixed))


def discrete(distribution, bounds):
    return lambda x: (distribution.logpmf, stats.fit(distribution, x, bounds).params)


PEERS = {
    "normal": continuous(stats.norm),
    "lognormal": continuous(stats.lognorm, floc=0),
    "exponential": continuous(stats.expon, floc=0),
    "laplace": continuous(stats.laplace),
    "logistic": continuous(stats.logistic),
    "gumbel": continuous(stats.gumbel_r),
    "gamma": continuous(stats.gamma, floc=0),
    "weibull": continuous(stats.weibull_min, floc=0),
    "beta": continuous(stats.beta, floc=0, fscale=1),
    "student_t": continuous(stats.t),
    "gev": continuous(stats.genextreme),
    "gpd": continuous(stats.genpareto, floc=0),
    "poisson": discrete(stats.poisson, {"mu": (0, 100)}),
    "negative_binomial": discrete(stats.nbinom, {"n": (1, 100), "p": (0, 1)}),
    "binomial": discrete(stats.binom, {"n": (12, 12), "p": (0, 1)}),
}


def seconds(job):
    once = timeit.timeit(job, number=1)
    number = int(np.clip(0.02 / once, 1, 500))
    return once if once > 0.7 else min(timeit.repeat(job, number=number, repeat=5)) / number


def race(family):
    cells, lower, each, trials = [], 0, 0.0, 12 if family == "binomial" else None
    for n in SIZES:
        x = SAMPLERS[family](np.random.default_rng(n), n)
        fit, results = fo.fit(family, x, trials=trials), []
        ours, scaled = seconds(lambda x=x: fo.fit(family, x, trials=trials).params), n > 100_000 and each * n > 10
        if not scaled:
            each = seconds(lambda x=x, results=results: results.append(PEERS[family](x))) / n
            density, parameters = results[0]
            lower += not fit.loglik >= density(x, *parameters).sum() - 1e-6 - 1e-13 * n
        cells.append(f"{figure(ours * 1e6)}; {figure(each * n / ours)}x{'*' * scaled}")
    row(family, "none" if family in CLOSED_FORMS else "100x", *cells, lower)


def run():
    header("family", "target", *(f"n = {n:,}" for n in SIZES), "lower")
    for family in PEERS:
        race(family)
