"""Input checks that the public functions share. Each error names the argument and the cause."""

import math
import numbers
import operator
from collections.abc import Collection, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

_DOUBLE = np.dtype(np.float64)


def as_floats(name: str, value: Any, *, copy: bool = False) -> NDArray[np.float64]:
    """Real numbers in any container, as doubles. Masked and missing entries become NaN, and categories are refused."""
    if type(value) is np.ndarray and value.dtype is _DOUBLE and not copy:
        return value
    if isinstance(value, list | tuple):
        if _holds_array_likes(value):
            value = [as_floats(name, item) if np.iterable(item) else _as_float(name, item) for item in value]
    elif not isinstance(value, np.ndarray):
        refuse_categories(name, value)
        value = _without_nullable_types(value)
    try:
        array = np.asanyarray(value)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array of numbers, not ragged") from error
    mask = np.ma.getmask(array) if isinstance(array, np.ma.MaskedArray) else None
    array = np.asarray(array)
    if array.dtype.kind == "O" and array.ndim:
        array = np.array([_as_float(name, item) for item in array.flat]).reshape(array.shape)
    if array.dtype.kind not in "fiub":
        kinds = {"c": "complex numbers", "U": "text", "S": "text", "M": "dates", "m": "time spans"}
        raise TypeError(f"{name} must be numeric and real, not {kinds.get(array.dtype.kind, type(value).__name__)}")
    array = array.astype(np.float64, copy=copy)
    return array if mask is None else np.where(mask, np.nan, array)


def refuse_categories(name: str, value: Any) -> None:
    """Raise an error for a categorical, or a data frame with one, since even numeric labels are no quantities."""
    if hasattr(value, "iloc") and value.ndim == 2:
        found = [f"{name}[{column!r}]" for column, dtype in value.dtypes.items() if _is_categorical(dtype)]
    else:
        found = [name] if _is_categorical(getattr(value, "dtype", getattr(value, "type", None))) else []
    if found:
        raise TypeError(
            f"{found[0]} is categorical, and categories are not numbers: make a column for each with "
            "pandas.get_dummies, or use .astype(float) if the labels are quantities"
        )


def _is_categorical(dtype: Any) -> bool:
    """Arrow calls its categoricals dictionaries."""
    return not isinstance(dtype, np.dtype) and str(dtype).startswith(("category", "dictionary"))


def has_masks(value: Any) -> bool:
    """Whether it is a masked array, or nested lists that hold one."""
    if isinstance(value, list | tuple):
        return _holds_array_likes(value) and any(map(has_masks, value))
    return np.ma.isMaskedArray(value)


def _holds_array_likes(items: Sequence[Any]) -> bool:
    """Whether nested lists hold masked arrays, series or the like, whose masks and types NumPy would drop."""
    kinds = set(map(type, items))
    if any(
        hasattr(kind, "__array__") and kind is not np.ndarray and not issubclass(kind, np.generic) for kind in kinds
    ):
        return True
    if not any(issubclass(kind, list | tuple) for kind in kinds):
        return False
    return _holds_array_likes(list(chain.from_iterable(item for item in items if isinstance(item, list | tuple))))


def _without_nullable_types(value: Any) -> Any:
    """Numeric pandas data as doubles. NumPy would make a Python object of each nullable or Arrow value."""
    if not hasattr(value, "iloc"):
        return value
    dtypes = set(value.dtypes) if value.ndim == 2 else {value.dtype}
    if not all(dtype.kind in "fiub" for dtype in dtypes):
        return value
    if all(isinstance(dtype, np.dtype) for dtype in dtypes):
        return value.to_numpy(np.float64)
    return value.to_numpy(np.float64, na_value=np.nan)


def _as_float(name: str, item: Any) -> float:
    if item is None or item is np.ma.masked or type(item).__name__ == "NAType":  # The last is pandas.NA.
        return math.nan
    if isinstance(item, str | bytes | complex) or not hasattr(item, "__float__"):
        raise TypeError(f"{name} must be numeric and real, but holds {item!r}")
    return float(item)


def is_lazy(value: Any) -> bool:
    """Whether it is a Dask array, bare or labelled."""
    return hasattr(value, "__dask_graph__") and value.__dask_graph__() is not None and hasattr(value, "chunks")


def check_finite(name: str, array: NDArray[np.float64]) -> None:
    if np.count_nonzero(np.isfinite(array)) < array.size:
        position = np.argwhere(~np.isfinite(array))[0]
        raise ValueError(f"{name} must be finite, but {name}{position.tolist()} is {array[tuple(position)]}")


def _unwrapped(value: Any) -> Any:
    """The number in an array with no axes, as xarray's reductions give."""
    return np.asanyarray(value)[()] if getattr(value, "ndim", None) == 0 else value


def check_number(name: str, value: Any, *, above: float = -math.inf, below: float = math.inf) -> float:
    """A finite number strictly between the limits."""
    value = _unwrapped(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    if not above < float(value) < below:
        limits = [f"above {above:g}"] * (above > -math.inf) + [f"below {below:g}"] * (below < math.inf)
        raise ValueError(f"{name} must be {' and '.join(['finite', *limits])}, not {value}")
    return float(value)


def check_count(name: str, value: Any, *, least: int = 1, most: int = 2**62) -> int:
    """A whole number in a range. Floats such as 1e6 count."""
    value = _unwrapped(value)
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    count = operator.index(value)
    if not least <= count <= most:
        raise ValueError(
            f"{name} must be {f'at least {least}' if count < least else f'at most {most:,}'}, not {count:,}"
        )
    return count


def check_flag(name: str, value: Any, *, or_none: bool = False) -> Any:
    if value not in (True, False) and not (or_none and value is None):
        raise TypeError(f"{name} must be {'True, False or None' if or_none else 'True or False'}, not {value!r}")
    return value if value is None else bool(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value.lower() not in choices:
        raise ValueError(f"unknown {name} {value!r}: choose from {', '.join(map(repr, choices))}")
    return value.lower()
