"""Expression graphs, recorded by calling a NumPy function on ``Node`` objects.

Equal subexpressions are one node. Only exact identities are simplified, so the arithmetic that runs is the
arithmetic that was written, except that dividing by a parameter multiplies by its reciprocal.
"""

import numbers
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

# What a node depends on. A node with neither flag is a constant, and one with both belongs in the loop.
PARAMETERS, DATA = 1, 2

type Operand = Node | float

_FOLDS: dict[str, Callable[..., float]] = {
    "add": operator.add, "subtract": operator.sub, "multiply": operator.mul, "negative": operator.neg,
}  # fmt: skip
_COMPARISONS = {"<": operator.lt, "<=": operator.le, "==": operator.eq}


class Untraceable(TypeError):
    """A construct that has no place in a graph. The message says what to write instead."""


class Graph:
    """Owns the nodes of one trace."""

    def __init__(self) -> None:
        self._nodes: dict[tuple[Any, ...], Node] = {}

    def node(self, op: str, *args: Node, detail: Any = None, depends: int | None = None) -> Node:
        if op in _FOLDS and all(arg.op == "constant" for arg in args):
            return self.lift(_FOLDS[op](*(arg.detail for arg in args)))
        if op == "compare" and all(arg.op == "constant" for arg in args):
            return self.lift(_COMPARISONS[detail](*(arg.detail for arg in args)))
        if op in ("log", "log1p"):
            from ..special.stable import log_of_link  # It is written in terms of this module.

            if (simpler := log_of_link(op, *args)) is not None:
                return simpler
        if op in ("add", "multiply"):
            args = tuple(sorted(args, key=lambda arg: arg.index))
        key = (op, repr(detail), *(arg.index for arg in args))
        if key not in self._nodes:
            if depends is None:
                depends = 0
                for arg in args:
                    depends |= arg.depends
            self._nodes[key] = Node(self, len(self._nodes), op, args, detail, depends)
        return self._nodes[key]

    def lift(self, value: Operand) -> Node:
        value = value[()] if isinstance(value, np.ndarray) and not value.ndim else value
        if isinstance(value, Node):
            return value
        if not isinstance(value, numbers.Real | np.bool_):
            raise Untraceable(
                f"the arguments combine with single numbers only, not with {type(value).__name__} objects. Pass a "
                "value for each observation as a data column, and take other constants one at a time in a loop"
            )
        return self.node("constant", detail=float(value))

    def parameter(self, position: int) -> Node:
        return self.node("parameter", detail=position, depends=PARAMETERS)

    def column(self, position: int) -> Node:
        return self.node("column", detail=position, depends=DATA)


def _reflected(method: Callable[[Node, Operand], Node]) -> Callable[[Node, Operand], Node]:
    return lambda self, other: method(self.graph.lift(other), self)


