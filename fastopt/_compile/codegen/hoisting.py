"""Turn one observation's terms into sums over a sample that leave as little as possible in the loop.

What depends on parameters alone is computed once a pass. What depends on data alone is computed once a
sample: as a stored column if the loop needs it, or as a sufficient statistic if only its sum is needed.
Products are never expanded, since the raw sums that this gives can cancel.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ..._kernels.core.pointers import padded
from ..trace.graph import DATA, PARAMETERS, Node, Operand, ancestors, split_factor

_MIXED = PARAMETERS | DATA
_WORTH_STORING = {"log", "log1p", "exp", "expm1", "sqrt", "divide", "library", "fraction"}


def sample_sum(term: Node, times: Operand = 1.0, centred: bool = False) -> Node:
    """The sum of ``term`` over the sample, with parameter-only factors taken outside. ``times`` is data alone."""
    graph = term.graph
    weights: dict[int, tuple[Node, Node]] = {}
    pending = [(graph.lift(1.0), term)]
    while pending:
        weight, node = pending.pop()
        factor, node = split_factor(node)
        weight *= factor
        kinds = sorted(arg.depends for arg in node.args)
        # A difference such as x - loc stays whole, unless the data is centred: the sum of x and n * loc would cancel.
        if node.depends == _MIXED and node.op in ("add", "subtract") and (centred or kinds != [PARAMETERS, DATA]):
            pending += [(weight, node.args[0]), (weight if node.op == "add" else -weight, node.args[1])]
        else:
            previous = weights[node.index][0] if node.index in weights else 0.0
            weights[node.index] = weight + previous, node
    total = graph.lift(0.0)
    for weight, node in weights.values():
        if (node * times).depends & DATA:
            total += weight * graph.node("sum", node * times, depends=PARAMETERS)
        else:
            total += weight * graph.node("count", depends=PARAMETERS)
    return total


@dataclass(frozen=True)
class Layout:
    """A sample in memory: the statistics, then ``raw`` columns of data, then the stored columns."""

    raw: int
    stored: Sequence[Node]
    statistics: Sequence[Node]

    @property
    def columns(self) -> int:
        return self.raw + len(self.stored)

    @property
    def header(self) -> int:
        """The doubles before the first column."""
        return padded(len(self.statistics))


def plan_layout(results: Sequence[Node], raw_columns: int) -> Layout:
    """Find the data-only work behind ``results``."""
    stored: dict[int, Node] = {}
    statistics = []
    for node in ancestors(results, lambda node: () if node.depends == DATA else node.args):
        if node.op == "sum" and node.args[0].depends == DATA:
            statistics.append(node)
        elif node.depends == _MIXED:
            for arg in node.args:
                if arg.depends == DATA and any(step.op in _WORTH_STORING for step in ancestors([arg])):
                    stored[arg.index] = arg
    return Layout(raw_columns, list(stored.values()), statistics)
