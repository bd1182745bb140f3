"""Intervals, bootstraps, tests, simulations and plots do not depend on how the same data are presented."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fastopt as fo

from ..support import censoring_designs, draw

ROWS = 40
TIME = np.arange(ROWS) % 4.0
COUNTS = np.random.default_rng(0).integers(1, 6, ROWS)
CASES = {name: ("weibull", *case) for name, case in censoring_designs(draw("weibull", ROWS, 1), 1).items()}
CASES = {name: CASES[name] for name in ("random times", "detection limit", "life table", "one inspection")} | {
    "exact": ("weibull", draw("weibull", ROWS, 1), {}),
    "trend": ("normal", draw("normal", ROWS, 1) + TIME, {"covariates": {"loc": TIME}}),
    "counts": ("poisson", draw("poisson", ROWS, 1), {}),
    "threshold": ("gpd", draw("gpd", ROWS, 1), {"threshold": 0.5, "obs_per_year": 4}),
}


def presented(name, change, **more):
    """The fit of a case, with each of its arrays changed."""

    def changed(value):
        if isinstance(value, dict):
            return {key: changed(own) for key, own in value.items()}
        return change(value) if np.ndim(value) else value

    family, data, options = CASES[name]
    return fo.fit(family, **changed({"data": data} | options | more))


def figures(fit):
    """Everything that is not random."""
    found = [*fit.confint().values(), fit.interval(lambda p: sum(p.values())).high, fit.bic]
    found += [fo.goodness_of_fit(fit, 1, seed=1).statistic, fit.bootstrap(1, seed=1)._jackknife.counts.sum()]
    found += [*fo.plot.pp(fit).lines[1].get_data(), *fo.plot.qq(fit).lines[1].get_data()]
    found += [bar.get_height() for bar in fo.plot.density(fit).patches]
    if fit.family in ("weibull", "gpd"):
        found += [fit.return_level(20).high, *fo.plot.return_levels(fit, method="delta").lines[1].get_data()]
    return np.hstack(found)


@pytest.mark.parametrize("name", CASES)
def test_weights_are_repeated_rows(name):
    weighted, repeated = presented(name, np.asarray, weights=COUNTS), presented(name, lambda a: a.repeat(COUNTS))
    np.testing.assert_allclose(figures(weighted), figures(repeated), rtol=1e-4, atol=1e-6)
    assert len(weighted.simulate(seed=1)) == len(repeated.simulate(seed=1))
    assert np.ptp(fo.compare(weighted, repeated).to_frame()["aic"]) < 1e-6
    for kind in ("parametric", "resample"):
        one, other = (fit.bootstrap(600, kind=kind, seed=1).params for fit in (weighted, repeated))
        assert min(stats.ks_2samp(one[key].round(9), other[key].round(9), method="asymp").pvalue for key in one) > 1e-3
    one, other = (fo.goodness_of_fit(fit, 300, seed=1).statistics for fit in (weighted, repeated))
    assert stats.ks_2samp(one, other, method="asymp").pvalue > 1e-3


@pytest.mark.parametrize("name", CASES)
def test_order_labels_and_masks_change_nothing(name):
    rng, plain = np.random.default_rng(0), presented(name, np.asarray)
    shuffled = presented(name, lambda a: pd.Series(a).iloc[rng.permutation(ROWS)])
    np.testing.assert_allclose(figures(shuffled), figures(plain), rtol=1e-4, atol=1e-6)
    data = CASES[name][1]
    hidden = np.ma.masked_array(np.r_[data[0], data], np.arange(ROWS + 1) == 0)
    masked = presented(name, lambda a: hidden if a is data else np.r_[a[:1], a])
    np.testing.assert_allclose(masked.simulate(seed=1), plain.simulate(seed=1), rtol=1e-7)
    for kind in ("parametric", "resample"):
        one, other = (fit.bootstrap(20, kind=kind, seed=1).se for fit in (masked, plain))
        assert one == pytest.approx(other, rel=1e-5)


@pytest.mark.parametrize(("origin", "unit"), [(1e6, 1.0), (0.0, 1e-9), (-3e12, 1e10)])
def test_results_follow_a_shift_and_a_change_of_units(origin, unit):
    x = draw("normal", 60, 0)
    x, found = x[x > 2], []
    for a, b in ((0.0, 1.0), (origin, unit)):
        options = {"censored": x > 7, "truncation": (a + b * 2, None)}
        fit = fo.fit("normal", a + b * np.minimum(x, 7), **options)
        null = fo.fit("normal", a + b * np.minimum(x, 7), **options, fixed={"loc": a + b * 5})
        replicates = fit.bootstrap(50, seed=1)
        places = [fit.confint()["loc"], fit.simulate(seed=1), *fo.plot.qq(fit).lines[1].get_data()]
        places += [replicates.confint(method=method)["loc"] for method in ("basic", "studentised", "bca")]
        tests = fo.goodness_of_fit(fit, 30, seed=1), fo.lr_test(null, fit, 30, seed=1)
        found.append(np.hstack([(np.hstack(places) - a) / b, *(np.r_[t.statistic, t.statistics] for t in tests)]))
    np.testing.assert_allclose(*found, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("weight", [0.5, 1.5, 100.5])
def test_fractional_weights_count_in_replicates_as_in_standard_errors(weight):
    group = np.arange(200) % 2.0  # It alternates, so that every second row would be a useless design.
    data, weights = draw("normal", 200, 0), np.full(200, weight)
    null, fit = (fo.fit("normal", data, weights=weights, covariates=given) for given in (None, {"loc": group}))
    for kind in ("parametric", "resample"):
        assert fit.bootstrap(400, kind=kind, seed=1).se["loc.x0"] == pytest.approx(fit.se["loc.x0"], rel=0.12)
    assert len(fit.simulate(seed=1)) == 200 * weight
    assert stats.kstest(fo.lr_test(null, fit, 200, seed=1).statistics, stats.chi2(1).cdf).pvalue > 0.01


@pytest.mark.parametrize(("rows", "weights"), [(30, (1, 2, 5)), (30, (0.4, 2.5)), (3000, (1, 9)), (3000, (0.5,))])
def test_the_acceleration_of_a_weighted_mean_is_a_sixth_of_its_skewness(rows, weights):
    data, weights = draw("exponential", rows, 0), np.resize(weights, rows)
    fit = fo.fit("exponential", data, weights=weights)
    jackknife, gaps = fit.bootstrap(1, seed=1)._jackknife, data - np.average(data, weights=weights)
    right = weights @ gaps**3 / (6 * (weights @ gaps**2) ** 1.5)
    found = jackknife.acceleration(fit.params["scale"] - jackknife.points[:1])[0]
    assert found == pytest.approx(right, abs=1e-3)


def test_weights_that_are_shares_are_explained():
    fit = fo.fit("normal", draw("normal", 50, 0), weights=np.full(50, 0.02))
    for call in (fit.bootstrap, fit.simulate, lambda: fit.bootstrap(kind="resample")):
        with pytest.raises(ValueError, match="weights add up to 1,"):
            call()


def test_a_table_of_billions_costs_no_more_than_its_cells():
    values, edges = np.arange(25.0), np.r_[np.arange(9.0), np.inf]
    shares = np.diff(stats.weibull_min.cdf(edges, 1.5, 0, 3))
    fits = [
        fo.fit("poisson", values, weights=4e9 * stats.poisson.pmf(values, 3)),
        fo.fit("weibull", edges[:-1], interval_end=edges[1:], weights=4e9 * shares),
    ]
    for fit in fits:
        fo.plot.pp(fit)
        fit.bootstrap(1, seed=1)
        tracemalloc.start()
        replicates, test = fit.bootstrap(500, seed=1), fo.goodness_of_fit(fit, 99, seed=1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert replicates.se == pytest.approx(fit.se, rel=0.12)
        assert (test.pvalue, peak < 2e7) == (1.0, True)
