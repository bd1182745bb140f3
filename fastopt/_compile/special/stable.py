"""Forms that cancel when written plainly, as primitives with their own derivative rules.

A "primitive" node's first input computes its value, and the rest are what it is a function of. ``PARTIALS``
gives its derivatives in those. ``order`` counts derivatives in the first argument.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..trace.graph import Node, Operand, where

PARTIALS: dict[str, Callable[..., Sequence[Operand]]] = {}

_SERIES_BELOW = 1e-3  # Above this |a z|, each derivative of a closed form loses at most three digits.
_SERIES_TERMS = 6


def primitive(name: str, value: Node, *inputs: Node, order: Any = 0) -> Node:
    return value.apply("primitive", *inputs, detail=(name, order))


def polynomial(x: Node, coefficients: Sequence[float]) -> Node:
    """Coefficients come lowest power first."""
    total = x.graph.lift(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


def _away_from_zero(a: Any) -> Any:
    """Dividing by this gives the limit at zero to full precision."""
    return a + np.where(abs(a) < 1e-100, 2e-100, 0.0)


def _series(a: Node, z: Node, order: int, coefficient: Callable[[int], float]) -> Node:
    """A derivative in a of z * sum(coefficient(k) * (a z)^k)."""
    terms = [coefficient(k) * math.perm(k, order) for k in range(order, order + _SERIES_TERMS)]
    return polynomial(a * z, terms) * z ** (order + 1)


def _ratio(name: str, order: int, a: Node, z: Node, closed: Node, coefficient: Callable[[int], float]) -> Node:
    if order:
        closed = closed.apply("patch", abs(a * z) < _SERIES_BELOW, _series(a, z, order, coefficient))
    return primitive(name, closed, a, z, order=order)


def log1p_ratio(a: Any, z: Any, order: int = 0) -> Any:
    """log(1 + a z) / a, which is z at a = 0."""
    safe = _away_from_zero(a)
    if order == 0:
        closed = np.log1p(safe * z) / safe
    else:
        slope = z * (1.0 / (1.0 + safe * z))
        power = (-1) ** (order - 1) * math.factorial(order - 1) * slope**order
        closed = (power - order * log1p_ratio(a, z, order - 1)) / safe
    if not isinstance(closed, Node):
        return closed
    a, z = closed.graph.lift(a), closed.graph.lift(z)
    return _ratio("log1p_ratio", order, a, z, closed, lambda k: (-1) ** k / (k + 1))


def expm1_ratio(a: Any, z: Any, order: int = 0) -> Any:
    """(exp(a z) - 1) / a, which is z at a = 0."""
    safe = _away_from_zero(a)
    if order == 0:
        closed = np.expm1(safe * z) / safe
    else:
        closed = (z**order * np.exp(safe * z) - order * expm1_ratio(a, z, order - 1)) / safe
    if not isinstance(closed, Node):
        return closed
    a, z = closed.graph.lift(a), closed.graph.lift(z)
    return _ratio("expm1_ratio", order, a, z, closed, lambda k: 1 / math.factorial(k + 1))


def _log1p_ratio_partials(a: Node, z: Node, order: int) -> Sequence[Node]:
    inverse = 1.0 / (1.0 + _away_from_zero(a) * z)
    in_z = inverse if order == 0 else math.factorial(order) * (-(z * inverse)) ** order * inverse
    return log1p_ratio(a, z, order + 1), in_z


def _expm1_ratio_partials(a: Node, z: Node, order: int) -> Sequence[Node]:
    return expm1_ratio(a, z, order + 1), z**order * (_away_from_zero(a) * z).apply("exp")


def log_minus_tangent(x: Node) -> Node:
    """log(x) - (x - 1), which is of second order near 1."""
    d = x - 1.0
    near = d * d * polynomial(d, [(-1) ** (k + 1) / (k + 2) for k in range(9)])
    return primitive("log_minus_tangent", where(abs(d) < 0.01, near, x.apply("log") - d), x)


def expit(x: Node) -> Node:
    small = (-abs(x)).apply("exp")
    return primitive("expit", where(x > 0.0, 1.0, small) * (1.0 / (1.0 + small)), x)


def logaddexp(a: Node, b: Node) -> Node:
    gap = _gap(a, b)
    return primitive("logaddexp", where(gap > 0.0, a, b) + (-abs(gap)).apply("exp").apply("log1p"), a, b)


def _gap(a: Node, b: Node) -> Node:
    """a - b, which is zero for two equal infinities."""
    return a - b if "constant" in (a.op, b.op) else where((a == b) & (a - b != a - b), 0.0, a - b)


def log_of_link(op: str, x: Node) -> Node | None:
    """log or log1p of what a link function gives, in a form that cannot underflow; or None for any other x."""
    if op == "log" and x.op == "exp":
        return x.args[0]
    is_rest = x.op == "negative" if op == "log1p" else x.op == "subtract" and x.args[0].equals(1)
    inner = x.args[-1] if is_rest else x
    if inner.op == "primitive" and inner.detail[0] == "expit" and (is_rest or op == "log"):
        return -logaddexp(x.graph.lift(0.0), inner.args[1] if is_rest else -inner.args[1])
    return None


def log1mexp(x: Node) -> Node:
    """log(1 - exp(x)), as in Maechler (2012), "Accurately computing log(1 - exp(-|a|))"."""
    value = where(x > -math.log(2.0), (-x.apply("expm1")).apply("log"), (-x.apply("exp")).apply("log1p"))
    return primitive("log1mexp", value, x)


def averaged_kink(z: Node, scale: Node, order: int = 0) -> Node:
    """|z|, with the curvature that it has on average when z is Laplace with the given scale."""
    return primitive("averaged_kink", (z > 0.0) - (z < 0.0) if order else abs(z), z, scale, order=order)


PARTIALS.update(
    log1p_ratio=_log1p_ratio_partials,
    expm1_ratio=_expm1_ratio_partials,
    log_minus_tangent=lambda x, order: [(1.0 - x) / x],
    expit=lambda x, order: [expit(x) * expit(-x)],
    logaddexp=lambda a, b, order: [expit(_gap(a, b)), expit(-_gap(a, b))],
    log1mexp=lambda x, order: [x.apply("exp") / x.apply("expm1")],
    averaged_kink=lambda z, scale, order: [1.0 / scale if order else averaged_kink(z, scale, 1), 0.0],
)
