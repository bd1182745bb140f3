"""Exact derivatives of a graph, as further nodes of it.

Forward mode, because it keeps ``where`` honest: a NaN in the branch not taken never reaches the result.
"""

from collections.abc import Sequence

from ..special.stable import PARTIALS
from .functions import LIBRARY_SLOPES
from .graph import PARAMETERS, Node, Operand, ancestors, split_factor, where

_MOST_FACTORS = 8  # Taking longer products apart would undo more sharing than it finds.


def differentiate(outputs: Sequence[Node], parameter: Node) -> list[Node]:
    """The derivative of each output in one parameter, or in a "predictor" node that stands for one."""
    graph = parameter.graph
    zero = graph.lift(0.0)
    slopes = {parameter.index: graph.lift(1.0)}
    for node in _varying(outputs):
        inner = [slopes.get(arg.index, zero) for arg in _inputs(node)]
        if all(slope.equals(0) for slope in inner):
            continue
        if node.op == "where":
            slopes[node.index] = where(node.args[0], inner[1], inner[2])
        elif node.op != "compare":
            pairs = zip(inner, map(graph.lift, _partials(node)), strict=True)
            slopes[node.index] = sum((times(slope, part) for slope, part in pairs), zero)
    return [slopes.get(output.index, zero) for output in outputs]


def gradient_and_hessian(value: Node, parameters: Sequence[Node]) -> tuple[list[Node], list[list[Node]]]:
    gradient = [differentiate([value], parameter)[0] for parameter in parameters]
    columns = [differentiate(gradient[j:], parameter) for j, parameter in enumerate(parameters)]
    size = range(len(parameters))
    return gradient, [[columns[min(i, j)][abs(i - j)] for j in size] for i in size]


def times(left: Node, right: Node) -> Node:
    """A product in one standard order, so that equal terms meet, with its parameter-only factor outermost.

    A sum can take that factor out of the loop.
    """
    if left.equals(0) or right.equals(0):
        return left.graph.lift(0.0)
    outer = inner = left.graph.lift(1.0)
    pending = [left, right]
    factors: list[Node] = []
    while pending:
        factor, rest = split_factor(pending.pop())
        outer *= factor
        if rest.op == "multiply" and len(pending) + len(factors) < _MOST_FACTORS:
            pending += rest.args
        else:
            factors.append(rest)
    for factor in sorted(factors, key=lambda node: node.index):
        inner *= factor
    return outer * inner


def _inputs(node: Node) -> Sequence[Node]:
    return {"primitive": node.args[1:], "predictor": ()}.get(node.op, node.args)


def _varying(outputs: Sequence[Node]) -> list[Node]:
    return ancestors(outputs, lambda node: _inputs(node) if node.depends & PARAMETERS else ())


def _partials(node: Node) -> Sequence[Operand]:
    first, last = node.args[0], node.args[-1]
    match node.op:
        case "add":
            return 1.0, 1.0
        case "subtract":
            return 1.0, -1.0
        case "negative":
            return (-1.0,)
        case "multiply":
            return last, first
        case "divide":
            return 1.0 / last, -(node * (1.0 / last))
        case "absolute":
            return (where(first < 0.0, -1.0, 1.0),)
        case "sqrt":
            return (0.5 * (1.0 / node),)
        case "log":
            return (1.0 / first,)
        case "log1p":
            return (1.0 / (1.0 + first),)
        case "exp":
            return (node,)
        case "expm1":
            return (first.apply("exp"),)
        case "library":
            return (LIBRARY_SLOPES[node.detail](first),)
        case "fraction":
            name, variables = node.detail
            deeper = [(name, tuple(sorted((*variables, i)))) for i in range(len(node.args))]
            return [node.graph.node("fraction", *node.args, detail=detail) for detail in deeper]
    name, order = node.detail
    return PARTIALS[name](*node.args[1:], order)
