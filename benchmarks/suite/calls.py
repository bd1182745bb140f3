"""Every public function and estimator, at a small and a large size.

Each entry makes its input, and gives fastopt's call and then those of its peers, if it has any.
"""

import functools
import importlib
import itertools

import numba
import numpy as np
from scipy import interpolate, optimize, stats
from sklearn import gaussian_process, linear_model, metrics, model_selection, naive_bayes, preprocessing, svm

import fastopt as fo

from .problems import SAMPLERS

CALLS = {}  # A name, whose first word is a public one, to its maker and its sizes.


def call(name, *sizes, each=(None,)):
    def register(make):
        for variant in each:
            CALLS[name.format(variant)] = (make if variant is None else functools.partial(make, variant)), sizes
        return make

    return register


def _rng():
    return np.random.default_rng(2027)


def _route(route, function):
    return _jitted(function) if route == "jitted" else function


_jitted, ROUTES = functools.cache(numba.njit), ("plain", "jitted")


def dixon_price(x):
    total = (x[0] - 1) ** 2
    for i in range(1, len(x)):
        total += (i + 1) * (2 * x[i] ** 2 - x[i - 1]) ** 2
    return total


def styblinski_tang(x):
    total = 0.0
    for value in x:
        total += 0.5 * (value**4 - 16 * value**2 + 5 * value)
    return total


def wien(x, order):
    return x + order * np.expm1(-x)


def cost(x, price):
    return price * x + 9 / x + 0.1 * x * x


def tridiagonal(x):
    out = (3 - 2 * x) * x + 1
    out[1:] -= x[:-1]
    out[:-1] -= 2 * x[1:]
    return out


def growth(t, top, rate, middle):
    return top / (1 + np.exp(-rate * (t - middle)))


@call("minimize {}", 2, 30, each=ROUTES)
def _(route, size):
    fun, start = _route(route, dixon_price), np.full(size, 2.0)
    return lambda: fo.minimize(fun, start), lambda: optimize.minimize(fun, start, method="L-BFGS-B", tol=1e-12)


@call("scipy_method", 2, 30)
def _(size):
    solve = functools.partial(optimize.minimize, _jitted(dixon_price), np.full(size, 2.0))
    return lambda: solve(method=fo.scipy_method), lambda: solve(method="L-BFGS-B", tol=1e-12)


@call("classify_point {}", 2, 30, each=ROUTES)
def _(route, size):
    return (lambda: fo.classify_point(_route(route, styblinski_tang), np.full(size, -2.903534027771177)),)


@call("minimize_scalar {}", 1, 10_000, each=ROUTES)
def _(route, size):
    fun, prices = _route(route, cost), np.linspace(1, 5, size).squeeze()[()]
    elementwise = importlib.import_module("scipy.optimize.elementwise")
    peers = {1: lambda: optimize.minimize_scalar(fun, bounds=(0.1, 9), args=(prices,), options={"xatol": 1e-8})}
    peer = peers.get(size, lambda: elementwise.find_minimum(cost, (0.1, 2.0, 9.0), args=(prices,)))
    return lambda: fo.minimize_scalar(fun, (0.1, 9), (prices,)), peer


@call("find_root {}", 1, 10_000, each=ROUTES)
def _(route, size):
    fun, orders = _route(route, wien), np.linspace(3, 5, size).squeeze()[()]
    elementwise = importlib.import_module("scipy.optimize.elementwise")
    peers = {1: lambda: optimize.brentq(fun, 1, 9, (orders,), 1e-15)}
    peer = peers.get(size, lambda: elementwise.find_root(wien, (1.0, 9.0), args=(orders,)))
    return lambda: fo.find_root(fun, (1, 9), args=(orders,)), peer


@call("find_root system {}", 3, 100, each=ROUTES)
def _(route, size):
    fun, start = _route(route, tridiagonal), -np.ones(size)
    return lambda: fo.find_root(fun, x0=start), lambda: optimize.root(fun, start, tol=1e-13)


@call("multistart {}", 10, 300, each=ROUTES)
def _(route, size):
    fun, starts = _route(route, styblinski_tang), _rng().uniform(-5, 5, (size, 3))
    return (
        lambda: fo.multistart(fun, starts=starts).optima,
        lambda: [optimize.minimize(fun, start, method="L-BFGS-B") for start in starts],
    )


