"""Inputs that the asv suite and the races share."""

import numpy as np
from scipy import sparse


def gev_sample(n, shape=0.1):
    """Evenly spaced quantiles, so that the fitted parameters are close to (100, 20, shape) for every n."""
    return 100 + 20 * ((-np.log((np.arange(n) + 0.5) / n)) ** -shape - 1) / shape


def rosenbrock(x):
    total = 0.0
    for i in range(len(x) - 1):
        total += 100 * (x[i + 1] - x[i] ** 2) ** 2 + (1 - x[i]) ** 2
    return total


def ellipsoid(x):
    """Schwefel's problem 1.2: a rotated quadratic."""
    total = partial = 0.0
    for i in range(len(x)):
        partial += x[i] - 1
        total += partial**2
    return total


def himmelblau(x):
    return (x[0] ** 2 + x[1] - 11) ** 2 + (x[0] + x[1] ** 2 - 7) ** 2


def six_hump_camel(x):
    return (4 - 2.1 * x[0] ** 2 + x[0] ** 4 / 3) * x[0] ** 2 + x[0] * x[1] + (4 * x[1] ** 2 - 4) * x[1] ** 2


def rastrigin(x):
    return 20 + x[0] ** 2 + x[1] ** 2 - 10 * np.cos(2 * np.pi * x[0]) - 10 * np.cos(2 * np.pi * x[1])


SMALL_BOOTSTRAP = """
import numpy as np, fastopt as fo
fo.fit("gev", np.random.default_rng(0).gumbel(size=65)).bootstrap(1000, seed=1).confint()
"""


def regression(n, p, correlation=0.0, density=None, family="gaussian", seed=0):
    """Equicorrelated or sparse columns of unit variance, a tenth as many true effects as rows, and some noise."""
    rng = np.random.default_rng(seed)
    if density:
        X = sparse.random_array((n, p), density=density, rng=rng, data_sampler=rng.standard_normal, format="csc")
        X /= np.sqrt(density)
    else:
        X = np.sqrt(1 - correlation) * rng.normal(size=(n, p)) + np.sqrt(correlation) * rng.normal(size=(n, 1))
        X = (X - X.mean(axis=0)) / X.std(axis=0)
    effects = np.zeros(p)
    count = min(p // 2, n // 10, 200)
    effects[rng.choice(p, count, replace=False)] = (
        rng.normal(size=count) if correlation == 0 else (-1) ** np.arange(count)
    )
    signal = X @ effects / (X @ effects).std()
    if family == "binomial":
        return X, (rng.random(n) < 1 / (1 + np.exp(-3 * signal))).astype(float)
    y = signal + rng.normal(size=n) / 3
    return X, y - y.mean()


def gev_grid(cells, years=50, missing=0.1):
    """Each cell has its own location, scale and shape."""
    rng = np.random.default_rng(cells)
    loc, scale, shape = rng.uniform([[[20]], [[3]], [[-0.2]]], [[[100]], [[20]], [[0.3]]], (3, cells, 1))
    grid = loc + scale * (rng.exponential(size=(cells, years)) ** -shape - 1) / shape
    return np.where(rng.random(grid.shape) < missing, np.nan, grid)


def clusters(rng, count, n, parts, noise=None):
    """Samples from mixtures whose parts have their own shares, centres and spreads."""
    shares = rng.dirichlet(np.full(parts, 2.0), count).cumsum(axis=1)[:, None, :-1]
    part = (rng.random((count, n, 1)) > shares).sum(axis=2)
    centres, spreads = rng.uniform(0, 8, (count, parts)), np.exp(rng.uniform(-2.5, 0.7, (count, parts)))
    centres[:, 0] = 0.0
    noise = rng.normal(size=(count, n)) if noise is None else noise
    return np.take_along_axis(centres, part, 1) + np.take_along_axis(spreads, part, 1) * noise


AWKWARD = "plain", "near the edge", "heavy", "rounded", "outlier", "two normals", "three normals", "two of its own"


def awkward_extremes(rng, family, kind, count, n):
    """Samples on which a GEV or GPD likelihood often has a second maximum, or none."""
    low, high = {"near the edge": (-1, -0.4), "heavy": (0.5, 2)}.get(kind, (-0.5, 0.5))
    shape, uniform = rng.uniform(low, high, (count, 1)), rng.random((count, n))
    samples = ((-np.log(uniform) if family == "gev" else uniform) ** -shape - 1) / shape
    if kind == "rounded":
        step = rng.uniform(0.1, 1, (count, 1))
        samples = (np.floor(samples / step) + 0.5) * step
    elif kind == "outlier":
        samples[:, 0] = rng.uniform(3, 30, count) * rng.choice([-0.3, 1], count)
    elif kind.startswith("t"):
        samples = clusters(rng, count, n, 2 + (kind == "three normals"), samples if kind == "two of its own" else None)
    return samples if family == "gev" else np.abs(samples)


def own_gev(x, loc, scale, shape):
    reduced = np.log1p(shape * (x - loc) / scale) / shape
    return -np.log(scale) - (1 + shape) * reduced - np.exp(-reduced)


GEV_BOUNDS = {"loc": (None, None), "scale": (0, None), "shape": (-1, None)}

SAMPLERS = {
    "normal": lambda rng, n: rng.normal(5, 2, n),
    "lognormal": lambda rng, n: rng.lognormal(1, 0.6, n),
    "exponential": lambda rng, n: rng.exponential(3, n),
    "laplace": lambda rng, n: rng.laplace(5, 2, n),
    "logistic": lambda rng, n: rng.logistic(5, 2, n),
    "gumbel": lambda rng, n: rng.gumbel(5, 2, n),
    "gamma": lambda rng, n: rng.gamma(2.5, 3, n),
    "weibull": lambda rng, n: 3 * rng.weibull(1.5, n),
    "beta": lambda rng, n: rng.beta(2, 5, n),
    "student_t": lambda rng, n: 5 + 2 * rng.standard_t(3, n),
    "gev": lambda rng, n: 5 + 20 * (rng.exponential(size=n) ** -0.1 - 1),
    "gpd": lambda rng, n: 30 * rng.pareto(10, n),
    "poisson": lambda rng, n: rng.poisson(4, n),
    "negative_binomial": lambda rng, n: rng.negative_binomial(2, 0.25, n),
    "binomial": lambda rng, n: rng.binomial(12, 0.3, n),
}


def peak(x, height, centre, width, floor):
    return height * np.exp(-0.5 * ((x - centre) / width) ** 2) + floor


def noisy_peaks(count, n):
    """Positions, a row of measurements for each peak, and one start for all."""
    rng, x = np.random.default_rng(n), np.linspace(-5, 5, n)
    truth = rng.uniform([5, -1, 0.7, 0], [15, 1, 1.5, 2], (count, 4))
    return x, peak(x, *truth.T[:, :, None]) + rng.normal(0, 0.3, (count, n)), np.array([10.0, 0.0, 1.0, 1.0])
