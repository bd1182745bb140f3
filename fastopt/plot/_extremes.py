"""Pictures of an extreme-value analysis."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from scipy import stats

from ..likelihood._diagnostics import residuals, weights_of
from ..likelihood._process import EXPOSURE
from ._axes import axes_or_new, label
from ._fits import density, pp, qq, reference_scale, thinned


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
    """The return level against its period, with a band and the data.

    With covariates, the level ``at`` their given values; or without ``at``, the residuals on the standard scale.
    """
    fit._need_estimates()
    ax, record, problem = axes_or_new(ax), fit._record, fit._record.problem
    per_year, values = record.per_year * record.rate, weights_of(fit)[0] + (record.threshold or 0.0)
    if problem.structure.process:
        exposures = record.columns[EXPOSURE]
        per_year, values = fit.n / exposures.sum(), values[exposures == 0.0]
    standard = problem.has_covariates and at is None
    positions, ordered = thinned(residuals(fit) if standard else values)
    seen = 1.0 / (per_year * (1.0 - positions))
    ax.set_xscale("log")
    if standard:
        name, scale = reference_scale(fit)
        low, high = stats.beta.interval(level, len(values) * positions + 0.5, len(values) * (1.0 - positions) + 0.5)
        ax.fill_between(seen, scale.ppf(low), scale.ppf(high), alpha=0.25, linewidth=0)
        ax.plot(seen, scale.ppf(positions))
        ax.plot(seen, scale.ppf(ordered), ".", color="0.2")
        return label(ax, "return period, years", f"{name} residual")
    if problem.structure.process:  # Its levels are those of the annual maximum.
        seen, per_year = -1.0 / np.expm1(-1.0 / seen), 1.0
    periods = np.geomspace(1.1 / per_year, max(10.0 * seen[-1], 100.0), 30)
    curve = fit.return_level(periods, level=level, method=method, at=at)
    ax.plot(periods, curve.estimate)
    if not (
        problem.has_covariates
        or problem.structure.censoring
        or problem.structure.truncation
        or problem.structure.weighted
    ):
        ax.plot(seen, record.sign * ordered, ".", color="0.2")
    bottom, top = ax.get_ylim()  # A heavy tail's band would flatten all else.
    low, high = np.clip([curve.low, curve.high], 2.0 * bottom - top, 2.0 * top - bottom)
    ax.fill_between(periods, low, high, alpha=0.25, linewidth=0)
    ax.set_ylim(max(ax.get_ylim()[0], 2.0 * bottom - top), min(ax.get_ylim()[1], 2.0 * top - bottom))
    return label(ax, "return period, years", "return level")


def diagnostics(fit: Any, axes: Any = None) -> Any:
    """The probability, quantile, return-level and density plots, on four ``axes``."""
    axes = plt.subplots(2, 2, layout="constrained", figsize=(9, 7))[1] if axes is None else axes
    for draw, ax in zip((pp, qq, return_levels, density), np.ravel(axes), strict=True):
        draw(fit, ax)
    return axes
