"""What must not change a result of fastopt.extremes: its batch, order, labels, units, or the form of its gaps."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fastopt as fo
from fastopt import extremes

DAYS = pd.date_range("2001", "2012-12-31", name="time")
SEEDS = range(3)

# Each call takes data and a threshold. The flag says whether its result is a level, which moves with the data.
CALLS = {
    "years": (lambda x, u: extremes.block_maxima(x), True),
    "water years": (lambda x, u: extremes.block_maxima(x, first_month=10, coverage=0.7), True),
    "minima of months": (lambda x, u: -extremes.block_maxima(-x, "month", tail="lower"), True),
    "exceedances": (extremes.exceedances, True),
    "peaks": (lambda x, u: extremes.decluster(x, u, "3D").peaks, True),
    "default peaks": (lambda x, u: extremes.decluster(x, u).peaks, True),
    "troughs": (lambda x, u: -extremes.decluster(-x, -u, 2, tail="lower").peaks, True),
    "series": (lambda x, u: extremes.decluster(x, u, 2).series, True),
    "runs estimate": (lambda x, u: extremes.extremal_index(x, u, 2), False),
    "intervals estimate": (extremes.extremal_index, False),
    "obs_per_year": (lambda x, u: extremes.obs_per_year(x), False),
    "L-skewness": (lambda x, u: extremes.l_moments(x)["skewness"], False),
    "GEV location": (lambda x, u: extremes.fit_l_moments("gev", x)["loc"], True),
    "GPD shape": (lambda x, u: extremes.fit_l_moments("gpd", x, threshold=u)["shape"], False),
}
SCANS = {
    "choice": lambda x, **tail: extremes.choose_threshold(x, replicates=10, seed=0, **tail).threshold,
    "mean excess": lambda x, **tail: extremes.mean_residual_life(x, **tail).thresholds,
    "stability": lambda x, **tail: extremes.parameter_stability(x, **tail).thresholds,
}


def stations(seed):
    """Clustered daily values with gaps of several kinds, and a threshold for each station."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.gamma(0.4, 9, (len(DAYS), 5)), DAYS, list("abcde")).ewm(alpha=0.6).mean()
    start = rng.integers(400, 3000)
    table.iloc[start : start + 500, 1] = np.nan
    table.loc[rng.random(len(DAYS)) < 0.08, "c"] = np.nan
    table.loc[(DAYS.month < 5) | (DAYS.month > 9), "d"] = np.nan
    table.loc[DAYS.day_of_week > 4, "e"] = np.nan
    return table, table.quantile(rng.uniform(0.9, 0.98)) + 1e-3


def assert_same(first, second):
    """In the values that are present, and their labels."""
    if np.ndim(first):
        first, second = (x.to_pandas() if hasattr(x, "dims") else x for x in (first, second))
        first, second = first.dropna().sort_index(), second.dropna().sort_index()
        assert list(first.index) == list(second.index)
        assert len(first)
    np.testing.assert_allclose(first, second, rtol=1e-7)


@pytest.mark.parametrize("name", CALLS)
def test_alone_is_in_a_table_is_in_a_grid_in_any_order(name):
    call = CALLS[name][0]
    for seed in SEEDS:
        table, thresholds = stations(seed)
        shuffled = table.sample(frac=1, random_state=seed).iloc[:, ::-1]
        grid = xr.DataArray(shuffled.T, dims=("station", "time"))
        in_table = call(shuffled, thresholds)
        in_grid = call(grid, xr.DataArray(thresholds, dims="station"))
        for station in table:
            alone = call(table[station], thresholds[station])
            assert_same(alone, in_table[station])
            assert_same(alone, in_grid.sel(station=station))
            assert_same(alone, call(grid.sel(station=station), thresholds[station]))


@pytest.mark.parametrize("name", CALLS)
def test_masked_is_removed(name):
    call = CALLS[name][0]
    for seed in SEEDS:
        table, thresholds = stations(seed)
        for station, data in table.items():
            expected = call(data, thresholds[station])
            for same in data.dropna(), data.astype("Float64"), data.astype("float64[pyarrow]"):
                assert_same(expected, call(same, thresholds[station]))


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(("shift", "unit"), [(273.15, 1.0), (0.0, 1e-9), (-1e9, 1e6)])
def test_a_shift_or_change_of_units(name, shift, unit):
    (call, is_level), (table, thresholds) = CALLS[name], stations(0)
    expected, found = call(table, thresholds), call(shift + unit * table, shift + unit * thresholds)
    np.testing.assert_allclose((found - shift) / unit if is_level else found, expected, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("name", [name for name in CALLS if "year" not in name and "month" not in name])
def test_labelled_is_plain(name):
    call = (lambda x, u: extremes.decluster(x, u, 3).peaks) if name == "peaks" else CALLS[name][0]
    table, thresholds = stations(0)
    masked = np.ma.masked_equal(table.T.fillna(-999).to_numpy(), -999)
    for plain in [masked] if name == "troughs" else [masked, list(masked)]:  # A list cannot be negated.
        np.testing.assert_allclose(np.transpose(call(plain, thresholds.to_numpy())), call(table, thresholds))


@pytest.mark.parametrize("name", ["exceedances", "series", "intervals estimate", "GPD shape"])
def test_a_dated_threshold_is_matched_by_date(name):
    call, table = CALLS[name][0], stations(0)[0]
    threshold = pd.Series(np.linspace(8, 16, len(DAYS)), DAYS)
    longer = threshold.reindex(pd.date_range("2000", "2014", name="time")).sample(frac=1, random_state=0)
    expected = call(table.a, threshold.to_numpy())
    assert_same(expected, call(table.a, longer))
    assert_same(expected, call(table.a.to_xarray(), longer.to_xarray()))
    assert_same(expected, call(table, longer)["a"])
    assert_same(expected, call(table, pd.DataFrame({"z": 0.0} | dict.fromkeys("edcba", longer)))["a"])


def test_counted_blocks_follow_time_and_keep_labels():
    table = stations(0)[0][["a", "c"]]
    expected = table.resample("487D").max()
    pd.testing.assert_frame_equal(extremes.block_maxima(table[::-1], 487, coverage=0), expected, check_freq=False)
    np.testing.assert_array_equal(extremes.block_maxima(table.to_numpy(), 487, coverage=0, axis=0), expected)


@pytest.mark.parametrize("name", SCANS)
def test_default_thresholds_move_with_the_data(name):
    call, data = SCANS[name], stations(0)[0].c.round(1)
    expected = call(data)
    np.testing.assert_array_equal(call(data.dropna().sample(frac=1, random_state=0).tolist()), expected)
    np.testing.assert_array_equal(-call(-data, tail="lower"), expected)
    np.testing.assert_allclose((call(1e4 + 25.4 * data) - 1e4) / 25.4, expected, rtol=1e-9)


def test_maxima_and_clusters_go_straight_into_fit_many():
    table, thresholds = stations(0)
    for data in table, xr.DataArray(table, dims=("time", "station")):
        fits = fo.fit_many("gumbel", extremes.block_maxima(data))
        alone = [fo.fit("gumbel", extremes.block_maxima(table[station])).params["loc"] for station in table]
        np.testing.assert_allclose(fits.params["loc"], alone, rtol=1e-6)
    clusters = extremes.decluster(table, thresholds, 2)
    np.testing.assert_array_equal(fo.fit_many("gpd", clusters.series, threshold=thresholds).n, clusters.n_clusters)