class Node:
    """One value in a graph. Truth values are the numbers 0 and 1. ``index`` orders nodes after their inputs."""

    __slots__ = ("args", "depends", "detail", "graph", "index", "op")

    def __init__(self, graph: Graph, index: int, op: str, args: tuple[Node, ...], detail: Any, depends: int):
        self.graph, self.index, self.op = graph, index, op
        self.args, self.detail, self.depends = args, detail, depends

    def equals(self, number: float) -> bool:
        return self.op == "constant" and self.detail == number

    def apply(self, op: str, *others: Operand, detail: Any = None) -> Node:
        return self.graph.node(op, self, *map(self.graph.lift, others), detail=detail)

    def __add__(self, other: Operand) -> Node:
        other = self.graph.lift(other)
        if self.equals(0) or other.equals(0):
            return other if self.equals(0) else self
        if other.op == "negative":
            return self - other.args[0]
        return other - self.args[0] if self.op == "negative" else self.apply("add", other)

    def __sub__(self, other: Operand) -> Node:
        other = self.graph.lift(other)
        if other.equals(0):
            return self
        if self.equals(0) or other.op == "negative":
            return self + -other if other.op == "negative" else -other
        return -(self.args[0] + other) if self.op == "negative" else self.apply("subtract", other)

    def __mul__(self, other: Operand) -> Node:
        other = self.graph.lift(other)
        for left, right in ((self, other), (other, self)):
            if left.equals(1) or left.equals(-1):
                return right if left.equals(1) else -right
            if left.op == "negative":  # Signs move outward, where sums absorb them.
                return -(left.args[0] * right)
        return self.apply("multiply", other)

    def __truediv__(self, other: Operand) -> Node:
        other = self.graph.lift(other)
        if self.depends & DATA and other.depends == PARAMETERS:
            return self * (1.0 / other)  # The division leaves the loop.
        return self if other.equals(1) else self.apply("divide", other)

    def __pow__(self, other: Operand) -> Node:
        other = self.graph.lift(other)
        if other.equals(0.5):
            return self.apply("sqrt")
        if other.op != "constant" or not float(other.detail).is_integer():
            # The logarithm of a zero base would make every derivative NaN.
            at_zero = where(other > 0.0, 0.0, where(other == 0.0, 1.0, np.inf))
            return where(self == 0.0, at_zero, (other * self.apply("log")).apply("exp"))
        power = int(other.detail)
        if power < 0:
            return 1.0 / self**-power
        if power < 2:
            return self if power else self.graph.lift(1.0)
        root = self ** (power // 2)
        return root * root * self ** (power % 2)

    def __neg__(self) -> Node:
        return self.args[0] if self.op == "negative" else self.apply("negative")

    def __abs__(self) -> Node:
        return (self.args[0] if self.op == "negative" else self).apply("absolute")

    def __pos__(self) -> Node:
        return self

    def __floordiv__(self, other: Operand) -> Node:
        return self.apply("divide", other).apply("library", detail="floor")

    def __mod__(self, other: Operand) -> Node:
        return self - (self // other) * other

    def __invert__(self) -> Node:
        return self == 0.0

    def __and__(self, other: Operand) -> Node:
        return where(self, self.graph.lift(other) != 0.0, 0.0)

    def __or__(self, other: Operand) -> Node:
        return where(self, 1.0, self.graph.lift(other) != 0.0)

    def __xor__(self, other: Operand) -> Node:
        return ~self != ~self.graph.lift(other)

    def __lt__(self, other: Operand) -> Node:
        return self.apply("compare", other, detail="<")

    def __le__(self, other: Operand) -> Node:
        return self.apply("compare", other, detail="<=")

    def __eq__(self, other: Operand) -> Node:  # type: ignore[override]
        return self.apply("compare", other, detail="==")

    def __ne__(self, other: Operand) -> Node:  # type: ignore[override]
        return self if self.op == "compare" and self.graph.lift(other).equals(0) else ~(self == other)

    __radd__ = _reflected(__add__)
    __rsub__ = _reflected(__sub__)
    __rmul__ = _reflected(__mul__)
    __rtruediv__ = _reflected(__truediv__)
    __rpow__ = _reflected(__pow__)
    __gt__ = _reflected(__lt__)
    __ge__ = _reflected(__le__)
    __rfloordiv__ = _reflected(__floordiv__)
    __rmod__ = _reflected(__mod__)
    __rand__ = _reflected(__and__)
    __ror__ = _reflected(__or__)
    __rxor__ = _reflected(__xor__)

    def astype(self, kind: Any) -> Node:
        if np.dtype(kind).kind == "b":
            return self != 0.0
        return self if np.dtype(kind).kind == "f" else self.apply("library", detail="trunc")

    def __bool__(self) -> bool:
        raise Untraceable(
            "Python cannot branch on the arguments. Write np.where(condition, a, b) for `if`, `&` and `|` for `and` "
            "and `or`, and np.maximum and np.minimum for max and min"
        )

    def __float__(self) -> float:
        raise Untraceable(
            "the arguments are not Python numbers. Write np.log for math.log, np.exp for math.exp, "
            "scipy.special.gammaln for math.lgamma, and so on"
        )

    def __index__(self) -> int:
        raise Untraceable(
            "an argument cannot serve as an index or the length of a loop. Loop over constants, and choose with "
            "np.where"
        )

    def __getitem__(self, key: Any = None) -> Any:
        raise Untraceable(ONE_OBSERVATION)

    __len__ = __iter__ = sum = mean = __getitem__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Operand, **options: Any) -> Node:
        return self.__array_function__(ufunc if method == "__call__" else np.sum, (), inputs, options)

    def __array_function__(self, function: Any, kinds: Any, args: Any, options: Any) -> Node:
        from .functions import apply_function  # Its formulas are written in terms of this class.

        return apply_function(self.graph, function.__name__, args, options)


ONE_OBSERVATION = (
    "the function sees one observation, not an array, and fastopt does the summing. Give each data column its own "
    "argument; for terms that depend on each other, use whole_sample=True"
)


def where(condition: Node, if_true: Operand, if_false: Operand) -> Node:
    if_true, if_false = condition.graph.lift(if_true), condition.graph.lift(if_false)
    if condition.op == "constant":
        return if_true if condition.detail else if_false
    return if_true if if_true is if_false else condition.apply("where", if_true, if_false)


def split_factor(node: Node) -> tuple[Node, Node]:
    """``node`` as a factor that is free of the data, times the rest."""
    if not node.depends & DATA:
        return node, node.graph.lift(1.0)
    if node.op == "negative":
        factor, rest = split_factor(node.args[0])
        return -factor, rest
    if node.op == "multiply" and not node.args[0].depends & node.args[1].depends & DATA:
        outer, inner = sorted(node.args, key=lambda arg: arg.depends & DATA)
        factor, rest = split_factor(inner)
        return outer * factor, rest
    return node.graph.lift(1.0), node


def ancestors(roots: Iterable[Node], inputs: Callable[[Node], Iterable[Node]] = lambda n: n.args) -> list[Node]:
    """The roots and all that can be reached from them through ``inputs``, each after its inputs."""
    found: dict[int, Node] = {}
    pending = list(roots)
    while pending:
        node = pending.pop()
        if node.index not in found:
            found[node.index] = node
            pending.extend(inputs(node))
    return [found[index] for index in sorted(found)]
