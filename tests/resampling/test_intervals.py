"""Every bootstrap has the same four intervals, which agree with SciPy's and with plain loops."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fastopt as fo
from fastopt import linear
from fastopt._resampling.summaries import Spread, Tails

METHODS = ["percentile", "basic", "studentised", "bca"]
RNG = np.random.default_rng(3)
N = 30
X = np.sort(RNG.exponential(size=N))
Y = 1.0 + 2.0 * X + (RNG.exponential(size=N) - 1.0) * (0.5 + X)
GRID = np.array([0.0, 1.0, 4.0])


def line(x, a, b):
    return a + b * x


def by_scipy(data, statistic, values, method):
    """SciPy's interval from our own replicates, which leaves no Monte Carlo error between the two."""
    earlier = SimpleNamespace(bootstrap_distribution=np.asarray(values))
    options = dict(paired=len(data) > 1, vectorized=False, n_resamples=0, method=method, bootstrap_result=earlier)
    return np.array(stats.bootstrap(data, statistic, **options).confidence_interval)


def ends(interval):
    return np.array([interval.low, interval.high])


def of_line(kind, count, y=Y, **options):
    if kind == "linear":
        return linear.bootstrap(linear.LinearRegression(), X[:, None], y, count, seed=1, **options)
    if kind == "fit":
        return fo.fit("normal", y, covariates={"loc": X}).bootstrap(count, kind="resample", seed=1, **options)
    return fo.curve_fit(line, X, y, jit=kind == "curve").bootstrap(count, kind="resample", seed=1, **options)


@pytest.mark.parametrize("method", ["percentile", "basic", "bca"])
@pytest.mark.parametrize("kind", ["linear", "fit", "curve"])
def test_parameters_and_functions_match_scipy(kind, method):
    def statistic(x, y):
        b, a = np.polyfit(x, y, 1)
        return np.array([a, b, np.exp(a) / b])

    replicates = of_line(kind, 4000)
    (first, a), (second, b) = list(replicates.params.items())[:2]
    found = replicates.confint(method=method)
    ratio = replicates.interval(lambda p: np.exp(p[first]) / p[second], method=method)
    right = by_scipy((X, Y), statistic, [a, b, np.exp(a) / b], method)
    assert_allclose(np.transpose([found[first], found[second], ends(ratio)]), right, rtol=2e-3)
    assert ratio.se == pytest.approx(np.std(np.exp(a) / b, ddof=1))


@pytest.mark.parametrize("method", ["percentile", "basic", "bca"])
@pytest.mark.parametrize("kind", ["curve", "python"])
def test_a_band_matches_scipy(kind, method):
    replicates = of_line(kind, 1000)
    curves = line(GRID[:, None], **replicates.params)
    right = by_scipy((X, Y), lambda x, y: np.polyval(np.polyfit(x, y, 1), GRID), curves, method)
    band = replicates.band(GRID, method=method)
    assert_allclose(band[1:], right, rtol=2e-3)
    assert_allclose(band.se, curves.std(axis=1, ddof=1))


def studentised(estimate_and_se, samples, original):
    estimate, se = estimate_and_se(*original)
    pivots = [(own - estimate) / error for own, error in (estimate_and_se(*sample) for sample in samples)]
    return estimate - se * np.quantile(pivots, [0.975, 0.025], axis=0)


@pytest.mark.parametrize("jit", [True, False])
def test_a_studentised_curve_matches_a_loop(jit):
    def estimate_and_se(x, y):
        design, new = np.vander(x, 2, increasing=True), np.vstack([np.eye(2), np.vander(GRID, 2, increasing=True)])
        point, (rss,) = np.linalg.lstsq(design, y)[:2]
        covariance = np.linalg.inv(design.T @ design) * rss / (N - 2)
        return new @ point, np.sqrt(np.diag(new @ covariance @ new.T))

    rows = np.random.default_rng([1, 0]).integers(N, size=(200, N))
    right = studentised(estimate_and_se, zip(X[rows], Y[rows], strict=True), (X, Y))
    replicates, options = of_line("curve" if jit else "python", 200), {"method": "studentised"}
    assert_allclose(np.transpose([*replicates.confint(**options).values()]), right[:, :2], rtol=1e-5)
    assert_allclose(replicates.band(GRID, **options)[1:], right[:, 2:], rtol=1e-5)
    assert_allclose(ends(replicates.interval(lambda p: line(4.0, **p), **options)), right[:, -1], rtol=1e-5)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("logistic", [False, True])
