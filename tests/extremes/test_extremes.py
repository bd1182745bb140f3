import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import fastopt as fo
from benchmarks.races.thresholds import HELD_OUT, TUNED, measure
from fastopt import Status, extremes

from ..support import known_rate_level, shared, simulate

FITS = (
    "rain_gpd rain_pp rain_gpd_scale_trend_raw rain_gpd_scale_trend_scaled dowjones_gpd portpirie_gev portpirie_gumbel "
    "fremantle_gev fremantle_gev_trend fremantle_gev_trend_raw fremantle_gev_trend_soi fremantle_gev_trend_soi_raw "
    "wooster_pp_seasonal"
)
DAILY = pd.Series(6 * simulate("gpd", 0.1, 10_957, 0), pd.date_range("1991", "2020-12-30"))
PEAKS = {"threshold": 30, "obs_per_year": 365}


def values(mapping):
    return np.array(list(mapping.values()))


def reference_fit(name):
    case = shared("extremes/reference.json")["fits"][name]
    names = {**vars(np), **{key: column.to_numpy() for key, column in shared(f"extremes/{case['data']}").items()}}
    covariates = {
        parameter: {f"c{i}": eval(term.partition("*")[2], names) for i, term in enumerate(case[key].split(" + ")[1:])}
        for key, parameter in (("location", "loc"), ("log_scale", "scale"))
        if key in case
    }
    options = {key: eval(str(case[key]), names) for key in ("threshold", "obs_per_year") if key in case}
    return case, fo.fit(case["model"], eval(case["series"], names), covariates=covariates, **options)


@pytest.mark.parametrize("name", FITS.split())
def test_reference_fits(name):
    case, fit = reference_fit(name)
    assert (fit.status, fit.n, fit.n_total) == (Status.CONVERGED, case.get("n_exceedances", case["n"]), case["n"])
    assert fit.loglik == pytest.approx(-case["nll"], abs=1e-8)
    np.testing.assert_allclose(values(fit.params), case["mle"], rtol=1e-7)
    np.testing.assert_allclose(fit.cov, case["cov"], rtol=1e-5)
    if "xi_profile_ci" in case:
        np.testing.assert_allclose(fit.confint()["shape"], case["xi_profile_ci"], rtol=1e-6)
    for level in case.get("return_levels", ()):
        delta, profile = fit.return_level(level["period"], method="delta"), known_rate_level(fit, level["period"], case)
        expected = [level["estimate"], level["se"], *level["delta_ci"], *level["profile_ci"]]
        found = [delta.estimate, delta.se, delta.low, delta.high, profile.low, profile.high]
        np.testing.assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize("name", [f"wooster_u-{u}_r{r}" for u in (10, 20) for r in (2, 4)])
def test_reference_clusters(name):
    case = shared("extremes/reference.json")["declustering"][name]
    cold, options = shared("extremes/wooster.csv").tmin_f, {"threshold": -case["threshold"], "tail": "lower"}
    clusters = extremes.decluster(cold, run_length=case["run_length"], **options)
    assert (len(clusters), clusters.n_exceedances) == (case["n_clusters"], case["n_exceedances"])
    assert clusters.extremal_index == pytest.approx(case["extremal_index_runs"])
    assert extremes.extremal_index(cold, **options) == pytest.approx(case["extremal_index_intervals"])
    fit = fo.fit("gpd", clusters.series, **options)
    assert (fit.n, fit.n_total) == (case["n_clusters"], case["n"])
    np.testing.assert_allclose(values(fit.params), case["cluster_maxima_gpd"]["mle"], rtol=1e-7)
    np.testing.assert_allclose(values(fit.se), case["cluster_maxima_gpd"]["se"], rtol=1e-6)


