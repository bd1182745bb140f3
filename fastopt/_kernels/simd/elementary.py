"""Logarithms and exponentials that run in vector registers.

libm's versions keep a loop scalar. These are within 2 ulp, and right for zero, subnormal, infinite and NaN
arguments. The argument reductions follow Cody and Waite (1980), and each polynomial is a Chebyshev fit
made with ``mpmath.chebyfit`` on the reduced range.
"""

import math
import struct
from collections.abc import Sequence

from .lanes import Lanes

# The high part has 32 bits, so its product with an exponent is exact.
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10

# (2 atanh(s) / s - 2) / s^2 in powers of s^2, for |s| <= 3 - 2 sqrt(2).
_ATANH_TAIL = (
    0.666666666666667, 0.3999999999989889, 0.28571428626253836, 0.22222211089379496,
    0.1818289243253687, 0.15331611722055008, 0.14617807153417325,
)  # fmt: skip

# (exp(r) - 1 - r) / r^2 in powers of r, for |r| <= log(2) / 2.
_EXP_TAIL = (
    0.5000000000000001, 0.16666666666666669, 0.041666666666623824, 0.008333333333330039,
    0.0013888888917367081, 0.00019841269863171557, 2.4801521057868204e-05, 2.7557268276905696e-06,
    2.7620201591031547e-07, 2.5100472505694996e-08,
)  # fmt: skip

_ROUNDER = 1.5 * 2.0**52  # Adding this rounds to an integer, and leaves that integer in the low bits.


def _bits(number: float) -> int:
    return struct.unpack("q", struct.pack("d", number))[0]


def _polynomial(x: Lanes, coefficients: Sequence[float]) -> Lanes:
    """Estrin's scheme, whose chain of dependent operations is shorter than Horner's."""
    terms = [x.like(c) for c in coefficients]
    while len(terms) > 1:
        pairs = [high.times_plus(x, low) for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = pairs + terms[2 * len(pairs) :], x * x
    return terms[0]


def _exponent(x: Lanes) -> tuple[Lanes, Lanes]:
    """The k that puts x / 2^k in [sqrt(1/2), sqrt(2)): as a double, and placed in an exponent field."""
    biased = (x.bits() + (_bits(1.0) - _bits(math.sqrt(0.5)))) >> 52
    return (biased | _bits(2.0**52)).as_double() - (2.0**52 + 1023), (biased << 52) - _bits(1.0)


def _log_of_parts(k: Lanes, f: Lanes) -> Lanes:
    """k log(2) + log(1 + f), from log(1 + f) = 2 atanh(s) with s = f / (2 + f) and 2 s = f - s f."""
    s = f / (f + 2.0)
    square = s * s
    shortfall = square.times_plus(_polynomial(square, _ATANH_TAIL), -f)
    return k.times_plus(_LN2_HIGH, f + s.times_plus(shortfall, k * _LN2_LOW))


def _log_of_normal(x: Lanes, exponent_offset: float = 0.0) -> Lanes:
    k, field = _exponent(x)
    return _log_of_parts(k - exponent_offset, (x.bits() - field).as_double() - 1.0)


def _is_not_normal(x: Lanes) -> Lanes:
    """True unless x is a positive normal number. Adding one to the exponent of infinity or NaN sets the sign."""
    lifted = x.bits() + (1 << 52)
    return lifted < 2 << 52


def _log_of_special(x: Lanes) -> Lanes:
    """For infinity, NaN, zero and negative numbers."""
    return x.unless(x <= 0.0, -math.inf).unless(x < 0.0, math.nan)


def log(x: Lanes) -> Lanes:
    def unusual() -> Lanes:
        return _log_of_special(x).unless((x > 0.0) & (x < 1.0), _log_of_normal(x * 2.0**54, 54.0))

    return _log_of_normal(x).patched(_is_not_normal(x), unusual)


def log1p(x: Lanes) -> Lanes:
    whole = x + 1.0
    k, field = _exponent(whole)
    # f = x / 2^k + (1 / 2^k - 1) keeps the digits that rounding took from 1 + x.
    inverse = (_bits(1.0) - field).as_double()
    f = (x.bits() - field).as_double() + (inverse.unless(inverse < 0.0, 0.0) - 1.0)
    return _log_of_parts(k, f).patched(_is_not_normal(whole), lambda: _log_of_special(whole))


def _reduce(x: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Split x = k log(2) + r. Returns k (in the low bits of an integer), r and (exp(r) - 1 - r) / r^2."""
    rounded = x.times_plus(1.0 / math.log(2.0), _ROUNDER)
    k = rounded - _ROUNDER
    r = k.times_plus(-_LN2_LOW, k.times_plus(-_LN2_HIGH, x))
    return rounded.bits(), r, _polynomial(r, _EXP_TAIL)


def _power_of_two(k: Lanes) -> Lanes:
    return ((k << 52) + _bits(1.0)).as_double()


def exp(x: Lanes) -> Lanes:
    def parts(argument: Lanes) -> tuple[Lanes, Lanes]:
        k, r, tail = _reduce(argument)
        return k, (r * r).times_plus(tail, r) + 1.0

    def extreme() -> Lanes:
        # Two factors, so that a subnormal result is rounded once and an overflow gives infinity.
        k, mantissa = parts(x.clip(-746.0, 710.0))
        return mantissa * _power_of_two(k >> 1) * _power_of_two(k - (k >> 1))

    k, mantissa = parts(x)
    return (mantissa.bits() + (k << 52)).as_double().patched(~(abs(x) < 707.0), extreme)


def expm1(x: Lanes) -> Lanes:
    k, r, tail = _reduce(x.clip(-50.0, 710.0))
    half = _power_of_two(k - 1)  # 2^k itself overflows just before the result does.
    result = (half * (r * r)).times_plus(tail, half.times_plus(r, half - 0.5)) * 2.0
    return result.unless(abs(x) < 2.0**-60, x)
