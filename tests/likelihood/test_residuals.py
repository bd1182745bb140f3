"""Goodness of fit and plots, where values are censored, truncated or whole numbers."""

import itertools

import numpy as np
import pytest
from scipy import integrate, stats

import fastopt as fo
from fastopt.likelihood.inference._product_limit import product_limit

from ..support import censoring_designs, draw


def points(ax):
    return ax.lines[1].get_data()


def integral_of_squared_gaps(low, high):
    """The Anderson-Darling integral by quadrature, with each residual spread over its range."""

    def integrand(u):
        below = np.where(low < high, np.clip((u - low) / np.maximum(high - low, 1e-300), 0, 1), u >= high)
        return (below.mean() - u) ** 2 / (u * (1 - u))

    knots = np.unique(np.r_[0, low, high, 1])
    return len(low) * sum(integrate.quad(integrand, a, b)[0] for a, b in itertools.pairwise(knots))


def test_the_statistic_is_the_integral_and_does_not_depend_on_the_seed():
    x, counts = draw("weibull", 30, 0), draw("poisson", 30, 0)
    x = x[x > 0.5]
    low, high = np.where(x < 1, 0.5, np.minimum(x, 4)), np.where(x > 4, np.inf, np.maximum(x, 1))
    life = fo.fit("weibull", np.clip(x, 1, 4), left_censored=x < 1, censored=x > 4, truncation=(0.5, None))
    table, sf = fo.fit("poisson", counts), life.to_scipy().sf
    ranges = {life: 1 - sf([low, high]) / sf(0.5), table: table.to_scipy().cdf([counts - 1, counts])}
    for fit, ends in ranges.items():
        one, other = (fo.goodness_of_fit(fit, 3, seed=seed).statistic for seed in (1, 2))
        assert one == other == pytest.approx(integral_of_squared_gaps(*ends), rel=1e-7)


def test_goodness_of_fit_sees_early_failures_under_heavy_censoring():
    rng = np.random.default_rng(3)
    life = np.where(rng.random(400) < 0.1, 20 * rng.weibull(3, 400), 3000 * rng.weibull(4, 400))
    fit = fo.fit("weibull", np.minimum(life, 1000), censored=life > 1000)
    assert fo.goodness_of_fit(fit, 199, seed=1).pvalue == 1 / 200


@pytest.mark.parametrize("design", censoring_designs(np.ones(3), 0))
def test_p_values_are_uniform_under_censoring(design):
    pvalues = []
    for seed in range(40):
        data, options = censoring_designs(draw("weibull", 100, seed), seed)[design]
        pvalues.append(fo.goodness_of_fit(fo.fit("weibull", data, **options), 19, seed=seed, workers=1).pvalue)
    assert np.mean(pvalues) == pytest.approx(0.525, abs=0.14)  # Three standard errors.


@pytest.mark.parametrize("side", ["right", "left"])
def test_plots_show_the_exact_values_at_their_kaplan_meier_positions(side):
    x, limits = draw("weibull", 80, 0), np.random.default_rng(0).uniform(0, 6, 80)
    sign, name = (1, "censored") if side == "right" else (-1, "left_censored")
    hidden = sign * x > sign * limits
    data, exact = np.where(hidden, limits, x), np.sort(x[~hidden])
    fit = fo.fit("weibull", data, **{name: hidden})
    cdf = stats.ecdf(stats.CensoredData.right_censored(sign * data, hidden)).cdf.evaluate
    positions = (1 - sign) / 2 + sign * (cdf(sign * exact) + cdf(sign * exact - 1e-9)) / 2
    np.testing.assert_allclose(points(fo.plot.pp(fit)), [positions, fit.to_scipy().cdf(exact)])
    np.testing.assert_allclose(points(fo.plot.qq(fit)), [fit.quantile(positions), exact])
    np.testing.assert_allclose(points(fo.plot.return_levels(fit, method="delta")), [1 / (1 - positions), exact])
    first = fo.plot.density(fit).patches[3]
    ends = sign * np.array([first.get_x(), first.get_x() + first.get_width()])
    assert first.get_width() * first.get_height() == pytest.approx(np.ptp(cdf(ends)))


