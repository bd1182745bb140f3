"""The readers of arrays and labels."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from fastopt._checks import as_floats
from fastopt._inputs.labels import align, align_like, as_mapping, observation_axis

MASKED = np.ma.masked_equal([1, -999, 3], -999)
DAYS = pd.date_range("2001", periods=3)
NO_LEAP = xr.date_range("2001", periods=3, calendar="noleap", use_cftime=True)


@pytest.mark.parametrize(
    "row",
    [
        MASKED,
        list(MASKED),
        [1, None, 3],
        [1, pd.NA, np.array(3)],
        pd.Series([1, None, 3], dtype="Int64"),
        pd.Series([1, None, 3], dtype="float32[pyarrow]"),
        pd.Series([1, None, 3], dtype="Sparse[float]"),
        pd.array([1, None, 3], dtype="Float64"),
        xr.DataArray([1, np.nan, 3]),
    ],
)
def test_missing_values_survive_any_nesting(row):
    expected = [1, np.nan, 3]
    assert_array_equal(as_floats("x", row), expected)
    assert_array_equal(as_floats("x", [(row, [4, 5, 6])]), [[expected, [4, 5, 6]]])


def test_a_frame_of_mixed_types():
    frame = pd.DataFrame({"a": pd.array([True, None]), "b": [2, 3], "c": pd.array([None, 4], "int8[pyarrow]")})
    assert_array_equal(as_floats("x", frame), [[1, 2, np.nan], [np.nan, 3, 4]])
    assert_array_equal(as_floats("x", frame.assign(d=pd.Series([None, 5], dtype=object)))[:, 3], [np.nan, 5])


def test_categories_are_not_numbers():
    sites = pd.Series([10, 20, 75], dtype="category")
    for value in (sites, sites.array, pd.Index(sites), [sites, sites], sites.to_frame("site"), sites.to_xarray()):
        with pytest.raises(TypeError, match="categorical"):
            as_floats("x", value)


@pytest.mark.parametrize(
    ("own", "wanted", "expected"),
    [
        (list("aab"), list("aab"), [0, 1, 2]),
        (list("cab"), list("abc"), [1, 2, 0]),
        (list("cab"), list("bc"), [2, 0]),
        (list("cab"), list("aabb"), [1, 1, 2, 2]),
        (range(3), [2, 0, 1], [2, 0, 1]),
        (range(3), DAYS, [0, 1, 2]),
        (range(3), NO_LEAP, [0, 1, 2]),
        (NO_LEAP, range(3), [0, 1, 2]),
        (list("aab"), range(3), [0, 1, 2]),
        (NO_LEAP, NO_LEAP[::-1], [2, 1, 0]),
        (DAYS.tz_localize("UTC"), DAYS.tz_localize("UTC").tz_convert("Asia/Tokyo")[::-1], [2, 1, 0]),
        (pd.MultiIndex.from_arrays([list("aab"), [1, 2, 1]]), [("b", 1), ("a", 1)], [2, 0]),
        (pd.MultiIndex.from_arrays([list("aab"), [1, 2, 1]]), range(3), [0, 1, 2]),
        (range(3), pd.MultiIndex.from_arrays([list("aab"), [1, 2, 1]]), [0, 1, 2]),
        (pd.interval_range(0, 3), range(3), [0, 1, 2]),
    ],
)
def test_labels_that_match(own, wanted, expected):
    assert align("w", pd.Series([0, 1, 2], own), "data", wanted).tolist() == expected


@pytest.mark.parametrize(
    ("own", "wanted", "cause"),
    [
        (list("abc"), list("abd"), "w lacks the label 'd'"),
        (list("abc"), list("def"), "w lacks the label 'd'"),
        (range(3), [1, 2, 3], "w lacks the label 3"),
        (list("aba"), list("aab"), "w repeats the label 'a'"),
        (range(3), [0, 1, 0], "data repeats the label 0"),
        (DAYS, DAYS.tz_localize("UTC"), "w lacks"),
        (DAYS, NO_LEAP, "w lacks"),
        (DAYS, [2001, 2002, 2003], "w lacks"),
    ],
)
def test_labels_that_do_not(own, wanted, cause):
    with pytest.raises(ValueError, match=f"w cannot be matched to data by label: {cause}"):
        align("w", pd.Series([0, 1, 2], own), "data", wanted)


def test_every_axis_is_matched():
    grid = xr.DataArray(np.arange(6).reshape(3, 2), {"time": DAYS, "site": ["a", "b"]})
    assert_array_equal(align_like("w", grid.T[::-1, ::-1], "data", grid), grid)
    assert_array_equal(align_like("w", grid[0, ::-1], "data", grid), grid[:1])
    assert_array_equal(align_like("w", grid.to_pandas().iloc[::-1, ::-1], "data", grid), grid)
    assert_array_equal(align_like("w", grid.to_pandas().iloc[0, ::-1], "data", grid, along=1), grid[0])
    with pytest.raises(ValueError, match="w has the dimension 'station'"):
        align_like("w", grid.rename(site="station"), "data", grid)


def test_names():
    named = pd.Series({"b": 1.0, "a": 2.0})
    assert as_mapping("start", named) == as_mapping("start", named.to_xarray()) == {"a": 2.0, "b": 1.0}
    assert as_mapping("start", pd.Series([1.0, 2.0])) is None


def test_observations_lie_along_time():
    for dates in (DAYS, NO_LEAP, DAYS.date, DAYS.to_period()):
        assert observation_axis("data", xr.DataArray(np.ones((2, 3, 2)), {"t": dates}, ("y", "t", "x"))) == 1
    assert observation_axis("data", xr.DataArray(np.ones((3, 2)), dims=("year", "x"))) == 0
    assert observation_axis("data", xr.DataArray(np.ones((3, 2)))) is None
    assert observation_axis("data", pd.DataFrame(np.ones((3, 2)))) == 0
    for value in (pd.DataFrame(np.ones((2, 3)), columns=DAYS), xr.DataArray(np.ones((3, 3)), {"a": DAYS, "b": DAYS})):
        with pytest.raises(ValueError, match="give axis="):
            observation_axis("data", value)
