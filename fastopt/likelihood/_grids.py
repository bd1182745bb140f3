"""Many samples as users hold them: along one axis of an array, in a labelled array, or in a ragged list."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import NDArray

from .._checks import as_floats, is_lazy
from ._sample import Floats

MAX_VALUES, MAX_LAZY_VALUES = 10**10, 10**14

Reader = Callable[[Any], Floats]  # From a slice or an array of samples to their values, end to end.


def _is_ragged(value: Any) -> bool:
    if not (isinstance(value, list | tuple) or (getattr(value, "dtype", None) == np.dtype(object) and value.ndim == 1)):
        return False
    rows = list(value)
    if not rows or not all(hasattr(row, "__len__") for row in rows):
        return False
    # NumPy would drop the masks of a list of masked arrays.
    return len(set(map(len, rows))) > 1 or not isinstance(value, list | tuple) or any(map(np.ma.isMaskedArray, rows))


class Grid:
    """``shape`` is that of the results, and ``sizes`` has the length of each sample."""

    def __init__(self, name: str, data: Any, axis: Any) -> None:
        self.name, self.template, self.ragged = name, None, _is_ragged(data)
        if self.ragged:
            self.shape, self.sizes = (len(data),), np.array([len(row) for row in data])
            return
        if hasattr(data, "dims"):
            if isinstance(axis, str) and axis not in data.dims:
                raise ValueError(f"{name} has no dimension {axis!r}; it has {', '.join(map(str, data.dims))}")
            axis = data.dims.index(axis) if isinstance(axis, str) else axis
        if getattr(data, "size", 0) > (limit := MAX_LAZY_VALUES if is_lazy(data) else MAX_VALUES):
            raise ValueError(f"{name} has {data.size:,} values, and the limit is {limit:,}")
        self.full = tuple(data.shape) if hasattr(data, "shape") else as_floats(name, data).shape
        if not isinstance(axis, int | np.integer):
            raise TypeError(f"axis must be a whole number, or the name of a dimension of a DataArray, not {axis!r}")
        self.axis = normalize_axis_index(int(axis), len(self.full), "axis")
        if not math.prod(self.full):
            raise ValueError(f"{name} is empty")
        self.shape = self.full[: self.axis] + self.full[self.axis + 1 :]
        self.sizes = np.broadcast_to(self.full[self.axis], math.prod(self.shape))
        if hasattr(data, "dims"):
            self.labelled, self.template = data, data.isel({data.dims[self.axis]: 0}, drop=True)

    def offsets(self, chosen: Any) -> NDArray[np.int64]:
        sizes = self.sizes[chosen]
        return np.concatenate([[0], sizes.cumsum()]) if self.ragged else np.arange(len(sizes) + 1) * sizes[0]

    def reader(self, name: str, value: Any) -> Reader:
        """For a number, a 1-D array that all samples share, or an array like the data."""
        if self.ragged:
            return self._ragged_reader(name, value)
        array = as_floats(name, self.shaped(name, value))
        array = array if array.shape == self.full else np.broadcast_to(array, self.full)
        rows = array.transpose(*range(self.axis), *range(self.axis + 1, array.ndim), self.axis).reshape(
            len(self.sizes), -1
        )
        return lambda chosen: rows[chosen].ravel()

    def shaped(self, name: str, value: Any) -> Any:
        """As a number, or with the axes of the data, along some of which it may not vary. A lazy value stays so."""
        array = self._aligned(name, value, self.template is not None and self.labelled)
        if array.ndim == 1 and len(array) == self.full[self.axis]:
            array = array.reshape(-1, *[1] * (len(self.full) - 1 - self.axis))
        elif array.ndim and (
            array.ndim != len(self.full) or any(a not in (1, b) for a, b in zip(array.shape, self.full, strict=True))
        ):
            raise ValueError(
                f"{name} has shape {array.shape}, but needs {self.full[self.axis]:,} values that all samples share, "
                f"or the shape of {self.name}, {self.full}"
            )
        return array

    def per_sample(self, name: str, value: Any) -> Any:
        """With the shape of the results."""
        array = self._aligned(name, value, self.template is not None and self.template)
        if array.ndim and array.shape != self.shape and not (self.template is not None and hasattr(value, "dims")):
            raise ValueError(
                f"{name} must be one number, or have the shape {self.shape} of the results, not {array.shape}"
            )
        return np.broadcast_to(array, self.shape)

    def label(self, values: Any, name: str) -> Any:
        values = values.reshape(self.shape)
        if self.template is None:
            return values
        return type(self.template)(values, coords=self.template.coords, dims=self.template.dims, name=name)

    def _aligned(self, name: str, value: Any, like: Any) -> Any:
        """An array whose axes are in the order of those that ``like`` has, if both are labelled."""
        if like is not False and hasattr(value, "dims") and value is not like:
            import xarray

            try:
                value = xarray.align(like, value, join="exact", copy=False)[1].variable.set_dims(like.dims)
            except ValueError as error:
                raise ValueError(f"{name} does not have the dimensions and coordinates of {self.name}") from error
        return (value.data if hasattr(value, "dims") else value) if is_lazy(value) else as_floats(name, value)

    def _ragged_reader(self, name: str, value: Any) -> Reader:
        if not hasattr(value, "__len__"):
            rows = [np.full(size, as_floats(name, value)) for size in self.sizes]
        else:
            rows = [as_floats(name, row) for row in value]
        if [row.shape for row in rows] != [(size,) for size in self.sizes]:
            raise ValueError(f"{name} must hold a 1-D array for each sample, as long as that in {self.name}")
        return lambda chosen: np.concatenate(rows[chosen] if isinstance(chosen, slice) else [rows[i] for i in chosen])
