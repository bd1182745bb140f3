"""Pictures of an extreme-value analysis."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from scipy import stats

from ..likelihood.families._process import EXPOSURE
from ..likelihood.inference._diagnostics import exceedance_probabilities, observed_distribution, residual_distribution
from ._axes import axes_or_new, label
from ._fits import density, in_data_units, pp, qq, reference_scale


def thresholds(scan: Any, axes: Any = None) -> Any:
    """A result of ``mean_residual_life``, ``parameter_stability`` or ``choose_threshold``."""
    chosen = getattr(scan, "threshold", None)
    curves = (
        scan.curves
        if chosen is None
        else {"expected quantile discrepancy": scan.discrepancy + np.outer([0, -2, 2], scan.se)}
    )
    axes = plt.subplots(len(curves), sharex=True, layout="constrained")[1] if axes is None else axes
    for ax, (name, (estimate, low, high)) in zip(np.atleast_1d(axes), curves.items(), strict=True):
        ax.fill_between(scan.thresholds, low, high, alpha=0.25, linewidth=0)
        ax.plot(scan.thresholds, estimate, "-" if chosen is None else ".-")
        if chosen is not None:
            ax.axvline(chosen, color="C3", linewidth=1)
        label(ax, "threshold", name)
    return axes


def return_levels(
    fit: Any,
    ax: Axes | None = None,
    *,
    level: float = 0.95,
    method: str = "profile",
    at: Mapping[str, Any] | None = None,
) -> Axes:
    """The return level against its period, with a band, and the observed values at their product-limit positions.

    Parameters
    ----------
    fit : Fit
        Of a built-in continuous family.
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure.
    level : float
        The confidence of the band.
    method : str
        ``"profile"`` or ``"delta"``.
    at : mapping, optional
        The value of each covariate. Without it, a fit with covariates shows its residuals on a standard scale.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> return_levels(fastopt.fit("gumbel", [31.0, 45.0, 38.0, 62.0])).lines[1].get_ydata()
    array([31., 38., 45., 62.])
    """
    fit._need_estimates()
    record, problem = fit._record, fit._record.problem
    per_year, count = record.per_year * record.rate, record.total_weight
    if problem.structure.process:
        per_year = count / record.columns[EXPOSURE].sum()
    if problem.has_covariates and at is None:
        return _residual_levels(fit, axes_or_new(ax), level, per_year)
    seen = ordered = np.zeros(0)
    if not problem.has_covariates:
        positions, ordered = observed_distribution(fit).points()
        with np.errstate(divide="ignore"):
            seen = 1.0 / (per_year * exceedance_probabilities(fit, positions))
        seen, ordered = seen[np.isfinite(seen)], ordered[np.isfinite(seen)]
    longest = max(10.0 * seen.max(initial=2.0 * count / per_year), 100.0)
    if problem.structure.process:  # Its levels are those of the annual maximum.
        seen, per_year = -1.0 / np.expm1(-1.0 / seen), 1.0
    periods = np.geomspace(1.1 / per_year, longest, 30)
    curve = fit.return_level(periods, level=level, method=method, at=at)
    ax = axes_or_new(ax)
    ax.set_xscale("log")
    ax.plot(periods, curve.estimate)
    if len(seen):
        ax.plot(seen, in_data_units(fit, ordered), ".", color="0.2")
    bottom, top = ax.get_ylim()  # A heavy tail's band would flatten all else.
    low, high = np.clip([curve.low, curve.high], 2.0 * bottom - top, 2.0 * top - bottom)
    ax.fill_between(periods, low, high, alpha=0.25, linewidth=0)
    ax.set_ylim(max(ax.get_ylim()[0], 2.0 * bottom - top), min(ax.get_ylim()[1], 2.0 * top - bottom))
    return label(ax, "return period, years", "return level")


def _residual_levels(fit: Any, ax: Axes, level: float, per_year: float) -> Axes:
    (positions, ordered), (name, scale) = residual_distribution(fit).points(), reference_scale(fit)
    periods, count = 1.0 / (per_year * (1.0 - positions)), fit._record.total_weight
    ax.set_xscale("log")
    if not fit._record.problem.structure.censoring:  # The band is that of the order statistics of a complete sample.
        low, high = stats.beta.interval(level, count * positions + 0.5, count * (1.0 - positions) + 0.5)
        ax.fill_between(periods, scale.ppf(low), scale.ppf(high), alpha=0.25, linewidth=0)
    ax.plot(periods, scale.ppf(positions))
    ax.plot(periods, scale.ppf(ordered), ".", color="0.2")
    return label(ax, "return period, years", f"{name} residual")


def diagnostics(fit: Any, axes: Any = None) -> Any:
    """The probability, quantile, return-level and density plots, on four ``axes``."""
    axes = plt.subplots(2, 2, layout="constrained", figsize=(9, 7))[1] if axes is None else axes
    for draw, ax in zip((pp, qq, return_levels, density), np.ravel(axes), strict=True):
        draw(fit, ax)
    return axes
