"""Read the bounds of a search or a curve fit, by position or by name."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._checks import as_floats
from .labels import align, is_labelled, is_pandas, is_xarray, labels_of, names_among, take

if TYPE_CHECKING:
    from .labels import Labels

Floats = NDArray[np.float64]

_NAMES_OF_ENDS = ("low", "lower", "min", "lb"), ("high", "upper", "max", "ub")
_MOST_FIELDS = 50  # An axis with more labels runs over coordinates or tasks, and is not searched for the ends.


def coordinate_labels(bounds: Any) -> Labels | None:
    """The names that labelled bounds give to the coordinates, in order."""
    return labels_of(_with_a_row_each(bounds, None))


def check_order_of_columns(fun: Any, names: Labels | None, bounds: Any) -> None:
    """Refuse to search a surrogate over coordinates that name its fitted columns, but in another order.

    The ``names`` are those of the starts. Without them, the ``bounds`` may name the coordinates.
    """
    if (fitted := getattr(fun, "feature_names_in_", None)) is None:
        return
    if names is None:
        names = list(bounds) if isinstance(bounds, Mapping) else coordinate_labels(bounds)
    if names is not None and set(names) & set(fitted) and list(names) != list(fitted):
        raise ValueError(f"the coordinates are {list(names)}: give them as the surrogate's columns, {list(fitted)}")


def read_ends(name: str, pair: Any) -> tuple[Any, Any]:
    """The two ends of a bracket or of the bounds of one unknown, each a number or an array over a batch."""
    if is_labelled(pair):
        for axis in range(pair.ndim):
            if ends := _named_ends(labels_of(pair, axis)):
                pair = take(pair, np.array(ends), axis)
                pair = pair.transpose(pair.dims[axis], ...) if is_xarray(pair) else pair.T if axis else pair
                break
    if not hasattr(pair, "__len__") or len(pair) != 2:
        raise ValueError(f"{name} must be one pair (low, high), of numbers or of arrays; transpose an (n, 2) array")
    low, high = (pair.iloc[0], pair.iloc[1]) if is_pandas(pair) else pair
    return low, high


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
    bounds = _with_a_row_each(bounds, names)
    if isinstance(bounds, Mapping):
        if names is None:
            are_positions = all(isinstance(key, int | np.integer) for key in bounds)
            names = range(size or len(bounds)) if are_positions else list(bounds)
        for unknown in (name for name in bounds if name not in names):
            raise ValueError(f"bounds names {unknown!r}, but the names in {owner} are {', '.join(map(str, names))}")
        pairs, is_plain = [bounds.get(name, (None, None)) for name in names], False
    elif is_labelled(bounds) and bounds.ndim == 2:
        ends = _named_ends(labels_of(bounds, 1))
        is_plain = not (ends or names_among(labels_of(bounds), names))
        pairs = as_floats("bounds", align("bounds", take(bounds, np.array(ends), 1) if ends else bounds, owner, names))
        if pairs.shape[1] == 2:
            pairs = np.where(np.isnan(pairs), [-np.inf, np.inf], pairs)  # A table holds None as NaN.
    elif is_labelled(bounds):
        pairs, is_plain = align("bounds", bounds, owner, names).to_numpy(), False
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


def are_labelled_ends(bounds: Any, names: Labels | None) -> bool:
    """Whether they are (lows, highs), whose labels show that each has an entry for every coordinate."""
    if not (isinstance(bounds, tuple | list) and len(bounds) == 2):
        return False
    are_labelled = all(is_labelled(side) and side.ndim == 1 for side in bounds)
    return are_labelled and (len(bounds[0]) != 2 or names_among(labels_of(bounds[0]), names))


def _named_ends(labels: Labels | None) -> list[int]:
    """The positions of the labels that name a lower and an upper end, or an empty list."""
    if labels is None or len(labels) > _MOST_FIELDS:
        return []
    found = [[i for i, label in enumerate(labels) if str(label).lower() in side] for side in _NAMES_OF_ENDS]
    return [*found[0], *found[1]] if len(found[0]) == len(found[1]) == 1 else []


def _with_a_row_each(bounds: Any, names: Labels | None) -> Any:
    """A table may have a column for each coordinate instead, as ``frame.agg(["min", "max"])`` has."""
    if are_labelled_ends(bounds, names):
        import pandas

        lows, highs = bounds[0], align("bounds[1]", bounds[1], "bounds[0]", labels_of(bounds[0]))
        return pandas.DataFrame({"low": as_floats("bounds", lows), "high": as_floats("bounds", highs)}, labels_of(lows))
    if not is_labelled(bounds) or bounds.ndim != 2:
        return bounds
    rows, columns = labels_of(bounds), labels_of(bounds, 1)
    if names_among(rows, names) != names_among(columns, names):  # A parameter may itself be called "low".
        return bounds if names_among(rows, names) else bounds.T
    return bounds.T if _named_ends(rows) and not _named_ends(columns) else bounds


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
