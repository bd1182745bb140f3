import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import fastopt as fo

from ..support import assert_is_maximum, draw, shared

YEAR = np.arange(1950.0, 2030)
DATA = draw("gev", 80, 0) + 0.03 * (YEAR - 1950)


def test_fremantle_in_raw_years():
    fits, rows = shared("extremes/reference.json")["fits"], shared("extremes/fremantle.csv")
    for name, columns in (("fremantle_gev_trend_raw", ["year"]), ("fremantle_gev_trend_soi_raw", ["year", "soi"])):
        fit = fo.fit("gev", rows[fits[name]["series"]], covariates={"loc": rows[columns]})
        assert fit.loglik == pytest.approx(-fits[name]["nll"], abs=1e-8)
        np.testing.assert_allclose(
            [[*fit.params.values()], [*fit.se.values()]], [fits[name]["mle"], fits[name]["se"]], 1e-6
        )


def test_links_and_names():
    both = fo.fit("gev", DATA, covariates={"loc": pd.DataFrame({"year": YEAR}), "scale": YEAR})
    assert list(both.params) == ["loc", "loc.year", "scale", "scale.x0", "shape"]
    assert_is_maximum(
        both, lambda a, b, c, d, k: stats.genextreme.logpdf(DATA, -k, a + b * YEAR, np.exp(c + d * YEAR)).sum()
    )
    a, b, c, d, k = both.params.values()
    level = both.return_level(100, at={"year": 2030, "x0": 2030})
    assert (
        level.low < level.estimate == pytest.approx(stats.genextreme.isf(0.01, -k, a + b * 2030, np.exp(c + d * 2030)))
    )
    with pytest.raises(ValueError, match="depends on 'year'"):
        both.return_level(100)
    swapped = fo.fit("normal", DATA, covariates={"loc": YEAR, "scale": YEAR}, links={"loc": "log", "scale": "identity"})
    assert_is_maximum(swapped, lambda a, b, c, d: stats.norm.logpdf(DATA, np.exp(a + b * YEAR), c + d * YEAR).sum())


def test_counts_and_models_take_covariates():
    x, counts = np.linspace(-1, 1, 80), draw("binomial", 80, 0)
    logit = fo.fit("binomial", counts, trials=12, covariates={"p": x})
    assert_is_maximum(logit, lambda a, b: stats.binom.logpmf(counts, 12, special.expit(a + b * x)).sum())
    own = fo.model(mean=(0, None))(lambda k, mean: k * np.log(mean) - mean - special.gammaln(k + 1))
    assert fo.fit(own, counts, covariates={"mean": x}).se == pytest.approx(
        fo.fit("poisson", counts, covariates={"mean": x}).se
    )
    with pytest.warns(fo.ConvergenceWarning, match="UNBOUNDED"):
        fo.fit("binomial", x > 0, trials=1, covariates={"p": x})
    with pytest.warns(fo.ConvergenceWarning, match="UNBOUNDED"):
        fo.fit("poisson", counts * (x > 0), covariates={"mean": x > 0})


def test_raw_powers_of_the_year_are_not_collinear():
    fit = fo.fit("normal", DATA, covariates={"loc": np.vander(YEAR, 4)[:, :-1]})
    assert fit.status == fo.Status.CONVERGED
    assert fit.params["scale"] == pytest.approx(np.std(DATA - np.polynomial.Polynomial.fit(YEAR, DATA, 3)(YEAR)))


@pytest.mark.parametrize(
    ("extra", "involved"),
    [
        (0.1 * YEAR, ("loc.year", "loc.extra")),
        (YEAR / 3 - 7, ("loc", "loc.year", "loc.extra")),
        (0 * YEAR + 0.1, ("loc", "loc.extra")),
    ],
)
def test_collinear_covariates_are_flat(extra, involved):
    fit, plain = (fo.fit("gev", DATA, covariates={"loc": {"year": YEAR, **more}}) for more in ({"extra": extra}, {}))
    assert (fit.status, fit.unidentified, fit.loglik) == (fo.Status.FLAT, involved, pytest.approx(plain.loglik))
    assert fit.se == pytest.approx({**plain.se, **dict.fromkeys(involved, np.nan)}, nan_ok=True, rel=1e-5)


@pytest.mark.filterwarnings("ignore::fastopt.ConvergenceWarning")
def test_never_below_the_nested_model_or_a_long_search():
    rng, covariates = np.random.default_rng(0), {"loc": YEAR[:40], "scale": YEAR[:40]}
    for _ in range(150):
        t = np.linspace(0, 1, 40)
        x = stats.genextreme.rvs(
            rng.uniform(-0.5, 0.4), rng.normal(0, 5) * t, np.exp(rng.normal() * t), random_state=rng
        )
        fit, longer = fo.fit("gev", x, covariates=covariates), fo.fit("gev", x, covariates=covariates, starts=60)
        assert not fit.loglik < fo.fit("gev", x).loglik - 1e-7
        assert longer.status != fo.Status.CONVERGED or fit.loglik > longer.loglik - 1e-6


def test_a_profile_interval_is_where_a_fixed_slope_costs_the_cutoff():
    fit = fo.fit("gev", DATA, covariates={"loc": {"year": YEAR}})
    for name, ends in fit.confint().items():
        for end in ends:
            fixed = fo.fit("gev", DATA, covariates={"loc": {"year": YEAR}}, fixed={name: end})
            assert 2 * (fit.loglik - fixed.loglik) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-5)
    for kind in ("parametric", "resample"):
        assert fit.bootstrap(1000, kind=kind, seed=1).se["loc.year"] == pytest.approx(fit.se["loc.year"], rel=0.25)


def test_gaps_and_faults():
    data, year = np.r_[np.nan, DATA], np.r_[np.nan, YEAR]
    assert fo.fit("gev", data, covariates={"loc": year}).params == fo.fit("gev", DATA, covariates={"loc": YEAR}).params
    for covariates, cause in (
        ({"loc": year[:-1]}, "loc.x0 must be finite"),
        ({"loc": year}, "shape"),
        ({"mu": YEAR}, "'mu'"),
    ):
        with pytest.raises(ValueError, match=cause):
            fo.fit("gev", DATA, covariates=covariates)
    with pytest.raises(ValueError, match="cannot be matched"):
        fo.fit("gev", pd.Series(DATA), covariates={"loc": pd.Series(YEAR)[1:]})


def test_a_long_sample_with_an_end_point():
    z = np.random.default_rng(0).normal(size=100_000)
    x = stats.genextreme.rvs(0.2, z, random_state=1)
    fit = fo.fit("gev", x, covariates={"loc": z})
    assert_is_maximum(fit, lambda a, b, s, k: stats.genextreme.logpdf(x, -k, a + b * z, s).sum())
