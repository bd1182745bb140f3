"""Sums of squares from More, Garbow and Hillstrom (1981), ACM Trans. Math. Softw. 7(1).

That paper gives no bounds, so each has a box here that holds its start and its minimum.
"""

from collections.abc import Callable

import numpy as np

from ._any_dimension import rosenbrock
from ._problem import Floats, Problem, make, read_dimension


def _freudenstein_roth(x: Floats) -> float:
    y = x[1]
    return (x[0] - 13.0 + ((5.0 - y) * y - 2.0) * y) ** 2 + (x[0] - 29.0 + ((y + 1.0) * y - 14.0) * y) ** 2


def freudenstein_roth() -> Problem:
    """Its start leads to a local minimum of 48.9842."""
    return make(_freudenstein_roth, [0.5, -2.0], (-20, 20), [5.0, 4.0])


def _powell_badly_scaled(x: Floats) -> float:
    return (1e4 * x[0] * x[1] - 1.0) ** 2 + (np.exp(-x[0]) + np.exp(-x[1]) - 1.0001) ** 2


def powell_badly_scaled() -> Problem:
    return make(_powell_badly_scaled, [0.0, 1.0], [(0, 1), (1, 10)], [1.0981593296998e-5, 9.1061467398665])


def _brown_badly_scaled(x: Floats) -> float:
    return (x[0] - 1e6) ** 2 + (x[1] - 2e-6) ** 2 + (x[0] * x[1] - 2.0) ** 2


def brown_badly_scaled() -> Problem:
    return make(_brown_badly_scaled, [1.0, 1.0], [(0, 2e6), (-1, 2)], [1e6, 2e-6])


def _beale(x: Floats) -> float:
    a, b = x[0], x[1]
    return (1.5 - a * (1.0 - b)) ** 2 + (2.25 - a * (1.0 - b * b)) ** 2 + (2.625 - a * (1.0 - b**3)) ** 2


def beale() -> Problem:
    return make(_beale, [1.0, 1.0], (-4.5, 4.5), [3.0, 0.5])


def _jennrich_sampson(x: Floats) -> float:
    total = 0.0
    for i in range(1, 11):
        total += (2.0 + 2.0 * i - np.exp(i * x[0]) - np.exp(i * x[1])) ** 2
    return total


def jennrich_sampson() -> Problem:
    return make(_jennrich_sampson, [0.3, 0.4], (-1, 1), [0.2578252136704] * 2, 124.36218235561485)


def _helical_valley(x: Floats) -> float:
    turn = np.arctan2(x[1], x[0]) / (2.0 * np.pi)
    turn += turn < -0.25
    return 100.0 * ((x[2] - 10.0 * turn) ** 2 + (np.hypot(x[0], x[1]) - 1.0) ** 2) + x[2] ** 2


def helical_valley() -> Problem:
    return make(_helical_valley, [-1.0, 0.0, 0.0], (-10, 10), [1.0, 0.0, 0.0])


_BARD = np.array([0.14, 0.18, 0.22, 0.25, 0.29, 0.32, 0.35, 0.39, 0.37, 0.58, 0.73, 0.96, 1.34, 2.10, 4.39])


def _bard(x: Floats) -> float:
    total = 0.0
    for i in range(1, 16):
        total += (_BARD[i - 1] - x[0] - i / ((16 - i) * x[1] + min(i, 16 - i) * x[2])) ** 2
    return total


def bard() -> Problem:
    return make(_bard, [1.0] * 3, (0.01, 10), [0.0824105597, 1.1330360920, 2.3436951786], 0.008214877306578975)


def _box_three(x: Floats) -> float:
    total = 0.0
    for i in range(1, 11):
        t = 0.1 * i
        total += (np.exp(-t * x[0]) - np.exp(-t * x[1]) - x[2] * (np.exp(-t) - np.exp(-10.0 * t))) ** 2
    return total


def box_three() -> Problem:
    """Outside these bounds it is also zero at (10, 1, -1), and along a line."""
    return make(_box_three, [0.0, 10.0, 20.0], [(0, 2), (5, 20), (0, 20)], [1.0, 10.0, 1.0])


def _powell_singular(x: Floats) -> float:
    total = 0.0
    for i in range(0, len(x), 4):
        a, b, c, d = x[i], x[i + 1], x[i + 2], x[i + 3]
        total += (a + 10.0 * b) ** 2 + 5.0 * (c - d) ** 2 + (b - 2.0 * c) ** 4 + 10.0 * (a - d) ** 4
    return total


def powell_singular(dimension: int = 4) -> Problem:
    """The Hessian at the minimum has half its rank."""
    return make(_powell_singular, np.resize([3.0, -1.0, 0.0, 1.0], read_dimension(dimension, 4, 4)), (-4, 5), 0.0)


def _wood(x: Floats) -> float:
    valleys = 100.0 * (x[1] - x[0] ** 2) ** 2 + (1.0 - x[0]) ** 2 + 90.0 * (x[3] - x[2] ** 2) ** 2 + (1.0 - x[2]) ** 2
    return valleys + 10.0 * (x[1] + x[3] - 2.0) ** 2 + 0.1 * (x[1] - x[3]) ** 2


def wood() -> Problem:
    """The path from its start passes a saddle."""
    return make(_wood, [-3.0, -1.0, -3.0, -1.0], (-10, 10), 1.0)


def _brown_dennis(x: Floats) -> float:
    total = 0.0
    for i in range(1, 21):
        t = 0.2 * i
        total += ((x[0] + t * x[1] - np.exp(t)) ** 2 + (x[2] + x[3] * np.sin(t) - np.cos(t)) ** 2) ** 2
    return total


def brown_dennis() -> Problem:
    best = [-11.5944399048, 13.2036300512, -0.4034394882, 0.2367787745]
    return make(_brown_dennis, [25.0, 5.0, -5.0, -1.0], (-30, 30), best, 85822.20162635634)


def _variably_dimensioned(x: Floats) -> float:
    squares = weighted = 0.0
    for j in range(len(x)):
        squares += (x[j] - 1.0) ** 2
        weighted += (j + 1) * (x[j] - 1.0)
    return squares + weighted**2 + weighted**4


def variably_dimensioned(dimension: int = 10) -> Problem:
    size = read_dimension(dimension)
    return make(_variably_dimensioned, 1.0 - np.arange(1, size + 1) / size, (-2, 3), 1.0)


def _linear_full_rank(x: Floats) -> float:
    shared = x.sum() / len(x) + 1.0
    return ((x - shared) ** 2).sum() + len(x) * shared**2


def linear_full_rank(dimension: int = 10) -> Problem:
    """With twice as many residuals as coordinates."""
    size = read_dimension(dimension)
    return make(_linear_full_rank, np.ones(size), (-5, 5), -1.0, float(size))


def more_garbow_hillstrom() -> list[Problem]:
    """The thirteen above, and Rosenbrock's, in their usual dimensions."""
    makers: list[Callable[[], Problem]] = [
        rosenbrock, freudenstein_roth, powell_badly_scaled, brown_badly_scaled, beale, jennrich_sampson,
        helical_valley, bard, box_three, powell_singular, wood, brown_dennis, variably_dimensioned, linear_full_rank,
    ]  # fmt: skip
    return [make() for make in makers]
