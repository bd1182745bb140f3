"""The path through levels at even knots with the most reward, less a penalty on bends, by dynamic programming."""

import numpy as np

from ..core.jit import Float, IntMatrix, Matrix, ReadMatrix, Vector


def best_path(levels: ReadMatrix, totals: Matrix, stiffness: Float, choices: IntMatrix, path: Vector) -> None:
    """Row k of ``totals`` has the reward for each pair of levels at knots k and k + 1, and becomes the best sum."""
    count, width = levels.shape
    for k in range(1, count - 1):
        for middle in range(width):
            for after in range(width):
                best, choice, rest = -np.inf, 0, levels[k + 1, after] - 2.0 * levels[k, middle]
                for before in range(width):
                    total = totals[k - 1, before * width + middle] - stiffness * (levels[k - 1, before] + rest) ** 2
                    best, choice = (total, before) if total > best else (best, choice)
                totals[k, middle * width + after] += best
                choices[k, middle * width + after] = choice
    pair = 0
    for other in range(width * width):
        pair = other if totals[count - 2, other] > totals[count - 2, pair] else pair
    for k in range(count - 2, -1, -1):
        path[k], path[k + 1] = levels[k, pair // width], levels[k + 1, pair % width]
        pair = choices[k, pair] * width + pair // width
