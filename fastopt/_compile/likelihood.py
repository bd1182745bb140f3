"""Compile a log-density, written for one observation, into the passes that a fit needs."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from .._kernels.pointers import padded
from .cache import CompiledFunction
from .derivatives import gradient_and_hessian
from .emit import Program, compile_program
from .graph import Graph
from .hoisting import Layout, plan_layout, sample_sum


class CompiledLikelihood:
    """The negative log-likelihood of ``log_density(*columns, *parameters)``. Each pass compiles on first use."""

    def __init__(self, log_density: Callable[..., Any], n_parameters: int, n_columns: int = 1) -> None:
        graph = Graph()
        parameters = [graph.parameter(i) for i in range(n_parameters)]
        term = -graph.lift(log_density(*map(graph.column, range(n_columns)), *parameters))
        gradient, hessian = gradient_and_hessian(term, parameters)
        self._value = sample_sum(term)
        self._derivatives = [sample_sum(entry) for row in (gradient, *hessian) for entry in row]
        self.layout = plan_layout([self._value, *self._derivatives], n_columns)

    def sample_size(self, n: int) -> int:
        """The doubles that a sample of ``n`` observations takes."""
        return self.layout.columns * padded(n) + len(self.layout.statistics)

    @cached_property
    def prepare(self) -> CompiledFunction:
        """Does the data-only work, once the raw columns are filled."""
        return compile_program(Program(self.layout, self._value.graph.lift(0.0), prepares=True))

    @cached_property
    def value(self) -> CompiledFunction:
        return compile_program(Program(self.layout, self._value))

    @cached_property
    def derivatives(self) -> CompiledFunction:
        """Returns the value, and writes the gradient followed by the Hessian."""
        return compile_program(Program(self.layout, self._value, self._derivatives))


def compile_transform(function: Callable[..., Any], n_parameters: int) -> CompiledFunction:
    """A pass that replaces each x in a sample's first column by ``function(x, *parameters)``."""
    graph = Graph()
    result = graph.lift(function(graph.column(0), *map(graph.parameter, range(n_parameters))))
    return compile_program(Program(Layout(1, (), ()), graph.lift(0.0), columns=[result]))
