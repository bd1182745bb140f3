"""The time axis of fastopt.extremes, against pandas, xarray and counting."""

import datetime

import dask
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

import fastopt as fo
from fastopt import extremes

DAYS = pd.date_range("1991", "2010-12-31")


def rain_on(index, seed=0):
    return pd.Series(np.random.default_rng(seed).gamma(0.4, 9, len(index)), index)


def stamps(first, last, step, **options):
    return pd.date_range(first, last, freq=step, inclusive="left", **options)


def jittered(index, share, seed=0):
    return index + (index[1] - index[0]) * (0.5 + np.random.default_rng(seed).uniform(-share, share, len(index)))


def peaks_by_loop(series, threshold, span):
    """A new cluster begins when more than the span has passed since the last exceedance."""
    above = series[series > threshold].sort_index()
    return above.groupby((above.index.to_series().diff() > pd.Timedelta(span)).cumsum().to_numpy()).max().tolist()


RAIN = rain_on(DAYS)
HOURS = stamps("2001", "2005", "h")
FORMS = {
    "dates": lambda days: pd.Index(days.date),
    "datetimes": lambda days: pd.Index(days.to_pydatetime(), dtype=object),
    "periods": lambda days: days.to_period("D"),
    "intervals": lambda days: pd.IntervalIndex.from_arrays(days, days + pd.Timedelta("1D")),
    "nanoseconds": lambda days: days.as_unit("ns"),
    "noon": lambda days: days + pd.Timedelta("12h"),
    "zone": lambda days: days.tz_localize("America/New_York"),
    "text": lambda days: days.strftime("%Y-%m-%d"),
    "text with slashes": lambda days: days.strftime("%Y/%m/%d"),
    "text with offsets": lambda days: days.tz_localize("Europe/Paris").astype(str),
    "arrow": lambda days: days.astype("timestamp[us][pyarrow]"),
    "arrow zone": lambda days: days.tz_localize("Asia/Tokyo").astype(pd.ArrowDtype(pa.timestamp("us", "Asia/Tokyo"))),
    "arrow dates": lambda days: pd.Index(days.date, dtype="date32[pyarrow]"),
    "one station": lambda days: pd.MultiIndex.from_product([["Kew"], days]),
    "cftime": lambda days: xr.date_range("1991", "2010-12-31", use_cftime=True)[DAYS.get_indexer(days)],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_date_gives_the_same(form):
    plain = RAIN.drop(stamps("1995-03", "1995-09", "D")).sample(frac=1, random_state=0)
    data = plain.set_axis(FORMS[form](plain.index))
    expected = RAIN.groupby(DAYS.year).max().mask(lambda maxima: maxima.index == 1995)
    np.testing.assert_array_equal(extremes.block_maxima(data, coverage=1), expected)
    assert extremes.obs_per_year(data) == pytest.approx(365.25, rel=1e-4)
    assert extremes.decluster(data, 20, "3D").peaks.tolist() == peaks_by_loop(plain, 20, "3D")


@pytest.mark.parametrize(
    ("calendar", "days"), [("noleap", 365), ("360_day", 360), ("all_leap", 366), ("julian", 365.25)]
)
def test_the_calendars_of_models(calendar, days):
    time = xr.date_range("0001-01-01", periods=int(8 * days), calendar=calendar, use_cftime=True)
    rain = xr.DataArray(rain_on(time), {"time": time}, "time")
    xr.testing.assert_equal(extremes.block_maxima(rain, coverage=1), rain.groupby("time.year").max())
    xr.testing.assert_equal(extremes.block_maxima(rain, "month", coverage=1), rain.resample(time="MS").max())
    assert extremes.block_maxima(rain, first_month=10).notnull().sum() == 7
    summers = rain[np.isin(time.month, [6, 7, 8])]
    assert [extremes.obs_per_year(rain), extremes.obs_per_year(summers)] == pytest.approx([days, len(summers) / 8])
    ends = 5.0 * ((summers.time.dt.month != 7) & summers.time.dt.day.isin([1, 30]))
    assert len(extremes.decluster(ends, 1, 29)) == 16


COMPLETE = {
    "summers": DAYS[DAYS.month.isin([6, 7, 8])],
    "winters": DAYS[DAYS.month.isin([12, 1, 2])],
    "two seasons": DAYS[DAYS.month.isin([4, 5, 10])],
    "two summers": DAYS[DAYS.month.isin([6, 7, 8]) & (DAYS.year < 1993)],
    "weekdays": DAYS[DAYS.day_of_week < 5],
    "summer weekdays": DAYS[(DAYS.day_of_week < 5) & DAYS.month.isin([6, 7, 8])],
    "three days a week": DAYS[DAYS.day_of_week.isin([0, 2, 4])],
    "office hours": HOURS[(HOURS.day_of_week < 5) & (HOURS.hour >= 9) & (HOURS.hour < 17)].tz_localize("Europe/Paris"),
    "twice a day": HOURS[HOURS.hour.isin([9, 15])],
    "weeks": stamps("1991", "2011", "W"),
    "month ends": stamps("1991", "2011", "ME"),
    "summer months": stamps("1991", "2011", "MS")[np.isin(np.arange(240) % 12, [5, 6, 7])],
    "years": stamps("1951", "2011", "YS"),
    "repeated autumn hour": stamps("2001", "2005", "h", tz="Europe/Paris").tz_localize(None),
    "every stamp twice": DAYS.append(DAYS),
    "a little jitter": jittered(HOURS, 0.002),
    "some jitter": jittered(DAYS, 0.2),
    "much jitter": jittered(DAYS, 0.45),
    "finer step": stamps("1998", "2004", "h").append(stamps("2004", "2006", "10min")),
    "coarser step": stamps("2000", "2001-07", "15min").append(stamps("2001-07", "2020", "D")),
    "months and then days": stamps("1960", "1991", "MS").append(DAYS),
    "bursts": HOURS.union(stamps("2002-03-01", "2002-03-03", "5min")).union(
        stamps("2003-03", "2003-03-01 01:00", "5min")
    ),
    "storms": DAYS[RAIN > 30],
    "summer storms": DAYS[(RAIN > 15) & DAYS.month.isin([6, 7, 8])],
    "wet spells": DAYS[RAIN.rolling(3, min_periods=1).mean() > 3],
    "earthquakes": DAYS[0] + pd.to_timedelta(np.random.default_rng(0).uniform(0, 7305, 900), "D"),
}


@pytest.mark.parametrize("kind", COMPLETE)
def test_a_complete_record_keeps_every_year_and_counts_its_values(kind):
    data = rain_on(COMPLETE[kind])
    expected = data.groupby(data.index.year).max()
    assert extremes.block_maxima(data).dropna().to_dict() == expected.to_dict()
    assert extremes.obs_per_year(data) == pytest.approx(
        len(data) / (np.ptp(expected.index) + 1), rel=max(0.002, 1 / len(data))
    )


@pytest.mark.parametrize("kind", [kind for kind, index in COMPLETE.items() if len(index) > 700 or "month" in kind])
def test_an_outage_costs_its_year_and_leaves_the_rate(kind):
    data = rain_on(COMPLETE[kind])
    year = data.index.year.max() - 1
    short = data[(data.index.year != year) | (data.index.month > 7)]
    maxima = extremes.block_maxima(short)
    assert list(maxima.index[maxima.isna()]) == [year]
    if kind in ("finer step", "coarser step", "months and then days"):
        rate = len(short) / (len(maxima) - 7 / 12)
    else:
        rate = len(data) / len(maxima)
    assert extremes.obs_per_year(short) == pytest.approx(rate, rel=0.02)


@pytest.mark.parametrize("kind", ["weekdays", "office hours", "weeks", "month ends", "some jitter", "coarser step"])
def test_a_complete_record_keeps_every_month(kind):
    data = rain_on(COMPLETE[kind])
    np.testing.assert_array_equal(extremes.block_maxima(data, "month"), data.resample("MS").max())


def test_a_month_that_a_season_cuts_is_incomplete():
    data = RAIN[(DAYS.day_of_year > 165) & (DAYS.day_of_year < 260)]
    assert set(extremes.block_maxima(data, "month").dropna().index.month) == {7, 8}


def test_summers_of_a_record_that_later_runs_all_year_are_incomplete():
    maxima = extremes.block_maxima(RAIN[DAYS.month.isin([6, 7, 8]) | (DAYS.year > 2003)])
    assert list(maxima.dropna().index) == list(range(2004, 2011))


@pytest.mark.parametrize(
    ("kept", "rate"), [(np.random.default_rng(0).random(len(DAYS)) > 0.25, 365.25), (DAYS.month.isin([6, 7, 8]), 92)]
)
def test_obs_per_year_gives_a_fit_the_rate_of_exceedances(kept, rate):
    """The level that is exceeded once in the mean time between exceedances is the threshold."""
    for data in RAIN.where(kept), RAIN[kept]:
        assert extremes.obs_per_year(data) == pytest.approx(rate)
        fit = fo.fit("gpd", data, threshold=15, obs_per_year=extremes.obs_per_year(data))
        between = 1 / (rate * np.mean(RAIN[kept] > 15))
        assert fit.return_level(between * 1.000001, method="delta").estimate == pytest.approx(15, rel=1e-5)


def test_peaks_alone_give_the_level_of_the_declustered_series():
    storms = extremes.decluster(RAIN, 25, 2)
    fits = [
        fo.fit("gpd", x, threshold=25, obs_per_year=extremes.obs_per_year(x)) for x in (storms.peaks, storms.series)
    ]
    assert fits[0].return_level(100).estimate == pytest.approx(fits[1].return_level(100).estimate, rel=1e-3)


@pytest.mark.parametrize("kind", ["summers", "office hours", "finer step", "coarser step", "storms", "earthquakes"])
def test_a_run_length_is_a_span_of_time(kind):
    data = rain_on(COMPLETE[kind])
    threshold = data.nlargest(min(len(data) // 3, 500)).min()
    for span in "48h", datetime.timedelta(days=9), np.timedelta64(30, "D"):
        assert extremes.decluster(data, threshold, span).peaks.tolist() == peaks_by_loop(data, threshold, span)


def test_a_count_of_steps_is_one_span_throughout():
    data = rain_on(COMPLETE["finer step"])
    assert extremes.decluster(data, 30, 48).peaks.tolist() == peaks_by_loop(data, 30, "48h")
    assert extremes.decluster(extremes.exceedances(RAIN, 20), 25, 3).peaks.tolist() == peaks_by_loop(RAIN, 25, "3D")
    assert extremes.decluster(RAIN.set_axis(DAYS - DAYS[0]), 25, "3D").peaks.tolist() == peaks_by_loop(RAIN, 25, "3D")


@pytest.mark.parametrize("run_length", [None, 2, "48h"])
def test_jitter_changes_no_cluster(run_length):
    moving = RAIN.rolling(3).max()
    clusters = [extremes.decluster(x, 20, run_length) for x in (moving, moving.set_axis(COMPLETE["some jitter"]))]
    np.testing.assert_array_equal(clusters[0].positions, clusters[1].positions)


@pytest.mark.parametrize("kind", ["summers", "weekdays", "office hours", "earthquakes"])
def test_time_that_was_not_observed_makes_no_clusters(kind):
    data = rain_on(COMPLETE[kind])
    assert extremes.extremal_index(data, data.quantile(0.9)) > 0.88


def test_lazy_grids_stay_lazy():
    values = np.random.default_rng(0).gamma(0.4, 9, (2, len(DAYS), 3)).astype(np.float32)
    values[0, :, 0], values[1, 100:200, 1] = np.nan, np.nan
    grid = xr.DataArray(values, {"lat": [50, 60], "day": DAYS}, ("lat", "day", "lon"), "rain", {"units": "mm"})

    def results(data):
        threshold = 20 + data.lat / 10
        clusters = extremes.decluster(data, threshold, "2D")
        return [
            extremes.block_maxima(data),
            extremes.block_maxima(data, "quarter", tail="lower"),
            extremes.block_maxima(data, 30),
            extremes.exceedances(data, data.mean("day")),
            extremes.extremal_index(data, threshold),
            extremes.fit_l_moments("gpd", data, threshold=threshold)["shape"],
            *(clusters.series, clusters.peaks, clusters.n_clusters, clusters.extremal_index),
        ]

    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        lazy = results(grid.chunk(day=1000, lon=2))
        assert "not yet computed" in repr(extremes.decluster(grid.chunk(), 20))
    for later, eager in zip(dask.compute(*lazy), results(grid), strict=True):
        xr.testing.assert_allclose(later, eager)
    expected = grid.groupby("day.year").max()
    expected[1, 0, 1] = np.nan
    xr.testing.assert_identical(lazy[0].compute(), expected.astype(float))
    assert extremes.obs_per_year(grid.chunk(day=1000)) == 365.25


def test_time_may_be_a_further_coordinate():
    data = xr.DataArray(RAIN.to_numpy(), {"when": ("row", DAYS)}, "row")
    np.testing.assert_array_equal(extremes.block_maxima(data), RAIN.groupby(DAYS.year).max())
    stations = xr.DataArray(np.c_[RAIN, RAIN], {"time": ("row", DAYS)}, ("row", "station"))
    np.testing.assert_array_equal(extremes.block_maxima(stations)[:, 1], RAIN.groupby(DAYS.year).max())


def test_time_may_be_a_column():
    expected = RAIN.groupby(DAYS.year.rename("year").astype(int)).max().to_frame("rain")
    for table in (
        pd.DataFrame({"day": DAYS, "rain": RAIN.to_numpy()}),
        pl.DataFrame({"rain": RAIN.to_numpy(), "day": DAYS.to_numpy().astype("M8[D]")}),
    ):
        pd.testing.assert_frame_equal(extremes.block_maxima(table), expected)


@pytest.mark.parametrize("threshold", [10, 20, 40])
def test_events_are_counted_when_the_quiet_days_are_nan(threshold):
    peaks = extremes.decluster(RAIN.to_frame("a"), threshold, 2).peaks
    for events in peaks.a, RAIN.where(threshold < RAIN):
        assert extremes.obs_per_year(events) == pytest.approx(events.count() / 20, rel=0.03, abs=0.05)


def test_stations_with_different_seasons_have_their_own_rates():
    table = pd.DataFrame({"valley": RAIN, "summit": RAIN[COMPLETE["summers"]]})
    assert extremes.obs_per_year(table).to_dict() == {"valley": 365.25, "summit": 92}
    assert extremes.block_maxima(table).notna().all(axis=None)


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: extremes.block_maxima(RAIN.to_numpy()), TypeError, "with dates"),
        (lambda: extremes.obs_per_year(RAIN[:1]), ValueError, "two different dates"),
        (lambda: extremes.obs_per_year(RAIN * np.nan), ValueError, "too few values"),
        (lambda: extremes.block_maxima(pd.concat({"a": RAIN, "b": RAIN})), ValueError, "unstack"),
        (lambda: extremes.block_maxima(RAIN.to_xarray(), axis="lat"), ValueError, "no dimension 'lat'"),
        (lambda: extremes.block_maxima(RAIN.to_frame("a").to_xarray()), TypeError, "one variable"),
        (lambda: extremes.decluster(RAIN, 20, "-2D"), ValueError, "not negative"),
        (lambda: extremes.decluster(RAIN, 20, "48"), ValueError, "no unit"),
        (lambda: extremes.decluster(RAIN.to_numpy(), 20, "2D"), TypeError, "no dates"),
        (lambda: extremes.exceedances(RAIN, RAIN[1:]), ValueError, "threshold lacks the label"),
        (lambda: extremes.exceedances(RAIN.to_frame("a"), {"b": 1}), ValueError, "threshold lacks the label 'a'"),
        (lambda: extremes.choose_threshold(np.ones((2, 99))), ValueError, "one series, but has 2"),
        (lambda: extremes.choose_threshold(RAIN * np.nan), ValueError, "too short or too level"),
        (lambda: extremes.exceedances(np.ones((2, 9)), [1, 2, 3]), ValueError, "one for each sample"),
    ],
)
def test_bad_input_names_its_cause(call, error, cause):
    with pytest.raises(error, match=cause):
        call()
