"""Tell a batch of problems in one unknown from one problem whose arguments are arrays of data."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import as_floats, has_masks, refuse_categories
from .._compile.bind.objective import as_arguments
from .._inputs.labels import align_together, is_labelled

MAX_TASKS = 10**9


def trial(fun: Any, *arguments: Any) -> Any:
    """What ``fun`` gives, or None if it cannot take these arguments. A fault of its own shows in the search."""
    try:
        with np.errstate(all="ignore"):
            return np.asarray(getattr(fun, "py_func", fun)(*arguments))
    except Exception:
        return None


def _is_array(value: Any) -> bool:
    return isinstance(value, list) or (hasattr(value, "__array__") and np.ndim(value) > 0)


def as_numbers(name: str, value: Any) -> NDArray[Any]:
    """Doubles, or complex numbers if it has any."""
    return np.asarray(value, complex) if not has_masks(value) and np.iscomplexobj(value) else as_floats(name, value)


def _as_array(name: str, arg: Any) -> NDArray[Any]:
    """In its own type, which a mask turns into doubles."""
    return as_floats(name, arg) if has_masks(arg) else np.asarray(arg)


class Batch:
    """The ``shape`` of the tasks, and ``args``, in which arrays have an entry for each task if it is ``batched``.

    ``given`` has the named arrays that place each task, and ``point`` is a number that ``fun`` accepts.
    Labelled arrays among them and a batch's ``args`` are matched by label.
    """

    def __init__(self, fun: Callable[..., Any], given: dict[str, Any], args: Any, point: Any) -> None:
        self.args = as_arguments(args)
        arrays = {i: _as_array(f"args[{i}]", arg) for i, arg in enumerate(self.args) if _is_array(arg)}
        self.batched = bool(arrays) and self._has_entries(fun, arrays, point)
        labelled = {f"args[{i}]": self.args[i] for i in arrays if self.batched and is_labelled(self.args[i])}
        matched = align_together(given | labelled)
        self.given = {name: as_numbers(name, matched[name]) for name in given}
        for i in arrays if self.batched else ():
            refuse_categories(name := f"args[{i}]", self.args[i])
            arrays[i] = np.asarray(matched[name]) if name in matched else arrays[i]
        shapes = {name: array.shape for name, array in self.given.items() if array.ndim}
        shapes.update({f"args[{i}]": array.shape for i, array in arrays.items() if self.batched})
        try:
            self.shape: tuple[int, ...] = np.broadcast_shapes(*shapes.values()) if shapes else ()
        except ValueError:
            listed = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
            raise ValueError(f"these shapes do not broadcast into one batch: {listed}") from None
        self.count = math.prod(self.shape)
        if not 0 < self.count <= MAX_TASKS:
            raise ValueError(f"the batch has {self.count:,} tasks, and must have from 1 to {MAX_TASKS:,}")
        if self.batched:
            self.args = tuple(self._entries(i, arrays.get(i, arg)) for i, arg in enumerate(self.args))

    def flat(self, array: NDArray[Any]) -> NDArray[Any]:
        """With an entry for each task."""
        return (array if array.shape == self.shape else np.broadcast_to(array, self.shape)).ravel()

    def _entries(self, position: int, arg: Any) -> Any:
        if not isinstance(arg, np.ndarray):
            return arg
        exact = arg.dtype.kind in "ic" and not np.ma.isMaskedArray(arg)
        array = arg if exact else as_floats(f"args[{position}]", arg)
        return self.flat(array) if array.ndim else array[()]

    def _has_entries(self, fun: Any, arrays: dict[int, NDArray[Any]], point: Any) -> bool:
        """Data that is summed or indexed gives one number, or fails, when it is cut to a few entries."""
        if not all(array.size for array in arrays.values()):
            return True

        def with_arrays_as(cut: Callable[[Any], Any]) -> NDArray[Any] | None:
            return trial(fun, point, *(cut(arrays[i]) if i in arrays else arg for i, arg in enumerate(self.args)))

        if with_arrays_as(lambda array: np.asarray(array).flat[0]) is None:
            return False
        several = with_arrays_as(lambda array: np.resize(array.flat[:3], 3))
        return several is None or several.size == 3
