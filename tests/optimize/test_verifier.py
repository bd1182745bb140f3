"""The statuses of searches on asymptotes, level ground, exact symmetries and noise, in any units."""

import numpy as np
import pytest
from scipy import optimize, special
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

import fastopt as fo
from benchmarks.races.solvers import lennard_jones
from fastopt import Status

from .test_minimize import failures_expected

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
DOSES, OUTCOMES = np.array([1, 2, 3, 4, 4, 5, 6, 7.0]), np.repeat([0.0, 1.0], 4)
# The unit and the origin of the coordinates, then those of the value.
FRAMES = [(1.0, 0.0, 1.0, 0.0), (1e-6, 0.0, 1e9, 0.0), (1e5, 0.0, 1e-9, 0.0), (1.0, 30.0, 1.0, 100.0)]


def logistic_loss(scores, outcomes):
    return np.sum(np.logaddexp(0, scores) - outcomes * scores)


ASYMPTOTES = {
    "quasi-separated": (lambda b: logistic_loss(b[0] + b[1] * DOSES, OUTCOMES), [0, 0]),
    "separated": (lambda b: logistic_loss(b[0] + b[1] * np.arange(8), OUTCOMES), [0, 0]),
    "probit": (lambda b: -np.sum(special.log_ndtr((2 * OUTCOMES - 1) * (b[0] + b[1] * DOSES))), [0, 0]),
    "empty cell": (lambda b: np.sum(np.exp(b[0] + b[1] * OUTCOMES) - (1 - OUTCOMES) * DOSES * b[0]), [0, 0]),
    "power law": (lambda x: 1 + 1 / (1 + x[0] ** 2) + (x[1] - 1) ** 2, [1, 0]),
}


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("method", [None, "nelder-mead"])
@pytest.mark.parametrize("name", ASYMPTOTES)
def test_an_asymptote_is_unbounded(name, method, frame):
    (fun, x0), (unit, origin, factor, constant) = ASYMPTOTES[name], frame
    with pytest.warns(fo.ConvergenceWarning, match="UNBOUNDED"):
        result = fo.minimize(
            lambda x: factor * fun(x / unit - origin) + constant, unit * np.add(x0, origin), method=method
        )
    assert result.nfev < 5000


@failures_expected
@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(
    ("design", "status"),
    [("separated group", Status.UNBOUNDED), ("separated reference", Status.UNBOUNDED), ("collinear", Status.FLAT)],
)
def test_a_regression_is_flat_only_if_it_has_a_minimum(design, status, exact):
    rng = np.random.default_rng(0)
    X, group = np.c_[np.ones(80), rng.normal(size=(80, 3)) * [0.1, 1, 50]], np.arange(80) < 10
    y = (rng.random(80) < special.expit(X[:, 2])) | (group & (design != "collinear"))
    X = np.c_[X, {"separated group": group, "separated reference": ~group, "collinear": X[:, 1] - X[:, 2]}[design]]
    jac = (lambda b: X.T @ (special.expit(X @ b) - y)) if exact else None
    assert fo.minimize(lambda b: logistic_loss(X @ b, y), np.zeros(5), jac=jac).status == status


def test_a_curved_asymptote_is_unbounded():
    with pytest.warns(fo.ConvergenceWarning, match="UNBOUNDED"):
        fo.minimize(lambda x: 1 + (x[0] * x[1] - 1) ** 2 + np.exp(-x[0]), [1, 2])


@pytest.mark.parametrize("method", [None, "coordinate", "nelder-mead"])
def test_an_asymptote_ends_at_a_bound(method):
    result = fo.minimize(lambda x: 1 + np.exp(-x[0]), [0], bounds=[(0, 1000)], method=method)
    assert (result.status, result.x[0]) == (Status.BOUNDARY, 1000)


@pytest.mark.parametrize("method", ["coordinate", "nelder-mead"])
def test_level_ground_at_the_foot_of_a_hinge_is_no_asymptote(method):
    result = fo.minimize(lambda x: max(0, 1 - x[0] - x[1]) ** 2 + (x[0] - x[1]) ** 2, [-3, 2], method=method)
    assert (result.success, result.fun < 1e-15) == (True, True)