def test_a_studentised_linear_model_matches_a_loop_of_sandwiches(logistic, weighted):
    rng, n, count = np.random.default_rng(0), 120, 200
    design = np.c_[np.ones(n), rng.normal(size=(n, 2)) * [1.0, 30.0] + [0.0, 100.0]]
    y = design[:, 1] + rng.logistic(size=n)
    y, weights = 1.0 * (y > 0) if logistic else y, rng.integers(1, 4, n) if weighted else None

    def estimate_and_se(counts):
        point = np.zeros(3)
        for _ in range(8 if logistic else 2):
            means = 1 / (1 + np.exp(-design @ point)) if logistic else design @ point
            bread = np.linalg.inv(design.T * (counts * (means * (1 - means) if logistic else 1.0)) @ design)
            point = point + bread @ design.T @ (counts * (y - means))
        return point, np.sqrt(np.diag(bread @ (design.T * (counts * (y - means) ** 2)) @ design @ bread))

    def drawn(number):
        if weighted:
            return np.random.default_rng([1, number]).multinomial(weights.sum(), weights / weights.sum())
        key = np.random.SeedSequence(1).generate_state(2, np.uint64)
        uniform = np.random.Generator(np.random.Philox(key=key, counter=((number << 64) - 1) % 2**256)).random(n)
        return np.bincount((uniform * n).astype(int), minlength=n)

    model = linear.LogisticRegression(C=np.inf) if logistic else linear.LinearRegression(frequency_weights=True)
    replicates = linear.bootstrap(model, design[:, 1:], y, count, sample_weight=weights, seed=1)
    right = studentised(estimate_and_se, ([drawn(i)] for i in range(count)), [weights if weighted else np.ones(n)])
    assert_allclose(np.transpose([*replicates.confint(method="studentised").values()]), right, rtol=1e-3)


def test_resamples_of_resamples_give_the_errors_that_a_sandwich_does():
    # With so wide a threshold, Huber's fit is that of least squares, and the two draw the same rows.
    models = linear.HuberRegressor(scale=1e3, alpha=0), linear.LinearRegression()
    nested, sandwich = (linear.bootstrap(model, X[:, None], Y, 300, seed=1) for model in models)
    found, right = (ends(replicates.interval("intercept", method="studentised")) for replicates in (nested, sandwich))
    assert_allclose(found, right, atol=0.15 * np.ptp(right))


def test_a_model_that_is_refitted_in_python_matches_scipy():
    def ridge(x, y):
        return np.cov(x, y)[0, 1] / (np.var(x, ddof=1) + 2.0 / (len(x) - 1))

    replicates = linear.bootstrap(linear.Ridge(2.0), X[:, None], Y, 300, seed=1)
    right = by_scipy((X, Y), ridge, replicates.coef[:, 0], "bca")
    assert_allclose(replicates.confint(method="bca")["x0"], right, rtol=5e-3)


def test_counts_give_the_acceleration_of_repeated_rows():
    counts = np.arange(N) % 4
    model = linear.LinearRegression(frequency_weights=True)
    replicates = linear.bootstrap(model, X[:, None], Y, 2000, sample_weight=counts, seed=1)
    data = X.repeat(counts), Y.repeat(counts)
    right = by_scipy(data, lambda x, y: np.polyfit(x, y, 1)[0], replicates.coef[:, 0], "bca")
    assert_allclose(replicates.confint(method="bca")["x0"], right, rtol=1e-3)


@pytest.mark.parametrize(("size", "threshold", "period"), [(600, 3.0, 0.3), (600, 3.0, 5.0), (3000, 0.7, 0.021)])
def test_the_acceleration_of_a_level_includes_the_exceedance_rate(size, threshold, period):
    def level(values):
        excesses = values[values > threshold] - threshold
        return threshold + excesses.mean() * np.log(100 * period * len(excesses) / len(values))

    values = np.random.default_rng(1).exponential(size=size)
    replicates = fo.fit("gpd", values, threshold=threshold, obs_per_year=100, fixed={"shape": 0}).bootstrap(
        20_000, seed=1
    )
    counts = np.random.default_rng([1, 1, 0]).binomial(size, np.mean(values > threshold), 20_000)
    levels = threshold + replicates.params["scale"] * np.log(100 * period * counts / size)
    found, right = replicates.return_level(period, method="bca"), by_scipy((values,), level, levels, "bca")
    assert_allclose(ends(found), right, atol=0.003 * found.se)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["linear", "curve"])
