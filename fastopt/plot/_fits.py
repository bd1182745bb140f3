"""Pictures of a fitted distribution and of its likelihood."""

import warnings
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy import special, stats

from .._report import ConvergenceWarning
from .._resampling.statistic import read_statistic
from ..likelihood.inference._diagnostics import (
    has_one_distribution,
    log_densities,
    loglik_with,
    observed_distribution,
    residual_distribution,
    single_distribution,
)
from ..likelihood.inference._product_limit import Empirical
from ..likelihood.inference._quantities import read_quantity
from ._axes import axes_or_new, label


def reference_scale(fit: Any) -> tuple[str, Any]:
    """The standard distribution that residuals are shown on."""
    if fit._record.problem.family.model is None and fit.family in ("gpd", "point_process"):
        return "exponential", stats.expon
    return ("Gumbel", stats.gumbel_r) if fit.family in ("gev", "gumbel") else ("normal", stats.norm)


def density(fit: Any, ax: Axes | None = None) -> Axes:
    """The fitted density over a histogram of the data, or of standard residuals where the observations are not alike.

    With censoring, the bars hold the mass of the product-limit estimate. What it leaves in an open range is not drawn.

    Parameters
    ----------
    fit : Fit
        For residuals, your own model needs a ``cdf``.
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> density(fastopt.fit("gamma", [1.2, 3.4, 2.2, 5.0, 0.7])).get_ylabel()
    'density'
    """
    on_data_scale, record, (name, scale) = has_one_distribution(fit), fit._record, reference_scale(fit)
    if on_data_scale:
        seen, name = observed_distribution(fit), "value"
    else:
        seen, name = residual_distribution(fit), f"{name} residual"
        seen = seen._replace(low=scale.ppf(seen.low), high=scale.ppf(seen.high))
    ends = np.r_[seen.low, seen.high]
    if not len(ends := ends[np.isfinite(ends)]):
        raise ValueError("no observation has a finite range, so there is no histogram to draw")
    low, high, family = ends.min(), ends.max(), record.problem.family
    discrete = on_data_scale and bool(family.model or family.support.discrete) and (ends % 1 == 0).all()
    if discrete:
        step = np.ceil((high - low + 1) / 60)
        edges, grid = np.arange(low - 0.5, high + step, step), np.unique(np.linspace(low, high, 400).round())
    else:
        edges = np.histogram_bin_edges(ends, _bin_count(seen, record.total_weight))
        grid = np.linspace(*((edges[0], edges[-1]) if on_data_scale else (scale.ppf(1e-4), scale.isf(1e-3))), 400)
    heights, edges = seen.histogram(edges)
    curve = np.exp(log_densities(fit, grid)) if on_data_scale else scale.pdf(grid)
    if on_data_scale:
        edges, grid = in_data_units(fit, edges), in_data_units(fit, grid)
    ax, bars = axes_or_new(ax), "product-limit estimate" if record.problem.structure.censoring else "data"
    ax.bar(edges[:-1], heights, np.diff(edges), align="edge", color="0.8", edgecolor="white", label=bars)
    ax.plot(grid, curve, "o" if discrete else "-", markersize=4, label=fit.family)
    ax.set_ylim(0.0, min(ax.get_ylim()[1], 2.0 * np.max(heights, initial=0.0) or np.inf))
    for text in ax.legend(fontsize="small").get_texts():
        text.set_parse_math(False)
    return label(ax, name, "probability" if discrete else "density")


def _bin_count(seen: Empirical, observations: float) -> int:
    """Overlapping intervals place mass only at a few narrow cells, and each bar must hold several of those."""
    if exact := seen.counts.sum():
        return int(np.clip(np.sqrt(exact), 8, 60))
    adjacent = np.count_nonzero(seen.low[1:] == seen.high[:-1])
    are_classes = 2 * adjacent >= len(seen.mass) - 1
    return int(np.clip(np.sqrt(observations), 8, 60) if are_classes else np.clip(len(seen.mass) // 3, 3, 60))


def qq(fit: Any, ax: Axes | None = None) -> Axes:
    """The data's quantiles against the model's; those of standard residuals where the observations are not alike.

    With censoring, the positions are those of the product-limit estimate. Its points are the exact values, and the
    ends of the intervals that hold its mass.

    Parameters
    ----------
    fit : Fit
        Your own model needs a ``cdf``, or else a ``simulator`` and no covariates.
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> qq(fastopt.fit("weibull", [1.0, 2.0, 3.0, 4.0], censored=[0, 1, 0, 0])).lines[1].get_ydata()
    array([1., 3., 4.])
    """
    model = fit._record.problem.family.model
    if not has_one_distribution(fit) or "cdf" in getattr(model, "additions", ()):
        (positions, ordered), (name, scale) = residual_distribution(fit).points(), reference_scale(fit)
        return _diagonal(scale.ppf(positions), scale.ppf(ordered), f"{name} quantile", f"{name} residual", ax)
    positions, ordered = observed_distribution(fit).points()
    if model is None:
        expected = single_distribution(fit).quantile(positions)
    else:
        expected = np.quantile(np.atleast_2d(fit.simulate(200_000, seed=0))[0], positions)
    expected, ordered = in_data_units(fit, expected), in_data_units(fit, ordered)
    return _diagonal(expected, ordered, "model quantile", "observed quantile", ax)


def pp(fit: Any, ax: Axes | None = None) -> Axes:
    """The fitted distribution function at the ordered data, against their plotting positions.

    With censoring, the positions are those of the product-limit estimate. Its points are the exact values, and the
    ends of the intervals that hold its mass.

    Parameters
    ----------
    fit : Fit
        Your own model needs a ``cdf``.
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> pp(fastopt.fit("weibull", [1.0, 2.0, 3.0, 4.0], censored=[0, 1, 0, 0])).lines[1].get_xdata()
    array([0.125 , 0.4375, 0.8125])
    """
    fit._need_estimates()
    return _diagonal(*residual_distribution(fit).points(), "empirical probability", "model probability", ax)


def in_data_units(fit: Any, values: Any) -> Any:
    """From the values that enter the likelihood, which lack any threshold and are negated for a lower tail."""
    return fit._record.sign * (values + (fit._record.threshold or 0.0))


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
    ax, quantity = axes_or_new(ax), read_statistic(replicates._scheme.names, of)
    values = np.concatenate([[], *(block[0] for block in replicates._values(quantity))])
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


def _diagonal(x: Any, y: Any, x_label: str, y_label: str, ax: Axes | None) -> Axes:
    ax = axes_or_new(ax)
    anchor = x[0] if len(x) else 0.0
    ax.axline((anchor, anchor), slope=1.0, color="0.5", linewidth=1)
    ax.plot(x, y, ".")
    return label(ax, x_label, y_label)
