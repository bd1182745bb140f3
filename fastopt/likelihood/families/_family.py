"""What a fit needs to know about a distribution, built in or the user's."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._kernels.likelihood.samples import AS_GIVEN

# How a parameter follows the data's origin and unit.
LOCATION, SCALE, LOG_SCALE, SHAPE = "location", "scale", "log scale", "shape"

Function = Callable[..., Any]


@dataclass(frozen=True)
class Parameter:
    name: str
    role: str = SHAPE
    low: float = -math.inf
    high: float = math.inf


@dataclass(frozen=True)
class Support:
    """``holds(*columns)`` serves both NumPy and the tracer."""

    description: str = "finite"
    holds: Function = lambda x, *others: abs(x) < math.inf
    low: float = -math.inf
    high: float = math.inf
    discrete: bool = False


@dataclass(frozen=True)
class Unimodal:
    """When a family's likelihood is proved to have one maximum, so that one descent is a whole search.

    It is for exact data. It still is when one parameter has covariates through a link that ``regressions`` pairs with
    its name, and with any ``censoring`` if that is true.
    """

    regressions: tuple[tuple[str, str], ...] = ()
    censoring: bool = False


@dataclass(frozen=True, eq=False)
class Family:
    """Functions take the data columns, or a probability, and then the parameters."""

    name: str
    parameters: tuple[Parameter, ...]
    log_density: Function
    columns: tuple[str, ...] = ("data",)
    support: Support = field(default_factory=Support)
    frame: int = AS_GIVEN
    unimodal: Unimodal | None = None
    # A start from the standardised columns and a function that averages over the sample.
    start: Function | None = None
    log_tails: Function | None = None  # Lower, then upper.
    upper_quantile: Function | None = None  # The value exceeded with a given probability, if it can be traced.
    draw: Function | None = None  # (generator, size, *other columns, *parameters), if that beats the quantile.
    in_scipy: Function | None = None  # The name of the distribution in scipy.stats, and its arguments.
    # The density with its sums of data set apart, which is accurate only for standardised data.
    expanded: Function | None = None
    # A form whose estimates are uncorrelated, with the maps from its parameters and back.
    orthogonal: tuple[Family, Function, Function] | None = None
    closed_form: Function | None = None  # A kernel, for a likelihood with kinks.
    extreme_helpers: tuple[Function, ...] = ()  # The start, widen and edge kernels.
    rate_above: Function | None = None  # Of a point process, in which ``log_density`` is the intensity's logarithm.
    whole_sample: bool = False
    model: Any = None  # The user's, for its simulator and other late additions.

    def __reduce_ex__(self, protocol: Any) -> Any:
        return (
            (_built_in_family, (self.name,)) if self.model is None else (_user_family, (self.model, self.log_density))
        )

    def in_distribution(self, method: str, argument: Any, values: Any) -> NDArray[np.float64]:
        """A method of the scipy.stats distribution. ``values`` are the other columns, then the parameters."""
        distribution, arguments = self.scipy_form(values)
        with np.errstate(all="ignore"):
            return getattr(distribution, method)(argument, *arguments)

    def scipy_form(self, values: Any) -> tuple[Any, tuple[Any, ...]]:
        if self.in_scipy is None:
            raise ValueError(f"only built-in families have quantiles and a form in SciPy, and {self.name} is not one")
        from scipy import stats

        name, *arguments = self.in_scipy(*values)
        return getattr(stats, name), tuple(arguments)

    def exceeded(self, probability: Any, values: Any) -> Any:
        """The upper quantile of arrays."""
        if self.upper_quantile is None:
            return self.in_distribution("isf", probability, values)
        with np.errstate(over="ignore"):
            return self.upper_quantile(probability, *values)


# The built-in families by name, which ``_families`` fills in. A pickle holds only the name.
FAMILIES: dict[str, Family] = {}


def _built_in_family(name: str) -> Family:
    return FAMILIES[name]


def _user_family(model: Any, log_density: Function) -> Family:
    return model._family_of(log_density)
