"""A surrogate or free-form curve, with its band and its errors."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np

from .._inputs.bounds import read_bounds
from .._inputs.labels import is_labelled
from ._axes import label


def surrogate(model: Any, axes: Any = None, *, bounds: Any = None, truth: Any = None) -> Any:
    """A fit of one or two columns over ``bounds``, and its errors, on a pair of ``axes``. Grey lies outside the data.

    The errors are those against the function ``truth`` of the rows, or else the residuals: left out, where the model
    can. Kriging adds two standard deviations.
    """
    X, size = model.X_, model.n_features_in_
    if size > 2:
        raise ValueError(f"this draws a model of one or two columns, not {size}")
    names = getattr(model, "feature_names_in_", None)
    if not (bounds is None or isinstance(bounds, Mapping) or is_labelled(bounds)):
        bounds = list(map(tuple, np.reshape(bounds, (size, 2))))  # One column may have a bare pair.
    lower, upper = read_bounds(bounds, size, names=None if names is None else list(names), owner="the fitted columns")
    lower, upper = np.where(lower > -np.inf, lower, X.min(axis=0)), np.where(upper < np.inf, upper, X.max(axis=0))
    ticks = list(np.linspace(lower, upper, 500 if size == 1 else 120, axis=1))
    grid = np.stack(np.meshgrid(*ticks), axis=-1).reshape(-1, size)
    has_band, outside = hasattr(model, "noise_"), model.outside(grid)
    values, spread = model.predict(grid, return_std=True) if has_band else (model.predict(grid), None)
    residuals = model.loo_residuals() if hasattr(model, "loo_residuals") else model.y_ - model.predict(X)
    errors = None if truth is None else values - np.ravel(truth(grid))
    name = "error" if truth else "left-out residual" if hasattr(model, "loo_residuals") else "residual"
    if axes is None:
        axes = plt.subplots(
            *((2, 1) if size == 1 else (1, 2)), layout="constrained", figsize=(6.4, 4.8) if size == 1 else (10, 4)
        )[1]
    (fit, misses), titles = axes, ["x[0]", "x[1]"] if names is None else names
    fit.set_title(type(model).__name__, size="medium")
    if size == 1:
        x = ticks[0]
        if errors is not None:
            fit.plot(x, values - errors, "--", color="0.5", linewidth=1)
        fit.plot(X[:, 0], model.y_, ".", color="0.2")
        fit.plot(x, values)
        if spread is not None:
            fit.fill_between(x, values - 2.0 * spread, values + 2.0 * spread, alpha=0.25, linewidth=0)
        misses.plot(*((X[:, 0], residuals, ".") if errors is None else (x, errors)))
        for ax in axes:
            ax.fill_between(x, 0, 1, where=outside, color="0.9", transform=ax.get_xaxis_transform(), zorder=0)
        label(misses, titles[0], name)
        return axes
    shape = len(ticks[1]), len(ticks[0])
    plt.colorbar(fit.contourf(*ticks, values.reshape(shape), 20), ax=fit)
    fit.contourf(*ticks, outside.reshape(shape), [0.5, 1.5], colors=["0.8"], alpha=0.6)
    fit.plot(*X.T, ".", color="k", markersize=2)
    largest = np.abs(residuals if errors is None else errors).max() or 1.0
    style: Any = {"cmap": "RdBu_r", "vmin": -largest, "vmax": largest}
    shown = (
        misses.scatter(*X.T, c=residuals, **style)
        if errors is None
        else misses.pcolormesh(*ticks, errors.reshape(shape), **style)
    )
    plt.colorbar(shown, ax=misses, label=name)
    if spread is not None and np.ptp(spread):
        misses.clabel(misses.contour(*ticks, 2.0 * spread.reshape(shape), 3, colors="0.4", linewidths=0.6))
    for ax in axes:
        label(ax, *titles)
    return axes
