import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import make_smoothing_spline
from sklearn.base import clone
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastopt as fo
from fastopt.surrogates import AnnealedCurve, Kriging, MovingLeastSquares, RBFNetwork, RewardCurve

SURROGATES = [MovingLeastSquares(), RBFNetwork(), Kriging()]


def sample(n, size, noise=0.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((n, size))
    return X, np.sin(5 * X).sum(axis=1) + noise * rng.normal(size=n)


@pytest.mark.filterwarnings("default")
@parametrize_with_checks(SURROGATES)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", SURROGATES)
def test_defaults_in_odd_units_with_duplicates_and_a_constant_column(model):
    def odd(X):
        return np.c_[1e6 + 1e3 * X[:, 0], np.full(len(X), 7.0), 1e-6 * X[:, 1]]

    (X, y), (new, truth) = sample(200, 2, 0.05), sample(500, 2, seed=1)
    model = clone(model).fit(odd(np.r_[X, X[:20]]), 1e9 * np.r_[y, y[:20] + 0.01])
    assert np.std(pickle.loads(pickle.dumps(model)).predict(odd(new)) / 1e9 - truth) < 0.04
    assert list(model.outside(odd(np.array([[0.5, 0.5], [1.1, 0.5]])))) == [False, True]


@given(st.integers(0, 10**6), st.integers(0, 2), st.integers(1, 3), st.floats(-1, 6))
def test_polynomials_are_reproduced(seed, degree, size, decades):
    rng, terms = np.random.default_rng(seed), PolynomialFeatures(degree)
    X, new = rng.random((40, size)), rng.uniform(-0.2, 1.2, (30, size))
    weights = rng.normal(size=terms.fit(X).n_output_features_)
    model = MovingLeastSquares(degree, theta=10**decades).fit(X, terms.transform(X) @ weights)
    np.testing.assert_allclose(model.predict(new), terms.transform(new) @ weights, atol=1e-9)


@pytest.mark.parametrize(("n", "size", "theta"), [(50, 1, 100), (3000, 2, 2000), (400, 3, 30)])
def test_moving_least_squares_is_weighted_least_squares(n, size, theta):
    X, y = sample(n, size, 0.1)
    X = (X - X.min(axis=0)) / np.ptp(X, axis=0)

    def direct(x, rows):
        roots = np.exp(-0.5 * theta * np.sum((X[rows] - x) ** 2, axis=1))
        return np.linalg.lstsq(PolynomialFeatures().fit_transform(X[rows] - x) * roots[:, None], y[rows] * roots)[0][0]

    model, new = MovingLeastSquares(theta=theta).fit(X, y), sample(20, size, seed=1)[0]
    np.testing.assert_allclose(model.predict(new), [direct(x, slice(None)) for x in new], atol=1e-8)
    np.testing.assert_allclose(
        model.loo_residuals()[:9], [y[i] - direct(X[i], np.arange(n) != i) for i in range(9)], atol=1e-8
    )


def test_collinear_points_and_distant_queries():
    t = np.linspace(0, 1, 60)
    model = MovingLeastSquares(theta=300).fit(np.c_[t, 2 * t], np.sin(4 * t))
    np.testing.assert_allclose(model.predict([[0.31, 0.62]]), np.sin(1.24), atol=1e-3)
    assert np.isfinite(model.predict([[0, 2], [1e6, -1e6]])).all()
    assert list(model.outside([[0.31, 0.62], [0, 2]])) == [False, True]


def test_the_network_is_greedy_and_interpolates():
    X = np.linspace(1, 9, 21)[:, None]
    y = np.ravel(X + 0.5 * np.sin(5 * X))
    np.testing.assert_allclose(RBFNetwork(1, goal=0).fit(X, y).predict(X), y, atol=1e-6)
    units, chosen = 0.5 ** ((X - X.T) / 0.7) ** 2, []
    for _ in range(4):
        fits = {
            j: np.linalg.lstsq(np.c_[np.ones(21), units[:, [*chosen, j]]], y)[1][0]
            for j in range(21)
            if j not in chosen
        }
        chosen.append(min(fits, key=fits.get))
    model = RBFNetwork(0.7, goal=0, max_units=4).fit(X, y)
    assert (list(model.centres_), model.mse_) == (list(X[chosen]), pytest.approx(fits[chosen[-1]] / 21))
    assert RBFNetwork(0.7, goal=1.001 * model.mse_).fit(X, y).n_units_ == 4
    assert RBFNetwork().fit(X, np.resize([0, 1], 21)).spread_ >= 0.4 - 1e-12


@pytest.mark.parametrize(("name", "nu"), [("gaussian", np.inf), ("matern52", 2.5), ("matern32", 1.5)])
def test_kriging_matches_scikit_learn(name, nu):
    (X, y), new = sample(60, 2, 0.1), sample(30, 2, seed=1)[0]
    for trend, vague in (("zero", 1e-300), ("constant", 1e7)):  # An unknown mean is one with a vast variance.
        ours = Kriging(name, trend=trend, length_scale=[0.3, 0.5], variance=2, noise=0.01).fit(X, y)
        theirs = GaussianProcessRegressor(2 * kernels.Matern([0.3, 0.5], nu=nu) + vague, alpha=0.01, optimizer=None)
        np.testing.assert_allclose(ours.predict(new, True), theirs.fit(X, y).predict(new, True), atol=1e-5)
    for noise, white in ((None, kernels.WhiteKernel(0.1)), (0.02, kernels.WhiteKernel(0.02, "fixed"))):
        best = GaussianProcessRegressor(1.0 * kernels.Matern([0.5, 0.5], nu=nu) + white).fit(X, y)
        assert Kriging(name, trend="zero", noise=noise).fit(X, y).loglik_ == pytest.approx(
            best.log_marginal_likelihood_value_, abs=0.05
        )


def test_kriging_leaves_one_out_and_knows_its_size():
    X, y = sample(30, 2, 0.1)
    model = Kriging(trend="linear", length_scale=0.4, variance=1, noise=0.01)
    expected = [y[i] - model.fit(np.delete(X, i, 0), np.delete(y, i))(X[i]) for i in range(30)]
    np.testing.assert_allclose(model.fit(X, y).loo_residuals(), expected, atol=1e-9)
    np.testing.assert_allclose(Kriging("matern32", noise=0).fit(X, y).predict(X), y, atol=1e-7)
    with pytest.raises(ValueError, match=r"needs 320\.0 GB"):
        Kriging().fit(*sample(100_000, 1))


@pytest.mark.parametrize("model", SURROGATES)
def test_a_surrogate_is_a_compiled_objective(model):
    X = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    model = clone(model).fit(X, np.cos(4 * X[:, 0]) - X[:, 1] ** 2)
    with fo._report.quietly():
        search = fo.multistart(model, [(-0.7, 0.7)] * 2, 50, maximize=True, seed=0)
        optima = fo.find_optima(model, [(-0.9, 0.9), (0.1, 0.1)], max_evals=2000, seed=0)
    assert (search.compiled, search.fun) == (True, model(search.x))
    np.testing.assert_allclose([*search.x, *np.abs(optima.x[:2, 0])], [0, 0, np.pi / 4, np.pi / 4], atol=0.02)
    with pytest.raises(ValueError, match="2 columns, not 3"):
        fo.minimize(model, [0, 0, 0])
    assert len(fo.plot.surrogate(model)) == 2


def test_annealing_reaches_the_smoothing_spline():
    x = np.linspace(0, 1, 100)
    y = np.sin(7 * x) + np.random.default_rng(0).normal(0, 0.2, 100)
    model = AnnealedCurve().fit(x[:, None], y)
    assert 5 < model.df_ < 12
    np.testing.assert_allclose(
        model.predict(x[:, None]), make_smoothing_spline(x, y, lam=100 * model.smoothing_)(x), atol=0.02
    )


@pytest.mark.parametrize("seed", range(3))
def test_rewards_ignore_outliers(seed):
    (X, y), new = sample(150, 1, 0.1, seed), np.linspace(0.03, 0.97, 200)[:, None]
    y[:15] += np.random.default_rng(seed).uniform(3, 30, 15)
    errors = [
        np.sqrt(np.mean((model.fit(X, y).predict(new) - np.sin(5 * new[:, 0])) ** 2))
        for model in (RewardCurve(), AnnealedCurve())
    ]
    assert errors[0] < 0.07 < 0.5 < errors[1]


@pytest.mark.parametrize("model", [AnnealedCurve(max_evals=20_000), RewardCurve(n_knots=15)])
def test_curves_work_with_scikit_learn(model):
    X, y = sample(60, 1, 0.1)
    step = f"{type(model).__name__.lower()}__smoothing"
    search = GridSearchCV(make_pipeline(StandardScaler(), model), {step: [1e-6, 1.0]}, cv=KFold(3)).fit(X, y)
    assert (search.best_params_[step], pickle.loads(pickle.dumps(search)).score(X, y) > 0.95) == (1e-6, True)
    np.testing.assert_allclose(clone(model).fit(0 * X, 0 * y + 3).predict([[1]]), 3, atol=1e-3)
    assert len(fo.plot.surrogate(search.best_estimator_[-1])) == 2
    with pytest.raises(ValueError, match="2 columns"):
        model.fit(np.c_[X, X], y)


@pytest.mark.parametrize("seed", range(2))
def test_kriging_finds_detail_that_only_all_the_rows_show(seed):
    def wavy(X):
        return 3 * np.sin(3 * X.sum(axis=1)) + 0.4 * np.sin(35 * X[:, 0]) * np.cos(30 * X[:, 1])

    rng = np.random.default_rng(seed)
    X, new = rng.random((500, 2)), rng.uniform(0.1, 0.9, (300, 2))
    model = Kriging().fit(X, wavy(X) + rng.normal(0, 0.02, 500))
    assert np.std(model.predict(new) - wavy(new)) < 0.05  # With the ripple taken for noise, it is 0.2.


def test_kriging_finds_a_ripple_in_one_column_of_several():
    rng = np.random.default_rng(0)
    X = rng.random((400, 4))
    y = np.sin(X @ [2, -1, 3, 1]) + 0.3 * np.sin(70 * X[:, 2])
    model = Kriging().fit(X[:300], y[:300] + rng.normal(0, 0.01, 300))
    assert np.std(model.predict(X[300:]) - y[300:]) < 0.1  # With the ripple taken for noise, it is 0.22.
