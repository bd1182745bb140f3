"""L-moments (Hosking, 1990), and the estimates that match them."""

import math
from typing import Any

import numpy as np

from .._checks import as_floats, check_choice, check_number
from .._report import warn
from ..likelihood._inputs import read_tail

_LEGENDRE = np.array([[1, 0, 0, 0], [-1, 2, 0, 0], [1, -6, 6, 0], [-1, 12, -30, 20]])
_LOG_TWO, _LOG_THREE = math.log(2.0), math.log(3.0)


def l_moments(data: Any, *, axis: int = -1) -> dict[str, Any]:
    """The ``mean``, L-``scale``, L-``skewness`` and L-``kurtosis`` along ``axis``, with missing values left out."""
    values = np.sort(np.moveaxis(np.atleast_1d(as_floats("data", data)), axis, -1))
    if not values.size or np.isinf(values).any():
        raise ValueError("data must hold values, each finite or NaN")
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
        found = {
            "mean": first + least[..., 0],
            "scale": second,
            "skewness": third / second,
            "kurtosis": fourth / second,
        }
    return {name: value if values.ndim > 1 else float(value) for name, value in found.items()}


def fit_l_moments(
    family: str, data: Any, *, threshold: float | None = None, tail: str = "upper", axis: int = -1
) -> dict[str, Any]:
    """The parameters of a ``"gev"``, ``"gumbel"`` or ``"gpd"``, named as in ``fit``, for each sample along ``axis``."""
    from scipy import special

    family, sign = check_choice("family", family, ("gev", "gumbel", "gpd")), read_tail(tail)
    values = sign * as_floats("data", data)
    if threshold is not None:
        if family != "gpd":
            raise ValueError(f"threshold applies to the 'gpd' family, not to {family!r}")
        level = sign * check_number("threshold", threshold)
        values = np.where(values > level, values - level, np.nan)
    elif family == "gpd" and (values < 0.0).any():
        raise ValueError("data for 'gpd' must be excesses, none negative, unless a threshold is given")
    mean, spread, skewness, _ = map(np.asarray, l_moments(values, axis=axis).values())
    with np.errstate(all="ignore"):
        spread = np.where(spread > 0.0, spread, np.nan)
        if family == "gpd":
            found = {"scale": mean * (mean / spread - 1.0), "shape": 2.0 - mean / spread}
        else:
            shape = _gev_shape(skewness) if family == "gev" else 0.0 * spread
            gamma = special.gamma(1.0 - shape)
            scale = spread / (gamma * _LOG_TWO * special.exprel(shape * _LOG_TWO))
            loc = mean - scale * np.where(np.abs(shape) < 1e-8, np.euler_gamma, (gamma - 1.0) / shape)
            found = {"loc": loc, "scale": scale} | ({"shape": shape} if family == "gev" else {})
    if lost := np.count_nonzero(~(found["scale"] > 0.0)):
        if not mean.ndim:
            raise ValueError(
                f"data has too few distinct values{' beyond the threshold' * (threshold is not None)} for {family!r}"
            )
        warn(f"{lost:,} of {mean.size:,} samples have too few distinct values, and NaN estimates")
    return {
        name: np.where(found["scale"] > 0.0, value, np.nan) if mean.ndim else float(value)
        for name, value in found.items()
    }


def _gev_shape(skewness: Any) -> Any:
    """By bisection, since the L-skewness rises with the shape."""
    from scipy.special import exprel

    shape = np.where(np.abs(skewness) < 1.0, -31.0, np.nan)
    for halving in range(57):
        ratio = _LOG_THREE * exprel(shape * _LOG_THREE) / (_LOG_TWO * exprel(shape * _LOG_TWO))
        shape = shape + np.where(2.0 * ratio - 3.0 < skewness, 16.0, -16.0) * 0.5**halving
    return shape
