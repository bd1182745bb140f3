"""One estimator: a sample gets the same search alone, in any row of any batch, and as a replicate."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import fastopt as fo
from benchmarks.races.searches import cauchy
from benchmarks.suite.problems import AWKWARD, awkward_extremes, clusters

from ..support import draw
from .test_models import gev, mixture

pytestmark = pytest.mark.filterwarnings("ignore::fastopt.ConvergenceWarning")
seeded = settings(max_examples=8, deadline=None, derandomize=True)

# Each has rival maxima on samples from two or three clusters.
CONTESTED = {
    "student_t": ("student_t", {}),
    "mixture": (mixture, {}),
    "cauchy": (cauchy, {}),
    "gev": ("gev", {}),
    "own gev": (gev, {}),
    "fixed": ("student_t", {"fixed": {"df": 0.5}}),
    "trend": ("gev", {"covariates": {"loc": np.arange(120)}}),
}


def two_clusters(seed=0):
    rng = np.random.default_rng(seed)
    return np.r_[rng.normal(0, 0.1, 36), rng.normal(8, 1, 24)]


def student_maximum(x, start, weights=1.0):
    """The log-likelihood that SciPy's simplex reaches."""

    def cost(p):
        return -np.sum(weights * stats.t.logpdf(x, np.exp(p[2]), p[0], np.exp(p[1])))

    return -optimize.minimize(cost, [start[0], *np.log(start[1:])], method="Nelder-Mead", tol=1e-9).fun


@pytest.mark.parametrize("case", CONTESTED)
def test_alone_is_in_a_batch_is_in_another_order(case):
    (family, options), rng = CONTESTED[case], np.random.default_rng(0)
    data, order = clusters(rng, 230, 120, 3), rng.permutation(230)
    many, reordered = (fo.fit_many(family, rows, **options) for rows in (data, data[order]))
    alone = [fo.fit(family, row, **options) for row in data[:40]]
    assert many.rivals.any()
    for name in ("status", "n_starts", "rivals", "loglik"):
        np.testing.assert_array_equal(getattr(reordered, name), getattr(many, name)[order])
    np.testing.assert_array_equal([fit.status for fit in alone], many.status[:40])
    np.testing.assert_allclose([fit.loglik for fit in alone], many.loglik[:40], atol=1e-7)
    assert (many.fit_at(3).n_starts, many.fit_at(3).rivals) == (alone[3].n_starts, alone[3].rivals)


@seeded
@given(seed=st.integers(0, 1000), n=st.sampled_from([40, 300]))
def test_a_mixture_keeps_its_labels_with_its_rows_in_any_order(seed, n):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n) + 5 * (rng.random(n) < 0.4)
    assert fo.fit(mixture, rng.permutation(x)).params == pytest.approx(fo.fit(mixture, x).params, rel=1e-6)


@pytest.mark.parametrize("family", ["student_t", "gev", "gpd"])
@seeded
@given(seed=st.integers(0, 1000), decades=st.integers(-6, 6))
def test_weights_units_and_masks_lead_to_the_same_maximum(family, seed, decades):
    rng, unit = np.random.default_rng(seed), 10.0**decades
    x, counts = np.abs(clusters(rng, 1, 50, 2)[0]), rng.integers(0, 4, 50)
    expected = fo.fit(family, x.repeat(counts))
    weighted = fo.fit(family, (x + 100 * (family != "gpd")) * unit, weights=counts)
    masked = fo.fit(family, np.ma.masked_equal(np.r_[-9, x.repeat(counts)], -9))
    assert weighted.status == masked.status == expected.status
    found = weighted.loglik + counts.sum() * np.log(unit), masked.loglik
    assert found == pytest.approx([expected.loglik] * 2, abs=1e-5, nan_ok=True)


