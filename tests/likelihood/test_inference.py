"""Intervals, tests, summaries and plots."""

from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import optimize, stats

import fastopt as fo
from fastopt.likelihood.data._sample import limits_of
from fastopt.likelihood.replicates._designs import Simulation

from ..support import DISTRIBUTIONS, censoring_designs, draw, known_rate_level
from .test_fit import reference_case
from .test_models import SAME_WINNER, contests, gev

CUTOFF = stats.chi2.ppf(0.95, 1)


@pytest.mark.parametrize("name", ["rain_gpd", "portpirie_gev"])
def test_reference_profile_intervals(name):
    case, data = reference_case(name)
    fit = fo.fit(case["model"], data, threshold=case.get("threshold"), obs_per_year=case.get("obs_per_year"))
    assert fit.confint()["shape"] == pytest.approx(case["xi_profile_ci"], abs=1e-6)
    for entry in case["return_levels"]:
        level = known_rate_level(fit, entry["period"], case)
        assert [level.low, level.high] == pytest.approx(entry["profile_ci"], rel=1e-6)


@pytest.mark.filterwarnings("ignore:shape is below")
@pytest.mark.parametrize("n", [15, 200])
@pytest.mark.parametrize("family", DISTRIBUTIONS)
def test_each_end_of_a_profile_interval_costs_the_cutoff(family, n):
    data, options = draw(family, n, 5), {"trials": 12} if family == "binomial" else {}
    fit = fo.fit(family, data, **options)
    for name, ends in fit.confint().items():
        assert ends[0] < fit.params[name] <= ends[1]
        for end in ends:
            if np.isfinite(end) and end != -1:
                fixed = fo.fit(family, data, fixed={name: end}, **options)
                assert 2 * (fit.loglik - fixed.loglik) == pytest.approx(CUTOFF, abs=1e-4)


def test_the_profile_of_any_function():
    data = draw("gamma", 40, 0)
    fit = fo.fit("gamma", data)
    mean = fit.interval(lambda p: p["shape"] * p["scale"])
    assert (mean.estimate, mean.se) == pytest.approx((data.mean(), data.mean() / np.sqrt(40 * fit.params["shape"])))
    for end in (mean.low, mean.high):
        least = optimize.minimize_scalar(
            lambda k, m=end: -stats.gamma.logpdf(data, k, 0, m / k).sum(), bounds=(0.1, 20)
        )
        assert 2 * (fit.loglik + least.fun) == pytest.approx(CUTOFF, abs=1e-5)
    values, logliks = fit.profile("shape")
    assert logliks[3] == pytest.approx(fo.fit("gamma", data, fixed={"shape": values[3]}).loglik, abs=1e-6)
    assert fit.return_level(20).estimate == pytest.approx(fit.quantile(0.95))
    with pytest.raises(ZeroDivisionError):
        fit.interval(lambda p: 1 / 0)


def test_a_studentised_interval_for_a_normal_mean_is_students():
    data = draw("normal", 8, 0)
    replicates = fo.fit("normal", data).bootstrap(100_000, seed=1)
    exact = stats.t.interval(0.95, 7, data.mean(), stats.sem(data))
    assert replicates.confint(method="studentised")["loc"] == pytest.approx(exact, abs=0.04)


@pytest.mark.parametrize("method", ["percentile", "basic", "bca"])
def test_resampling_intervals_agree_with_scipy(method):
    data = draw("exponential", 25, 0)
    peer = stats.bootstrap((data,), np.mean, n_resamples=100_000, method=method, rng=0).confidence_interval
    replicates = fo.fit("exponential", data).bootstrap(100_000, kind="resample", seed=1)
    assert replicates.confint(method=method)["scale"] == pytest.approx(peer, rel=0.01)


def test_functions_and_levels_take_every_bootstrap_method():
    fit = fo.fit("gpd", draw("gpd", 4000, 0), threshold=2, obs_per_year=50)
    replicates, wald = fit.bootstrap(1000, seed=1), fit.return_level(10, method="delta")
    for method in ("basic", "studentised", "bca"):
        level = replicates.return_level(10, method=method)
        assert (level.low, level.high) == pytest.approx((wald.low, wald.high), abs=0.8 * wald.se)
        double = replicates.interval(lambda p: 2 * p["shape"], method=method)
        assert (double.low / 2, double.high / 2) == pytest.approx(replicates.confint(method=method)["shape"])


@pytest.mark.parametrize("kind", ["parametric", "resample"])
def test_seeds_repeat_for_any_workers_and_counts_stand_for_observations(kind):
    values, counts = np.unique(draw("negative_binomial", 400, 0), return_counts=True)
    fit = fo.fit("negative_binomial", values, weights=counts)
    one, three = (fit.bootstrap(1000, kind=kind, seed=2, workers=workers) for workers in (1, 3))
    np.testing.assert_array_equal(one.params["size"], three.params["size"])
    np.testing.assert_array_equal(fit.bootstrap(10, kind=kind, seed=2).params["size"], one.params["size"][:10])
    assert one.se == pytest.approx(fit.se, rel=0.2)


