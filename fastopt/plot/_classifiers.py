"""A classifier's confusion matrix and ROC curves."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np

from ._axes import label


def evaluation(report: Any, axes: Any = None) -> Any:
    """A result of ``linear.evaluate``, on a pair of ``axes``. A dot marks each curve's knee."""
    axes = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")[1] if axes is None else axes
    left, right = axes
    left.imshow(report.confusion, cmap="Blues", vmin=0)
    for (row, column), count in np.ndenumerate(report.confusion):
        colour = "w" if count > 0.6 * report.confusion.max() else "k"
        text = f"{count:,.0f}" if count >= 1000 else f"{count:.4g}"  # Weights need not be whole.
        left.text(column, row, text, ha="center", va="center", color=colour)
    for set_ticks in (left.set_xticks, left.set_yticks):
        set_ticks(range(len(report.classes)), report.classes, parse_math=False)
    label(left, "predicted", "true")
    right.plot([0, 1], [0, 1], color="0.7", linewidth=1)
    curves = report.roc if np.ndim(report.auc) else [report.roc]
    for (false, true, limits), name, auc, knee in zip(
        curves, *np.atleast_1d(report.positive, report.auc, report.knee), strict=True
    ):
        right.plot(false, true, "o-", markevery=[int(np.argmax(limits == knee))], label=f"class {name}: area {auc:.3f}")
    for entry in right.legend(loc="lower right").get_texts():
        entry.set_parse_math(False)
    label(right, "1 - specificity", "sensitivity")
    return axes
