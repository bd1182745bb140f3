"""The user's own likelihood."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import cloudpickle
from numba.extending import is_jitted

from ..._compile.bind.freeze import jit_as_it_stands
from ..._compile.trace.formula import remembered, trace
from ..._inputs.bounds import read_bounds
from ..._kernels.likelihood.stage import MAX_COLUMNS
from ._family import SHAPE, Family, Function, Parameter


class Model:
    """A log-likelihood with named, bounded parameters, made by ``model``. Calling it calls the function."""

    def __init__(self, function: Function, bounds: dict[str, Any], whole_sample: bool) -> None:
        self.function, self.whole_sample = function, whole_sample
        self.name = getattr(function, "__name__", "model")
        self.__doc__ = function.__doc__
        arguments = inspect.signature(getattr(function, "py_func", function)).parameters.values()
        if any(argument.kind in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD) for argument in arguments):
            raise TypeError(f"{self.name} must name each of its arguments: the data columns, then the parameters")
        names = [a.name for a in arguments if a.name in bounds or (a.default is a.empty and a.kind != a.KEYWORD_ONLY)]
        for unknown in bounds.keys() - names:
            raise ValueError(f"{self.name} has no argument {unknown!r}; its arguments are {', '.join(names)}")
        self.columns = tuple(names[: len(names) - len(bounds)])
        if not bounds or not self.columns or set(self.columns) & bounds.keys():
            raise ValueError(
                f"{self.name} must take its data first and then its parameters, and model() needs bounds for every "
                "parameter, such as mean=(None, None)"
            )
        if len(self.columns) > MAX_COLUMNS:
            raise ValueError(f"{self.name} has {len(self.columns)} data columns, and the limit is {MAX_COLUMNS}")
        self._parameters = tuple(_parameter(name, bounds[name]) for name in names[len(self.columns) :])
        self.additions: dict[str, Function] = {}
        self._latest: Family | None = None

    @property
    def bounds(self) -> dict[str, tuple[float, float]]:
        return {parameter.name: (parameter.low, parameter.high) for parameter in self._parameters}

    def simulator[Addition: Function](self, function: Addition) -> Addition:
        """Register ``function(rng, size, *parameters)``, which draws one sample with a NumPy ``Generator``.

        It returns an array, or a tuple or mapping of them. Data columns that it names among its arguments, after
        the parameters, are passed to it and stay as they are; it returns the others.
        """
        return self._add("simulator", function)

    def start[Addition: Function](self, function: Addition) -> Addition:
        """Register ``function(*columns)``, which gives a mapping or sequence of starting values for one sample."""
        return self._add("start", function)

    def cdf[Addition: Function](self, function: Addition) -> Addition:
        """Register ``function(*columns, *parameters)``, the distribution function of a continuous first column."""
        return self._add("cdf", function)

    def __call__(self, *args: Any, **named: Any) -> Any:
        return self.function(*args, **named)

    def __repr__(self) -> str:
        parameters = ", ".join(f"{name} in [{low:g}, {high:g}]" for name, (low, high) in self.bounds.items())
        return f"model {self.name}({', '.join(self.columns)}) with {parameters}"

    def __reduce__(self) -> tuple[Any, ...]:
        # The decorator has taken the function's name, so pickle could not look it up.
        return _restore, (cloudpickle.dumps((self.function, self.bounds, self.whole_sample, self.additions)),)

    def _add[Addition: Function](self, role: str, function: Addition) -> Addition:
        if not callable(function):
            raise TypeError(f"the {role} must be callable, not {type(function).__name__}")
        self.additions[role] = function
        return function

    def _family(self) -> Family:
        """The model as it stands now, with the present values of the globals that it reads."""
        if self.whole_sample:
            return self._family_of(self.function if is_jitted(self.function) else jit_as_it_stands(self.function))
        function, names = getattr(self.function, "py_func", self.function), list(self.bounds)
        count = len(self.columns)

        def by_position(*arguments: Any) -> Any:
            return function(*arguments[:count], **dict(zip(names, arguments[count:], strict=True)))

        formula = remembered(function, (count, *names), lambda: trace(by_position, self.name, count, len(names)))
        return self._family_of(formula)

    def _family_of(self, log_density: Function) -> Family:
        family = self._latest
        if family is None or family.log_density != log_density:
            family = self._latest = Family(
                self.name, self._parameters, log_density, self.columns, whole_sample=self.whole_sample, model=self
            )
        return family


def _restore(pickled: bytes) -> Model:
    *arguments, additions = cloudpickle.loads(pickled)
    restored = Model(*arguments)
    restored.additions = additions
    return restored


def _parameter(name: str, bounds: Any) -> Parameter:
    try:
        (low,), (high,) = read_bounds([(None, None) if bounds is None else bounds], 1)
    except TypeError, ValueError:
        low = high = math.nan
    if not low < high:
        raise ValueError(f"the bounds of {name} must be a (low, high) pair with low below high, not {bounds!r}")
    return Parameter(name, SHAPE, float(low), float(high) if high < 1e30 else math.inf)


def model(*, whole_sample: bool = False, **bounds: Any) -> Callable[[Function], Model]:
    """Turn ``function(*columns, *parameters)`` into a model for ``fit`` and ``fit_many``.

    The function gives the log-density of one observation, in NumPy and ``scipy.special`` operations. Each keyword
    is a parameter with its ``(low, high)`` bounds, where ``None`` is an open side.

    With ``whole_sample``, it takes the columns as arrays, gives the log-likelihood of them all, and is compiled
    by Numba. That suits observations that depend on each other.
    """
    return lambda function: Model(function, bounds, bool(whole_sample))
