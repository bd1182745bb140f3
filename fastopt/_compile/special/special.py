"""Special functions as graphs, so that they run in vector registers and have exact derivatives."""

import math

from ..trace.graph import Node, Operand, where
from .stable import PARTIALS, log1mexp, log_minus_tangent, polynomial, primitive

HALF_LOG_TWO_PI = 0.5 * math.log(2.0 * math.pi)

_STIRLING_FROM = 8
_BERNOULLI = 1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510, 43867 / 798, -174611 / 330

# (1 + 2 x) erfcx(x) in powers of (x - 3.75) / (x + 3.75), the form of Shepherd and Laframboise (1981), fitted
# with ``mpmath.chebyfit``.
_ERFCX = (
    1.2375126308378275, -0.14024059858554702, 0.003585415485479575, 0.08227673849014977, -0.10880393014246645,
    0.09230432116025894, -0.05869339857631061, 0.028362277420377335, -0.00974657968596217, 0.001755625843431864,
    0.000293714390578856, -0.00029015404203352704, 5.164649341002877e-05, 2.2384138525656757e-05,
    -1.1437980374495534e-05, -9.733875167494142e-07, 1.7419011945194367e-06, -5.741076073013916e-08,
    -2.4851108650210706e-07, 2.3398534313040898e-08, 3.195398612057818e-08, -3.798189797736207e-09,
    -2.618520156503145e-09, 3.2052623379289157e-10,
)  # fmt: skip

_NEARLY_NORMAL_SHAPE = 1e6  # Beyond it the gamma fraction needs thousands of terms.


def _stirling_main(x: Node, order: int) -> Node:
    """A derivative of (x - 1/2) log(x) - x + log(2 pi) / 2."""
    if order < 2:
        return x.apply("log") - 0.5 * (1.0 / x) if order else (x - 0.5) * x.apply("log") - x + HALF_LOG_TWO_PI
    return (-1) ** order * math.factorial(order - 2) * (1.0 / x) ** (order - 1) * (1.0 + 0.5 * (order - 1) * (1.0 / x))


def _stirling_parts(x: Node, order: int) -> tuple[Node, Node, Node]:
    """Whether x is small, a y that is not, and what log gamma(x) adds to the main term at y."""
    small = x < _STIRLING_FROM
    y = where(small, x + _STIRLING_FROM, x)
    terms = [b * math.factorial(2 * k + order) / math.factorial(2 * k + 2) for k, b in enumerate(_BERNOULLI)]
    series = (-1) ** order * polynomial((1.0 / y) ** 2, terms) * (1.0 / y) ** (order + 1)
    steps = [x + i for i in range(_STIRLING_FROM)]
    if order:
        powers = sum((1.0 / step) ** order for step in steps)
        recurrence = (-1) ** (order - 1) * math.factorial(order - 1) * powers
    else:
        recurrence = math.prod(steps[1:], start=x).apply("log")
    return small, y, series - where(small, recurrence, 0.0)


def stirling_error(x: Node, order: int = 0) -> Node:
    """What log gamma(x) adds to the main term of Stirling's formula, for positive x."""
    small, y, rest = _stirling_parts(x, order)
    value = rest + where(small, _stirling_main(y, order) - _stirling_main(x, order), 0.0)
    return primitive("stirling_error", value, x, order=order)


def gammaln(x: Node, order: int = 0) -> Node:
    _, y, rest = _stirling_parts(where(x < 0.0, 1.0 - x, x), order)
    value = _stirling_main(y, order) + rest
    # The reflection formula, with the derivatives of log|sin(pi x)| as polynomials in the cotangent.
    angle = math.pi * (x - x.apply("library", detail="rint"))
    if order:
        cotangent = 1.0 / angle.apply("library", detail="tan")
        mirror = math.pi**order * polynomial(cotangent, [(0, 1), (-1, 0, -1), (0, 2, 0, 2)][order - 1])
    else:
        mirror = (abs(angle.apply("library", detail="sin")) / math.pi).apply("log")
    return primitive("gammaln", value.apply("patch", x < 0.0, -((-1) ** order * value + mirror)), x, order=order)


def betaln(a: Node, b: Node) -> Node:
    """Without the cancellation among three log-gammas when an argument is large."""
    main = a * (b / a).apply("log1p") + b * (a / b).apply("log1p") - 0.5 * (1.0 / a + 1.0 / b).apply("log")
    return HALF_LOG_TWO_PI - main + stirling_error(a) + stirling_error(b) - stirling_error(a + b)


def log_rising_ratio(a: Node, b: Operand) -> Node:
    """The logarithm of gamma(a + b) / (gamma(a) a^b), which tends to zero as a grows."""
    return (a + b - 0.5) * (b / a).apply("log1p") - b + stirling_error(a + b) - stirling_error(a)


