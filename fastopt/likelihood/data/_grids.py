"""Many samples as users hold them: along one axis of an array, in a labelled array, or in a ragged list."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import NDArray

from ..._checks import as_floats, is_lazy
from ..._inputs.labels import Rows, align, align_like, includes, is_pandas, is_xarray, labels_of, observation_axis
from ._inputs import Inputs
from ._sample import Floats, with_open_ends

MAX_VALUES, MAX_LAZY_VALUES = 10**10, 10**14

Reader = Callable[[slice], Floats]  # From a slice of the samples to their values, end to end.


def _holds_rows(value: Any) -> bool:
    """Whether it is a list of arrays, or an array or a series of them."""
    if not (isinstance(value, list | tuple) or (getattr(value, "dtype", None) == np.dtype(object) and value.ndim == 1)):
        return False
    return len(value) > 0 and all(map(np.iterable, _rows_of(value)))


def _rows_of(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else np.asanyarray(value)


def _is_ragged(value: Any) -> bool:
    return _holds_rows(value) and (not isinstance(value, list | tuple) or len(set(map(len, value))) > 1)


def _read_axis(name: str, data: Any, axis: int | str | None) -> int:
    if axis is None:
        found = observation_axis(name, data)
        return -1 if found is None else found
    if isinstance(axis, str) and is_xarray(data):
        if axis not in data.dims:
            raise ValueError(f"{name} has no dimension {axis!r}; it has {', '.join(map(str, data.dims))}")
        return data.dims.index(axis)
    if not isinstance(axis, int | np.integer):
        raise TypeError(f"axis must be a whole number, or the name of a dimension of a DataArray, not {axis!r}")
    return int(axis)


class Grid:
    """The layout and labels of the data, to which every other argument is matched.

    ``shape`` is that of the results, and ``sizes`` has the length of each sample. The results of a ``DataArray`` are
    labelled like ``template``. For pandas data, ``index`` has the label of each sample.
    """

    def __init__(self, name: str, data: Any, axis: int | str | None) -> None:
        self.name, self.data, self.ragged = name, data, _is_ragged(data)
        self.template = self.index = None
        self._has_labelled_rows = _holds_rows(data) and any(labels_of(row) is not None for row in _rows_of(data))
        if self.ragged:
            self.shape, self.sizes = (len(data),), np.array([len(row) for row in _rows_of(data)])
            self.index = labels_of(data)
            return
        if getattr(data, "size", 0) > (limit := MAX_LAZY_VALUES if is_lazy(data) else MAX_VALUES):
            raise ValueError(f"{name} has {data.size:,} values, and the limit is {limit:,}")
        self._array = data if hasattr(data, "shape") else as_floats(name, data)
        self.full = tuple(self._array.shape)
        self.axis = normalize_axis_index(_read_axis(name, data, axis), len(self.full), "axis")
        if not math.prod(self.full):
            raise ValueError(f"{name} is empty")
        self.shape = self.full[: self.axis] + self.full[self.axis + 1 :]
        self.sizes = np.broadcast_to(self.full[self.axis], math.prod(self.shape))
        self._rows = Rows(name, labels_of(data, self.axis))
        if is_xarray(data):
            self.template = data.isel({data.dims[self.axis]: 0}, drop=True)
        elif is_pandas(data) and data.ndim == 2:
            self.index = labels_of(data, 1 - self.axis)

    def offsets(self, chosen: slice) -> NDArray[np.int64]:
        sizes = self.sizes[chosen]
        return np.concatenate([[0], sizes.cumsum()]) if self.ragged else np.arange(len(sizes) + 1) * sizes[0]

    def readers(self, inputs: Inputs) -> list[dict[str, Reader]]:
        """A reader for each of the inputs, in their groups."""
        observed, extras, covariates = ({name: self.reader(name, v) for name, v in group.items()} for group in inputs)
        if "interval_end" in extras:
            read_lower_ends = observed[self.name]

            def read_data(chosen: slice) -> Floats:
                others = {name: read(chosen) for name, read in extras.items()}
                return with_open_ends(read_lower_ends(chosen), others, self.offsets(chosen), strict=False)

            observed[self.name] = read_data
        return [observed, extras, covariates]

    def reader(self, name: str, value: Any) -> Reader:
        """For a number, a 1-D array that all samples share, or an array like the data."""
        if self.ragged:
            return self._ragged_reader(name, value)
        array = as_floats(name, self.shaped(name, value))
        array = array if array.shape == self.full else np.broadcast_to(array, self.full)
        rows = np.moveaxis(array, self.axis, -1).reshape(len(self.sizes), -1)
        return lambda chosen: rows[chosen].ravel()

    def shaped(self, name: str, value: Any) -> Any:
        """As a number, or with the axes of the data, along some of which it may not vary. A lazy value stays so."""
        array = _unlabelled(name, self._array if value is self.data else self._aligned(name, value))
        if array.ndim == 1 and len(array) == self.full[self.axis]:
            array = array.reshape([-1 if axis == self.axis else 1 for axis in range(len(self.full))])
        elif array.ndim and (
            array.ndim != len(self.full) or any(a not in (1, b) for a, b in zip(array.shape, self.full, strict=True))
        ):
            raise ValueError(
                f"{name} has shape {array.shape}, but needs {self.full[self.axis]:,} values that all samples share, "
                f"or the shape of {self.name}, {self.full}"
            )
        return array

    def shared(self, name: str, value: Any) -> Floats | None:
        """The value for each observation if it is given once for all samples, and otherwise None."""
        if self.ragged or value is self.data:
            return None
        array = self.shaped(name, value)
        is_shared = array.ndim and array.size == array.shape[self.axis] == self.full[self.axis]
        return as_floats(name, array).ravel() if is_shared else None

    def is_per_observation(self, value: Any) -> bool:
        """Of an argument that may instead be one number, or one for each sample."""
        if is_xarray(value) and self.template is not None:
            return self.data.dims[self.axis] in value.dims
        if _holds_rows(value) and self.ragged:
            return True
        if np.ndim(value) == 1 and (own := labels_of(value)) is not None:
            rows = labels_of(_rows_of(self.data)[0]) if self.ragged or self._has_labelled_rows else self._rows.labels
            samples = self.index if self.template is None else labels_of(self.template)
            if includes(own, rows) != includes(own, samples):
                return includes(own, rows)
        return np.shape(value) not in ((), self.shape)

    def per_sample(self, name: str, value: Any) -> Any:
        """With the shape of the results."""
        is_by_dimension = self.template is not None and is_xarray(value)
        if is_by_dimension and self.is_per_observation(value):
            raise ValueError(
                f"{name} must be one number for each sample, but varies along {self.data.dims[self.axis]!r}"
            )
        if self.template is not None:
            value = align_like(name, value, self.name, self.template)
        array = _unlabelled(name, align(name, value, f"the samples of {self.name}", self.index))
        if array.ndim and array.shape != self.shape and not is_by_dimension:
            raise ValueError(
                f"{name} must be one number, or have the shape {self.shape} of the results, not {array.shape}"
            )
        return np.broadcast_to(array, self.shape)

    def label(self, values: Any, name: str) -> Any:
        values = values.reshape(self.shape)
        if self.template is None:
            return values
        return type(self.template)(values, coords=self.template.coords, dims=self.template.dims, name=name)

    def _aligned(self, name: str, value: Any) -> Any:
        """With its labels, if it has any, in the order of those of the data."""
        if self._has_labelled_rows:
            return self._aligned_by_row(name, value)
        if getattr(value, "ndim", None) == 1 and not (is_xarray(value) and self.template is not None):
            return self._rows.align(name, value)
        return align_like(name, value, self.name, self.data, self.axis)

    def _aligned_by_row(self, name: str, value: Any) -> Any:
        """For data that are a list of labelled samples. One labelled array is matched to each of them."""
        rows = _rows_of(self.data)
        if _holds_rows(value):
            parts = _rows_of(value)
        else:
            parts = [value] * len(rows) if labels_of(value) is not None and value.ndim == 1 else []
        if len(parts) != len(rows):
            return value
        return [
            align_like(name, part, f"{self.name}[{i}]", row, -1)
            for i, (part, row) in enumerate(zip(parts, rows, strict=True))
        ]

    def _ragged_reader(self, name: str, value: Any) -> Reader:
        if not np.iterable(value):
            rows = [np.full(size, as_floats(name, value)) for size in self.sizes]
        else:
            if _holds_rows(value):
                value = align(name, value, f"the samples of {self.name}", self.index)
            value = self._aligned_by_row(name, value) if self._has_labelled_rows else value
            rows = [as_floats(name, row) for row in _rows_of(value)]
        if [row.shape for row in rows] != [(size,) for size in self.sizes]:
            raise ValueError(f"{name} must hold a 1-D array for each sample, as long as that in {self.name}")
        return lambda chosen: np.concatenate(rows[chosen])


def _unlabelled(name: str, value: Any) -> Any:
    """An array of doubles, or a Dask array."""
    return (value.data if is_xarray(value) else value) if is_lazy(value) else as_floats(name, value)