@pytest.mark.parametrize("design", censoring_designs(np.ones(3), 0))
def test_replicates_keep_the_censoring_design(design):
    data, options = censoring_designs(draw("weibull", 300, 0), 0)[design]
    fit = fo.fit("weibull", data, **options)
    assert fit.bootstrap(600, seed=1).se == pytest.approx(fit.se, rel=0.13)
    drawn = Simulation(fit._record, fit._solution.estimates[0]).draw(np.random.default_rng(0), 20).columns
    low, high = limits_of(fit._record.problem, drawn)
    seen_low, seen_high = limits_of(fit._record.problem, fit._record.columns)
    assert np.mean(low == high) == pytest.approx(np.mean(seen_low == seen_high), abs=0.04)
    assert np.mean(high == np.inf) == pytest.approx(np.mean(seen_high == np.inf), abs=0.04)
    assert design == "own visits" or np.isin(high[(low < high) & (high < seen_low.max())], [seen_low, seen_high]).all()


@pytest.mark.parametrize(
    ("family", "data", "limits", "fixed", "truth"),
    [
        ("normal", 0.02, (0, None), {"loc": -40, "scale": 1}, stats.truncnorm(40, np.inf, -40)),
        ("normal", -0.001, (-0.002, 0), {"loc": 500, "scale": 1}, stats.truncnorm(-500.002, -500, 500)),
        ("normal", 0.5, (-1, 2), {"loc": 0, "scale": 1}, stats.truncnorm(-1, 2)),
        ("weibull", 1001, (1000, None), {"shape": 1, "scale": 1}, stats.expon(1000)),
    ],
)
def test_a_truncated_distribution_may_lie_any_distance_out(family, data, limits, fixed, truth):
    fit = fo.fit(family, [data], truncation=limits, fixed=fixed)
    assert stats.kstest(fit.simulate(3000, seed=1), truth.cdf).pvalue > 0.01
    assert fo.plot.pp(fit).lines[1].get_ydata() == pytest.approx([truth.cdf(data)])
    assert fo.plot.qq(fit).lines[1].get_xdata() == pytest.approx([truth.median()])


def test_a_censored_value_lies_below_the_ceiling_of_truncation():
    x = draw("normal", 300, 0)
    x = x[x < 7]
    fit = fo.fit("normal", np.minimum(x, 5), censored=x > 5, truncation=(None, 7))
    fitted = fit.to_scipy()
    terms = np.where(x > 5, np.log(fitted.cdf(7) - fitted.cdf(5)), fitted.logpdf(x)) - fitted.logcdf(7)
    assert fit.loglik == pytest.approx(terms.sum())
    assert fit.bootstrap(400, seed=1).se == pytest.approx(fit.se, rel=0.2)


def test_a_function_is_profiled_only_inside_the_parameter_space():
    life, seen = 100 * np.random.default_rng(0).weibull(2, 12), []

    def survival(p):
        seen.append(min(p.values()))
        return np.exp(-((150 / p["scale"]) ** p["shape"]))

    found = fo.fit("weibull", np.minimum(life, 70), censored=life > 70).interval(survival)
    assert (found.low, found.high) == pytest.approx((0.273897, 0.905697), abs=1e-5)  # By brentq on SciPy's profile.
    assert min(seen) > 0


def test_a_gpd_level_is_profiled_over_the_rate_too():
    daily = np.random.default_rng(0).exponential(size=4000)
    fit, excesses = fo.fit("gpd", daily, threshold=4, obs_per_year=100), daily[daily > 4] - 4
    top = fit.loglik + stats.binom.logpmf(fit.n, 4000, fit.n / 4000)

    def cost(free, level):
        rate, shape = np.exp(free[0]), free[1]
        scale = (level - 4) / stats.genpareto.isf(1 / (200 * rate), shape)
        return -stats.genpareto.logpdf(excesses, shape, 0, scale).sum() - stats.binom.logpmf(fit.n, 4000, rate)

    found = fit.return_level(2)
    for end in (found.low, found.high):
        least = optimize.minimize(cost, [np.log(fit.n / 4000), 0.1], (end,), "Nelder-Mead")
        assert 2 * (top + least.fun) == pytest.approx(CUTOFF, abs=1e-3)


def test_monthly_maxima_exceed_their_level_once_in_the_period():
    fit = fo.fit("gev", draw("gev", 240, 0), obs_per_year=12)
    assert fit.to_scipy().sf(fit.return_level(10).estimate) == pytest.approx(1 / 120)