@pytest.mark.parametrize("family", ["gev", "gpd"])
def test_the_screen_changes_no_answer(family):
    rng = np.random.default_rng(3)
    samples = np.concatenate([awkward_extremes(rng, family, kind, 2500, 36) for kind in AWKWARD[5:]])
    samples = samples[fo.fit_many(family, samples).status == fo.Status.CONVERGED]
    fits, walked = fo.fit_many(family, samples), fo.fit_many(family, samples, starts=2)
    assert np.count_nonzero(walked.rivals) > 10
    np.testing.assert_allclose(fits.loglik, walked.loglik, atol=1e-6)


def test_a_sample_unlike_its_neighbours_gets_its_own_maximum():
    data = np.random.default_rng(0).standard_t(5, (201, 60))
    data[1] = two_clusters()
    many = fo.fit_many("student_t", data)
    assert many.loglik[1] == pytest.approx(student_maximum(data[1], (0, 0.1, 0.5)), abs=1e-6)
    assert many.rivals[1] == 1
    assert "found rival maxima" in str(many)


def test_one_start_is_a_local_fit_and_results_say_what_was_searched():
    x = two_clusters()
    local, searched = fo.fit("student_t", x, start=[3, 4, 30], starts=1), fo.fit("student_t", x, start=[3, 4, 30])
    assert local.loglik == pytest.approx(stats.norm.logpdf(x, x.mean(), x.std()).sum())
    assert (local.n_starts, local.rivals, searched.rivals) == (1, 0, 1)
    assert searched.loglik > local.loglik + 30
    assert f"{searched.n_starts} starts found 1 rival maximum" in str(searched)
    assert (
        fo.fit("student_t", x, starts=25).n_starts == fo.fit("student_t", x, start=[3, 4, 30], starts=25).n_starts == 25
    )


def test_one_descent_is_enough_only_with_a_proof():
    x, z = draw("gamma", 80, 0), np.arange(80)
    assert fo.fit("weibull", x, censored=x > 9, covariates={"scale": z}).n_starts == fo.fit("gamma", x).n_starts == 1
    assert fo.fit("gamma", x, censored=x > 9).n_starts > 1
    assert fo.fit("weibull", x, covariates={"shape": z}).n_starts > 1


def test_fixed_holds_in_a_large_batch_and_in_replicates():
    normal = fo.model(m=(None, None), s=(0, None))(lambda x, m, s: -0.5 * ((x - m) / s) ** 2 - np.log(s))
    data = np.random.default_rng(0).normal(10, 3, (201, 50))
    fits = fo.fit_many(normal, data, fixed={"m": 10})
    np.testing.assert_allclose(fits.params["s"], np.sqrt(((data - 10) ** 2).mean(axis=1)), rtol=1e-9)
    assert (fits.fit_at(7).bootstrap(300, kind="resample", seed=1).params["m"] == 10).all()


def test_replicates_reach_the_best_of_several_maxima():
    model, drawn = fo.model(loc=(None, None))(lambda x, loc: -np.log1p((x - loc) ** 2)), []

    @model.simulator
    def _(rng, size, loc):
        drawn.append(loc + 2 * rng.standard_cauchy(size))
        return drawn[-1]

    fit = fo.fit(model, np.random.default_rng(3).standard_cauchy(9))
    found = fit.bootstrap(256, seed=1, workers=1).params["loc"]
    samples = np.concatenate(drawn)[-256 * 9 :].reshape(256, 9)
    grid = (samples[:, :, None] + np.linspace(-1, 1, 101)).reshape(256, -1)  # Every maximum is within 1 of a value.
    lowest = np.log1p((samples[:, :, None] - grid[:, None]) ** 2).sum(axis=1).min(axis=1)
    assert (np.log1p((samples - found[:, None]) ** 2).sum(axis=1) < lowest + 1e-9).all()


def test_a_long_sample_is_searched_with_its_weights():
    rng, weights = np.random.default_rng(1), np.ones(100_000)
    x = rng.normal(0, 1, 100_000)
    x[:20], weights[:20] = rng.normal(50, 0.1, 20), 1e4
    fit = fo.fit("student_t", x, weights=weights)
    at_fit = np.sum(weights * stats.t.logpdf(x, fit.params["df"], fit.params["loc"], fit.params["scale"]))
    assert fit.params["loc"] == pytest.approx(50, abs=0.1)
    assert fit.loglik == pytest.approx(at_fit)


