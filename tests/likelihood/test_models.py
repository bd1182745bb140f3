"""The user's own likelihoods."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.mixture import GaussianMixture

import fastopt as fo

from ..support import assert_is_maximum, draw, run_python

FREE, POSITIVE = (None, None), (0, None)
SAME_WINNER = [1] * 6 + [0] * 4


@fo.model(w=(0.5, 1), p=(0, 1))
def contests(same_winner, w, p):
    q = 0.5 + p * (1 - p) * (2 * w - 1) ** 2
    return np.log(np.where(same_winner == 1, q, 1 - q) / 2)


@contests.simulator
def _(rng, size, w, p):
    return rng.random(size) < 0.5 + p * (1 - p) * (2 * w - 1) ** 2


@fo.model(loc=FREE, scale=POSITIVE, shape=(-1, None))
def gev(x, loc, scale, shape):
    t = np.log1p(shape * (x - loc) / scale) / shape
    return -np.log(scale) - (1 + shape) * t - np.exp(-t)


@fo.model(w=(0, 1), m1=FREE, s1=POSITIVE, m2=FREE, s2=POSITIVE)
def mixture(x, w, m1, s1, m2, s2):
    parts = [np.log(share / s) - 0.5 * ((x - m) / s) ** 2 for share, m, s in ((w, m1, s1), (1 - w, m2, s2))]
    return np.logaddexp(*parts) - 0.5 * np.log(2 * np.pi)


@fo.model(a=FREE, b=FREE, s=POSITIVE)
def line(y, x, a, b, s):
    return -0.5 * ((y - a - b * x) / s) ** 2 - np.log(s * np.sqrt(2 * np.pi))


@line.simulator
def _(rng, size, a, b, s, x):
    return a + b * x + s * rng.normal(size=size)


@fo.model(mean=FREE, phi=(-1, 1), s=POSITIVE, whole_sample=True)
def autoregression(x, mean, phi, s):
    x -= mean
    errors = x[1:] - phi * x[:-1]
    return -0.5 * np.sum((errors / s) ** 2) - len(errors) * math.log(s)


@autoregression.simulator
def simulate_autoregression(rng, size, mean, phi, s):
    from scipy.signal import lfilter

    return mean + lfilter([s], [1, -phi], rng.normal(size=size))


def test_the_bighorn_contests():
    fit, null = fo.fit(contests, SAME_WINNER), fo.fit(contests, SAME_WINNER, fixed={"w": 0.5})
    assert (fit.status, fit.unidentified, null.unidentified) == (fo.Status.FLAT, ("w", "p"), ("p",))
    assert fit.loglik == pytest.approx(-13.661588, abs=1e-6)
    assert np.isnan([*fit.se.values()]).all()
    assert "w, p" in repr(fit)
    assert fit.confint() == {"w": (0.5, 1), "p": (0, 1)}
    chance = fit.interval(lambda v: 0.5 + v["p"] * (1 - v["p"]) * (2 * v["w"] - 1) ** 2)
    assert (chance.estimate, chance.low, chance.high, chance.se) == pytest.approx(
        (0.6, 0.5, 0.75, 0.024**0.5), abs=1e-6
    )
    test = fo.lr_test(null, fit, replicates=20_000, seed=1)
    assert (test.statistic, test.n_failed) == (pytest.approx(0.402710, abs=1e-6), 0)
    assert abs(test.pvalue - 0.376953) < 3 * test.pvalue_se < 0.011


@pytest.mark.parametrize(("same", "status"), [(0, 3), (5, 3), (7, 3), (8, 2), (10, 2)])
def test_contests_on_each_part_of_the_boundary(same, status):
    fit, q = fo.fit(contests, [1] * same + [0] * (10 - same)), np.clip(same / 10, 0.5, 0.75)
    assert (fit.status, fit.loglik) == (status, pytest.approx(same * np.log(q / 2) + (10 - same) * np.log((1 - q) / 2)))


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-9, 0), (1e9, 0), (1, 1e8), (1e-3, -50)])
def test_a_model_needs_no_start_in_any_units(unit, offset):
    for seed in range(40):
        data = unit * stats.genextreme.rvs(0.3 - 0.02 * seed, size=80, random_state=seed) + offset
        own, built_in = fo.fit(gev, data), fo.fit("gev", data)
        assert (own.status, own.loglik) == (1, pytest.approx(built_in.loglik, abs=1e-6))
        assert own.se == pytest.approx(built_in.se, rel=1e-4)


@pytest.mark.parametrize("seed", range(20))
def test_a_mixture_from_the_default_starts(seed):
    rng = np.random.default_rng(seed)
    x = np.where(rng.random(300) < rng.uniform(0.2, 0.5), rng.normal(0, 1, 300), rng.normal(4, 1.5, 300))
    x = 10 ** rng.uniform(-2, 4) * (x + 100 * (seed % 2))
    fit = fo.fit(mixture, x)
    peer = GaussianMixture(2, n_init=2, tol=1e-7, max_iter=500, reg_covar=0, random_state=0).fit(x[:, None])
    assert fit.status == fo.Status.CONVERGED
    assert 300 * peer.score(x[:, None]) - 1e-6 < fit.loglik < 300 * peer.score(x[:, None]) + 0.01


@pytest.mark.filterwarnings("ignore::fastopt.ConvergenceWarning")
@pytest.mark.parametrize(
    "data", [[0.0] * 30 + [*np.linspace(1, 9, 30)], [1.0] * 9 + [2.0] * 9, [*draw("normal", 40, 0), 1e3]]
)
def test_a_collapse_is_not_converged(data):
    fit = fo.fit(mixture, data)
    assert fit.status != fo.Status.CONVERGED or min(fit.params["s1"], fit.params["s2"]) > 0.05


def test_columns_as_a_tuple_a_mapping_or_a_frame():
    x = np.arange(1970.0, 2020)
    y = 3 + 0.1 * x + draw("normal", 50, 0)
    peer = stats.linregress(x, y)
    for data in ((y, x), {"x": x, "y": y}, pd.DataFrame({"other": "text", "x": [*x, 1], "y": [*y, None]})):
        fit = fo.fit(line, data)
        assert (fit.params["b"], fit.se["b"]) == pytest.approx((peer.slope, peer.stderr * np.sqrt(48 / 50)))
    assert fit.bootstrap(2000, seed=1).se["b"] == pytest.approx(fit.se["b"], rel=0.06)
    with pytest.raises(ValueError, match="no column 'y'"):
        fo.fit(line, {"x": x})


def test_an_optimum_on_a_bound_is_reached():
    @fo.model(zero=(0, 1), mean=POSITIVE)
    def inflated(k, zero, mean):
        poisson = special.xlogy(k, mean) - mean - special.gammaln(k + 1)
        return np.log(zero * (k == 0) + (1 - zero) * np.exp(poisson))

    data = [0, 1, 1, 2, 2, 2, 1, 3, 1, 2]
    fit = fo.fit(inflated, data)
    assert (fit.status, fit.params) == (fo.Status.BOUNDARY, {"zero": 0, "mean": pytest.approx(1.5)})
    assert np.isnan(fit.se["zero"])
    assert (fit.se["mean"], fit.confint()["zero"][0]) == (pytest.approx(0.15**0.5), 0)
    assert "zero = 0" in fit.message


@pytest.mark.parametrize("n", [40, 41])
def test_kinks_and_walls(n):
    data = draw("laplace", n, 1)
    laplace = fo.fit(fo.model(m=FREE, s=POSITIVE)(lambda x, m, s: -abs(x - m) / s - np.log(2 * s)), data)
    assert (laplace.status, laplace.loglik) == (1, pytest.approx(fo.fit("laplace", data).loglik, abs=1e-8))
    assert laplace.se["m"] == pytest.approx(laplace.params["s"] / n**0.5, rel=0.4)
    shifted = fo.fit(
        fo.model(a=FREE, s=POSITIVE)(lambda x, a, s: np.where(x >= a, (a - x) / s - np.log(s), -np.inf)), data
    )
    assert (shifted.status, shifted.params) == (
        2,
        pytest.approx({"a": data.min(), "s": data.mean() - data.min()}, 1e-5),
    )


def test_only_the_parameters_on_a_ridge_lose_their_errors():
    data = draw("normal", 50, 0)
    fit = fo.fit(fo.model(a=FREE, b=FREE, s=POSITIVE)(lambda x, a, b, s: line(x, 1.0, a, b, s)), data)
    assert (fit.status, fit.unidentified) == (fo.Status.FLAT, ("a", "b"))
    assert fit.se["s"] == pytest.approx(fo.fit("normal", data).se["scale"])
    assert fit.confint()["a"] == (-np.inf, np.inf)


def test_a_likelihood_without_a_maximum_is_no_success():
    with pytest.warns(fo.ConvergenceWarning, match="UNBOUNDED"):
        fo.fit(fo.model(s=POSITIVE)(lambda x, s: -x / s), [1, 2, 3])
    with pytest.warns(fo.ConvergenceWarning, match="NOT_FINITE"):
        fo.fit(fo.model(s=POSITIVE)(lambda x, s: np.log(-x * s)), [1, 2, 3])


def test_a_start_function_leads_to_a_narrow_peak():
    needle = fo.model(m=FREE)(lambda x, m: np.logaddexp(-((x - m) ** 2), 9 - 1e4 * (x + 77 - m) ** 2))
    needle.start(lambda x: {"m": x.mean() + 77})
    assert fo.fit(needle, [1.0, 1.0]).params["m"] == pytest.approx(78)
    assert fo.fit(needle, [1.0, 1.0], start=[0], starts=1).params["m"] == pytest.approx(1)


def test_a_better_optimum_met_while_profiling_is_used():
    cauchy = fo.model(m=FREE)(lambda x, m: -np.log1p((x - m) ** 2))
    data = [-2.3, -2.2, -2.1, 2.0, 2.1, 2.2, 1.2]
    poor, best = fo.fit(cauchy, data, start=[-2], starts=1), fo.fit(cauchy, data)
    assert poor.loglik < best.loglik - 0.1
    with pytest.warns(fo.ConvergenceWarning, match="better maximum"):
        assert poor.confint()["m"] == pytest.approx(best.confint()["m"])


SHIFT = 0.0


@pytest.mark.parametrize("whole_sample", [False, True])
def test_a_changed_global_is_never_stale(whole_sample, monkeypatch):
    def one(x, m):
        return -((x - m - SHIFT) ** 2)

    shifted = fo.model(m=FREE, whole_sample=whole_sample)((lambda x, m: one(x, m).sum()) if whole_sample else one)
    before = fo.fit(shifted, [1, 2, 3])
    monkeypatch.setitem(globals(), "SHIFT", 5.0)
    assert fo.fit(shifted, [1, 2, 3]).params["m"] == pytest.approx(-3)
    assert np.mean(before.confint()["m"]) == pytest.approx(2)


def branches(x, a):
    return a if x > 0 else -a


def uses_math(x, a):
    return math.log(a * x)


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (branches, r"np\.where(.|\n)*return a if x > 0"),
        (uses_math, r"np\.log for math\.log(.|\n)*return math\.log"),
        (lambda x, a: np.sum(x * a), "one observation"),
        (lambda x, a: stats.norm.logpdf(x, a), "density itself(.|\n)*stats.norm.logpdf"),
        (lambda x, a: special.jv(a, x), "jv has no compiled form"),
        (lambda x, a: np.ones(3) * a, "data column"),
    ],
)
def test_untraceable_code_gets_its_line_and_advice(function, advice):
    with pytest.raises(TypeError, match=advice):
        fo.fit(fo.model(a=FREE)(function), [1, 2])


@pytest.mark.parametrize(
    ("bounds", "cause"), [({"b": FREE}, "no argument 'b'"), ({}, "needs bounds"), ({"a": (1, 0)}, "bounds of a")]
)
def test_bad_declarations(bounds, cause):
    with pytest.raises(ValueError, match=cause):
        fo.model(**bounds)(branches)


def test_a_model_without_source_is_cached_and_its_fit_pickles():
    code = f"""
        import pickle, numpy as np, fastopt as fo
        from numba.core import event
        with event.install_recorder("numba:run_pass") as recorder:
            print(fo.fit(fo.model(r=(0, None))(eval("lambda x, r: np.log(r) - 1.2345 * r * x")), [1, 2]).params)
        print(len(recorder.buffer), pickle.loads({pickle.dumps(fo.fit(contests, SAME_WINNER))!r}).bootstrap(9).n_failed)
    """
    assert run_python(code).splitlines()[0] == (second := run_python(code).splitlines())[0]
    assert second[1] == "0 0"


@pytest.mark.parametrize("unit", [1, 1e-7, 1e6])
def test_a_whole_sample_model_matches_its_traced_form(unit):
    x = simulate_autoregression(np.random.default_rng(0), 200, 50 * unit, 0.6, unit)
    traced = fo.model(**autoregression.bounds)(
        lambda y, x, mean, phi, s: -0.5 * ((y - mean - phi * (x - mean)) / s) ** 2 - np.log(s)
    )
    fit, exact = fo.fit(autoregression, x), fo.fit(traced, (x[1:], x[:-1]))
    assert_is_maximum(fit, lambda *p: autoregression(x.copy(), *p))
    assert (fit.params, fit.se) == (pytest.approx(exact.params, rel=1e-8), pytest.approx(exact.se, rel=1e-6))
    assert fit.confint()["phi"] == pytest.approx(exact.confint()["phi"], rel=1e-6)
    assert fit.bootstrap(400, seed=1).se == pytest.approx(fit.se, rel=0.15)


def test_whole_sample_bounds_ridges_covariates_and_refusals():
    x, time = simulate_autoregression(np.random.default_rng(0), 200, 0, 0.6, 1), np.arange(200)
    trend = fo.fit(autoregression, x + 0.1 * time, covariates={"mean": {"t": time}})
    assert_is_maximum(trend, lambda a, b, *p: autoregression(x + 0.1 * time, a + b * time, *p))
    chain = fo.model(**contests.bounds, whole_sample=True)(
        lambda x, w, p: np.log(0.5 + (2 * x - 1) * p * (1 - p) * (2 * w - 1) ** 2).sum()
    )
    assert (fo.fit(chain, SAME_WINNER).unidentified, fo.fit(chain, [1] * 5).params["w"]) == (("w", "p"), 1)
    with pytest.raises(ValueError, match="dependence"):
        trend.bootstrap(kind="resample")
    with pytest.raises(ValueError, match=r"data\[2\] is missing"):
        fo.fit(autoregression, [1, 2, np.nan, 4, 5])


@pytest.mark.filterwarnings("ignore::fastopt.ConvergenceWarning")
def test_the_way_to_a_spike_is_not_an_optimum():
    for seed in range(60):
        data = draw("gev", 4 + seed % 6, seed)
        own, built_in = fo.fit(gev, data), fo.fit("gev", data)
        assert own.status != fo.Status.FLAT
        assert own.status != fo.Status.CONVERGED or own.loglik == pytest.approx(built_in.loglik)
        assert not built_in.interval("shape").estimate > 5