def _scaled_erfc(x: Node) -> Node:
    """exp(x^2) erfc(x), for x of zero or more."""
    return polynomial(1.0 - 7.5 / (x + 3.75), _ERFCX) / (1.0 + 2.0 * x)


def erfc(x: Node) -> Node:
    tail = _scaled_erfc(abs(x)) * (-(x * x)).apply("exp")
    return primitive("erfc", where(x < 0.0, 2.0 - tail, tail), x)


def erf(x: Node) -> Node:
    terms = [2.0 / math.sqrt(math.pi) * (-1) ** k / (math.factorial(k) * (2 * k + 1)) for k in range(12)]
    return primitive("erf", where(abs(x) < 0.5, x * polynomial(x * x, terms), 1.0 - erfc(x)), x)


def log_ndtr(x: Node, order: int = 0) -> Node:
    """The logarithm of the normal distribution function, or one of its first two derivatives."""
    scaled, density = 0.5 * _scaled_erfc(abs(x) * math.sqrt(0.5)), (-0.5 * (x * x)).apply("exp")
    if order == 0:
        value = where(x < 0.0, scaled.apply("log") - 0.5 * (x * x), (-(scaled * density)).apply("log1p"))
    elif order == 1:
        value = where(x < 0.0, 1.0, density) / where(x < 0.0, scaled, 1.0 - scaled * density) / math.sqrt(2 * math.pi)
    else:
        slope = log_ndtr(x, 1)
        far = polynomial((1.0 / x) ** 2, (-1.0, 2.0, -10.0, 74.0, -706.0, 8162.0, -110410.0)) * (1.0 / x)
        value = -slope * where(x < -30.0, far, x + slope)
    return primitive("log_ndtr", value, x, order=order)


def _both_tails(is_upper: Node, tail: Node) -> tuple[Node, Node]:
    rest = log1mexp(tail)
    return where(is_upper, rest, tail), where(is_upper, tail, rest)


def gamma_log_tails(a: Node, x: Node) -> tuple[Node, Node]:
    """The logarithms of both regularised incomplete gamma functions, lower first."""
    is_upper, is_large = x > a + 1.0, a > _NEARLY_NORMAL_SHAPE
    front = a * log_minus_tangent(x / a) + 0.5 * a.apply("log") - HALF_LOG_TWO_PI - stirling_error(a)
    fraction = is_upper.apply("fraction", where(is_large, math.nan, a), x, detail=("gamma", ()))
    lower, upper = _both_tails(is_upper, front - fraction.apply("log"))
    # Wilson and Hilferty (1931), whose error falls as 1 / a.
    z = 3.0 * a.apply("sqrt") * (((x / a).apply("log") / 3.0).apply("expm1") + 1.0 / (9.0 * a))
    return where(is_large, log_ndtr(z), lower), where(is_large, log_ndtr(-z), upper)


def beta_fraction(is_upper: Node, a: Node, b: Operand, x: Node, y: Node) -> Node:
    """x^a y^b / B(a, b) over one tail of the beta distribution at x = 1 - y."""
    return is_upper.apply("fraction", a, b, x, y, detail=("beta", ()))


def beta_log_tails(a: Node, b: Node, x: Node) -> tuple[Node, Node]:
    is_upper = x * (a + b + 2.0) > a + 1.0
    front = a * x.apply("log") + b * (-x).apply("log1p") - betaln(a, b)
    return _both_tails(is_upper, front - beta_fraction(is_upper, a, b, x, 1.0 - x).apply("log"))


def student_log_density(t: Node, df: Node) -> Node:
    return log_rising_ratio(0.5 * df, 0.5) - HALF_LOG_TWO_PI - 0.5 * (df + 1.0) * (t * t / df).apply("log1p")


def student_log_tails(t: Node, df: Node) -> tuple[Node, Node]:
    """Through the beta fraction, arranged to be smooth at t = 0 and as df grows without limit."""
    x = 1.0 / (1.0 + t * t / df)
    is_central = t * t * (df + 2.0) < 3.0 * df
    fraction = beta_fraction(is_central, 0.5 * df, 0.5, x, t * t / df * x)
    share = student_log_density(t, df) - (2.0 * fraction).apply("log")
    lower, upper = _both_tails(t > 0.0, share + abs(t).apply("log"))
    excess = t * share.apply("exp")
    return where(is_central, (0.5 + excess).apply("log"), lower), where(is_central, (0.5 - excess).apply("log"), upper)


def _gaussian(x: Node) -> Node:
    return 2.0 / math.sqrt(math.pi) * (-(x * x)).apply("exp")


PARTIALS.update(
    stirling_error=lambda x, order: [stirling_error(x, order + 1)],
    gammaln=lambda x, order: [gammaln(x, order + 1)],
    log_ndtr=lambda x, order: [log_ndtr(x, order + 1)],
    erf=lambda x, order: [_gaussian(x)],
    erfc=lambda x, order: [-_gaussian(x)],
)
