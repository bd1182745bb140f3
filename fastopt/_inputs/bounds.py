"""Read the bounds of a search or a curve fit, by position or by name."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._checks import as_floats
from .labels import align, includes, is_labelled, labels_of

if TYPE_CHECKING:
    from .labels import Labels

Floats = NDArray[np.float64]

_NAMES_OF_ENDS = {"low", "high", "lower", "upper", "min", "max", "lb", "ub"}


def coordinate_labels(bounds: Any) -> Labels | None:
    """The names that labelled bounds give to the coordinates, in order."""
    return labels_of(_with_a_row_each(bounds, None))


def read_bounds(
    bounds: Any,
    size: int | None,
    *,
    names: Labels | None = None,
    owner: str = "x0",
    start: Floats | None = None,
    of_curve: bool = False,
) -> tuple[Floats, Floats]:
    """The lower and upper bounds, from ``(low, high)`` pairs or a ``scipy.optimize.Bounds``.

    A mapping or a labelled table is matched to the ``names`` that the argument ``owner`` gives the coordinates. The
    rows of ``start`` are the user's own starts, which help to tell two pairs from SciPy's ``(lows, highs)``.
    """
    if bounds is None and size is not None:
        return np.full(size, -np.inf), np.full(size, np.inf)
    pairs: Any
    if isinstance(bounds, Mapping) and names is not None:
        for unknown in (name for name in bounds if name not in names):
            raise ValueError(f"bounds names {unknown!r}, but the names in {owner} are {', '.join(map(str, names))}")
        pairs, is_plain = [bounds.get(name, (None, None)) for name in names], False
    elif labels_of(bounds) is not None:
        table = _with_a_row_each(bounds, names)
        is_plain = table.ndim == 2 and not (includes(labels_of(table), names) or _names_ends(labels_of(table, 1)))
        pairs = align("bounds", table, owner, names).to_numpy()
    elif hasattr(bounds, "lb"):
        pairs, is_plain = np.column_stack(np.broadcast_arrays(bounds.lb, bounds.ub, np.empty(size or 1))[:2]), False
    else:
        pairs, is_plain = bounds, True
    table = _as_table(pairs)
    if not len(table) or (size is not None and len(table) != size):
        raise ValueError(
            f"bounds has {len(table)} pairs, but there must be one for each of {size or 'the'} coordinates"
        )
    lower, upper = np.ascontiguousarray(table.T)
    for j in np.flatnonzero(~(lower <= upper) | (lower == np.inf) | (upper == -np.inf)):
        cause = "is crossed: low is above high" if lower[j] > upper[j] else "holds no finite number"
        raise ValueError(f"bounds[{j}] = ({lower[j]}, {upper[j]}) {cause}")
    if is_plain and len(table) == 2 and _reads_both_ways(table, start) and not _shows_pairs(pairs, table, of_curve):
        (a, b), (c, d) = table.tolist()
        raise ValueError(
            f"these bounds read both as two (low, high) pairs and in SciPy's form, (lows, highs). Give "
            f"scipy.optimize.Bounds([{a}, {c}], [{b}, {d}]) for the first, or Bounds([{a}, {b}], [{c}, {d}]) for the "
            "second"
        )
    return lower, upper


def _names_ends(labels: Labels | None) -> bool:
    return labels is not None and len(labels) == 2 and {str(label).lower() for label in labels} <= _NAMES_OF_ENDS


def _with_a_row_each(bounds: Any, names: Labels | None) -> Any:
    """A table may have a column for each coordinate instead, as ``frame.agg(["min", "max"])`` has."""
    if not is_labelled(bounds) or bounds.ndim != 2:
        return bounds
    rows, columns = labels_of(bounds), labels_of(bounds, 1)
    is_turned = _names_ends(rows) or (len(bounds) == 2 and includes(columns, names) and not includes(rows, names))
    return bounds.T if is_turned else bounds


def _as_table(pairs: Any) -> Floats:
    """A row for each pair, with infinity for None."""
    if isinstance(pairs, np.ndarray) and pairs.dtype.kind == "f" and pairs.shape[1:] == (2,):
        return as_floats("bounds", pairs)
    try:
        ends = [(-np.inf if low is None else low, np.inf if high is None else high) for low, high in pairs]
    except (TypeError, ValueError) as error:
        raise ValueError("bounds must hold one (low, high) pair for each coordinate") from error
    return as_floats("bounds", ends)


def _reads_both_ways(table: Floats, start: Floats | None) -> bool:
    """Whether two valid pairs, taken as (lows, highs), make another box that SciPy would accept."""
    lows, highs = table
    is_another_box = bool((lows < highs).all()) and lows[1] != highs[0]
    return is_another_box and (start is None or bool(((lows <= start) & (start <= highs)).all()))


def _shows_pairs(pairs: Any, table: Floats, of_curve: bool) -> bool:
    """Whether the way in which they are written leaves no doubt.

    SciPy's searches take pairs, as fastopt's do, but its curve fits take (lows, highs), so a curve needs more proof.
    A pair with equal ends is suspect, because equal lows are far commoner than a fixed coordinate.
    """
    if not isinstance(pairs, list | tuple | np.ndarray) or any(end is None for pair in pairs for end in pair):
        return True
    is_suspect = bool((table[:, 0] == table[:, 1]).any())
    if isinstance(pairs, list) and all(isinstance(pair, tuple) for pair in pairs):
        return not (of_curve and is_suspect)
    is_table = isinstance(pairs, np.ndarray) or all(type(pair) is type(pairs) for pair in pairs)
    return is_table and not (of_curve or is_suspect)
