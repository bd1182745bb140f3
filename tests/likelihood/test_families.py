"""The built-in families, against reference fits and SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import fastopt as fo

from ..support import DISTRIBUTIONS, assert_is_maximum, draw, hard_cases, log_densities, shared

CONTINUOUS = [name for name in DISTRIBUTIONS if name not in ("poisson", "negative_binomial", "binomial")]
REFERENCES = [f"{d}_{m}" for d in ("groundbeef", "precip", "aircondit") for m in ("normal", "gamma")]
REFERENCES += [
    f"{d}_{m}"
    for d in ("groundbeef", "precip", "aircondit", "lung", "genfan")
    for m in ("lognormal", "weibull", "exponential")
]


def options_for(family):
    return {"trials": 12} if family == "binomial" else {}


@pytest.mark.parametrize("name", REFERENCES)
def test_reference_fits(name):
    case = shared("distributions/reference.json")["fits"][name]
    rows = shared(f"distributions/{case['data']}")
    fit = fo.fit(case["model"], rows[case["series"]], censored=rows[case["event"]] == 0 if "event" in case else None)
    estimates, se = np.array([*fit.params.values()]), np.array([*fit.se.values()])
    if case["parameters"][-1] == "rate":
        estimates[-1], se[-1] = 1 / estimates[-1], se[-1] / estimates[-1] ** 2
    assert fit.status == fo.Status.CONVERGED
    assert (fit.loglik, fit.aic) == pytest.approx((case["loglik"], case["aic"]), abs=1e-7)
    np.testing.assert_allclose(estimates, case["mle"], rtol=1e-9)
    np.testing.assert_allclose(se, case["se"], rtol=1e-8)


@pytest.mark.parametrize("case", hard_cases(lambda c: c.get("family") in ("gamma", "weibull") or "covariate" in c))
def test_hard_cases(case):
    expect, covariates = case["expect"], {"loc": {"year": case["covariate"]}} if "covariate" in case else None
    if expect.get("outcome") == "error":
        with pytest.raises(ValueError, match="constant"):
            fo.fit(case["family"], case["data"])
        return
    fit = fo.fit(case["family"], case["data"], censored=case.get("censored"), covariates=covariates)
    assert fit.status == fo.Status.CONVERGED
    assert fit.loglik == pytest.approx(expect["loglik"], abs=1e-6)
    assert fit.params == pytest.approx({k.replace("_slope", ".year"): v for k, v in expect["params"].items()}, rel=1e-6)
    assert all(low < fit.params[name] < high for name, (low, high) in fit.confint().items())


@pytest.mark.parametrize("n", [41, 300, 70_001])
@pytest.mark.parametrize("family", DISTRIBUTIONS)
def test_each_family_reaches_the_maximum_of_scipys_density(family, n):
    data = draw(family, n, 3)
    fit = fo.fit(family, np.r_[data, np.nan], **options_for(family))
    assert (fit.n, fit.n_missing) == (n, 1)
    assert_is_maximum(
        fit, lambda *p: log_densities(DISTRIBUTIONS[family][0](*p), data).sum(), smooth=family != "laplace"
    )
    assert log_densities(fit.to_scipy(), data).sum() == pytest.approx(fit.loglik, rel=1e-11)
    assert fit.quantile([0.1, 0.9]) == pytest.approx(DISTRIBUTIONS[family][0](*fit.params.values()).ppf([0.1, 0.9]))


@pytest.mark.parametrize("family", DISTRIBUTIONS)
def test_simulation_and_bootstrap_follow_the_fit(family):
    fit = fo.fit(family, draw(family, 1500, 1), **options_for(family))
    drawn, quartiles = fit.simulate(40_000, seed=1), fit.quantile([0.25, 0.75])
    assert [np.mean(drawn <= q) for q in quartiles] == pytest.approx(fit.to_scipy().cdf(quartiles), abs=0.01)
    assert fit.bootstrap(600, seed=1).se == pytest.approx(fit.se, rel=0.2)


@pytest.mark.parametrize("family", CONTINUOUS)
def test_censoring_truncation_and_weights_together(family):
    frozen, rng = DISTRIBUTIONS[family][0](*DISTRIBUTIONS[family][1]), np.random.default_rng(0)
    floor, ceiling = frozen.ppf([0.04, 0.995])
    x = frozen.ppf(rng.uniform(0.04, 0.995, 300))
    kind, weights = rng.choice(4, 300, p=[0.7, 0.1, 0.1, 0.1]), rng.uniform(0.5, 3, 300)
    end = np.where(kind == 3, x + 0.2 * (ceiling - x), np.nan)
    options = {"censored": kind == 1, "left_censored": kind == 2, "interval_end": end, "truncation": (floor, ceiling)}
    fit = fo.fit(family, x, weights=weights, **options)

    def loglik(*p):
        d = DISTRIBUTIONS[family][0](*p)
        mass = d.cdf(np.choose(kind, [x + 1, ceiling, x, end])) - d.cdf(np.where(kind == 2, floor, x))
        return weights @ (
            np.where(kind == 0, d.logpdf(x), np.log(mass + (kind == 0))) - np.log(d.cdf(ceiling) - d.cdf(floor))
        )

    assert_is_maximum(fit, loglik, smooth=family != "laplace")


@pytest.mark.parametrize(
    ("family", "far"), [("normal", 90.0), ("gumbel", 3000.0), ("gamma", 9000.0), ("logistic", 5000.0)]
)
def test_censoring_far_in_the_tail(family, far):
    import mpmath as mp

    fixed = dict(zip(fo.fit(family, draw(family, 9, 0)).params, (3.0, 2.0), strict=True))
    plain, both = fo.fit(family, [4.0], fixed=fixed), fo.fit(family, [4.0, far], censored=[0, 1], fixed=fixed)
    z = (mp.mpf(far) - 3) / 2
    tails = {"normal": mp.ncdf(-z), "gumbel": -mp.expm1(-mp.exp(-z)), "logistic": 1 / (1 + mp.exp(z))}
    tail = tails.get(family) or mp.gammainc(3, far / 2, mp.inf, regularized=True)
    assert both.loglik - plain.loglik == pytest.approx(float(mp.log(tail)), rel=1e-13)


@pytest.mark.parametrize("options", [{"censored": True}, {"left_censored": np.ones(5, bool)}])
def test_all_censored_data_has_no_estimate(options):
    with pytest.raises(ValueError, match="every value is censored.*no estimate"):  # noqa: RUF043
        fo.fit("weibull", [1, 2, 3, 4, 5], **options)


@given(st.sampled_from(["normal", "gamma", "weibull", "lognormal"]), st.integers(0, 10**6), st.floats(-150, 150))
def test_weights_are_repeats_in_any_units(family, seed, decades):
    data, counts = draw(family, 30, seed), np.random.default_rng(seed).integers(0, 4, 30)
    weighted, repeated = fo.fit(family, data * 10**decades, weights=counts), fo.fit(family, data.repeat(counts))
    assert weighted.loglik + counts.sum() * decades * np.log(10) == pytest.approx(repeated.loglik, abs=1e-8)
    assert weighted.bic - weighted.aic == pytest.approx(repeated.bic - repeated.aic)
    name = {"normal": "scale", "lognormal": "sdlog"}.get(family, "shape")
    assert weighted.se[name] / weighted.params[name] == pytest.approx(repeated.se[name] / repeated.params[name])


def test_a_fixed_shape_of_zero_is_the_gumbel():
    data = draw("gumbel", 80, 0)
    fixed, gumbel = fo.fit("gev", data, fixed={"shape": 0}), fo.fit("gumbel", data)
    assert fixed.params == pytest.approx({**gumbel.params, "shape": 0})
    assert fixed.se == pytest.approx({**gumbel.se, "shape": 0})
    assert (fixed.aic, fixed.confint()["shape"]) == (pytest.approx(gumbel.aic), (0, 0))
    assert fo.fit("normal", data, fixed={"loc": 1e3}).params["scale"] == pytest.approx(
        np.sqrt(np.mean((data - 1e3) ** 2))
    )


@pytest.mark.parametrize(
    ("family", "data", "limit", "name"),
    [("student_t", np.linspace(0, 1, 50), "normal", "df"), ("negative_binomial", [3, 4, 5] * 9, "poisson", "size")],
)
def test_a_limit_at_infinity_is_reached(family, data, limit, name):
    fit, simpler = fo.fit(family, data), fo.fit(limit, data)
    assert (fit.status, fit.params) == (fo.Status.BOUNDARY, pytest.approx({**simpler.params, name: np.inf}))
    low, high = fit.confint()[name]
    assert high == np.inf
    assert fit.loglik - fo.fit(family, data, fixed={name: low}).loglik == pytest.approx(
        stats.chi2.ppf(0.95, 1) / 2, 1e-6
    )
    assert fit.bootstrap(200, seed=1).n_failed == 0


def test_counts_on_a_bound():
    zeros, full = fo.fit("poisson", [0] * 10), fo.fit("binomial", [3, 5], trials=[3, 5])
    assert (zeros.status, zeros.params, full.status, full.params) == (2, {"mean": 0}, 2, {"p": 1})
    assert zeros.confint()["mean"] == pytest.approx((0, stats.chi2.ppf(0.95, 1) / 20))


@given(
    st.lists(st.integers(-20, 20) | st.floats(-1e6, 1e6).map(lambda x: round(x, 6)), min_size=2, max_size=60).filter(
        np.ptp
    )
)
def test_laplace_is_the_median(values):
    fit, scale = fo.fit("laplace", values), np.mean(np.abs(values - np.median(values)))
    assert fit.params == pytest.approx({"loc": np.median(values), "scale": scale}, abs=1e-9 * np.ptp(values))


@pytest.mark.parametrize("seed", range(10))
def test_laplace_regression_is_least_absolute_deviations(seed):
    rng = np.random.default_rng(seed)
    X = np.c_[np.ones(60), rng.normal(size=(60, 1 + seed % 4))]
    y = X.sum(axis=1) + rng.laplace(size=60)
    least = -optimize.linprog(-y, A_eq=X.T, b_eq=np.zeros(X.shape[1]), bounds=(-1, 1)).fun
    fit = fo.fit("laplace", y, covariates={"loc": X[:, 1:]})
    assert (fit.success, fit.loglik) == (True, pytest.approx(-60 * np.log(np.e * least / 30), abs=1e-7))


def test_a_long_fit_has_the_same_bits_for_any_workers():
    data = draw("weibull", 400_000, 0)
    one, three = fo.fit("weibull", data, workers=1), fo.fit("weibull", data, workers=3)
    assert one.params == three.params
    assert one.confint()["shape"] == pytest.approx(one.confint(method="wald")["shape"], abs=1e-5)


def test_a_fit_is_safe_from_later_changes_to_the_data():
    short, long = draw("normal", 100, 0), draw("normal", 100_000, 0)
    fits = fo.fit("normal", short), fo.fit("normal", long)
    expected = [fo.fit("normal", data.copy()).confint() for data in (short, long)]
    short[:], long[:] = 0, 0
    assert [fit.confint() for fit in fits] == expected
    assert fits[0].bootstrap(10, kind="resample").n_failed == 0
    resampled = fits[1].bootstrap(2, kind="resample", seed=1).params["scale"]
    assert resampled == pytest.approx(fits[1].params["scale"], rel=0.01)


@pytest.mark.parametrize(
    ("family", "data", "options", "cause"),
    [
        ("gamma", [1, 0, 2], {}, r"positive, but data\[1\] is 0"),
        ("beta", [0.1, 0.5, 1], {}, "between 0 and 1"),
        ("poisson", [1, 2.5], {}, "whole numbers"),
        ("binomial", [1, 5], {}, "trials"),
        ("binomial", [1, 5], {"trials": 4}, "number of trials.*position 1"),
        ("normal", [1, 2, 3], {"weights": [1, -1, 1]}, "weights.*position 1"),
        ("normal", [1, 2, 3], {"weights": [1, 1]}, "weights has shape"),
        ("normal", [1, 2, 3], {"censored": [0, 2, 0]}, "True or False"),
        ("normal", [1, 2, 3], {"interval_end": [0, 3, 4]}, "interval_end"),
        ("normal", [1, 2, 3], {"truncation": (2, None)}, "truncation"),
        ("poisson", [1, 2, 3], {"censored": [0, 1, 0]}, "continuous"),
        ("normal", [1, 2, 3], {"fixed": {"sd": 1}}, "loc, scale"),
        ("normal", [1, 2, 3], {"fixed": {"scale": -1}}, "bounds"),
        ("normal", [1, 2, 3], {"start": {"loc": 1}}, "no value for 'scale'"),
    ],
)
def test_bad_input_names_its_cause(family, data, options, cause):
    with pytest.raises(ValueError, match=cause):
        fo.fit(family, data, **options)


def test_a_scale_that_collapses_to_its_bound_is_no_estimate():
    with pytest.warns(fo.ConvergenceWarning, match="UNBOUNDED"):
        fo.fit("exponential", [0, 0, 0])