def test_intervals_follow_a_change_of_units_and_do_not_depend_on_where_they_ran(kind, method):
    def figures(replicates):
        return np.array([*replicates.confint(method=method).values()])

    plain = figures(of_line(kind, 600, workers=1))
    with ThreadPoolExecutor(2) as executor:
        elsewhere = of_line(kind, 600, executor=executor)
    assert_array_equal(figures(pickle.loads(pickle.dumps(elsewhere))), plain)
    assert_array_equal(figures(of_line(kind, 600, workers=3)), plain)
    assert_allclose((figures(of_line(kind, 600, 5e6 - 1e3 * Y)) - [[5e6], [0]])[:, ::-1] / -1e3, plain, rtol=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_what_cannot_vary_has_an_interval_of_no_width(method):
    pinned = fo.curve_fit(line, X, Y, [0.0, 1.0], bounds={"a": (0, 0)}).bootstrap(100, seed=1)
    assert pinned.confint(method=method)["a"] == (0.0, 0.0) == tuple(pinned.band(0.0, method=method)[1:])
    through_zero = linear.bootstrap(linear.LinearRegression(fit_intercept=False), X[:, None], Y, 100, seed=1)
    assert through_zero.confint(method=method)["intercept"] == (0.0, 0.0)


@pytest.mark.parametrize("model", [linear.LinearRegression(), linear.Ridge()], ids=repr)
def test_a_linear_bootstrap_keeps_its_own_data(model):
    arrays = X[:, None].copy(), Y.copy(), 1.0 + np.arange(N) % 2
    first, second = (linear.bootstrap(model, *arrays[:2], 40, sample_weight=arrays[2], seed=1) for _ in range(2))
    right = first.confint(method="bca")
    for array in arrays:
        array[:10] = 7.0
    assert second.confint(method="bca") == right


def test_a_studentised_exponential_mean_is_the_exact_interval():
    exact = 2 * X.sum() / stats.chi2.ppf([0.975, 0.025], 2 * N)
    found = fo.fit("exponential", X).bootstrap(40_000, seed=1).confint(method="studentised")["scale"]
    assert_allclose(found, exact, rtol=0.01)


@pytest.mark.parametrize("levels", [(0.025, 0.975), (0.0, 1.0), (0.7, 0.8)])
@pytest.mark.parametrize("count", [1, 2, 1000])
def test_summaries_of_blocks_match_numpy(count, levels):
    values = np.random.default_rng(0).standard_cauchy((3, count)) + 1e6
    gapped = np.where((np.arange(count) % 3 == 1) & [[True], [False], [False]], np.nan, values)
    tails, spread = Tails(np.array(levels), 3, count), Spread(3)
    for first in range(0, count, 37):
        tails.add(gapped[:, first : first + 37])
        spread.add(1e-200 * values[:, first : first + 37])
    assert_allclose(tails.quantiles(), np.nanquantile(gapped, levels, axis=1), rtol=1e-14)
    assert_allclose(1e200 * spread.deviation, values.std(axis=1, ddof=1) if count > 1 else np.nan, rtol=1e-8)


def test_every_interval_has_the_same_attributes():
    fit, curve = fo.fit("gumbel", Y), fo.curve_fit(line, X, Y)
    band = curve.band(np.linspace(0, 1, 100).reshape(4, 25))
    estimate, low, high = band
    assert_allclose((high - estimate) / band.se, stats.t.ppf(0.975, N - 2))
    assert low is band.low
    assert len(repr(band).splitlines()) < 30
    shapes = {(): fit.interval("loc"), (2,): fit.return_level([10, 50]), (1,): fit.return_period([8]), (4, 25): band}
    for shape, interval in shapes.items():
        assert isinstance(interval, fo.Interval)
        assert {np.shape(getattr(interval, name)) for name in ("estimate", "low", "high", "se")} == {shape}
        assert (interval.level, len(interval.to_frame())) == (0.95, np.prod(shape))


def test_a_curve_has_no_interval_where_the_data_give_none():
    ridge = fo.curve_fit(lambda x, a, b, c: a + b * c * x, X, Y).bootstrap(100, seed=1)
    assert np.isnan([ridge.se["b"], *ridge.confint()["c"]]).all()
    assert_allclose(ridge.confint()["a"], fo.curve_fit(line, X, Y).bootstrap(100, seed=1).confint()["a"], rtol=1e-6)
    bounded = fo.curve_fit(line, X, Y, [5.0, 1.0], bounds={"a": (5, 9)}).bootstrap(100, seed=1)
    with pytest.warns(fo.ConvergenceWarning, match="a standard error for a,"):
        found = bounded.confint(method="studentised")
    assert_array_equal(np.isnan([found["a"], found["b"]]), [[True, True], [False, False]])
