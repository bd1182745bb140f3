"""Find all four minima of Himmelblau's function, and how often each one attracts a search."""

import fastopt as fo


def himmelblau(x):
    return (x[0] ** 2 + x[1] - 11) ** 2 + (x[0] + x[1] ** 2 - 7) ** 2


print(fo.multistart(himmelblau, bounds=[(-5, 5), (-5, 5)], starts=100_000, seed=1))