@pytest.mark.filterwarnings("ignore::fastopt.ConvergenceWarning")
@given(
    st.integers(0, 10**6), st.floats(-0.4, 0.8).filter(lambda x: abs(x) > 1e-3), st.floats(-6, 6), st.floats(0.5, 3.5)
)
def test_the_point_process_is_the_gpd_transformed(seed, shape, decades, density):
    data, per_year = 10**decades * (50 + simulate("gpd", shape, 2000, seed)), 10**density
    options = {"threshold": np.quantile(data, 0.97), "obs_per_year": per_year}
    gpd, process = fo.fit("gpd", data, **options), fo.fit("point_process", data, **options)
    if gpd.status == Status.CONVERGED:
        (scale, shape), rate = gpd.params.values(), per_year * gpd.n / 2000
        expected = [options["threshold"] + scale * (rate**shape - 1) / shape, scale * rate**shape, shape]
        np.testing.assert_allclose(values(process.params), expected, rtol=1e-6)
        assert process.loglik == pytest.approx(gpd.loglik + gpd.n * (np.log(rate) - 1), abs=1e-7)


def test_a_point_process_with_covariates_everywhere():
    time = np.linspace(-1, 1, len(DAILY))
    data, threshold = DAILY.where(DAILY.index.day != 5) + 3 * time, 25 + np.sin(9 * time)
    options = {"threshold": threshold, "obs_per_year": 365}
    fit = fo.fit("point_process", data, covariates=dict.fromkeys(("loc", "scale", "shape"), time), **options)

    def cost(p):
        loc, scale, shape = p[0] + p[1] * time, np.exp(p[2] + p[3] * time), p[4] + p[5] * time
        rates = (1 + shape * (threshold - loc) / scale) ** (-1 / shape)
        points = np.log(scale) + (1 + 1 / shape) * np.log1p(shape * (np.maximum(data, threshold) - loc) / scale)
        return rates[data.notna()].sum() / 365 + points[data > threshold].sum()

    assert fit.loglik == pytest.approx(-cost(values(fit.params)), abs=1e-8)
    assert optimize.minimize(cost, values(fit.params)).fun > -fit.loglik - 1e-7
    assert "varying threshold" in repr(fit)
    null = fo.fit("point_process", data, **options)
    test = fo.lr_test(null, fit, 60, seed=0)
    assert (np.mean(test.statistics), test.pvalue < 0.1) == (pytest.approx(3, abs=1.2), True)


@pytest.mark.parametrize("kind", ["parametric", "resample"])
def test_the_bootstrap_of_a_point_process(kind):
    fit = fo.fit("point_process", DAILY, **PEAKS)
    replicates = fit.bootstrap(1000, kind=kind, seed=0)
    np.testing.assert_allclose(values(replicates.se), values(fit.se), rtol=0.1 if kind == "parametric" else 0.25)
    levels = [fit.return_level(10), replicates.return_level(10, method="bca")]
    assert levels[0].estimate == pytest.approx(fit.to_scipy().isf(0.1))
    np.testing.assert_allclose(*([level.low, level.high] for level in levels), rtol=0.1)
    assert fit.simulate(seed=0).min() > 30 == fit.threshold
    assert fo.goodness_of_fit(fit, 200, seed=0).pvalue > 0.05


def trending(count, n, seed):
    rng, time = np.random.default_rng(seed), np.arange(n) / n
    shape, slopes = rng.uniform(-0.35, 0.45, (count, 1)), rng.normal(0, [[[8]], [[0.7]]], (2, count, 1))
    return 30 + slopes[0] * time + 5 * np.exp(slopes[1] * time) * simulate(
        "gev", shape, (count, n), seed
    ), 1950 + np.arange(n)


@pytest.mark.filterwarnings("ignore::fastopt.ConvergenceWarning")
def test_trend_fits_reach_the_best_maximum():
    grid, years = trending(300, 45, 0)
    options = {"covariates": {"loc": years, "scale": years}}
    best, usual = fo.fit_many("gev", grid, starts=200, **options), fo.fit_many("gev", grid, **options)
    singly = [fo.fit("gev", record, **options).loglik for record in grid]
    np.testing.assert_allclose([usual.loglik, singly], [best.loglik] * 2, atol=1e-6)