def test_implied_volatilities_are_not_left_on_the_bound():
    def price(volatility, strike, years):
        upper = (np.log(100 / strike) + (0.02 + volatility**2 / 2) * years) / (volatility * np.sqrt(years))
        lower = upper - volatility * np.sqrt(years)
        return 100 * special.ndtr(upper) - strike * np.exp(-0.02 * years) * special.ndtr(lower)

    truth, strikes, years = np.random.default_rng(0).uniform([0.15, 70, 0.5], [0.6, 140, 2], (300, 3)).T
    result = fo.minimize_scalar(
        lambda volatility, quote, *terms: (price(volatility, *terms) - quote) ** 2,
        (0.01, 3),
        (price(truth, strikes, years), strikes, years),
        jit=False,
    )
    assert np.all(result.status == Status.CONVERGED)
    np.testing.assert_allclose(result.x, truth, atol=1e-6)


@pytest.mark.parametrize("atoms", [13, 38])
def test_rotated_copies_of_a_cluster_are_one_flat_optimum(atoms):
    start = np.random.default_rng(0).uniform(-0.5, 0.5, 3 * atoms) * atoms ** (1 / 3)
    relaxed = optimize.minimize(lennard_jones, start, jac=True, method="L-BFGS-B")
    starts = [Rotation.random(rng=seed).apply(relaxed.x.reshape(-1, 3)).ravel() for seed in range(8)]
    found = fo.multistart(lennard_jones, None, starts, jac=True, method="l-bfgs-b", jit=False)
    assert (set(found.runs.status), len(found.optima)) == ({Status.FLAT}, 1)
    assert found.fun == pytest.approx(relaxed.fun, rel=1e-6)


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("method", ["bfgs", "l-bfgs-b"])
def test_a_cluster_stays_together_and_is_cheap_to_check(method, frame):
    unit, origin, factor, constant = frame

    def energy(x):
        value, gradient = lennard_jones(x / unit - origin)
        return factor * value + constant, factor / unit * gradient

    starts = unit * (origin + np.random.default_rng(0).uniform(-1.2, 1.2, (8, 39)))
    runs = fo.multistart(energy, None, starts, jac=True, method=method, jit=False).runs
    assert np.all(runs.status == Status.FLAT)
    assert max(pdist(x.reshape(-1, 3)).max() for x in runs.x) < 6 * unit
    assert np.median(runs.nfev) < 300


def test_a_quartic_valley_is_not_flat():
    def fun(x):
        across, along = x[0] + x[1] - 2, x[0] - x[1]
        return 1 + across**2 + along**4, 2 * across + 4 * along**3 * np.array([1, -1])

    assert fo.minimize(fun, [3, -2], jac=True).status == Status.CONVERGED


@failures_expected
@pytest.mark.parametrize(
    ("fun", "size", "noise", "bounds", "truth"),
    [
        (lambda x: np.sum((x - 1) ** 2), 5, 0.1, None, 1),
        (lambda x: np.sum(np.exp(x) - x), 2, 0.02, None, 0),
        (lambda x: np.sum(np.abs(x - 1)), 2, 0.01, None, 1),
        (lambda x: np.sum((x - 1) ** 2), 2, 0.05, [(-3, 0.5), (-3, 3)], [0.5, 1]),
    ],
)
def test_xtol_holds_under_noise(fun, size, noise, bounds, truth):
    rng = np.random.default_rng(0)
    results = [
        fo.minimize(lambda x: fun(x) + rng.normal(0, noise), np.full(size, -2), bounds=bounds, xtol=0.1, ftol=3 * noise)
        for _ in range(20)
    ]
    errors = [np.abs(result.x - truth).max() for result in results if result.success]
    assert len(errors) >= 16
    assert np.sum(np.greater(errors, 0.1)) <= 1


def test_a_tolerance_that_noise_puts_out_of_reach_is_not_claimed():
    rng = np.random.default_rng(0)
    with pytest.warns(fo.ConvergenceWarning):
        fo.minimize(lambda x: np.sum((x - 1) ** 2) + rng.normal(0, 0.1), [-2, -2], xtol=1e-5, ftol=0.3)
