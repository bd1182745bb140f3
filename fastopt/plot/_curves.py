"""A fitted curve over its data."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np

from ._axes import label


def curve(fit: Any, axes: Any = None, *, level: float = 0.95) -> Any:
    """The data, the fit and its bands above, and the residuals below. ``axes`` is a pair.

    With several predictors, both are drawn against the fitted values.
    """
    y, residuals, fitted = fit._single("plot"), fit.residuals, fit.predict()
    if axes is None:
        axes = plt.subplots(2, sharex=True, height_ratios=(3, 1), layout="constrained")[1]
    above, below = axes
    plain = fit._x.width == 1 and not fit._model.stacked
    x, errors = fit._x.rows[0] if plain else fitted, None if fit._weights is None else 1.0 / fit._weights
    above.errorbar(x, y, errors, fmt=".", color="0.3", elinewidth=0.6, label="data")
    if plain:
        # A function without a formula may be defined at the data's own points only.
        grid = np.linspace(np.nanmin(x), np.nanmax(x), 400) if fit.compiled else None
        order = np.argsort(x) if grid is None else slice(None)
        points = x[order] if grid is None else grid
        for kind, shade in [("confidence", 0.35), ("prediction", 0.12)][: 2 if errors is None else 1]:
            band = fit.band(grid, level=level, kind=kind)
            name = f"{100 * level:g}% {kind} band"
            above.fill_between(points, band.low[order], band.high[order], color="C0", alpha=shade, lw=0, label=name)
        above.plot(points, band.estimate[order], label="fit")
    else:
        above.plot(np.sort(x), np.sort(x), label="fit")
    above.legend(fontsize="small")
    above.set_ylabel("y")
    below.axhline(0.0, color="C0", linewidth=1)
    below.plot(x, residuals if errors is None else residuals / errors, ".", color="0.3")
    label(below, "x" if plain else "fitted value", "residual" if errors is None else "residual / sigma")
    return axes