for _name, _route_name in itertools.product(("anneal", "genetic", "ant_colony"), ROUTES):

    @call(f"{_name} {_route_name}", 2, 8)
    def _(size, name=_name, route=_route_name):
        fun, box = _route(route, styblinski_tang), [(-5, 5)] * size
        peer = optimize.dual_annealing if name == "anneal" else optimize.differential_evolution
        return lambda: getattr(fo, name)(fun, box, seed=1), lambda: peer(fun, box, rng=1)


@call("find_optima {}", 2, 5, each=ROUTES)
def _(route, size):
    fun, box = _route(route, styblinski_tang), [(-5, 5)] * size
    budget = 1000 * 2**size
    return (
        lambda: fo.find_optima(fun, box, max_evals=budget, seed=1),
        lambda: optimize.shgo(fun, box, n=16 * 2**size, sampling_method="sobol"),
    )


def _growth(size):
    t = np.linspace(0, 10, size)
    return t, growth(t, 7, 1.2, 4) + _rng().normal(0, 0.2, size), [5.0, 1.0, 5.0]


@call("curve_fit", 20, 20_000)
def _(size):
    data = _growth(size)
    return lambda: fo.curve_fit(growth, *data).se, lambda: optimize.curve_fit(growth, *data)


@call("CurveFit bootstrap", 20, 2000)
def _(size):
    fit = fo.curve_fit(growth, *_growth(size))
    return (lambda: fit.bootstrap(1000, seed=1).band(),)


IN_SCIPY = {
    "normal": "norm",
    "exponential": "expon",
    "lognormal": "lognorm",
    "gamma": "gamma",
    "laplace": "laplace",
    "gumbel": "gumbel_r",
    "beta": "beta",
}


@call("fit {}", 45, 70_000, each=IN_SCIPY)
def _(family, size):
    data = SAMPLERS[family](_rng(), size)
    fixed = {"floc": 0, "fscale": 1} if family == "beta" else {} if data.min() < 0 else {"floc": 0}
    fixed = {} if family in ("normal", "laplace", "gumbel") else fixed
    return lambda: fo.fit(family, data), lambda: getattr(stats, IN_SCIPY[family]).fit(data, **fixed)


@call("fit censored", 45, 20_000)
def _(size):
    hours = np.minimum(SAMPLERS["weibull"](_rng(), size), 4.0)
    data = stats.CensoredData.right_censored(hours, hours == 4.0)
    return lambda: fo.fit("weibull", hours, censored=hours == 4.0), lambda: stats.weibull_min.fit(data, floc=0)


@call("fit covariates", 45, 20_000)
def _(size):
    x = _rng().normal(size=(size, 3))
    counts, design = _rng().poisson(np.exp(1 + 0.3 * x.sum(axis=1))), np.c_[np.ones(size), x]
    return (
        lambda: fo.fit("poisson", counts, covariates={"mean": x}).se,
        lambda: importlib.import_module("statsmodels.api").Poisson(counts, design).fit(disp=0).bse,
    )


@fo.model(spread=(0, None), power=(0, None))
def log_logistic(x, spread, power):
    z = power * np.log(x / spread)
    return np.log(power / x) + z - 2 * np.log1p(np.exp(z))


@call("model", 45, 20_000)
def _(size):
    data = stats.fisk(3, 0, 2).rvs(size, _rng())

    def by_iminuit():
        minuit = importlib.import_module("iminuit").Minuit(lambda a, b: -log_logistic(data, a, b).sum(), 1.5, 2)
        minuit.errordef, minuit.limits = 0.5, (1e-9, None)
        return minuit.migrad()

    return lambda: fo.fit(log_logistic, data), by_iminuit


@call("fit_many {}", 5, 5000, each=("normal", "gamma"))
def _(family, size):
    data, fixed = SAMPLERS[family](_rng(), (size, 80)), {"floc": 0} if family == "gamma" else {}
    peer = getattr(stats, IN_SCIPY[family])
    return lambda: fo.fit_many(family, data), lambda: [peer.fit(row, **fixed) for row in data]


