"""Anneal a tour of 100 towns. A move reverses a stretch of the tour, which changes only two of its legs."""

import matplotlib.pyplot as plt
import numpy as np

import fastopt as fo


def length(tour, distances):
    total = 0.0
    for i in range(len(tour)):
        total += distances[tour[i - 1], tour[i]]
    return total


def stretch(tour, u):
    i, j = 1 + int(u[0] * (len(tour) - 1)), 1 + int(u[1] * (len(tour) - 1))
    return min(i, j), max(i, j)


def reverse(tour, u, distances):
    i, j = stretch(tour, u)
    while i < j:
        tour[i], tour[j] = tour[j], tour[i]
        i, j = i + 1, j - 1


def change(tour, u, distances):
    i, j = stretch(tour, u)
    before, first, last, after = tour[i - 1], tour[i], tour[j], tour[(j + 1) % len(tour)]
    return distances[before, last] + distances[first, after] - distances[before, first] - distances[last, after]


towns = np.random.default_rng(1).random((100, 2))
distances = np.linalg.norm(towns[:, None] - towns, axis=2)
best = fo.anneal(length, x0=np.arange(100), move=reverse, change=change, args=(distances,), seed=1)
print(best)

fo.plot.search_trace(best)
plt.figure()
plt.plot(*towns[np.append(best.x, best.x[0])].T, ".-")
plt.show()
