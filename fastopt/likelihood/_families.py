"""The built-in families. Each density is written once, and the model compiler does the rest."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._compile.cache import CompiledFunction, load_pointer
from .._compile.likelihood import CompiledLikelihood, compile_transform
from .._compile.stable import expm1_ratio, log1p_ratio
from .._kernels import extreme_starts

_LOWER_BOUNDS = {"loc": -np.inf, "scale": 0.0, "shape": -1.0}


@dataclass(frozen=True)
class Family:
    """``upper_quantile(p, *parameters)`` is the value exceeded with probability p.

    ``helpers`` are the start, widen and edge functions that ``_kernels.maximum_likelihood`` calls.
    """

    name: str
    parameters: tuple[str, ...]
    log_density: Callable[..., Any]
    upper_quantile: Callable[..., Any]
    helpers: tuple[Callable[..., float], ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return _named, (self.name,)  # Compiled addresses mean nothing in another process.

    @cached_property
    def bounds(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        return np.array([_LOWER_BOUNDS[name] for name in self.parameters]), np.full(len(self.parameters), np.inf)

    @cached_property
    def shifts(self) -> NDArray[np.float64]:
        """1 for a parameter that moves with the data's origin."""
        return np.array([name == "loc" for name in self.parameters], dtype=float)

    @cached_property
    def powers(self) -> NDArray[np.float64]:
        """1 for a parameter that has the data's unit."""
        return np.array([name != "shape" for name in self.parameters], dtype=float)

    @cached_property
    def likelihood(self) -> CompiledLikelihood:
        return CompiledLikelihood(self.log_density, len(self.parameters))

    @cached_property
    def functions(self) -> NDArray[np.float64]:
        passes = self.likelihood.derivatives, self.likelihood.value, self.likelihood.prepare
        return np.array([function.handle for function in (*passes, *map(load_pointer, self.helpers))])

    @cached_property
    def simulator(self) -> CompiledFunction:
        """Turns uniform numbers into a sample."""
        return compile_transform(self.upper_quantile, len(self.parameters))


def _gev_log_density(x: Any, loc: Any, scale: Any, shape: Any) -> Any:
    reduced = log1p_ratio(shape, (x - loc) / scale)
    return -np.log(scale) - (1 + shape) * reduced - np.exp(-reduced)


def _gev_upper_quantile(p: Any, loc: Any, scale: Any, shape: Any) -> Any:
    return loc + scale * expm1_ratio(shape, -np.log(-np.log1p(-p)))


def _gpd_log_density(x: Any, scale: Any, shape: Any) -> Any:
    return -np.log(scale) - (1 + shape) * log1p_ratio(shape, x / scale)


def _gpd_upper_quantile(p: Any, scale: Any, shape: Any) -> Any:
    return scale * expm1_ratio(shape, -np.log(p))


GEV = Family(
    "gev",
    ("loc", "scale", "shape"),
    _gev_log_density,
    _gev_upper_quantile,
    (extreme_starts.gev_start, extreme_starts.gev_widen, extreme_starts.gev_edge),
)
GPD = Family(
    "gpd",
    ("scale", "shape"),
    _gpd_log_density,
    _gpd_upper_quantile,
    (extreme_starts.gpd_start, extreme_starts.gpd_widen, extreme_starts.gpd_edge),
)
FAMILIES = {family.name: family for family in (GEV, GPD)}


def _named(name: str) -> Family:
    return FAMILIES[name]
