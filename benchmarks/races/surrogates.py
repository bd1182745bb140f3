"""Milliseconds on a sum of sines with noise. Kriging fits, then predicts 1,000 points with deviations; scikit-learn has
the same Gaussian correlation with a length for each column, and estimated noise. Moving least squares predicts, against
a NumPy loop; and smooths 10,000 points, against `lowess` without robust steps, given as many neighbours as have a
weight above 1e-14 of the nearest. The network predicts 100,000 points, against SciPy with the same centres.
"""

import numpy as np
from scipy.interpolate import RBFInterpolator
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from statsmodels.nonparametric.smoothers_lowess import lowess

from fastopt.surrogates import Kriging, MovingLeastSquares, RBFNetwork

from .timing import fastest, header, row, verdict


def sample(n, size, noise=0.05):
    rng = np.random.default_rng(n)
    X = rng.random((n, size))
    return X, np.sin(X * np.linspace(3, 8, size)).sum(axis=1) + noise * rng.normal(size=n)


def report(name, target, ours, peer, rounds=3, share=1.0):
    (own, found), (theirs, expected) = fastest(ours, peer, rounds=rounds)
    return [name, own * 1e3, theirs / share * 1e3, verdict(theirs / share / own, target)], found, expected


def race_kriging(n, size):
    (X, y), (new, truth) = sample(n, size), sample(1000, size, 0.0)
    peer = GaussianProcessRegressor(1.0 * kernels.RBF(np.ones(size)) + kernels.WhiteKernel(0.1), normalize_y=True)
    Kriging().fit(X[:30], y[:30]).predict(new)
    jobs = (lambda model=model: model.fit(X, y).predict(new, return_std=True)[0] for model in (Kriging(), peer))
    cells, *found = report(f"kriging, {n:,} x {size}", 3, *jobs, rounds=1 if n > 500 else 3)
    row(*cells, f"error {np.divide(*np.std(np.array(found) - truth, axis=1)):.2f}x")


def by_loop(X, y, new, theta):
    values = []
    for x in new:
        a, b = (X - x).T
        roots = np.exp(-0.5 * theta * (a * a + b * b))
        design = np.column_stack([np.ones(len(y)), a, b, a * a, a * b, b * b])
        values.append(np.linalg.lstsq(design * roots[:, None], y * roots)[0][0])
    return values


def race_moving(n, theta):
    (X, y), new = sample(n, 2), sample(50_000, 2)[0]
    X[:2] = [[0, 0], [1, 1]]
    model = MovingLeastSquares(theta=theta).fit(X, y)
    name = f"moving least squares, {n:,} x 2, theta {theta:,}"
    cells, found, expected = report(
        name, 100, lambda: model.predict(new), lambda: by_loop(X, y, new[:500], theta), share=0.01
    )
    row(*cells, f"differs by {np.abs(found[:500] - expected).max():.0e}")


def run():
    header("job", "fastopt", "peer", "ratio (target)", "accuracy")
    for n, size in ((100, 2), (500, 4), (2000, 3)):
        race_kriging(n, size)
    race_moving(400, 100)
    race_moving(10_000, 3000)
    X, y = sample(10_000, 1)
    smoother = MovingLeastSquares(1, theta=32 / 0.025**2)
    row(
        *report(
            "lowess, 500 neighbours", 2, lambda: smoother.fit(X, y).predict(X), lambda: lowess(y, X[:, 0], 0.05, 0)
        )[0],
        "",
    )
    (X, y), new = sample(300, 3), sample(100_000, 3)[0]
    network = RBFNetwork(0.3, goal=0, max_units=200).fit(X, y)
    options = {"kernel": "gaussian", "epsilon": np.sqrt(np.log(2)) / 0.3, "degree": -1}
    peer = RBFInterpolator(network.centres_, network.predict(network.centres_) - network.bias_, **options)
    cells, found, expected = report(
        "network, 200 units", 2, lambda: network.predict(new), lambda: peer(new) + network.bias_
    )
    row(*cells, f"differs by {np.abs(found - expected).max():.0e}")
