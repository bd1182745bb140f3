import pickle

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import fastopt as fo
from fastopt._kernels.core.philox import philox

from ..support import simulate

GEV_DATA = 100 + 20 * simulate("gev", 0.1, 50, 0)


@numba.njit
def _philox(key0, key1, task, draw):
    return philox(key0, key1, task, draw)


def numpy_words(key, task, draw, count):
    """NumPy advances its counter before the first draw."""
    return np.random.Philox(key=key, counter=((task << 64) + draw - 1) % 2**256).random_raw(count)


@given(st.integers(0, 2**64 - 1), st.integers(0, 2**64 - 1), st.integers(0, 2**62), st.integers(0, 2**40))
def test_philox_matches_numpy(key0, key1, task, draw):
    key = np.array([key0, key1], np.uint64)
    assert list(_philox(*key, task, draw)) == numpy_words(key, task, draw, 4).tolist()


def replicate_sample(fit, seed, task):
    """A replicate's data, rebuilt with NumPy and SciPy."""
    words = numpy_words(np.random.SeedSequence(seed).generate_state(2, np.uint64), task, 0, fit.n)
    uniform, p = ((words >> np.uint64(12)) + 0.5) * 2.0**-52, fit.params
    if fit.family == "gev":
        return stats.genextreme.isf(uniform, -p["shape"], p["loc"], p["scale"])
    return stats.genpareto.isf(uniform, p["shape"], 0, p["scale"])


@pytest.mark.filterwarnings("ignore::fastopt.ConvergenceWarning")
@pytest.mark.parametrize(
    ("family", "shape", "n", "method"),
    [
        ("gev", 0.1, 65, "newton"),
        ("gev", -0.4, 30, "newton"),
        ("gev", 0.3, 9, "newton"),
        ("gev", 0.1, 40, "nelder-mead"),
        ("gpd", -0.4, 35, "newton"),
        ("gpd", 0.6, 12, "newton"),
    ],
)
def test_each_replicate_is_the_fit_of_its_own_sample(family, shape, n, method):
    fit = fo.fit(family, 7 * simulate(family, shape, n, 4), method=method)
    replicates = fit.bootstrap(1000, seed=5)
    refits = [fo.fit(family, replicate_sample(fit, 5, task)) for task in range(1000)]
    np.testing.assert_array_equal(replicates.success, [refit.success for refit in refits])
    np.testing.assert_array_equal(replicates.status == 2, [refit.status == fo.Status.BOUNDARY for refit in refits])
    for name, values in replicates.params.items():
        np.testing.assert_allclose(values, [refit.params[name] for refit in refits], rtol=1e-4, atol=1e-4)


def test_the_same_seed_gives_the_same_bits_for_any_workers():
    fit = fo.fit("gev", GEV_DATA)
    first = fit.bootstrap(20_000, seed=3, workers=1)
    for workers in (2, 7):
        again = fit.bootstrap(20_000, seed=3, workers=workers)
        assert [v.tobytes() for v in again.params.values()] == [v.tobytes() for v in first.params.values()]
    np.testing.assert_array_equal(fit.bootstrap(100, seed=3).params["loc"], first.params["loc"][:100])
    assert not np.isin(fit.bootstrap(100, seed=4).params["loc"], first.params["loc"]).any()


def test_an_unseeded_run_can_be_repeated():
    fit = fo.fit("gev", GEV_DATA)
    first = fit.bootstrap(100)
    assert first.confint() == fit.bootstrap(100, seed=first.seed).confint() != fit.bootstrap(100).confint()


@pytest.mark.parametrize("family", ["gev", "gpd"])
def test_spread_agrees_with_the_information_in_a_long_sample(family):
    fit = fo.fit(family, 1e-170 * simulate(family, 0.15, 5000, 1), obs_per_year=1)
    replicates = fit.bootstrap(2000, seed=1)
    assert replicates.se == pytest.approx(fit.se, rel=0.08, abs=0)
    assert replicates.return_level(100).se == pytest.approx(fit.return_level(100).se, rel=0.08, abs=0)


def test_intervals_are_percentiles_of_the_replicates():
    fit = fo.fit("gev", GEV_DATA)
    replicates = fit.bootstrap(70_000, seed=1)
    p = replicates.params
    assert replicates.confint(0.9)["shape"] == pytest.approx(np.quantile(p["shape"], [0.05, 0.95]))
    levels = stats.genextreme.isf(0.01, -p["shape"], p["loc"], p["scale"])
    level = replicates.return_level(100)
    assert [level.low, level.high, level.se] == pytest.approx(
        [*np.quantile(levels, [0.025, 0.975]), levels.std(ddof=1)]
    )
    assert level.estimate == fit.return_level(100).estimate
    assert pickle.loads(pickle.dumps(replicates)).return_level([10, 100]).high[1] == level.high


def test_return_levels_include_the_uncertainty_of_the_rate():
    # For a period this short, the rate is most of the uncertainty.
    fit = fo.fit("gpd", np.random.default_rng(0).exponential(size=40_000), threshold=4, obs_per_year=100)
    assert fit.bootstrap(4000, seed=1).return_level(0.7).se == pytest.approx(fit.return_level(0.7).se, rel=0.06)


def test_failed_replicates_are_kept_counted_and_shown():
    fit = fo.fit("gev", [1.0, 1.3, 2.1, 2.2, 3.0, 4.4, 9.0])
    with pytest.warns(fo.ConvergenceWarning, match=r"of 2,000 replicates failed: \d+ UNBOUNDED") as caught:
        replicates = fit.bootstrap(2000, seed=1)
    assert len(caught) == 1
    assert sum(replicates.counts.values()) == len(replicates.params["shape"]) == 2000
    np.testing.assert_array_equal(np.isnan(replicates.params["shape"]), ~replicates.success)
    assert f"{replicates.n_failed} failed" in repr(replicates)
    assert np.isfinite(replicates.confint()["shape"]).all()


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"replicates": 0}, ValueError),
        ({"replicates": 2.5}, TypeError),
        ({"replicates": 10**12}, ValueError),
        ({"seed": -1}, ValueError),
        ({"seed": "one"}, TypeError),
        ({"workers": 0}, ValueError),
        ({"progress": "yes"}, TypeError),
    ],
)
def test_bad_options_are_named(options, error):
    with pytest.raises(error, match=next(iter(options))):
        fo.fit("gev", GEV_DATA).bootstrap(**options)
