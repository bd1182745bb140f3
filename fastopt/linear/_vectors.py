"""Arguments with an entry for each row, column or class: numbers, or labels of any kind."""

import contextlib
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import as_floats, check_finite
from .._inputs.labels import Rows

_MOST_COUNTED = 1000  # Whole labels below this are numbered by counting, which is quicker than a sort.


def read_numbers(name: str, values: Any, length: int, of: str) -> NDArray[np.float64]:
    """A finite number for each ``of``, such as "row of X"."""
    vector = as_floats(name, values)
    _check_length(name, vector.shape, length, of)
    check_finite(name, vector)
    return vector.ravel()


def read_non_negative(name: str, values: Any, length: int, of: str) -> NDArray[np.float64]:
    vector = read_numbers(name, values, length, of)
    if vector.min() < 0.0:
        raise ValueError(f"{name} must not be negative, but {name}[{vector.argmin()}] is {vector.min()}")
    return vector


def read_weights(sample_weight: Any, row_labels: Rows, n: int) -> NDArray[np.float64] | None:
    """A weight for each of the ``n`` rows. One number serves for all."""
    if sample_weight is None:
        return None
    given = np.full(n, sample_weight) if np.isscalar(sample_weight) else sample_weight
    weights = read_non_negative("sample_weight", row_labels.align("sample_weight", given), n, "row of X")
    if not weights.any():
        raise ValueError("sample_weight is all zero: at least one weight must be non-zero")
    return weights


def read_labels(name: str, values: Any, length: int, of: str) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The distinct labels, in order if they have one, and the position of each entry among them."""
    is_mixed = isinstance(values, list | tuple) and not _share_a_plain_type(values)
    labels = np.fromiter(values, object, len(values)) if is_mixed else np.asarray(values)
    _check_length(name, labels.shape, length, of)
    labels = labels.ravel()
    missing = ValueError(f"{name} must not have missing labels, such as NaN or masked entries")
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise missing
    if labels.dtype.kind == "O":
        if any(label is np.ma.masked for label in labels):
            raise missing
        distinct, codes = _number_objects(labels)
    elif labels.dtype.kind in "ib" and labels.min() >= 0 and labels.max() < _MOST_COUNTED:
        present = np.bincount(labels) > 0
        return np.flatnonzero(present).astype(labels.dtype), (present.cumsum() - 1)[labels.astype(np.intp)]
    else:
        distinct, codes = np.unique(labels, return_inverse=True)
    if any(map(_is_missing, distinct)) if distinct.dtype.kind == "O" else np.any(distinct != distinct):
        raise missing
    return distinct, codes


def in_order_of(name: str, values: Any, wanted: Rows, length: int, default: Callable[[], Any]) -> Any:
    """The entries of a series or mapping in the order of the ``wanted`` labels. Others are left as they are.

    A mapping may leave labels out, which then get the ``default``. Without labels, its keys are positions.
    """
    if not isinstance(values, Mapping):
        return wanted.align(name, values)
    keys = range(length) if wanted.labels is None else wanted.labels
    known = set(keys)
    if not known <= values.keys():  # Then a key that matches nothing is likely to be misspelt.
        for unknown in (key for key in values if key not in known):
            raise ValueError(f"{name} has the key {unknown!r}, which is not among {wanted.name}")
    return [values[key] if key in values else default() for key in keys]


def _check_length(name: str, shape: tuple[int, ...], length: int, of: str) -> None:
    if shape not in ((length,), (length, 1)):
        raise ValueError(f"{name} must have one value for each {of}, {length:,}, but has shape {shape}")


def _share_a_plain_type(items: Sequence[Any]) -> bool:
    """Otherwise NumPy would turn NaN among strings into "nan", and a tuple into a row."""
    kinds = set(map(type, items))
    return len(kinds) == 1 and not issubclass(kinds.pop(), tuple | np.ma.MaskedArray)


def _number_objects(labels: NDArray[np.object_]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    distinct = list(dict.fromkeys(labels))
    with contextlib.suppress(TypeError):  # Labels of mixed types stay in the order in which they first appear.
        distinct = sorted(distinct)
    position = {label: code for code, label in enumerate(distinct)}
    codes = np.fromiter(map(position.__getitem__, labels), np.intp, len(labels))
    are_numbers = all(isinstance(label, numbers.Real | np.bool_) for label in distinct)
    return np.array(distinct) if are_numbers else np.fromiter(distinct, object, len(distinct)), codes


def _is_missing(label: Any) -> bool:
    """NaN and NaT differ from themselves, and pandas' NA compares as NA."""
    equal = label == label
    return label is None or not (isinstance(equal, bool | np.bool_) and equal)
