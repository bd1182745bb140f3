"""The first ten niching problems of Li, Engelbrecht and Epitropakis (2013). Each lists its global maxima."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from ._problem import Floats, Problem, make, read_dimension


def _peaks(fun: Callable[..., Any], box: Any, optima: Any, value: float, max_evals: int = 50_000) -> Problem:
    points = np.array(optima, float)
    start = np.broadcast_to(np.array(box, float), (points.shape[1], 2)) @ [0.59, 0.41]
    return make(fun, start, box, points, value, maximize=True, max_evals=max_evals)


def _five_uneven_peak_trap(x: Floats) -> float:
    t = x[0]
    inner = max(160.0 - 64.0 * abs(t - 5.0), 140.0 - 28.0 * abs(t - 12.5), 160.0 - 32.0 * abs(t - 22.5))
    return max(inner, 80.0 * (abs(t - 15.0) - 12.5))


def five_uneven_peak_trap() -> Problem:
    return _peaks(_five_uneven_peak_trap, (0, 30), [[0], [30]], 200.0)


def _equal_maxima(x: Floats) -> float:
    return np.sin(5.0 * np.pi * x[0]) ** 6


def equal_maxima() -> Problem:
    return _peaks(_equal_maxima, (0, 1), np.linspace([0.1], [0.9], 5), 1.0)


def _uneven_decreasing_maxima(x: Floats) -> float:
    return 0.25 ** (((x[0] - 0.08) / 0.854) ** 2) * np.sin(5.0 * np.pi * (x[0] ** 0.75 - 0.05)) ** 6


def uneven_decreasing_maxima() -> Problem:
    return _peaks(_uneven_decreasing_maxima, (0, 1), [[0.0796997796118]], 0.9999998284544724)


def _himmelblau(x: Floats) -> float:
    return 200.0 - (x[0] ** 2 + x[1] - 11.0) ** 2 - (x[0] + x[1] ** 2 - 7.0) ** 2


def himmelblau() -> Problem:
    first = np.sort(np.roots([1, 0, -22, 1, 114]))  # Where both squares vanish.
    return _peaks(_himmelblau, (-6, 6), np.c_[first, 11.0 - first**2], 200.0)


def _six_hump_camel(x: Floats) -> float:
    a, b = x[0], x[1]
    return -((4.0 - 2.1 * a * a + a**4 / 3.0) * a * a + a * b + 4.0 * (b * b - 1.0) * b * b)


def six_hump_camel() -> Problem:
    best = np.array([-0.08984201310032, 0.7126564030207])
    return _peaks(_six_hump_camel, [(-1.9, 1.9), (-1.1, 1.1)], [best, -best], 1.031628453489877)


def _shubert(x: Floats) -> float:
    product = -1.0
    for value in x:
        waves = 0.0
        for j in range(1, 6):
            waves += j * np.cos((j + 1) * value + j)
        product *= waves
    return product


def shubert(dimension: int = 2) -> Problem:
    """At a global maximum one coordinate is in a trough of the waves, and the others are on crests."""
    size, periods = read_dimension(dimension, most=8), 2.0 * np.pi * np.arange(3)
    trough, crest = -7.708313735499 + periods, -7.083506407652 + periods
    optima = [x for j in range(size) for x in itertools.product(*(trough if i == j else crest for i in range(size)))]
    return _peaks(_shubert, (-10, 10), optima, float(_shubert(np.array(optima[0]))), 200_000 * max(size - 1, 1))


def _vincent(x: Floats) -> float:
    total = 0.0
    for value in x:
        total += np.sin(10.0 * np.log(value))
    return total / len(x)


def vincent(dimension: int = 2) -> Problem:
    """Its basins differ in width by a factor of twenty along each axis."""
    size, crests = read_dimension(dimension, most=7), np.exp(np.pi * (0.05 + 0.2 * np.arange(-2, 4)))
    return _peaks(_vincent, (0.25, 10), list(itertools.product(crests, repeat=size)), 1.0, 200_000 * max(size - 1, 1))


def _modified_rastrigin(x: Floats) -> float:
    return -20.0 - 9.0 * (np.cos(6.0 * np.pi * x[0]) + np.cos(8.0 * np.pi * x[1]))


def modified_rastrigin() -> Problem:
    optima = list(itertools.product(np.arange(1, 6, 2) / 6, np.arange(1, 8, 2) / 8))
    return _peaks(_modified_rastrigin, (0, 1), optima, -2.0, 200_000)


def niching() -> list[Problem]:
    """F1 to F10, in order."""
    small = [five_uneven_peak_trap(), equal_maxima(), uneven_decreasing_maxima(), himmelblau(), six_hump_camel()]
    return [*small, shubert(2), vincent(2), shubert(3), vincent(3), modified_rastrigin()]
