"""Pictures of a fitted distribution and of its likelihood."""

import warnings
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy import special, stats

from .._report import ConvergenceWarning
from ..likelihood._diagnostics import has_one_distribution, log_densities, loglik_with, residuals, weights_of
from ..likelihood._quantities import read_quantity
from ._axes import axes_or_new, label

_MOST_POINTS = 2000


def reference_scale(fit: Any) -> tuple[str, Any]:
    """The standard distribution that residuals are shown on."""
    if fit._record.problem.family.model is None and fit.family in ("gpd", "point_process"):
        return "exponential", stats.expon
    return ("Gumbel", stats.gumbel_r) if fit.family in ("gev", "gumbel") else ("normal", stats.norm)


def density(fit: Any, ax: Axes | None = None) -> Axes:
    """The fitted density over a histogram of the data.

    With covariates, censoring or several columns, those of the residuals on a standard scale.
    """
    ax = axes_or_new(ax)
    if has_one_distribution(fit):
        (values, weights), shift = weights_of(fit), fit._record.threshold or 0.0
        discrete = (fit._record.problem.family.model or fit._record.problem.family.support.discrete) and (
            values % 1 == 0
        ).all()
        low, high = values.min(), values.max()
        step = np.ceil((high - low + 1) / 60)
        bins: Any = np.arange(low - 0.5, high + step, step) if discrete else int(np.clip(np.sqrt(len(values)), 8, 60))
        grid = np.unique(np.linspace(low, high, 400).round()) if discrete else np.linspace(low, high, 400)
        curve, name = np.exp(log_densities(fit, grid)), "value"
        values, grid = fit._record.sign * (values + shift), fit._record.sign * (grid + shift)
    else:
        name, scale = reference_scale(fit)
        values, weights, discrete, name = scale.ppf(residuals(fit)), None, False, f"{name} residual"
        grid, bins = np.linspace(scale.ppf(1e-4), scale.isf(1e-3), 400), int(np.clip(np.sqrt(len(values)), 8, 60))
        curve = scale.pdf(grid)
    heights = ax.hist(values, bins, weights=weights, density=True, color="0.8", edgecolor="white", label="data")[0]
    ax.plot(grid, curve, "o" if discrete else "-", markersize=4, label=fit.family)
    ax.set_ylim(0.0, min(ax.get_ylim()[1], 2.0 * np.max(heights)))
    for text in ax.legend(fontsize="small").get_texts():
        text.set_parse_math(False)
    return label(ax, name, "probability" if discrete else "density")


def qq(fit: Any, ax: Axes | None = None) -> Axes:
    """The data's quantiles against the model's; those of standard residuals where the observations are not alike."""
    family = fit._record.problem.family
    if (
        not has_one_distribution(fit)
        or set(fit._record.problem.structure.extras) - {"share"}
        or "cdf" in getattr(family.model, "additions", ())
    ):
        positions, ordered = thinned(residuals(fit))
        name, scale = reference_scale(fit)
        return _diagonal(scale.ppf(positions), scale.ppf(ordered), f"{name} quantile", f"{name} residual", ax)
    positions, ordered = thinned(fit._record.sign * (weights_of(fit)[0] + (fit._record.threshold or 0.0)))
    expected = np.quantile(fit.simulate(200_000, seed=0), positions) if family.model else fit.quantile(positions)
    return _diagonal(expected, ordered, "model quantile", "observed quantile", ax)


def pp(fit: Any, ax: Axes | None = None) -> Axes:
    """The fitted distribution function at the ordered data, against their plotting positions."""
    return _diagonal(*thinned(residuals(fit)), "empirical probability", "model probability", ax)


def profile(fit: Any, of: Any, ax: Axes | None = None, *, level: float = 0.95) -> Axes:
    """The profile log-likelihood of a parameter's name or a function of the parameters, with its interval."""
    ax, interval = axes_or_new(ax), fit.interval(of, level=level)
    ax.plot(*fit.profile(of, level=1.0 - 0.1 * (1.0 - level)))
    ax.axhline(fit.loglik - 0.5 * special.chdtri(1, 1.0 - level), color="0.5", linestyle="--", linewidth=1)
    return _mark(ax, interval, read_quantity(fit._record, of).name, "profile log-likelihood")


def contours(fit: Any, x: str | None = None, y: str | None = None, ax: Axes | None = None) -> Axes:
    """Joint confidence regions for two parameters, by default the first two, with the others profiled out."""
    free = [name for name, held in zip(fit.params, fit._record.problem.held, strict=True) if not held]
    others = [name for name in free if name not in (x, y)]
    names = [name or (others.pop(0) if others else "") for name in (x, y)]
    if len(set(names) & set(free)) != 2:
        raise ValueError(f"contours need two of the free parameters, {', '.join(free)}")
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        spans = [fit.profile(name, level=0.9995, points=3)[0] for name in names]
    grids = [np.linspace(span[0], span[np.isfinite(span)][-1], 41) for span in spans]
    deviance = [[2.0 * (fit.loglik - loglik_with(fit, {names[0]: a, names[1]: b})) for a in grids[0]] for b in grids[1]]
    levels = {-2.0 * np.log1p(-level): f"{level:.0%}" for level in (0.5, 0.9, 0.95, 0.99)}
    ax = axes_or_new(ax)
    depth = np.sqrt(np.clip(deviance, 0.0, 1.5 * max(levels)))  # Shading shows a ridge that reaches no contour.
    ax.contourf(*grids, depth, 12, cmap="Blues_r", alpha=0.35)
    ax.clabel(ax.contour(*grids, np.nan_to_num(deviance, nan=1e3), list(levels), colors="C0"), fmt=levels)
    ax.plot(*(fit.params[name] for name in names), "+", color="C3", markersize=10)
    return label(ax, *names)


def bootstrap_distribution(replicates: Any, of: Any, ax: Axes | None = None, **interval_options: Any) -> Axes:
    """A histogram of a parameter or function over the replicates, with the estimate and its interval."""
    ax, quantity = axes_or_new(ax), read_quantity(replicates._record, of)
    values = replicates._values(quantity)
    values = values[np.isfinite(values)]
    shown = tuple(np.quantile(values, [0.001, 0.999])) if len(values) else None
    ax.hist(values, int(np.clip(np.sqrt(len(values)), 5, 80)), range=shown, color="0.8")
    return _mark(ax, replicates.interval(of, **interval_options), quantity.name, "replicates")


def _mark(ax: Axes, interval: Any, x: str, y: str) -> Axes:
    for value, style in ((interval.low, ":"), (interval.estimate, "-"), (interval.high, ":")):
        if np.isfinite(value):
            ax.axvline(value, color="C3", linestyle=style, linewidth=1)
    ax.set_title(
        f"{100 * interval.level:g}% {interval.method} interval: {interval.low:.4g} to {interval.high:.4g}",
        size="medium",
    )
    return label(ax, x, y)


def thinned(values: Any) -> tuple[Any, Any]:
    """Plotting positions and ordered values; of a long sample, its tails and an even choice of the rest."""
    n, ranks = len(values), np.arange(len(values))
    if n > _MOST_POINTS:
        ranks = np.unique(np.r_[ranks[:200], ranks[:: n // _MOST_POINTS], ranks[-200:]])
    return (ranks + 0.5) / n, np.sort(values)[ranks]


def _diagonal(x: Any, y: Any, x_label: str, y_label: str, ax: Axes | None) -> Axes:
    ax = axes_or_new(ax)
    ax.axline((x[0], x[0]), slope=1.0, color="0.5", linewidth=1)
    ax.plot(x, y, ".")
    return label(ax, x_label, y_label)
