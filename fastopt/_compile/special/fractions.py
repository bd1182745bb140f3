"""Continued fractions with their derivatives, summed in vector registers until every lane has converged.

The recurrence is Steed's (Barnett, Feng, Steed and Goldfarb, 1974), run on truncated Taylor series.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import combinations_with_replacement
from typing import Any

from ..._kernels.simd.lanes import DOUBLE, INTEGER, Lanes, counted_loop

_MAX_TERMS = 30_000

Term = tuple[int, ...]  # A product of variables, by their positions in rising order.


class _Series:
    """Taylor coefficients up to a total ``order``. Those that are absent are zero."""

    def __init__(self, terms: dict[Term, Lanes], order: int) -> None:
        self.terms, self.order = terms, order

    def _lift(self, other: Any) -> _Series:
        return other if isinstance(other, _Series) else _Series({(): self.terms[()].like(other)}, self.order)

    def _gather(self, parts: list[tuple[Term, Lanes]]) -> _Series:
        terms: dict[Term, Lanes] = {}
        for term, value in parts:
            terms[term] = terms[term] + value if term in terms else value
        return _Series(terms, self.order)

    def __add__(self, other: Any) -> _Series:
        return self._gather([*self.terms.items(), *self._lift(other).terms.items()])

    def __mul__(self, other: Any) -> _Series:
        pairs = [(*left, *right) for left in self.terms.items() for right in self._lift(other).terms.items()]
        return self._gather([(tuple(sorted(s + t)), a * b) for s, a, t, b in pairs if len(s + t) <= self.order])

    def __neg__(self) -> _Series:
        return _Series({term: -value for term, value in self.terms.items()}, self.order)

    def __sub__(self, other: Any) -> _Series:
        return self + -other

    def inverse(self) -> _Series:
        leading = 1.0 / self.terms[()]
        rest = _Series({term: -value * leading for term, value in self.terms.items() if term}, self.order)
        total = one = self._lift(1.0)
        for _ in range(self.order):
            total = one + total * rest
        return total * leading

    def unless(self, condition: Lanes, other: _Series) -> _Series:
        zero = self.terms[()].like(0.0)
        terms = {**self.terms, **other.terms}
        chosen = {term: self.terms.get(term, zero).unless(condition, other.terms.get(term, zero)) for term in terms}
        return _Series(chosen, self.order)


def _gamma(m: _Series, other_side: Lanes, a: _Series, x: _Series) -> tuple[_Series, _Series, _Series]:
    """x^a exp(-x) over the lower incomplete gamma function (Euler), or over the upper one (Legendre)."""
    lower = a, (a + m - 1.0) * -x, a + m + x
    upper = x - a + 1.0, m * (a - m), x - a + m * 2.0 + 1.0
    first, numerator, denominator = (low.unless(other_side, high) for low, high in zip(lower, upper, strict=True))
    return first, numerator, denominator


def _beta(
    m: _Series, other_side: Lanes, a: _Series, b: _Series, x: _Series, y: _Series
) -> tuple[_Series, _Series, _Series]:
    """x^a y^b over the incomplete beta function, with y = 1 - x (DiDonato and Morris, 1992, section 6)."""
    a, b, x, y = (own.unless(other_side, swapped) for own, swapped in ((a, b), (b, a), (x, y), (y, x)))
    lead, inverse = a * y - b * x + 1.0, (a + (m * 2.0 - 1.0)).inverse()
    common = m * (b - m) * x * inverse
    numerator = common * ((a + (m - 1.0)) * inverse) * (a + b + (m - 1.0)) * x
    denominator = m + common + (a + m) * (a + (m * 2.0 + 1.0)).inverse() * (lead + m * (y + 1.0))
    return a * (a + 1.0).inverse() * lead, numerator, denominator


_FRACTIONS: dict[str, Callable[..., tuple[_Series, _Series, _Series]]] = {"gamma": _gamma, "beta": _beta}


def continued_fraction(name: str, inputs: Sequence[Lanes], wanted: Sequence[Term]) -> list[Lanes]:
    """The ``wanted`` derivatives of b0 + a1 / (b1 + a2 / (b2 + ...)), or NaN. The first input picks the side."""
    builder, zero, one = inputs[0].builder, inputs[0].like(0.0), inputs[0].like(1.0)
    order, variables = max(map(len, wanted)), sorted({i for term in wanted for i in term})
    terms = [term for size in range(order + 1) for term in combinations_with_replacement(variables, size)]
    arguments = [_Series({(): x, (i,): one} if i in variables else {(): x}, order) for i, x in enumerate(inputs)][1:]

    def coefficients(m: Lanes) -> tuple[_Series, _Series, _Series]:
        return _FRACTIONS[name](_Series({(): m}, order), inputs[0] > 0.5, *arguments)

    def flatten(*series: _Series) -> list[Lanes]:
        return [each.terms.get(term, zero) for each in series for term in terms]

    nothing, first = _Series({(): zero}, order), Lanes(builder, INTEGER(1))
    state = [one > 0.0, *flatten(coefficients(one)[0], nothing, nothing + 1.0)]
    with counted_loop(first, first.like(_MAX_TERMS), 1, state, early=True) as m:
        total, ratio, carry = (
            _Series(dict(zip(terms, state[1 + i * len(terms) :], strict=False)), order) for i in range(3)
        )
        _, numerator, denominator = coefficients(Lanes(builder, builder.sitofp(m.value, DOUBLE)).repeat(zero.width))
        ratio = (denominator + numerator * ratio).inverse()
        change = numerator * ratio * carry
        # A lane that has converged stays as it is, so that its last bits do not depend on its neighbours.
        total = total.unless(state[0], total + change)
        moving = one < 0.0
        for term in terms:
            moving |= abs(change.terms[term]) > abs(total.terms[term]) * 1e-17 + 1e-280
        state[:] = [moving & state[0], *flatten(total, ratio, -ratio * change)]
    found = dict(zip(terms, state[1:], strict=False))
    factors = [math.prod(map(math.factorial, Counter(term).values())) for term in wanted]
    return [(found[term] * factor).unless(state[0], math.nan) for term, factor in zip(wanted, factors, strict=True)]
