"""Forms that cancel when written plainly, as primitives with their own derivative rules.

Each is a "primitive" node: its first input computes its value, the rest are what it is a function of, and
``PARTIALS`` gives its derivatives in those. ``order`` counts derivatives in ``a``.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .graph import Node

_SERIES_BELOW = 1e-3  # Above this |a z|, each derivative of a closed form loses at most three digits.
_SERIES_TERMS = 6


def _away_from_zero(a: Any) -> Any:
    """Dividing by this gives the limit at zero to full precision."""
    return a + np.where(abs(a) < 1e-100, 2e-100, 0.0)


def _series(a: Node, z: Node, order: int, coefficient: Callable[[int], float]) -> Node:
    """A derivative in a of z * sum(coefficient(k) * (a z)^k)."""
    total = a.graph.lift(0.0)
    for k in reversed(range(order, order + _SERIES_TERMS)):
        term = coefficient(k) * math.perm(k, order)
        total = a.graph.lift(term) if total.equals(0) else total * (a * z) + term
    return total * z ** (order + 1)


def _primitive(name: str, order: int, a: Node, z: Node, closed: Node, coefficient: Callable[[int], float]) -> Node:
    if order:
        closed = closed.apply("patch", abs(a * z) < _SERIES_BELOW, _series(a, z, order, coefficient))
    return closed.apply("primitive", a, z, detail=(name, order))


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
    return _primitive("log1p_ratio", order, a, z, closed, lambda k: (-1) ** k / (k + 1))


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
    return _primitive("expm1_ratio", order, a, z, closed, lambda k: 1 / math.factorial(k + 1))


def _log1p_ratio_partials(a: Node, z: Node, order: int) -> Sequence[Node]:
    inverse = 1.0 / (1.0 + _away_from_zero(a) * z)
    in_z = inverse if order == 0 else math.factorial(order) * (-(z * inverse)) ** order * inverse
    return log1p_ratio(a, z, order + 1), in_z


def _expm1_ratio_partials(a: Node, z: Node, order: int) -> Sequence[Node]:
    return expm1_ratio(a, z, order + 1), z**order * (_away_from_zero(a) * z).apply("exp")


PARTIALS = {"log1p_ratio": _log1p_ratio_partials, "expm1_ratio": _expm1_ratio_partials}
