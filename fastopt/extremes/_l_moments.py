"""L-moments (Hosking, 1990), and the estimates that match them."""

import math
from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np

from .._checks import check_choice
from .._report import warn
from ..likelihood.data._inputs import read_tail
from ..likelihood.data._sample import Floats
from ._series import Series, check_levels

_LEGENDRE = np.array([[1, 0, 0, 0], [-1, 2, 0, 0], [1, -6, 6, 0], [-1, 12, -30, 20]])
_LOG_TWO, _LOG_THREE = math.log(2.0), math.log(3.0)
_MOMENTS = ("mean", "scale", "skewness", "kurtosis")
_PARAMETERS = {"gev": ("loc", "scale", "shape"), "gumbel": ("loc", "scale"), "gpd": ("scale", "shape")}


def l_moments(data: Any, *, axis: int | Hashable | None = None) -> dict[str, Any]:
    """The first four L-moments of each sample.

    Parameters
    ----------
    data : array-like, Series, DataFrame or DataArray
        One sample or many. Missing values are left out.
    axis : int or str, optional
        Where the observations lie. By default it is a data frame's rows, a DataArray's time, or else the last axis.

    Returns
    -------
    dict
        The ``"mean"``, L-``"scale"``, L-``"skewness"`` and L-``"kurtosis"``: numbers for one sample, and for many
        arrays with their labels. A moment is NaN if the sample has fewer values than its order.

    Examples
    --------
    >>> l_moments([1, 2, 3, 6])["mean"]
    3.0
    """
    series = Series(data if np.ndim(data) else [data], axis)
    moments = series.map(_moments, len(_MOMENTS))
    return {name: series.by_sample(moments[..., i], name) for i, name in enumerate(_MOMENTS)}


def _moments(values: Floats) -> Floats:
    if np.isinf(values).any():
        raise ValueError("data must hold values, each finite or NaN")
    values = np.sort(values)
    n, ranks = np.sum(~np.isnan(values), axis=-1, keepdims=True), np.arange(values.shape[-1])
    least = values[..., :1]
    terms, weighted = np.nan_to_num(values - least), []  # A large offset would cancel.
    with np.errstate(all="ignore"):
        for order in range(4):
            weighted.append(np.where(n[..., 0] > order, terms.sum(axis=-1) / n[..., 0], np.nan))
            terms = terms * (ranks - order) / (n - 1 - order)
        first, second, third, fourth = (
            sum(c * b for c, b in zip(row, weighted, strict=True) if c) for row in _LEGENDRE
        )
        return np.stack([first + least[..., 0], second, third / second, fourth / second], axis=-1)


def fit_l_moments(
    family: str, data: Any, *, threshold: Any = None, tail: str = "upper", axis: int | Hashable | None = None
) -> dict[str, Any]:
    """The parameters whose L-moments are those of each sample.

    Parameters
    ----------
    family : "gev", "gumbel" or "gpd"
        The distribution.
    data : array-like, Series, DataFrame or DataArray
        One sample or many. Missing values are left out.
    threshold : float or array-like, optional
        For a GPD, which is then fitted to the excesses: one number, or one for each time, each sample or each value.
        Labelled thresholds are matched by label. Without it, the data are the excesses.
    tail : "upper" or "lower"
        For the lower tail, the parameters are those of the negated data.
    axis : int or str, optional
        Where the observations lie. By default it is a data frame's rows, a DataArray's time, or else the last axis.

    Returns
    -------
    dict
        The parameters, named as in ``fit``: numbers for one sample, and for many arrays with their labels. Among many,
        a sample with too few distinct values gets NaN, with a warning unless it has no values at all.

    Examples
    --------
    >>> round(fit_l_moments("gpd", [1, 3, 5])["shape"], 3)
    -0.25
    """
    family, sign = check_choice("family", family, _PARAMETERS), read_tail(tail)
    series, names = Series(data, axis), _PARAMETERS[family]
    if threshold is not None and family != "gpd":
        raise ValueError(f"threshold applies to the 'gpd' family, not to {family!r}")
    levels = [] if threshold is None else [series.read_threshold(threshold)]
    estimates = series.map(partial(_estimates, family, sign), len(names), *levels)
    return {name: series.by_sample(estimates[..., i], name) for i, name in enumerate(names)}


def _estimates(family: str, sign: float, values: Floats, levels: Floats | None = None) -> Floats:
    from scipy import special

    excesses = sign * values if levels is None else sign * (values - levels)
    if levels is not None:
        check_levels(values, levels)
        excesses[excesses <= 0.0] = np.nan
    elif family == "gpd" and (excesses < 0.0).any():
        raise ValueError("data for 'gpd' must be excesses, none negative, unless a threshold is given")
    mean, spread, skewness, _ = np.moveaxis(_moments(excesses), -1, 0)
    with np.errstate(all="ignore"):
        spread = np.where(spread > 0.0, spread, np.nan)
        if family == "gpd":
            scale = mean * (mean / spread - 1.0)
            found = [scale, 2.0 - mean / spread]
        else:
            shape = _gev_shape(skewness) if family == "gev" else 0.0 * spread
            gamma = special.gamma(1.0 - shape)
            scale = spread / (gamma * _LOG_TWO * special.exprel(shape * _LOG_TWO))
            loc = mean - scale * np.where(np.abs(shape) < 1e-8, np.euler_gamma, (gamma - 1.0) / shape)
            found = [loc, scale, shape] if family == "gev" else [loc, scale]
    failed = ~(scale > 0.0)
    if values.ndim == 1 and failed:
        beyond = "" if levels is None else " beyond the threshold"
        raise ValueError(f"data has too few distinct values{beyond} for {family!r}")
    if lost := np.count_nonzero(~np.isnan(values[failed]).all(axis=-1)):
        warn(f"{lost:,} of {failed.size:,} samples have too few distinct values, and NaN estimates")
    return np.where(failed[..., None], np.nan, np.stack(found, axis=-1))


def _gev_shape(skewness: Floats) -> Floats:
    """By bisection, since the L-skewness rises with the shape."""
    from scipy.special import exprel

    shape = np.where(np.abs(skewness) < 1.0, -31.0, np.nan)
    for halving in range(57):
        ratio = _LOG_THREE * exprel(shape * _LOG_THREE) / (_LOG_TWO * exprel(shape * _LOG_TWO))
        shape = shape + np.where(2.0 * ratio - 3.0 < skewness, 16.0, -16.0) * 0.5**halving
    return shape