def _fits(size):
    data = SAMPLERS["gev"](_rng(), size)
    return fo.fit("gumbel", data), fo.fit("gev", data)


@call("Fit {}", 45, 2000, each=("confint", "return_level", "bootstrap"))
def _(method, size):
    arguments = {"confint": (), "return_level": (100,), "bootstrap": (1000,)}[method]
    return (functools.partial(getattr(_fits(size)[1], method), *arguments),)


@call("lr_test", 45, 2000)
def _(size):
    return (functools.partial(fo.lr_test, *_fits(size), 1000, seed=1),)


@call("compare", 45, 20_000)
def _(size):
    return (functools.partial(fo.compare, *_fits(size)),)


@call("goodness_of_fit {}", 45, 1000, each=("normal", "gumbel"))
def _(family, size):
    data, peer = SAMPLERS[family](_rng(), size), getattr(stats, IN_SCIPY[family])
    return (
        lambda: fo.goodness_of_fit(fo.fit(family, data), 999, seed=1),
        lambda: stats.goodness_of_fit(peer, data, n_mc_samples=999, rng=1),
    )


def _daily(years):
    pandas = importlib.import_module("pandas")
    return pandas.Series(_rng().gamma(0.4, 9.0, 365 * years), pandas.date_range("1700", periods=365 * years, unit="s"))


def _pyextremes(name, *arguments, **options):
    return lambda: getattr(importlib.import_module("pyextremes"), name)(*arguments, **options)


@call("block_maxima", 10, 200)
def _(years):
    rain = _daily(years)
    return lambda: fo.extremes.block_maxima(rain), lambda: rain.resample("YS").max()


@call("{}", 10, 200, each=("decluster", "extremal_index"))
def _(name, years):
    rain = _daily(years)
    return lambda: getattr(fo.extremes, name)(rain, 25, 2), _pyextremes(
        "get_extremes", rain, "POT", threshold=25, r="48h"
    )


@call(
    "{}", 10, 200, each=("exceedances", "obs_per_year", "mean_residual_life", "parameter_stability", "choose_threshold")
)
def _(name, years):
    return (functools.partial(getattr(fo.extremes, name), _daily(years), *[25] * (name == "exceedances")),)


@call("l_moments", 45, 200_000)
def _(size):
    data = SAMPLERS["gev"](_rng(), size)
    return lambda: fo.extremes.l_moments(data), lambda: stats.lmoment(data)


@call("fit_l_moments", 45, 200_000)
def _(size):
    return (functools.partial(fo.extremes.fit_l_moments, "gev", SAMPLERS["gev"](_rng(), size)),)


def _table(rows, labels=False, columns=None):
    """Neighbouring columns are correlated."""
    rng = _rng()
    X = rng.normal(size=(rows, columns or (6 if rows < 1000 else 40)))
    X[:, 1:] += 0.8 * X[:, :-1].copy()
    y = X[:, ::3] @ rng.normal(size=len(X.T[::3])) + rng.standard_t(4, rows)
    return X, y > np.median(y) if labels else y


ESTIMATORS = {
    "Lasso": (
        {"alpha": 0.05},
        [linear_model.Lasso(0.05, tol=1e-7), linear_model.Lasso(0.05, tol=1e-7, precompute=True)],
    ),
    "ElasticNet": ({"alpha": 0.05}, [linear_model.ElasticNet(0.05, tol=1e-7, precompute=True)]),
    "GroupLasso": ({"alpha": 0.05}, []),
    "LassoCV": ({}, [linear_model.LassoCV(tol=1e-7), linear_model.LassoLarsCV()]),
    "Ridge": ({}, [linear_model.Ridge()]),
    "RidgeCV": ({}, [linear_model.RidgeCV()]),
    "LinearRegression": ({}, [linear_model.LinearRegression()]),
    "HuberRegressor": ({}, [linear_model.HuberRegressor()]),
    "LADRegressor": ({}, []),
    "LogisticRegression": ({}, [linear_model.LogisticRegression(solver=s) for s in ("lbfgs", "newton-cholesky")]),
    "LinearSVC": ({}, [svm.LinearSVC()]),
    "Perceptron": ({}, [linear_model.Perceptron()]),
    "NaiveBayes": ({}, [naive_bayes.BernoulliNB()]),
}


