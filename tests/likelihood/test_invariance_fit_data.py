"""However the data of ``fit`` and ``fit_many`` are held, they give the fit of the clean arrays."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fastopt as fo

from .test_models import line

N, SITES = 40, ["west", "north", "south"]
YEARS = pd.date_range("1981", periods=N, freq="YS")
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(4 * RNG.weibull(2, (N, 3)) + 0.5, YEARS, SITES)
Z = pd.DataFrame(RNG.normal(size=(N, 3)), YEARS, SITES)
COUNTS = pd.DataFrame(RNG.integers(0, 4, (N, 3)), YEARS, SITES)
ENDS = (10.0 + COUNTS).where(COUNTS > 2)

# For each case, the family and its arguments, from the values, a covariate, and counts or the ends of intervals.
CASES = {
    "weights": lambda x, z, w: ("weibull", x, dict(weights=w, censored=z > 1, covariates={"scale": {"z": z}})),
    "covariate": lambda x, z, w: ("gev", x, dict(covariates={"loc": {"z": z}})),
    "intervals": lambda x, z, w: ("weibull", x, dict(interval_end=w)),
    "truncation": lambda x, z, w: ("weibull", x, dict(truncation=(0.1 * w, None))),
    "trials": lambda x, z, w: ("binomial", 1 * (x > 4), dict(trials=w + 1)),
    "columns": lambda x, z, w: (line, (x, z), {}),
    "threshold": lambda x, z, w: ("point_process", x, dict(threshold=1 + 0.1 * w, obs_per_year=4)),
}


def run(call, case, *arguments, **more):
    family, data, options = CASES[case](*arguments)
    return call(family, data, **options, **more)


def shuffled(value, seed=1):
    """With every axis in another order."""
    value = value.sample(frac=1, random_state=seed)
    return value.iloc[:, ::-1] if value.ndim == 2 else value


def assert_same(found, expected):
    assert_allclose(np.asarray(found.loglik), expected.loglik, rtol=1e-9, equal_nan=False)
    for name in expected.params:
        assert_allclose(np.asarray(found.params[name]), expected.params[name], 1e-5, 1e-7)


@pytest.mark.parametrize("case", CASES)
def test_one_fit_labelled_and_shuffled_is_plain(case):
    x, z, w = TABLE.west, Z.west, (ENDS if case == "intervals" else COUNTS).west
    plain = run(fo.fit, case, x.to_numpy(), z.to_numpy(), w.to_numpy())
    assert_same(run(fo.fit, case, x, shuffled(z), shuffled(w, 2)), plain)
    assert_same(run(fo.fit, case, shuffled(x).to_xarray(), z.to_xarray(), shuffled(w, 2)), plain)
    assert_same(
        run(fo.fit, case, x.convert_dtypes(), z.reset_index(drop=True), w.convert_dtypes(dtype_backend="pyarrow")),
        plain,
    )

    part = run(fo.fit, case, *(each.to_numpy()[5:] for each in (x, z, w)))
    assert_same(run(fo.fit, case, x[5:], shuffled(z), w), part)
    assert_same(run(fo.fit, case, np.ma.masked_array(x, np.arange(N) < 5), z, w), part)


@pytest.mark.parametrize("case", CASES)
def test_many_fits_labelled_and_shuffled_are_each_alone(case):
    def grid(frame):
        return xr.DataArray(frame, dims=("t", "site"))

    def rows(frame):
        return [frame[site] for site in SITES]

    third = ENDS if case == "intervals" else COUNTS
    plain = run(fo.fit_many, case, *(each.to_numpy().T for each in (TABLE, Z, third)))
    assert_allclose(plain.loglik, [run(fo.fit, case, TABLE[s], Z[s], third[s]).loglik for s in SITES])
    z, w = shuffled(Z), shuffled(third, 2)
    assert_same(run(fo.fit_many, case, TABLE, z, w), plain)
    assert_same(run(fo.fit_many, case, TABLE.T, z.T, w.T, axis=1), plain)
    assert_same(run(fo.fit_many, case, grid(TABLE), grid(z).T, w), plain)
    assert_same(run(fo.fit_many, case, grid(TABLE).chunk(site=2), grid(z).T, grid(w)).compute(), plain)
    assert_same(run(fo.fit_many, case, TABLE, z.west, w.west), run(fo.fit_many, case, TABLE, Z.west, third.west))
    if case not in ("trials", "columns"):
        shared = run(fo.fit_many, case, TABLE.to_numpy().T, Z.west.to_numpy(), third.west.to_numpy())
        assert_same(run(fo.fit_many, case, rows(TABLE), z.west, w.west), shared)
        assert_same(run(fo.fit_many, case, grid(TABLE).chunk(site=2), z.west, w.west).compute(), shared)

        first = [3, 0, 7]
        masked = [np.ma.masked_array(x, np.arange(N) < k) for x, k in zip(rows(TABLE), first, strict=True)]
        ragged = [x[k:] for x, k in zip(rows(TABLE), first, strict=True)]
        assert_same(run(fo.fit_many, case, ragged, z.west, w.west), run(fo.fit_many, case, masked, Z.west, third.west))


def test_labels_that_cannot_be_matched_are_refused():
    x = TABLE.west
    with pytest.raises(ValueError, match="weights cannot be matched to data"):
        fo.fit("weibull", x, weights=COUNTS.west.shift(1, freq="YS"))
    with pytest.raises(ValueError, match="weights cannot be matched to data"):
        fo.fit_many("weibull", TABLE, weights=COUNTS.rename(columns={"west": "east"}))
    for call in (fo.fit, fo.fit_many):
        with pytest.raises(ValueError, match=r"scale\.z and weights have their labels in different orders"):
            call("weibull", x.to_numpy(), weights=COUNTS.west, covariates={"scale": {"z": shuffled(Z.west)}})
        with pytest.raises(TypeError, match=r"scale.* is categorical"):
            call("weibull", x, covariates={"scale": COUNTS.west.astype("category")})


def test_covariates_in_one_labelled_array():
    plain = fo.fit("gev", TABLE.west.to_numpy(), covariates={"loc": Z.to_numpy()[:, :1]})
    design = xr.DataArray(shuffled(Z[["west"]]), dims=("t", "name"))
    for given in (design, design.T):
        assert_same(fo.fit("gev", xr.DataArray(TABLE.west, dims="t"), covariates={"loc": given}), plain)


def test_a_frame_of_the_datas_form_is_one_covariate():
    found = fo.fit_many("gev", TABLE, covariates={"loc": shuffled(Z)})
    assert_same(found, fo.fit_many("gev", TABLE.to_numpy().T, covariates={"loc": Z.to_numpy().T}))


@pytest.mark.parametrize(("family", "options"), [("gpd", {}), ("point_process", {"obs_per_year": 4})])
def test_thresholds_go_by_the_names_of_the_samples(family, options):
    levels = pd.Series({"south": 2.0, "east": 9.0, "west": 1.0, "north": 1.5})
    for data in (TABLE, xr.DataArray(TABLE), xr.DataArray(TABLE).chunk()):
        assert_array_equal(fo.fit_many(family, data, threshold=levels, **options).n, (levels[SITES] < TABLE).sum())


def test_a_threshold_from_an_xarray_reduction():
    x = TABLE.west.to_xarray()
    assert fo.fit("gpd", x, threshold=x.quantile(0.25)).n == 30


def test_start_and_fixed_go_by_name():
    x, start = TABLE.west, pd.Series({"scale": 4.0, "shape": 2.0})
    shape, _, scale = stats.weibull_min.fit(x, floc=0)
    for given in (start, start.to_xarray(), pd.Series([2.0, 4.0]), pd.Series({**start, "loglik": -70.0})):
        assert fo.fit("weibull", x, start=given).params == pytest.approx({"shape": shape, "scale": scale}, 1e-4)
    assert fo.fit("weibull", x, fixed=start.to_xarray()[:1]).params["scale"] == 4.0


def test_observations_lie_along_time_by_default():
    means = TABLE.mean().to_numpy()
    no_leap = xr.date_range("1981", periods=N, freq="YS", calendar="noleap", use_cftime=True)
    grid = xr.DataArray(TABLE.to_numpy(), {"when": no_leap, "site": SITES})
    for data in (TABLE, TABLE.reset_index(drop=True), grid, grid.T, grid.groupby("when.year").max(), TABLE.values.T):
        assert_allclose(fo.fit_many("normal", data).params["loc"], means)


def test_results_know_the_labels_of_the_samples():
    fits = fo.fit_many("normal", TABLE)
    assert isinstance(fits.params["loc"], np.ndarray)
    pd.testing.assert_series_equal(pickle.loads(pickle.dumps(fits)).to_frame()["loc"], TABLE.mean().rename("loc"))
    assert fits.to_dataset()["loc"].sel(index="south") == pytest.approx(TABLE.south.mean())
    for many in (fits, fo.fit_many("normal", xr.DataArray(TABLE)), fo.fit_many("normal", xr.DataArray(TABLE).chunk())):
        assert many.fit_at("south").params["loc"] == many.fit_at(-1).params["loc"] == pytest.approx(TABLE.south.mean())
        with pytest.raises(KeyError, match="'east' is neither"):
            many.fit_at("east")


def test_a_missing_lower_end_is_open():
    low = np.minimum(np.floor(100 * np.random.default_rng(0).weibull(1.5, 60) / 40) * 40, 160)
    high = np.where(low == 160, np.inf, low + 40)
    shape = stats.weibull_min.fit(stats.CensoredData.interval_censored(low, high), floc=0)[0]
    low[low == 0] = np.nan
    fit = fo.fit("weibull", low, interval_end=high)
    assert (fit.params["shape"], fit.n, fit.n_missing) == (pytest.approx(shape, 1e-3), 60, 0)

    unclear = np.where(np.isinf(high), np.nan, high)
    with pytest.raises(ValueError, match="unclear in interval_end"):
        fo.fit("weibull", low, interval_end=unclear)
    assert_same(fo.fit("weibull", low, interval_end=unclear, censored=np.isinf(high)), fit)
    with pytest.warns(fo.ConvergenceWarning, match="1 BAD_DATA"):
        many = fo.fit_many("weibull", [low, low], interval_end=[high, unclear])
    assert (many.params["shape"][0], many.fit_at(0).n_missing) == (pytest.approx(shape, 1e-3), 0)


def test_weights_count_toward_the_fewest_observations():
    values, counts = np.array([1.0, 2.0, 4.0]), np.array([5, 9, 4])
    weighted = fo.fit("gev", values, weights=counts, shape_prior=(0.0, 0.1))
    assert_same(weighted, fo.fit("gev", values.repeat(counts), shape_prior=(0.0, 0.1)))
    with pytest.raises(ValueError, match="needs at least 4 values, and has 3"):
        fo.fit("gev", values, weights=np.ones(3), shape_prior=(0.0, 0.1))
    with pytest.warns(fo.ConvergenceWarning, match="1 BAD_DATA"):
        many = fo.fit_many("gev", [values, values], weights=[counts, np.ones(3)], shape_prior=(0.0, 0.1))
    assert many.loglik[0] == pytest.approx(weighted.loglik)
