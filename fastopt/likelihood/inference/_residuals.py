"""The fitted distribution function at the observations, and how far that is from uniform."""

from typing import Any, NamedTuple

import numpy as np

from ..data._record import Record
from ..data._sample import Floats, limits_of
from ..families._distribution import distribution_of
from ..families._process import EXPOSURE, point_residuals
from ..replicates._counts import weights_of

LEAST_PROBABILITY = 2.0**-53
_NARROWEST = 1e-7  # A narrower range counts as a point, since its density would swamp the others in a running sum.


class Residuals(NamedTuple):
    """The range of probabilities that holds each observation's, which is uniform if the model is right.

    ``high`` is ``low`` itself if all observations are exact. Each sample lies along the last axis.
    """

    low: Floats
    high: Floats
    weights: Floats


def residuals_of(record: Record, columns: Floats, coefficients: Any) -> Residuals:
    problem, family = record.problem, record.problem.family
    if problem.structure.process:
        uniform = point_residuals(problem, columns, coefficients)
        return Residuals(uniform, uniform, 1.0 * (columns[EXPOSURE] == 0.0))
    values, weights = record.family_values(columns, coefficients), weights_of(problem, columns)
    if family.model is not None:
        if "cdf" not in family.model.additions:
            raise ValueError(f"this needs the distribution function: register it with @{family.name}.cdf")
        uniform = np.asarray(family.model.additions["cdf"](columns[0], *values), float)
        return Residuals(uniform, uniform, weights)
    distribution, (low, high) = distribution_of(problem, columns, values), limits_of(problem, columns)
    upper = distribution.cdf(high)
    is_exact = not (problem.structure.censoring or family.support.discrete)
    return Residuals(upper if is_exact else distribution.cdf(low - family.support.discrete), upper, weights)


def expected_distribution(residuals: Residuals) -> tuple[Floats, Floats, Floats]:
    """The residuals' empirical distribution function, with each spread evenly over its range.

    This is the non-randomised transform of Czado, Gneiting and Held (2009). It is linear between knots. Returns the
    knots in order, its value just after each, and its slope from there on.
    """
    low, high = (np.clip(ends, LEAST_PROBABILITY, 1.0 - LEAST_PROBABILITY) for ends in residuals[:2])
    shares, is_range = residuals.weights / residuals.weights.sum(axis=-1, keepdims=True), high - low > _NARROWEST
    densities, middle = is_range * shares / np.maximum(high - low, _NARROWEST), 0.5 * (low + high)
    knots = np.concatenate([np.where(is_range, low, middle), np.where(is_range, high, middle)], axis=-1)
    bends = np.concatenate([densities, -densities], axis=-1)
    jumps = np.concatenate([~is_range * shares, np.zeros(shares.shape)], axis=-1)
    order = np.argsort(knots, axis=-1)
    knots, bends, jumps = (np.take_along_axis(array, order, axis=-1) for array in (knots, bends, jumps))
    slopes = bends.cumsum(axis=-1)
    jumps[..., 1:] += slopes[..., :-1] * np.diff(knots, axis=-1)
    return knots, jumps.cumsum(axis=-1), slopes


def anderson_darling(residuals: Residuals) -> Floats:
    """n times the integral of (F(u) - u)^2 / (u (1 - u)), where F is the residuals' expected distribution function."""
    if residuals.low is residuals.high and (residuals.weights == 1.0).all():  # The usual sum is quicker.
        uniform = np.sort(np.clip(residuals.low, LEAST_PROBABILITY, 1.0 - LEAST_PROBABILITY))
        n = uniform.shape[-1]
        odd = np.arange(1, 2 * n, 2)
        return -n - (np.log(uniform) * odd + np.log1p(-uniform) * odd[::-1]).sum(axis=-1) / n
    knots, heights, slopes = expected_distribution(residuals)
    starts, widths, rates = knots[..., :-1], np.diff(knots, axis=-1), slopes[..., :-1] - 1.0
    # Where the gap D is linear, D(u)^2 / (u (1 - u)) = D(0)^2 / u + D(1)^2 / (1 - u) - D'^2.
    gaps = heights[..., :-1] - starts
    at_zero, at_one = gaps - rates * starts, gaps + rates * (1.0 - starts)
    between = at_zero**2 * np.log1p(widths / starts) + at_one**2 * np.log1p(widths / (1.0 - knots[..., 1:]))
    first, last = knots[..., 0], knots[..., -1]
    outside = -np.log1p(-first) - first - np.log(last) - (1.0 - last)
    return residuals.weights.sum(axis=-1) * (outside + (between - rates**2 * widths).sum(axis=-1))
