"""The course of a global search, and the landscape that it covers."""

from collections.abc import Callable
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from scipy.spatial import KDTree

from .._report import quietly
from ..optimize import find_optima, multistart
from ..optimize.global_search._driver import read_box
from ._axes import axes_or_new, label


def search_trace(result: Any, axes: Any = None) -> Any:
    """The best value, any temperature and the share of moves accepted, against evaluations, on ``axes`` each."""
    trace = result.trace
    gap = np.abs(trace.fun - result.fun)
    panels = {"distance of the best value\nfrom the final one": np.where(gap > 1e-12 * abs(result.fun), gap, np.nan)}
    panels |= {"temperature": trace.temperature} if np.any(trace.temperature > 0.0) else {}
    panels["acceptance"] = trace.acceptance
    if axes is None:
        axes = plt.subplots(len(panels), sharex=True, layout="constrained", figsize=(6.4, 6.4))[1]
    for ax, (name, values) in zip(axes, panels.items(), strict=False):
        if name != "acceptance" and np.any(np.isfinite(values) & (values > 0.0)):
            ax.set_yscale("log", nonpositive="mask")
        ax.plot(trace.nfev, values, ".-", markersize=3, label=result.method)
        ax.set_ylabel(name)
    axes[0].set_title(f"{result.method}: {result.fun:.8g}", size="medium")
    axes[-1].set_xlabel("evaluations")
    return axes


def landscape(
    fun: Callable[..., Any],
    bounds: Any,
    optima: Any = None,
    ax: Axes | None = None,
    *,
    args: Any = (),
    maximize: bool = False,
    points: int = 150,
) -> Axes:
    """A function of one or two coordinates, its ``optima``, and in colour the basins that lead to them.

    By default the optima are those of ``find_optima``. A basin is where a descent in short steps on the grid ends.
    """
    lower, upper = read_box(bounds)
    if len(lower) > 2 or np.any(lower == upper):
        raise ValueError("a landscape has one or two coordinates, each with a range")
    ticks = [np.linspace(low, high, points * 6 ** (2 - len(lower))) for low, high in zip(lower, upper, strict=True)]
    grid = np.stack(np.meshgrid(*ticks), axis=-1)
    with quietly():
        optima = find_optima(fun, bounds, args=args, maximize=maximize, seed=0) if optima is None else optima
        starts = grid.reshape(-1, len(lower))
        values = multistart(fun, bounds, starts, args=args, maximize=maximize, max_evals=1).runs.fun.reshape(
            grid.shape[:-1]
        )
    ends = starts[_descend(np.atleast_2d(-values if maximize else values))]
    colours = (
        KDTree(optima.x / (upper - lower)).query(ends / (upper - lower))[1] % 20 if len(optima) else 0 * ends[:, 0]
    )
    ax, finite = axes_or_new(ax), np.isfinite(values)
    shades, values = np.where(finite, colours.reshape(values.shape), np.nan), np.where(finite, values, np.nan)
    style: Any = {"cmap": "tab20", "vmin": -0.5, "vmax": 19.5}
    if len(lower) == 1:
        ax.scatter(ticks[0], values, 6, shades, **style)
        ax.plot(optima.x[:, 0], optima.fun, "k*")
        return label(ax, "x", "fun")
    ax.pcolormesh(*ticks, shades, alpha=0.45, **style)
    ax.contour(
        *ticks, values, np.unique(np.nanquantile(values, np.linspace(0.02, 0.98, 12))), colors="0.35", linewidths=0.5
    )
    ax.plot(*optima.x.T, "k*")
    return label(ax, "x[0]", "x[1]")


def _descend(values: Any) -> Any:
    """For each cell, the one where steps to the steepest neighbour end."""
    (rows, columns), cells = values.shape, np.arange(values.size).reshape(values.shape)
    padded, steepest, parents = np.pad(values, 1, constant_values=np.inf), np.zeros(values.shape), cells
    for down, across in [(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j]:
        with np.errstate(invalid="ignore"):
            fall = (values - padded[1 + down :, 1 + across :][:rows, :columns]) / np.hypot(down, across)
        parents, steepest = np.where(fall > steepest, cells + down * columns + across, parents), np.fmax(fall, steepest)
    parents = parents.ravel()
    while (parents[parents] != parents).any():
        parents = parents[parents]
    return parents
