"""Turn one observation's terms into sums over a sample that leave as little as possible in the loop.

What depends on parameters alone is computed once a pass. What depends on data alone is computed once a
sample: as a stored column if the loop needs it, or as a sufficient statistic if only its sum is needed.
Products are never expanded, since the raw sums that this gives can cancel.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from .graph import DATA, PARAMETERS, Node, ancestors

_MIXED = PARAMETERS | DATA
_WORTH_STORING = {"log", "log1p", "exp", "expm1", "sqrt", "divide"}


def sample_sum(term: Node) -> Node:
    """The sum of ``term`` over the sample, with parameter-only factors taken outside."""
    graph = term.graph
    weights: dict[int, tuple[Node, Node]] = {}
    pending = [(graph.lift(1.0), term)]
    while pending:
        weight, node = pending.pop()
        kinds = [arg.depends for arg in node.args]
        # A difference such as x - loc stays whole: the sum of x and n * loc would cancel.
        if node.depends == _MIXED and node.op in ("add", "subtract") and sorted(kinds) != [PARAMETERS, DATA]:
            pending += [(weight, node.args[0]), (weight if node.op == "add" else -weight, node.args[1])]
        elif node.op == "negative":
            pending.append((-weight, node.args[0]))
        elif node.depends & DATA and node.op == "multiply" and not kinds[0] & kinds[1] & DATA:
            outer, inner = sorted(node.args, key=lambda arg: arg.depends & DATA)
            pending.append((weight * outer, inner))
        else:
            previous = weights[node.index][0] if node.index in weights else 0.0
            weights[node.index] = weight + previous, node
    total = graph.lift(0.0)
    for weight, node in weights.values():
        if node.depends & DATA:
            total += weight * graph.node("sum", node, depends=PARAMETERS)
        else:
            total += weight * node * graph.node("count", depends=PARAMETERS)
    return total


@dataclass(frozen=True)
class Layout:
    """A sample in memory: ``raw`` columns of data, then the stored columns, then the statistics."""

    raw: int
    stored: Sequence[Node]
    statistics: Sequence[Node]

    @property
    def columns(self) -> int:
        return self.raw + len(self.stored)


def plan_layout(results: Sequence[Node], raw_columns: int) -> Layout:
    """Find the data-only work behind ``results``."""
    stored: dict[int, Node] = {}
    statistics = []
    for node in ancestors(results):
        if node.op == "sum" and node.args[0].depends == DATA:
            statistics.append(node)
        elif node.depends == _MIXED:
            for arg in node.args:
                if arg.depends == DATA and any(step.op in _WORTH_STORING for step in ancestors([arg])):
                    stored[arg.index] = arg
    return Layout(raw_columns, list(stored.values()), statistics)
