"""The numbers behind the plots of a fit."""

import math
from dataclasses import replace

import numpy as np

from ..._compile.codegen.likelihood import compile_transform
from ..._kernels.core.pointers import padded
from .._fit import search
from .._result import Fit
from ..data._sample import Floats, Samples, limits_of
from ..families._distribution import Truncated, Untruncated, distribution_of, truncation_limits
from ..families._process import EXPOSURE
from ..replicates._counts import weights_of
from ..search._solve import condition, from_user
from ._product_limit import Empirical, product_limit
from ._residuals import LEAST_PROBABILITY, expected_distribution, residuals_of


def has_one_distribution(fit: Fit) -> bool:
    """Whether the observations, censored or not, are draws from a single distribution of one variable."""
    fit._need_estimates()
    problem, columns = fit._record.problem, fit._record.columns
    if problem.family.whole_sample:
        raise ValueError("a whole-sample model has no distribution for a single observation")
    design = [*columns[1 : len(problem.family.columns)], *truncation_limits(problem, columns)]
    return not (problem.structure.process or problem.has_covariates or any(np.min(d) < np.max(d) for d in design))


def observed_distribution(fit: Fit) -> Empirical:
    """The product-limit estimate from the values in the likelihood: excesses over any threshold, of any lower tail."""
    problem, columns = fit._record.problem, fit._record.columns
    if problem.structure.process:
        columns = columns[:, columns[EXPOSURE] == 0.0]
    (low, high), support = limits_of(problem, columns), problem.family.support
    floor, ceiling = truncation_limits(problem, columns)
    low, high = np.maximum(low, support.low), np.minimum(high, np.minimum(ceiling, support.high))
    return product_limit(low, high, weights_of(problem, columns), floor, ceiling)


def residual_distribution(fit: Fit) -> Empirical:
    """That of the fitted distribution function at the observations, which is uniform if the model is right."""
    record = fit._record
    residuals = residuals_of(record, record.columns, fit._solution.estimates[0])
    if record.problem.family.support.discrete:
        knots, heights, _ = expected_distribution(residuals)
        is_last = np.r_[np.diff(knots) > 0.0, True]
        knots, masses = knots[is_last], np.maximum(np.diff(heights[is_last], prepend=0.0), 0.0)
        low, high = np.r_[0.0, knots[:-1]], np.where(knots < 1.0 - LEAST_PROBABILITY, knots, 1.0)
        low[low <= LEAST_PROBABILITY], kept = 0.0, masses > 1e-12
        return Empirical(low[kept], high[kept], masses[kept], np.zeros(kept.sum()))
    low, high, weights = (array[residuals.weights > 0.0] for array in residuals)
    is_exact = low >= high
    exact = np.clip(low, LEAST_PROBABILITY, 1.0 - LEAST_PROBABILITY)
    return product_limit(np.where(is_exact, exact, low), np.where(is_exact, exact, high), weights)


def single_distribution(fit: Fit) -> Truncated | Untruncated:
    """The fitted distribution of the first row, which is that of all if the fit ``has_one_distribution``."""
    first_row = fit._record.columns[:, 0]
    values = fit._record.family_values(first_row, fit._solution.estimates[0])
    return distribution_of(fit._record.problem, first_row, values)


def log_densities(fit: Fit, x: Floats) -> Floats:
    family, distribution = fit._record.problem.family, single_distribution(fit)
    values = distribution.values
    if family.model is not None:
        column = np.r_[x, np.zeros(padded(len(x)) - len(x))]
        compile_transform(family.log_density, len(values))(np.array(values), len(x), column, np.zeros(1))
        return column[: len(x)]
    return family.in_distribution("logpmf" if family.support.discrete else "logpdf", x, values) - distribution.log_mass


def exceedance_probabilities(fit: Fit, positions: Floats) -> Floats:
    """Before truncation, from plotting positions within the range that could be seen. The model supplies the rest."""
    record = fit._record
    if not record.problem.structure.truncation:
        return 1.0 - positions
    floor, ceiling = truncation_limits(record.problem, record.columns)
    values = single_distribution(fit).values
    whole, beyond = record.problem.family.in_distribution("sf", [np.min(floor), np.max(ceiling)], values)
    return beyond + (1.0 - positions) * (whole - beyond)


def loglik_with(fit: Fit, fixed: dict[str, float]) -> float:
    """The greatest log-likelihood with further parameters fixed."""
    record = fit._record
    problem = replace(record.problem, fixed=tuple({**dict(record.problem.fixed), **fixed}.items()), starts=1)
    batch = condition(problem, Samples.of_equal_size(record.columns))
    start = np.array([[*{**fit.params, **fixed}.values()]])
    loglik = float(search(problem, batch, from_user(problem, batch.maps, start)).supremum[0])
    return loglik if math.isfinite(loglik) else math.nan
