"""Which rows to fit, and which to hold out."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import check_count, check_number
from ._inputs import Data

Rows = NDArray[np.intp]


def shuffled_rows(data: Data, rng: np.random.Generator) -> Rows:
    """The rows that carry weight, in a random order of which every stretch has the classes in proportion."""
    rows = rng.permutation(len(data.y) if data.weights is None else np.flatnonzero(data.weights))
    if data.classes is None:
        return rows
    position = np.empty(len(rows))
    for members in (data.y[rows] == 0.0, data.y[rows] == 1.0):
        position[members] = (np.arange(members.sum()) + 0.5) / max(members.sum(), 1)
    return rows[np.argsort(position, kind="stable")]


def held_out_rows(folds: Any, data: Data, seed: int) -> list[tuple[Rows | None, Rows]]:
    """Training and test rows for each fold. None stands for all the other rows, which need not be stored."""
    n = len(data.y)
    if np.isscalar(folds):
        rows = shuffled_rows(data, np.random.default_rng(seed))
        if isinstance(folds, float) and folds < 1.0:
            held = max(round(check_number("folds", folds, above=0.0) * len(rows)), 1)
            return [(None, np.sort(rows[:held]))]
        return [
            (None, np.sort(part)) for part in np.array_split(rows, check_count("folds", folds, least=2, most=len(rows)))
        ]
    if not hasattr(folds, "split") and not np.iterable(folds):
        raise TypeError(f"folds must be a count, a share, a label for each row or a splitter, not {folds!r}")
    entries = list(folds.split(data.X, data.y) if hasattr(folds, "split") else folds)
    if entries and not np.isscalar(entries[0]):
        splits: list[tuple[Rows | None, Rows]] = []
        for train, test in entries:
            if not (len(train) and len(test)):
                raise ValueError("folds has a split with no training rows or no test rows")
            splits.append((np.arange(n)[np.asarray(train)], np.arange(n)[np.asarray(test)]))
        return splits
    labels = np.asarray(entries)
    if labels.shape != (n,) or np.any(labels != labels) or np.all(labels == labels[0]):
        raise ValueError(f"folds must give each of the {n:,} rows a label, with at least two different ones")
    return [(None, np.flatnonzero(labels == label)) for label in np.unique(labels)]
