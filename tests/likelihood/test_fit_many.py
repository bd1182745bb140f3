import numpy as np
import pytest
import xarray as xr

import fastopt as fo

from ..support import DISTRIBUTIONS, draw
from .test_fit import awkward_sample
from .test_models import gev, line, mixture

pytestmark = pytest.mark.filterwarnings("ignore::fastopt.ConvergenceWarning")

GRID = draw("gev", (4, 5, 50), 0)
GRID[np.random.default_rng(0).random(GRID.shape) < 0.1] = np.nan


def assert_same(many, fits):
    np.testing.assert_array_equal(np.ravel(many.status), [fit.status for fit in fits])
    np.testing.assert_allclose(np.ravel(many.loglik), [fit.loglik for fit in fits], atol=1e-7)
    np.testing.assert_allclose(np.ravel(many.bic), [fit.bic for fit in fits], atol=1e-6)
    for name in many.params:
        np.testing.assert_allclose(np.ravel(many.params[name]), [fit.params[name] for fit in fits], 1e-6, 1e-8)
        np.testing.assert_allclose(np.ravel(many.se[name]), [fit.se[name] for fit in fits], 1e-4)


@pytest.mark.parametrize("family", [name for name in DISTRIBUTIONS if name != "binomial"])
def test_each_sample_gets_its_own_fit(family):
    data = draw(family, (300, 60), 1)
    assert_same(fo.fit_many(family, data), [fo.fit(family, row) for row in data])


@pytest.mark.parametrize("kind", ["near the edge", "heavy", "mixture", "outlier", "rounded"])
@pytest.mark.parametrize("family", ["gev", "gpd"])
def test_awkward_cells_reach_the_same_maximum_as_a_single_fit(family, kind):
    rng = np.random.default_rng(2)
    samples = [awkward_sample(family, kind, rng) for _ in range(3000)]
    np.testing.assert_allclose(
        fo.fit_many(family, samples).loglik, [fo.fit(family, x).loglik for x in samples], atol=1e-6
    )


def test_axes_masks_and_ragged_lists():
    rows = GRID.reshape(20, 50)
    fits = [fo.fit("gev", row) for row in rows]
    for axis in range(3):
        many = fo.fit_many("gev", np.moveaxis(GRID, 2, axis), axis=axis)
        assert many.n.shape == (4, 5)
        assert_same(many, fits)
    masked = np.ma.masked_equal(np.nan_to_num(rows, nan=-99), -99)
    for data in (masked, list(masked), [row[~np.isnan(row)].tolist() for row in rows]):
        assert_same(fo.fit_many("gev", data), fits)


def test_labelled_arrays():
    year = np.arange(1970, 2020)
    data = xr.DataArray(GRID, {"lat": [1, 2, 3, 4], "year": year}, ("lat", "lon", "year")).transpose("year", ...)
    many = fo.fit_many("gev", data, axis="year", covariates={"loc": data.year})
    assert many.se["loc.year"].dims == many.success.dims == ("lat", "lon")
    assert many.to_frame().loc[(2, 0), "shape"] == many.params["shape"].sel(lat=2)[0]
    assert_same(many, [fo.fit("gev", row, covariates={"loc": {"year": year}}) for row in GRID.reshape(20, 50)])
    assert "20 gev fits" in repr(many)


def test_separate_covariates_weights_censoring_and_thresholds():
    rng, x = np.random.default_rng(0), draw("weibull", (6, 70), 0)
    z, w, c = rng.normal(size=x.shape) + 1e6 * np.arange(6)[:, None], rng.integers(0, 4, x.shape), x > 5
    fits = [fo.fit("weibull", x[i], covariates={"scale": z[i]}, weights=w[i], censored=c[i]) for i in range(6)]
    assert_same(fo.fit_many("weibull", x, covariates={"scale": z}, weights=w, censored=c), fits)
    levels = np.linspace(0.1, 1, 6)
    assert_same(fo.fit_many("gpd", x, threshold=levels), [fo.fit("gpd", x[i], threshold=levels[i]) for i in range(6)])
    assert_same(fo.fit_many(line, (x, np.arange(70))), [fo.fit(line, (row, np.arange(70))) for row in x])


def test_a_users_model_on_samples_of_every_size_and_unit():
    rng = np.random.default_rng(0)
    data = (draw("gev", (600, 100), 0) + rng.normal(0, 100, (600, 1))) * 10 ** rng.uniform(-4, 4, (600, 1))
    np.testing.assert_allclose(fo.fit_many(gev, data).loglik, fo.fit_many("gev", data).loglik, atol=1e-7)
    mixed = rng.normal(size=(220, 80)) + 4 * (rng.random((220, 80)) < 0.4)
    np.testing.assert_allclose(
        fo.fit_many(mixture, mixed).loglik, [fo.fit(mixture, x).loglik for x in mixed], atol=1e-6
    )


@pytest.mark.parametrize("options", [{}, {"censored": False}, {"covariates": {"scale": np.arange(30)}}])
def test_bad_samples_do_not_harm_the_rest(options):
    data = draw("gamma", (5, 30), 0)
    data[0], data[1, 3], data[3, 5] = np.nan, -1, np.inf
    with pytest.warns(fo.ConvergenceWarning, match="2 of 4 fits failed: 2 BAD_DATA"):
        many = fo.fit_many("gamma", data, **options)
    assert many.loglik[[2, 4]] == pytest.approx([fo.fit("gamma", data[i], **options).loglik for i in (2, 4)])
    assert np.isnan([many.params["shape"][:2], many.se["shape"][:2]]).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"axis": 3}, "axis"), ({"weights": np.ones(4)}, "weights has shape"), ({"wieghts": 1}, "wieghts")],
)
def test_bad_arguments(options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        fo.fit_many("gev", GRID, **options)


@pytest.mark.parametrize("family", ["gpd", "point_process"])
@pytest.mark.parametrize("is_lazy", [False, True])
def test_each_sample_may_have_its_own_observations_a_year(family, is_lazy):
    data = xr.DataArray(draw("gpd", (3, 400), 0), {"site": list("abc")}, ("site", "time"))
    rates = xr.DataArray([365.25, 92.0, 20.0], {"site": list("cab")})
    many = fo.fit_many(family, data.chunk(site=2) if is_lazy else data, threshold=4, obs_per_year=rates)
    alone = [fo.fit(family, row, threshold=4, obs_per_year=float(rates.sel(site=row.site))) for row in data]
    levels, expected = many.return_level(50), [fit.return_level(50, method="delta") for fit in alone]
    np.testing.assert_allclose([levels.estimate, levels.se], np.transpose([(e.estimate, e.se) for e in expected]), 1e-5)
    assert many.fit_at(1).return_level(50).high == pytest.approx(alone[1].return_level(50).high)