@pytest.mark.parametrize("family", ["gev", "gpd", "point_process"])
def test_each_cell_has_the_levels_of_its_own_fit(family):
    grid, years = trending(240, 300, 1)
    grid[np.random.default_rng(0).random(grid.shape) < 0.1] = np.nan
    cube = xr.DataArray(-grid.reshape(2, 120, -1), dims=("y", "x", "time"))
    thresholds = np.nanmedian(cube, axis=2) if family != "gev" else None
    options = {
        "covariates": {"scale": {"year": years}},
        "obs_per_year": None if family == "gev" else 10,
        "tail": "lower",
    }
    many, at = fo.fit_many(family, cube, axis="time", threshold=thresholds, **options), {"year": 2000}
    levels = many.return_level([10, 50], at=at)
    assert levels.estimate.dims == ("period", "y", "x")
    single = fo.fit(family, cube[1, 7], threshold=None if family == "gev" else thresholds[1, 7], **options)
    assert (many.n[1, 7], many.fit_at(1, 7).loglik) == (single.n, pytest.approx(single.loglik))
    np.testing.assert_allclose([se[1, 7] for se in many.se.values()], values(single.se), rtol=1e-4)
    own = single.return_level([10, 50], method="delta", at=at)
    np.testing.assert_allclose([levels.low[:, 1, 7], levels.se[:, 1, 7]], [own.low, own.se], rtol=1e-4)
    assert "medians over 240" in repr(pickle.loads(pickle.dumps(many)).return_level(10, at=at))


def test_profile_and_bootstrap_levels_for_each_cell():
    grid = simulate("gev", 0.1, (3, 50), 0)
    grid[1] = np.nan
    many = fo.fit_many("gev", grid)
    single = fo.fit("gev", grid[2])
    for method, own in (("profile", single), ("bootstrap", single.bootstrap(1000, seed=2))):
        levels = many.return_level(20, method=method, seed=0)
        assert (np.isnan(levels.high[1]), levels.high[2]) == (True, pytest.approx(own.return_level(20).high))
    grid[2] += np.arange(50)
    assert many.return_level(20, method="profile").high[2] == pytest.approx(single.return_level(20).high)


@pytest.mark.parametrize("tail", ["upper", "lower"])
@pytest.mark.parametrize("family", ["gev", "gpd", "point_process"])
def test_periods_invert_levels(family, tail):
    sign, data = 1 if tail == "upper" else -1, extremes.block_maxima(DAILY) if family == "gev" else DAILY
    fit = fo.fit(family, sign * data, tail=tail, **({} if family == "gev" else PEAKS | {"threshold": 30 * sign}))
    level, mirror = fit.return_level(20), fo.fit(family, data, **({} if family == "gev" else PEAKS)).return_level(20)
    np.testing.assert_allclose(np.sort(sign * np.array([level.low, level.high])), [mirror.low, mirror.high])
    periods = fit.return_period(sign * np.array([mirror.estimate, mirror.low, mirror.high]))
    np.testing.assert_allclose([periods.estimate[0], periods.high[1], periods.low[2]], 20, rtol=1e-4)
    for found in (
        fit.return_period(level.estimate, method="delta"),
        fit.bootstrap(500, seed=0).return_period(level.estimate),
    ):
        assert found.low == pytest.approx(periods.low[0], rel=0.4)
    assert len(fo.plot.diagnostics(fit)[1, 0].lines) == 2


def test_monthly_maxima_exceed_a_level_once_in_its_period():
    monthly = extremes.block_maxima(DAILY, "month")
    fit = fo.fit("gev", monthly, obs_per_year=extremes.obs_per_year(monthly))
    loc, scale, shape = fit.params.values()
    level = fit.return_level(10, method="delta").estimate
    assert stats.genextreme.sf(level, -shape, loc, scale) == pytest.approx(1 / 120, rel=1e-3)


def test_a_period_beyond_the_end_point_is_infinite():
    fit = fo.fit("gev", simulate("gev", -0.3, 100, 0))
    period = fit.return_period(fit.quantile(1.0) + 0.01)
    assert 50 < period.low < period.estimate == period.high == np.inf


