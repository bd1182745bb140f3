"""What every picture does with its axes."""

import matplotlib.pyplot as plt
from matplotlib.axes import Axes


def axes_or_new(ax: Axes | None) -> Axes:
    return ax or plt.subplots(layout="constrained")[1]


def label(ax: Axes, x: str, y: str) -> Axes:
    ax.set_xlabel(x, parse_math=False)  # A name with dollar signs is not a formula.
    ax.set_ylabel(y, parse_math=False)
    return ax