def test_a_long_sample_keeps_the_users_start_with_any_workers():
    def density(x, share, centre):
        return np.log((1 - share) / 10 + share * np.exp(-50 * (x - centre) ** 2) / (0.1 * np.sqrt(2 * np.pi)))

    rng, model = np.random.default_rng(1), fo.model(share=(0, 1), centre=(0.5, 9.5))(density)
    x = rng.permutation(np.r_[rng.uniform(0, 10, 300_000), rng.normal(7, 0.1, 600), np.nan])
    one, two = (fo.fit(model, x, start=[0.002, 7], starts=3, workers=workers) for workers in (1, 2))
    assert one.params == two.params
    assert one.loglik == pytest.approx(np.nansum(density(x, *one.params.values())), rel=1e-12)
    assert one.loglik >= np.nansum(density(x, 0.002, 7))


def test_a_batch_owns_its_data():
    data, weights = draw("gev", (3, 50), 0), np.ones(50)
    fits = fo.fit_many("gev", data, weights=weights)
    before = fits.return_level(100, method="profile").high
    data += 273.15
    weights[:25] = 3
    np.testing.assert_array_equal(fits.return_level(100, method="profile").high, before)


@pytest.mark.parametrize("change", [np.negative, np.flip, lambda row: row + 273.15, lambda row: np.nextafter(row, 99)])
def test_a_batch_too_large_to_copy_notices_any_change(change, monkeypatch):
    monkeypatch.setattr("fastopt.likelihood.many._source._MOST_COPIED", 100)
    data = draw("gev", (3, 50), 0)
    fits = fo.fit_many("gev", data)
    data[1] = change(data[1])
    assert fits.fit_at(0).loglik == pytest.approx(fits.loglik[0])
    with pytest.raises(ValueError, match="has been changed since these fits"):
        fits.fit_at(1)


@pytest.mark.filterwarnings("error")
def test_an_empty_cell_is_no_failure():
    grid = draw("gev", (4, 50), 0)
    grid[0] = np.nan
    fits = fo.fit_many("gev", grid)
    assert (fits.empty.tolist(), fits.counts) == ([True, False, False, False], {fo.Status.CONVERGED: 3})
    assert "3 CONVERGED, 1 empty" in str(fits)
    assert np.isnan(fits.return_level(100).estimate[0])
    with pytest.warns(fo.ConvergenceWarning, match="1 of 3 fits failed"):
        fo.fit_many("gpd", grid, threshold=[2, 1000, 2, 2])  # The second has values, though none above.


def test_a_redundant_covariate_adds_nothing_to_the_criteria_of_a_batch():
    counts, x = draw("poisson", (3, 40), 0), np.arange(40)
    plain, padded = (fo.fit_many("poisson", counts, covariates={"mean": z}) for z in (x, {"one": np.ones(40), "x": x}))
    np.testing.assert_allclose([padded.aic, padded.bic], [plain.aic, plain.bic])


@pytest.mark.parametrize("centre", [30, 91, 150])
def test_a_peak_is_found_although_the_background_alone_is_a_maximum(centre):
    def density(x, share, mass, length):
        background = np.exp(-x / length) / length / (1 - np.exp(-200 / length))
        return np.log(share * 2.5 / np.pi / ((x - mass) ** 2 + 6.25) + (1 - share) * background)

    rng = np.random.default_rng(centre)
    x = np.r_[rng.exponential(40, 8000), centre + 2.5 * rng.standard_cauchy(200)]
    x = x[(x > 0) & (x < 200)]
    fit = fo.fit(fo.model(share=(0, 1), mass=(None, None), length=(0, None))(density), x)
    assert fit.loglik >= density(x, 0.025, centre, 40).sum()