@pytest.mark.parametrize(
    ("prior", "density"), [("geophysical", stats.beta(9, 6, -0.5)), ((0.1, 0.05), stats.norm(0.1, 0.05))]
)
def test_a_prior_on_the_shape(prior, density):
    data = simulate("gev", 0.6, 12, 3)
    fit = fo.fit("gev", data, shape_prior=prior)

    def cost(p):
        return min(-stats.genextreme.logpdf(data, -p[2], p[0], p[1]).sum() - density.logpdf(p[2]), 1e9)

    best = optimize.minimize(cost, [0, 1, 0.1], method="Nelder-Mead", options={"xatol": 1e-8})
    np.testing.assert_allclose(values(fit.params), best.x, atol=1e-6)
    doubled = fo.fit("gev", data, weights=np.full(12, 2), shape_prior=prior)
    assert doubled.loglik == pytest.approx(fo.fit("gev", np.tile(data, 2), shape_prior=prior).loglik)
    assert np.abs(fit.bootstrap(200, seed=0).params["shape"]).max() < 0.5


def test_l_moments():
    data = 1e9 + simulate("gev", 0.2, (2, 20_000), 0)
    data[0, :9] = np.nan
    found = extremes.l_moments(data)
    np.testing.assert_allclose(values(found)[1:, 0], stats.lmoment(data[0, 9:] - 1e9)[1:], rtol=1e-9)
    np.testing.assert_allclose(values(extremes.fit_l_moments("gev", data)).T - [1e9, 1, 0.2], 0, atol=0.03)
    np.testing.assert_allclose(values(extremes.fit_l_moments("gpd", DAILY, threshold=2)), [6.2, 0.1], atol=0.15)
    matched = extremes.fit_l_moments("gumbel", [1, 2, 6])
    assert stats.gumbel_r(*matched.values()).mean() == pytest.approx(3)


def test_blocks():
    data = DAILY["1991-06":].drop(pd.date_range("2000", "2001-02-15")).sample(frac=1, random_state=0)
    maxima = extremes.block_maxima(data)
    assert list(maxima.index[maxima.isna()]) == [1991, 2000, 2001]
    assert (len(maxima), maxima[2020], maxima[1995]) == (30, DAILY["2020"].max(), DAILY["1995"].max())
    assert extremes.block_maxima(data, coverage=0.5).isna().sum() == 1
    assert extremes.block_maxima(DAILY, first_month=10, tail="lower")[1995] == DAILY["1994-10":"1995-09"].min()
    assert extremes.block_maxima(DAILY, "month").to_dict() == DAILY.resample("MS").max().to_dict()
    weekdays = DAILY[DAILY.index.day_of_week < 5].tz_localize("Asia/Tokyo")
    assert extremes.obs_per_year(weekdays) == pytest.approx(261, abs=0.2)
    assert extremes.block_maxima(weekdays.to_frame()).notna().all(axis=None)
    np.testing.assert_array_equal(extremes.block_maxima([[1, 5, 2, np.nan, 7]], 2), [[5, np.nan, np.nan]])


def test_clusters_count_time():
    data = pd.Series([5, 0, 6, 7, 0, 0, 8], pd.Timestamp("2000") + pd.to_timedelta([0, 1, 2, 9, 10, 11, 12], "D"))[::-1]
    assert extremes.decluster(data, 1, "48h").peaks.tolist() == [6, 7, 8]
    assert extremes.decluster(data, 1, 3).series.tolist()[::-1] == [1, 0, 6, 1, 0, 0, 8]
    assert extremes.exceedances(data, 5).index[0] == pd.Timestamp("2000-01-03")
    moving = DAILY.rolling(4).max()
    assert extremes.decluster(moving, 25).extremal_index == pytest.approx(0.25, abs=0.04)


@settings(max_examples=4)
@given(st.integers(0, 10**6))
def test_the_chosen_threshold_is_where_the_tail_begins(seed):
    data = np.r_[np.random.default_rng(seed).uniform(0.5, 1, 300), 1 + 0.5 * simulate("gpd", 0.1, 1000, seed)]
    candidates = np.quantile(data, np.linspace(0, 0.95, 20))
    choice = extremes.choose_threshold(data, candidates, replicates=50, seed=1)
    assert 0.85 < choice.threshold < 1.5
    mirrored = extremes.choose_threshold(-data, -candidates, replicates=50, seed=1, tail="lower", workers=1)
    np.testing.assert_array_equal(mirrored.discrepancy, choice.discrepancy)
    assert len(fo.plot.thresholds(choice).lines) == 2


