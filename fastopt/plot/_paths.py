"""Pictures along a path of penalties, which falls from left to right."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import LogLocator
from numpy.typing import NDArray

_NAMED_LINES = 10


def coefficient_paths(path: Any, ax: Axes | None = None) -> Axes:
    """Each coefficient of a ``LassoPath``, with the first to enter named."""
    nonzero = path.coef != 0.0
    return _lines(path, path.coef, np.lexsort((-np.abs(path.coef[-1]), nonzero.argmax(axis=0))), "coefficient", ax)


def selection_frequencies(stability: Any, ax: Axes | None = None) -> Axes:
    """Each column's frequency in a ``Stability``, with the most stable named."""
    ranking = np.argsort(-stability.frequency.sum(axis=0), kind="stable")
    return _lines(stability, stability.frequency, ranking, "selection frequency", ax)


def error_curve(result: Any, ax: Axes | None = None) -> Axes:
    """The error of a ``LassoCrossValidation`` with one standard error either side, and both chosen penalties."""
    ax = _penaltyaxes_or_new(result.alphas, ax)
    ax.errorbar(result.alphas, result.mean, result.se, fmt=".", ecolor="0.75", elinewidth=1)
    for rule, colour, style in (("min", "C3", "--"), ("1se", "C2", ":")):
        i = result.index(rule)
        label = f"alpha_{rule} = {result.alphas[i]:.3g} ({np.count_nonzero(result.path.coef[i])} non-zero)"
        ax.axvline(result.alphas[i], color=colour, linestyle=style, label=label)
    ax.set_ylabel("held-out " + ("squared error" if result.path.classes is None else "deviance"))
    ax.legend(fontsize="small")
    return ax


def _lines(result: Any, values: NDArray[np.float64], ranking: NDArray[np.intp], label: str, ax: Axes | None) -> Axes:
    ax = _penaltyaxes_or_new(result.alphas, ax)
    ranking = ranking[values[:, ranking].any(axis=0)]
    others = [np.column_stack([result.alphas, values[:, j]]) for j in ranking[_NAMED_LINES:]]
    if others:
        ax.add_collection(LineCollection(others, colors="0.8", linewidths=0.7))
    named = ranking[:_NAMED_LINES]
    lines = [ax.plot(result.alphas, values[:, j])[0] for j in named]
    if lines:
        names = [str(result.feature_names[j]) if result.feature_names else f"column {j}" for j in named]
        for text in ax.legend(lines, names, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1)).get_texts():
            text.set_parse_math(False)  # A name with dollar signs is not a formula.
    ax.set_ylabel(label)
    return ax


def _penaltyaxes_or_new(alphas: NDArray[np.float64], ax: Axes | None) -> Axes:
    ax = ax or plt.subplots(layout="constrained")[1]
    ax.set_xscale("log" if alphas[-1] > 0.0 else "linear")  # Knots reach zero, and are joined by straight lines.
    if 0.0 < alphas[0] < 300.0 * alphas[-1]:  # Over so few decades, the default labels collide.
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter("")
    ax.xaxis.set_inverted(True)
    ax.set_xlabel("alpha")
    return ax
