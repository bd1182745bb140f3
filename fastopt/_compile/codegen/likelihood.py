"""Compile a log-density, written for one observation, into the passes that a fit needs."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from ..._kernels.core.pointers import padded
from ..cache import CompiledFunction
from ..trace.derivatives import gradient_and_hessian, times
from ..trace.graph import DATA, PARAMETERS, Graph, Node, Operand, ancestors
from .emit import Program, compile_program
from .hoisting import Layout, plan_layout, sample_sum


class Term(NamedTuple):
    """One observation's part in a likelihood.

    The log-density depends on parameter j through ``inputs[j]`` alone, at the rate ``rates[j]``. ``tally`` is
    summed by the preparing pass, and ``start`` holds formulas in sample sums that it writes out.
    """

    log_density: Node
    inputs: Sequence[Node]
    rates: Sequence[Operand]
    weight: Operand = 1.0
    tally: Operand = 1.0
    start: Sequence[Node] = ()
    centred: bool = False


class CompiledLikelihood:
    """The negative log-likelihood of a sample with ``n_columns``. Each pass compiles on first use."""

    def __init__(self, term: Term, n_columns: int) -> None:
        graph, cost = term.log_density.graph, -term.log_density
        distinct = list({node.index: node for node in term.inputs}.values())
        slopes, curvatures = gradient_and_hessian(cost, distinct)
        place = {node.index: i for i, node in enumerate(distinct)}
        links = [(place[node.index], graph.lift(rate)) for node, rate in zip(term.inputs, term.rates, strict=True)]
        entries = [(slopes[i], rate) for i, rate in links]
        entries += [(curvatures[i][j], times(rate, other)) for i, rate in links for j, other in links]
        self._value = sample_sum(cost, term.weight, term.centred)
        self._derivatives = [sample_sum(entry, rate * term.weight, term.centred) for entry, rate in entries]
        self.layout = plan_layout([self._value, *self._derivatives], n_columns)
        self._prepare = Program(self.layout, sample_sum(graph.lift(term.tally), term.weight), term.start, prepares=True)

    def sample_size(self, n: int) -> int:
        """The doubles that a sample of ``n`` observations takes."""
        return self.header + self.layout.columns * padded(n)

    @cached_property
    def header(self) -> int:
        return self.layout.header

    @cached_property
    def is_sufficient(self) -> bool:
        """Whether the statistics are all that a pass reads."""
        statistics = {node.index for node in self.layout.statistics}
        read = ancestors([self._value, *self._derivatives], lambda node: () if node.index in statistics else node.args)
        return not any(node.depends & DATA for node in read)

    @cached_property
    def prepare(self) -> CompiledFunction:
        """Does the data-only work, once the raw columns are filled."""
        return compile_program(self._prepare)

    @cached_property
    def value(self) -> CompiledFunction:
        return compile_program(Program(self.layout, self._value))

    @cached_property
    def derivatives(self) -> CompiledFunction:
        """Returns the value, and writes the gradient followed by the Hessian."""
        return compile_program(Program(self.layout, self._value, self._derivatives))


def compile_transform(function: Callable[..., Any], n_parameters: int, n_columns: int = 1) -> CompiledFunction:
    """A pass over bare columns that replaces the first by ``function(*columns, *parameters)``."""
    graph = Graph()
    result = function(*map(graph.column, range(n_columns)), *map(graph.parameter, range(n_parameters)))
    return compile_program(Program(Layout(n_columns, (), ()), graph.lift(0.0), columns=[graph.lift(result)]))


def compile_function(function: Callable[..., Any], n_parameters: int, n_constants: int) -> CompiledFunction:
    """``function(*parameters, *constants)`` with its gradient and Hessian. The context holds the constants."""
    graph = Graph()
    parameters = [graph.parameter(i) for i in range(n_parameters)]
    constants = [graph.node("context", detail=i, depends=PARAMETERS) for i in range(n_constants)]
    value = graph.lift(function(*parameters, *constants))
    gradient, hessian = gradient_and_hessian(value, parameters)
    return compile_program(Program(Layout(0, (), constants), value, [x for row in (gradient, *hessian) for x in row]))