@pytest.mark.parametrize(
    "kind", ["normal, top 1% heavy GPD", "normal, rounded to half its deviation", "gamma with dry days, top 2% GPD"]
)
def test_the_default_threshold_gives_intervals_that_cover(kind):
    """With a true coverage of 93%, fewer than 23 of 30 would cover once in a thousand seeds."""
    assert measure((TUNED | HELD_OUT)[kind], 40, 30)[0] >= 23 / 30


@pytest.mark.parametrize("scan", [extremes.choose_threshold, extremes.mean_residual_life, extremes.parameter_stability])
def test_default_thresholds_lie_between_tied_values(scan):
    desert, saturated = DAILY.where(DAILY.index.day_of_year == 1, 0).round(), DAILY.clip(upper=3)
    for data in desert, saturated:
        found = scan(data)
        assert not np.isin(found.thresholds, data).any()
        assert found.counts.tolist() == [(data > threshold).sum() for threshold in found.thresholds] != []


def test_a_threshold_with_a_degenerate_fit_is_the_last_resort():
    data = np.r_[stats.expon.ppf(np.linspace(0, 0.97, 1000)), np.linspace(3.6, 4, 30)]
    choice = extremes.choose_threshold(data, [0.5, 3.59], replicates=20, seed=0)
    assert (choice.discrepancy.argmin(), choice.threshold) == (1, 0.5)
    assert extremes.choose_threshold(data, [3.59], replicates=20, seed=0).threshold == 3.59


def test_threshold_scans():
    life, stability = extremes.mean_residual_life(DAILY, [10, 20]), extremes.parameter_stability(DAILY)
    excesses, band = DAILY[DAILY > 20] - 20, life.curves["mean excess"]
    assert (band.estimate[1], band.high[1]) == pytest.approx(
        (excesses.mean(), excesses.mean() + 1.96 * excesses.sem()), 1e-5
    )
    for name, truth in (("shape", 0.1), ("modified scale", 6)):
        assert np.mean((stability.curves[name].low < truth) & (truth < stability.curves[name].high)) > 0.8
    assert len(fo.plot.thresholds(stability)) == 2


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: fo.fit("gpd", DAILY, threshold=1e3), "not below the largest"),
        (lambda: fo.fit("gpd", DAILY, threshold=-1, tail="lower"), "-1 is not above the least"),
        (lambda: fo.fit("gpd", DAILY, threshold=DAILY.nlargest(3).iloc[-1]), "at least 3 values above"),
        (
            lambda: fo.fit("point_process", DAILY, threshold=1e3, obs_per_year=365),
            "no value of data is beyond the threshold",
        ),
        (lambda: fo.fit("point_process", DAILY, threshold=30), "obs_per_year"),
        (lambda: fo.fit("point_process", DAILY, threshold=[30, 31], obs_per_year=1), r"threshold has shape \(2,\)"),
        (
            lambda: fo.fit("point_process", DAILY, covariates={"loc": DAILY.shift()}, **PEAKS),
            "position 0 it is missing",
        ),
        (lambda: fo.fit("gev", DAILY, covariates={"loc": [1, 2]}), r"shape \(2,\)"),
        (lambda: fo.fit("gpd", DAILY, threshold=30).return_level(10), "obs_per_year"),
        (lambda: fo.fit("gamma", DAILY, tail="lower"), "extreme-value"),
        (lambda: fo.fit("gumbel", DAILY, shape_prior=(0, 1)), "shape_prior"),
        (lambda: extremes.decluster(DAILY, 1e3), "no value of data is above"),
        (lambda: extremes.choose_threshold(DAILY, [10, 1e3]), "1000 has 0 exceedances"),
        (lambda: extremes.block_maxima(DAILY.set_axis(DAILY.index.where(DAILY < 50))), "no date at position"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