@pytest.mark.parametrize("trend", [False, True])
def test_an_unknown_name_in_at_is_an_error_in_every_call(trend):
    data, options = draw("gev", 60, 0), {"covariates": {"loc": {"year": np.arange(60)}}} if trend else {}
    fit, at = fo.fit("gev", data, **options), {"yaer": 1} | ({"year": 1} if trend else {})
    replicates, many = fit.bootstrap(5, seed=1), fo.fit_many("gev", [data, data], **options)
    calls = [
        *(partial(owner.return_level, 10) for owner in (fit, replicates, many)),
        *(partial(owner.return_period, 10) for owner in (fit, replicates)),
        *(partial(fit.quantile, 0.5), fit.to_scipy, partial(fo.plot.return_levels, fit)),
    ]
    for call in calls:
        with pytest.raises(ValueError, match="at names 'yaer'"):
            call(at=at)


@pytest.mark.filterwarnings("ignore::fastopt.ConvergenceWarning")
@pytest.mark.parametrize("options", [{}, {"weights": np.full(20, 2.0)}])
def test_a_failed_fit_prints(options):
    fit = fo.fit_many("weibull", [np.full(20, np.nan), draw("weibull", 20, 0)], **options).fit_at(0)
    assert "BAD_DATA" in str(fit)
    assert "BAD_DATA" in fit._repr_html_()
    assert np.isnan([*fit.confint()["shape"], fit.aic, fit.bic]).all()


def test_goodness_of_fit_agrees_with_scipy():
    data = draw("gamma", 60, 2)
    test = fo.goodness_of_fit(fo.fit("lognormal", data), 4000, seed=1)
    peer = stats.goodness_of_fit(stats.lognorm, data, known_params={"loc": 0}, n_mc_samples=2000, rng=0)
    assert test.statistic == pytest.approx(peer.statistic)
    assert test.pvalue == pytest.approx(peer.pvalue, abs=0.04)
    counts = draw("negative_binomial", 200, 0)
    poor, good = (
        fo.goodness_of_fit(fo.fit(name, counts), 300, seed=1).pvalue for name in ("poisson", "negative_binomial")
    )
    assert poor < 0.01 < good


def test_the_likelihood_ratio_test_of_a_slope_is_the_t_test():
    x, y = np.arange(12.0), draw("normal", 12, 1) + 0.3 * np.arange(12)
    null, full = fo.fit("normal", y), fo.fit("normal", y, covariates={"loc": x})
    test = fo.lr_test(null, full, 20_000, seed=1)
    assert abs(test.pvalue - stats.linregress(x, y).pvalue) < 3 * test.pvalue_se
    with pytest.raises(ValueError, match="wrong way round"):
        fo.lr_test(full, null)
    with pytest.raises(ValueError, match="different data"):
        fo.lr_test(fo.fit("normal", x), full)
    with pytest.raises(ValueError, match="simulator"):
        fo.fit(gev, draw("gev", 50, 0)).bootstrap()


def test_comparison_and_summaries():
    data = draw("weibull", 500, 0)
    ranking = fo.compare(*(fo.fit(name, data) for name in ("normal", "weibull", "exponential")))
    frame = ranking.to_frame()
    assert (ranking.best.family, frame["weight"].sum(), frame["delta_aic"].min()) == ("weibull", pytest.approx(1), 0)
    fit = fo.fit("normal", data, covariates={"loc": {"<script>": np.arange(500)}})
    assert fit.to_frame().loc["loc.<script>", "se"] == fit.se["loc.<script>"]
    for result in (fit, fit.bootstrap(20), fo.compare({"<script>": fit})):
        assert "<script>" not in result._repr_html_()
        assert "&lt;script&gt;" in result._repr_html_()


def test_plots():
    data = draw("gamma", 200, 0)
    fit = fo.fit("gamma", data)
    x, y = fo.plot.density(fit).lines[0].get_data()
    np.testing.assert_allclose(y, fit.to_scipy().pdf(x))
    np.testing.assert_allclose(fo.plot.qq(fit).lines[1].get_ydata(), np.sort(data))
    np.testing.assert_allclose(fo.plot.pp(fit).lines[1].get_ydata(), fit.to_scipy().cdf(np.sort(data)))
    assert fo.plot.profile(fit, "shape").lines[0].get_ydata().max() == pytest.approx(fit.loglik)
    shape, scale = fo.plot.contours(fit).collections[1].get_paths()[2].vertices[0]
    assert 2 * (fit.loglik - stats.gamma.logpdf(data, shape, 0, scale).sum()) == pytest.approx(5.99, abs=0.3)
    assert fo.plot.bootstrap_distribution(fit.bootstrap(500), "scale").get_xlabel() == "scale"
    varying = fo.fit("gamma", data, covariates={"scale": {"$x^$": np.arange(200)}}, censored=data > 15)
    for ax in (
        fo.plot.density(varying),
        fo.plot.profile(varying, "scale.$x^$"),
        fo.plot.density(fo.fit(contests, SAME_WINNER)),
    ):
        ax.figure.canvas.draw()
    plt.close("all")
