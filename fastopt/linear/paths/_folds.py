"""Which rows to fit, and which to hold out."""

from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._checks import check_count, check_flag, check_number
from .._inputs import Data
from .._vectors import read_labels

Rows = NDArray[np.intp]
_MOST_DEALT = 10**9 - 1  # NumPy's limit for drawing without replacement.


class Part(NamedTuple):
    """Some ``rows`` of the data. If their observations were dealt singly, it has only ``weights`` of each row's own."""

    rows: Rows
    weights: NDArray[np.float64] | None = None

    def within(self, data: Data) -> tuple[Data, Rows]:
        """The data and the rows of it that make up this part."""
        if self.weights is None:
            return data, self.rows
        weights = np.zeros(len(data.y))
        weights[self.rows] = self.weights
        return replace(data, weights=weights), self.rows

    def rest_of(self, data: Data) -> Part:
        if self.weights is None or data.weights is None:
            return Part(np.delete(np.arange(len(data.y)), self.rows))
        left = data.weights.copy()
        left[self.rows] -= self.weights
        return Part(np.flatnonzero(left), left[left > 0.0])


Split = tuple[Part | None, Part]  # What to fit and what to hold out. None stands for the rest, which is not stored.


def read_folds(folds: Any, data: Data, seed: int, frequency_weights: bool) -> list[Split]:
    """The ``folds`` of ``lasso_cv``, in any of their forms."""
    n, singly = len(data.y), deals_singly(data, frequency_weights)
    if np.isscalar(folds):
        total, rng = count_units(data, singly), np.random.default_rng(seed)
        if isinstance(folds, float | np.floating) and folds < 1.0:
            sizes = [max(round(check_number("folds", folds, above=0.0) * total), 1)]
        else:
            count = check_count("folds", folds, least=2, most=total)
            sizes = [total // count + (fold < total % count) for fold in range(count)]
        return [(None, part) for part in random_parts(data, sizes, singly, rng)]
    if hasattr(folds, "split") and not hasattr(folds, "shape"):
        folds = folds.split(data.X, data.y)
    if not np.iterable(folds):
        raise TypeError(f"folds must be a count, a share, a label for each row or a splitter, not {folds!r}")
    entries = folds if hasattr(folds, "shape") else list(folds)
    if _is_pair_of_rows(next(iter(entries), None)):
        return [(_listed_rows(train, data), _listed_rows(test, data)) for train, test in entries]
    labels, codes = read_labels("folds", data.row_labels.align("folds", entries), n, "row of X")
    if len(labels) < 2:
        raise ValueError("folds must hold at least two different labels")
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return [(None, Part(rows)) for rows in members]


def deals_singly(data: Data, frequency_weights: bool) -> bool:
    return check_flag("frequency_weights", frequency_weights) and data.weights is not None


def count_units(data: Data, singly: bool) -> int:
    """How many rows, or single observations, there are to deal out."""
    if data.weights is None:
        return len(data.y)
    if not singly:
        return int(np.count_nonzero(data.weights))
    total = np.ceil(data.weights).sum()
    return check_count("the sum of sample_weight, with frequency_weights,", total, most=_MOST_DEALT)


def random_parts(data: Data, sizes: list[int], singly: bool, rng: np.random.Generator) -> list[Part]:
    """Disjoint parts with these numbers of rows or of single observations, and with the classes in proportion."""
    if singly and data.weights is not None:
        return _deal_observations(data, data.weights, sizes, rng)
    rows = _shuffled_rows(data, rng)
    return [Part(np.sort(rows[first:last])) for first, last in pairwise(accumulate(sizes, initial=0))]


def _deal_observations(
    data: Data, weights: NDArray[np.float64], sizes: list[int], rng: np.random.Generator
) -> list[Part]:
    """Without listing them. A weight that is not whole is cut into equal pieces, of less than one each."""
    pieces = np.ceil(weights).astype(np.int64)
    left, parts = pieces.copy(), []
    second = np.zeros(len(pieces), bool) if data.classes is None else data.y == 1.0
    for size in sizes:
        of_second = round(size * (left[second].sum() / left.sum()))
        hand = np.zeros_like(pieces)
        for members, count in ((~second, size - of_second), (second, of_second)):
            hand[members] = rng.multivariate_hypergeometric(left[members], count)
        left -= hand
        rows = np.flatnonzero(hand)
        parts.append(Part(rows, weights[rows] * (hand[rows] / pieces[rows])))
    return parts


def _shuffled_rows(data: Data, rng: np.random.Generator) -> Rows:
    """The rows that carry weight, in a random order of which every stretch has the classes in proportion."""
    rows = rng.permutation(len(data.y) if data.weights is None else np.flatnonzero(data.weights))
    if data.classes is None:
        return rows
    position = np.empty(len(rows))
    for members in (data.y[rows] == 0.0, data.y[rows] == 1.0):
        position[members] = (np.arange(members.sum()) + 0.5) / max(members.sum(), 1)
    return rows[np.argsort(position, kind="stable")]


def _is_pair_of_rows(entry: Any) -> bool:
    """A label may be a pair too, but of single values."""
    return (
        isinstance(entry, tuple | list | np.ndarray)
        and np.iterable(entry)
        and len(entry) == 2
        and all(np.iterable(rows) and not isinstance(rows, str | bytes) for rows in entry)
    )


def _listed_rows(listed: Any, data: Data) -> Part:
    """From their positions, or from a truth value for each row."""
    chosen = np.asarray(listed)
    if chosen.dtype == bool:
        chosen = np.asarray(data.row_labels.align("folds", listed))
    try:
        rows = np.arange(len(data.y))[chosen] if chosen.size else chosen
    except IndexError as error:
        raise ValueError(f"folds has a split that is not of positions among {len(data.y):,} rows: {error}") from error
    if not len(rows):
        raise ValueError("folds has a split with no training rows or no test rows")
    return Part(rows)
