"""A log-likelihood of a whole sample, compiled by Numba and differentiated by finite differences."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np
from numba import carray
from numpy.typing import NDArray

from ..._kernels import differences
from ..._kernels.core.jit import Pointer, kernel
from ..._kernels.core.pointers import SIGNATURE, padded, shift
from ..cache import CompiledFunction, load_pointer, rebind
from ..guards import interrupts_between_passes

IDENTITY, LOG, LOGIT = range(3)

_numbers = itertools.count()
_function: Any = None  # Each copy of _template gets its own, and its own _arguments and _header.
_arguments: Any = None
_header = 0


def _template(x: Pointer, n: int, sample: Pointer, out: Pointer) -> float:
    return -_function(*_arguments(x, n, shift(sample, _header)))


def _column(position: int) -> Callable[..., Any]:
    # A copy, because the function may write to it.
    return kernel(lambda x, n, data: carray(shift(data, position * padded(n)), n).copy())


def _parameter(first: int, columns: range, link: int, low: float, high: float) -> Callable[..., Any]:
    count, first_column = len(columns), columns.start

    def varying(x: Pointer, n: int, data: Pointer) -> NDArray[np.float64]:
        values = np.empty(n)
        for i in range(n):
            value = x[first]
            for j in range(count):
                value += x[first + 1 + j] * data[(first_column + j) * padded(n) + i]
            value = value if link == IDENTITY else np.exp(value) if link == LOG else 1.0 / (1.0 + np.exp(-value))
            values[i] = value if low <= value <= high else np.nan
        return values

    def constant(x: Pointer, n: int, data: Pointer) -> float:
        return x[first]

    return kernel(varying if count else constant)


def _append(before: Callable[..., Any], item: Callable[..., Any]) -> Callable[..., Any]:
    return kernel(lambda x, n, data: (*before(x, n, data), item(x, n, data)))


class WholeSampleLikelihood:
    """The passes of a ``CompiledLikelihood``. Each parameter comes as (first, covariate columns, link, low, high)."""

    is_sufficient = False

    def __init__(self, dispatcher: Any, observed: int, parameters: Sequence[tuple[Any, ...]]) -> None:
        slopes = sum(len(parameter[1]) for parameter in parameters)
        self._columns, self.header = observed + slopes, padded(differences.context_size(len(parameters) + slopes))
        arguments = kernel(lambda x, n, data: ())
        for item in [*map(_column, range(observed)), *itertools.starmap(_parameter, parameters)]:
            arguments = _append(arguments, item)
        names = {"_function": dispatcher, "_arguments": arguments, "_header": self.header}
        try:
            with interrupts_between_passes():
                adapter = numba.njit(SIGNATURE)(rebind(_template, f"whole_sample_{next(_numbers)}", **names))
        except numba.core.errors.NumbaError as error:
            raise TypeError(
                f"Numba cannot compile {dispatcher.__name__}; its reason is above. The data columns are arrays of "
                "floats, so an index needs int(x[i]), and the result must be one number"
            ) from error
        self.value = CompiledFunction(adapter)
        self.derivatives = load_pointer(differences.by_differences)
        self.prepare = load_pointer(differences.forget_spacing)

    def sample_size(self, n: int) -> int:
        return self.header + self._columns * padded(n)


def set_up_differences(
    context: NDArray[np.float64], function: CompiledFunction, inner: NDArray[np.float64], bounds: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Make ``context`` that of ``by_differences`` for ``function``, whose own is ``inner``. Returns the spacings."""
    size = bounds.shape[1]
    function.bind(inner, context)
    context[differences.SIZE] = size
    context[differences.BOUNDS :][: 2 * size] = bounds.ravel()
    return context[differences.BOUNDS + 2 * size :][:size]
