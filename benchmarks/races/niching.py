"""`find_optima` on the niching problems F1 to F10, within their budgets: the share of global optima found to 1e-5
over 50 seeds, as given and with each axis shifted, mirrored and stretched at random.
"""

import time

import numpy as np

import fastopt as fo

from ..suite.accuracy import peak_ratio
from .timing import header, row


def run(seeds=50):
    header("problem", "global optima", "peak ratio", "transformed", "ms a run")
    ratios = []
    for number, problem in enumerate(fo.problems.niching(), 1):
        began = time.perf_counter()
        ratios.append([peak_ratio(problem, seeds, moved) for moved in (False, True)])
        each = (time.perf_counter() - began) * 500 / seeds
        row(f"F{number} {problem.name}", len(problem.optima), *(f"{ratio:.4f}" for ratio in ratios[-1]), each)
    row("mean (0.98)", "", *(f"{ratio:.4f}" for ratio in np.mean(ratios, axis=0)), "")
