"""The numbers behind the plots of a fit."""

import math
from dataclasses import replace

import numpy as np

from .._compile.likelihood import compile_transform
from .._kernels.pointers import padded
from ._designs import truncation_limits, with_counts_repeated
from ._fit import search
from ._inference import uniform_residuals
from ._result import Fit
from ._sample import Floats, Samples, column_of
from ._solve import condition, from_user


def has_one_distribution(fit: Fit) -> bool:
    """Whether the data are exact draws from a single distribution of one variable."""
    fit._need_estimates()
    problem, columns = fit._record.problem, fit._record.columns
    if problem.family.whole_sample:
        raise ValueError("a whole-sample model has no distribution for a single observation")
    others = columns[1 : len(columns) - problem.structure.weighted]
    return not (
        problem.structure.process
        or problem.structure.censoring
        or problem.has_covariates
        or (others != others[:, :1]).any()
    )


def weights_of(fit: Fit) -> tuple[Floats, Floats | None]:
    """The observations, and their weights if they have any."""
    columns = fit._record.columns
    return columns[0], column_of(fit._record.problem, columns, "weights")


def residuals(fit: Fit) -> Floats:
    """Uniform if the model is right."""
    columns = with_counts_repeated(fit._record.problem, fit._record.columns)
    uniform = uniform_residuals(fit._record, columns, fit._solution.estimates[0], np.random.default_rng(0))
    return np.clip(uniform, 2.0**-53, 1.0 - 2.0**-53)


def log_densities(fit: Fit, x: Floats) -> Floats:
    problem, first_row = fit._record.problem, fit._record.columns[:, :1]
    family, values = problem.family, fit._record.family_values(first_row[:, 0], fit._solution.estimates[0])
    if family.model is not None:
        column = np.r_[x, np.zeros(padded(len(x)) - len(x))]
        compile_transform(family.log_density, len(values))(np.array(values), len(x), column, np.zeros(1))
        return column[: len(x)]
    seen = np.diff(family.in_distribution("cdf", truncation_limits(problem, first_row)[:, 0], values))
    return family.in_distribution("logpmf" if family.support.discrete else "logpdf", x, values) - np.log(seen)


def loglik_with(fit: Fit, fixed: dict[str, float]) -> float:
    """The greatest log-likelihood with further parameters fixed."""
    record = fit._record
    problem = replace(record.problem, fixed=tuple({**dict(record.problem.fixed), **fixed}.items()), starts=1)
    batch = condition(problem, Samples.of_equal_size(record.columns))
    start = np.array([[*{**fit.params, **fixed}.values()]])
    loglik = float(search(problem, batch, from_user(problem, batch.maps, start)).supremum[0])
    return loglik if math.isfinite(loglik) else math.nan
