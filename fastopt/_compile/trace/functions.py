"""The functions of NumPy and ``scipy.special`` that a traced formula may call, by their names."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from ..special import special
from ..special.stable import PARTIALS, expit, expm1_ratio, logaddexp, primitive
from .graph import ONE_OBSERVATION, Graph, Node, Operand, Untraceable, where

_LOG_TWO, _LOG_TEN = math.log(2.0), math.log(10.0)


def _library(name: str, x: Node) -> Node:
    return x.apply("library", detail=name)


# Functions that are left to the C maths library, with their derivatives.
LIBRARY_SLOPES: dict[str, Callable[[Node], Operand]] = {
    "sin": lambda x: _library("cos", x),
    "cos": lambda x: -_library("sin", x),
    "tan": lambda x: 1.0 + _library("tan", x) ** 2,
    "asin": lambda x: 1.0 / ((1.0 - x) * (1.0 + x)) ** 0.5,
    "acos": lambda x: -1.0 / ((1.0 - x) * (1.0 + x)) ** 0.5,
    "atan": lambda x: 1.0 / (1.0 + x * x),
    "asinh": lambda x: 1.0 / (1.0 + x * x) ** 0.5,
    "acosh": lambda x: 1.0 / ((x - 1.0) * (x + 1.0)) ** 0.5,
    "cbrt": lambda x: _library("cbrt", x) / (3.0 * x),
    **dict.fromkeys(("floor", "ceil", "trunc", "rint"), lambda x: 0.0),
}


def _log(x: Node) -> Node:
    return x.apply("log")


def _exp(x: Node) -> Node:
    return x.apply("exp")


def _tanh(x: Node) -> Node:
    shortfall = (-2.0 * abs(x)).apply("expm1")
    return primitive("tanh", where(x < 0.0, shortfall, -shortfall) / (2.0 + shortfall), x)


PARTIALS["tanh"] = lambda x, order: [4.0 * expit(2.0 * x) * expit(-2.0 * x)]


def _maximum(a: Node, b: Node) -> Node:
    return where(b == b, where(a < b, b, a), b)  # NaN on either side is kept.


def _minimum(a: Node, b: Node) -> Node:
    return -_maximum(-a, -b)


def _clip(x: Node, low: Node | None = None, high: Node | None = None) -> Node:
    x = x if low is None else _maximum(x, low)
    return x if high is None else _minimum(x, high)


def _times_log(x: Node, at_edge: Node, logarithm: Node) -> Node:
    """Zero where x is, unless the logarithm is finite: there the derivative in x must survive."""
    return where((x == 0.0) & at_edge, 0.0, x * logarithm)


def _gamma(x: Node) -> Node:
    return where((x < 0.0) & (x % 2.0 > 1.0), -1.0, 1.0) * _exp(special.gammaln(x))


def _choose(n: Node, k: Node) -> Node:
    return _exp(-special.betaln(k + 1.0, n - k + 1.0)) / (n + 1.0)


def _tail(tails: Callable[..., tuple[Node, Node]], side: int, *args: Node) -> Node:
    return where(args[-1] == 0.0, side, _exp(tails(*args)[side]))


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: operator.methodcaller("apply", name) for name in ("log", "log1p", "exp", "expm1", "sqrt")},
    **{name: partial(_library, name) for name in LIBRARY_SLOPES},
    **{f"arc{name}": partial(_library, f"a{name}") for name in ("sin", "cos", "tan", "sinh", "cosh")},
    **dict.fromkeys(("absolute", "fabs"), abs),
    **dict.fromkeys(("power", "float_power"), operator.pow),
    **dict.fromkeys(("logical_and", "bitwise_and"), operator.and_),
    **dict.fromkeys(("logical_or", "bitwise_or"), operator.or_),
    **dict.fromkeys(("logical_xor", "bitwise_xor"), operator.xor),
    **dict.fromkeys(("logical_not", "invert"), operator.invert),
    **dict.fromkeys(("gammaln", "loggamma"), special.gammaln),
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "negative": operator.neg,
    "positive": operator.pos,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "where": where,
    "maximum": _maximum,
    "minimum": _minimum,
    "clip": _clip,
    "sign": lambda x: (x > 0.0) - (x < 0.0),
    "heaviside": lambda x, middle: where(x == 0.0, middle, x > 0.0),
    "isnan": lambda x: x != x,
    "isinf": lambda x: abs(x) == math.inf,
    "isfinite": lambda x: abs(x) < math.inf,
    "zeros_like": lambda x: 0.0,
    "ones_like": lambda x: 1.0,
    "full_like": lambda x, value: value,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1.0 / x,
    "hypot": lambda x, y: (x * x + y * y) ** 0.5,
    "log2": lambda x: _log(x) / _LOG_TWO,
    "log10": lambda x: _log(x) / _LOG_TEN,
    "exp2": lambda x: _exp(x * _LOG_TWO),
    "exp10": lambda x: _exp(x * _LOG_TEN),
    "sinh": lambda x: 0.5 * (x.apply("expm1") - (-x).apply("expm1")),
    "cosh": lambda x: 0.5 * (_exp(x) + _exp(-x)),
    "tanh": _tanh,
    "arctanh": lambda x: 0.5 * (x.apply("log1p") - (-x).apply("log1p")),
    "logaddexp": logaddexp,
    "expit": expit,
    "log_expit": lambda x: -logaddexp(x.graph.lift(0.0), -x),
    "logit": lambda x: _log(x) - (-x).apply("log1p"),
    "xlogy": lambda x, y: _times_log(x, y <= 0.0, _log(y)),
    "xlog1py": lambda x, y: _times_log(x, y <= -1.0, y.apply("log1p")),
    "boxcox": lambda x, power: expm1_ratio(power, _log(x)),
    "gamma": _gamma,
    "psi": lambda x: special.gammaln(x, 1),
    "betaln": special.betaln,
    "beta": lambda a, b: _exp(special.betaln(a, b)),
    "binom": _choose,
    "erf": special.erf,
    "erfc": special.erfc,
    "ndtr": lambda x: 0.5 * special.erfc(-math.sqrt(0.5) * x),
    "log_ndtr": special.log_ndtr,
    "gammainc": partial(_tail, special.gamma_log_tails, 0),
    "gammaincc": partial(_tail, special.gamma_log_tails, 1),
    "betainc": lambda a, b, x: where(x == 1.0, 1.0, _tail(special.beta_log_tails, 0, a, b, x)),
    "stdtr": lambda df, t: _exp(special.student_log_tails(t, df)[0]),
}
_WHOLE_ARRAY = {"sum", "prod", "mean", "cumsum", "diff", "dot", "any", "all", "max", "min", "size", "shape", "roll"}


def apply_function(graph: Graph, name: str, args: Sequence[Any], options: Mapping[str, Any]) -> Node:
    if name in _WHOLE_ARRAY:
        raise Untraceable(ONE_OBSERVATION)
    if name not in _FUNCTIONS:
        raise Untraceable(f"{name} has no compiled form. Write it with simpler functions, or use whole_sample=True")
    if options:
        raise Untraceable(f"{name} cannot take {next(iter(options))}= here. Give its arguments by position")
    return graph.lift(_FUNCTIONS[name](*(None if arg is None else graph.lift(arg) for arg in args)))