def test_the_return_level_plot_shows_floods_beside_a_historical_threshold():
    peaks = np.r_[np.random.default_rng(0).gumbel(100, 35, 40), 340, 410, 280]
    below = np.arange(43) == 42
    fit = fo.fit("gev", peaks, left_censored=below, weights=np.where(below, 118, 1))
    periods, levels = points(fo.plot.return_levels(fit, method="delta"))
    np.testing.assert_array_equal(levels, np.sort(peaks[:42]))
    assert periods[-2:] == pytest.approx([160 / 1.5, 160 / 0.5])  # The greatest of all 160 years.


def test_delayed_entry_joins_the_risk_set_late():
    entry, age, alive = np.array([0, 0, 0, 1.5, 2.5]), np.array([1.0, 2, 3, 4, 5]), np.arange(5) == 2
    fit = fo.fit("weibull", age, censored=alive, truncation=(entry, None))
    surviving = np.cumprod([1, 2 / 3, 2 / 3, 1 / 2, 0])  # At the deaths, 3, 3, 2 and 1 are at risk.
    periods, ages = points(fo.plot.return_levels(fit, method="delta"))
    np.testing.assert_allclose([1 / periods, ages], [(surviving[:-1] + surviving[1:]) / 2, [1, 2, 4, 5]])


def test_one_inspection_each_gives_the_isotonic_regression():
    from sklearn.isotonic import IsotonicRegression

    x, times = draw("weibull", 300, 0), np.random.default_rng(0).uniform(0, 8, 300)
    fit = fo.fit("weibull", times, censored=x > times, left_censored=x <= times)
    expected, seen = points(fo.plot.qq(fit))
    assert np.isin(seen, times).all()
    np.testing.assert_allclose(fit.to_scipy().cdf(expected), IsotonicRegression().fit(times, x <= times).predict(seen))


@pytest.mark.parametrize("truncated", [False, True])
def test_turnbulls_estimate_cannot_be_bettered_by_mass_at_any_point(truncated):
    rng = np.random.default_rng(0)
    x, weights, is_exact = rng.normal(size=150), rng.uniform(0.5, 3, 150), rng.random(150) < 0.3
    low, high = x - ~is_exact * rng.exponential(size=150), x + ~is_exact * rng.exponential(size=150)
    floor, ceiling = (low - rng.exponential(3, 150), high + rng.exponential(3, 150)) if truncated else (-99, 99)
    estimate = product_limit(low, high, weights, floor, ceiling)

    def holds(starts, stops, at):
        return ((starts < at[:, None]) | (starts == stops) & (starts == at[:, None])) & (at[:, None] <= stops)

    # The derivative of the log-likelihood toward a point mass is zero where there is mass, and nowhere positive.
    grid, slopes = np.r_[estimate.high, high], 0
    for sign, starts, stops in ((1, low, high), (-1, floor + 0 * x, ceiling + 0 * x)):
        slopes += sign * holds(starts, stops, grid) @ (weights / (estimate.mass @ holds(starts, stops, estimate.high)))
    assert slopes.max() < 1e-3
    assert np.abs(estimate.mass * slopes[: len(estimate.mass)]).max() < 1e-6


def test_counts_are_plotted_without_jitter():
    counts = draw("poisson", 200, 0)
    fit, values = fo.fit("poisson", counts), np.unique(counts)
    right = [stats.ecdf(counts).cdf.evaluate(values), fit.to_scipy().cdf(values)]
    np.testing.assert_allclose(np.array(points(fo.plot.pp(fit)))[:, -len(values) + 1 :], np.array(right)[:, :-1])
    rng = np.random.default_rng(0)
    time = rng.random(20_000)
    trend = fo.fit("poisson", rng.poisson(3 * np.exp(time)), covariates={"mean": time})
    np.testing.assert_allclose(*points(fo.plot.pp(trend)), atol=0.01)