def _estimators(name, rows):
    options, peers = ESTIMATORS[name]
    model = getattr(fo.linear, name)(**options)
    return [model, *peers], _table(rows, hasattr(model, "decision_function") or name == "NaiveBayes")


@call("{} fit", 150, 30_000, each=ESTIMATORS)
def _(name, rows):
    models, data = _estimators(name, rows)
    return [functools.partial(model.fit, *data) for model in models]


@call("{} predict", 150, 30_000, each=("Lasso", "LinearRegression", "LogisticRegression", "NaiveBayes"))
def _(name, rows):
    models, (X, y) = _estimators(name, rows)
    return [functools.partial(model.fit(X, y).predict, X) for model in models]


@call("{}", 150, 30_000, each=("GaussianFeatures", "SigmoidFeatures"))
def _(name, rows):
    X, models = _table(rows)[0], (getattr(fo.linear, name)(), preprocessing.SplineTransformer(8))
    return [functools.partial(model.fit_transform, X) for model in models]


@call("lasso_path", 150, 30_000)
def _(rows):
    X, y = _table(rows)
    X, y = preprocessing.scale(X), y - y.mean()
    return (
        lambda: fo.lasso_path(X, y),
        lambda: linear_model.lasso_path(X, y, eps=1e-4, tol=1e-7),
        lambda: linear_model.lars_path(X, y, Gram="auto", method="lasso"),
    )


@call("lasso_knots", 150, 30_000)
def _(rows):
    X, y = _table(rows)
    X, y = preprocessing.scale(X), y - y.mean()
    return lambda: fo.lasso_knots(X, y), lambda: linear_model.lars_path(X, y, Gram="auto", method="lasso")


@call("{}", 150, 10_000, each=("lasso_cv", "stability_selection", "lasso_constrained"))
def _(name, rows):
    return (functools.partial(getattr(fo, name), *_table(rows), *[1.0] * (name == "lasso_constrained")),)


@call("bootstrap", 150, 5000)
def _(rows):
    X, y = _table(rows)
    draws = _rng().integers(rows, size=(200, rows))
    return (
        lambda: fo.linear.bootstrap(fo.linear.LinearRegression(), X, y, 200, seed=1),
        lambda: [np.linalg.lstsq(X[draw], y[draw]) for draw in draws],
    )


@call("evaluate", 150, 30_000)
def _(rows):
    X, y = _table(rows, True)

    def by_hand():
        scores = model_selection.cross_val_predict(linear_model.LogisticRegression(), X, y, method="decision_function")
        return metrics.confusion_matrix(y, scores > 0), metrics.roc_curve(y, scores), metrics.roc_auc_score(y, scores)

    return lambda: fo.linear.evaluate(fo.linear.LogisticRegression(), X, y, cv=5), by_hand


def _surface(rows, size):
    X = _rng().random((rows, size))
    return X, np.cos(6 * X).prod(axis=1) + _rng().normal(0, 0.03, rows), _rng().random((20 * rows, size))


@call("Kriging", 40, 400)
def _(rows):
    (X, y, new), kernels = _surface(rows, 3), gaussian_process.kernels
    kernel = kernels.ConstantKernel() * kernels.RBF(np.ones(3)) + kernels.WhiteKernel()
    models = fo.surrogates.Kriging(), gaussian_process.GaussianProcessRegressor(kernel, normalize_y=True)
    return [lambda model=model: model.fit(X, y).predict(new, return_std=True) for model in models]


@call("RBFNetwork", 40, 1000)
def _(rows):
    X, y, new = _surface(rows, 2)
    return (
        lambda: fo.surrogates.RBFNetwork(spread=0.25, goal=1e-3).fit(X, y).predict(new),
        lambda: interpolate.RBFInterpolator(X, y, smoothing=1e-3, kernel="gaussian", epsilon=3.3)(new),
    )


@call("{}", 40, 1000, each=("MovingLeastSquares", "AnnealedCurve", "RewardCurve"))
def _(name, rows):
    X, y, new = _surface(rows, 1 if name.endswith("Curve") else 2)
    return (lambda: getattr(fo.surrogates, name)().fit(X, y).predict(new),)
