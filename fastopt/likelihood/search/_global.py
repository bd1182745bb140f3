"""A global search of a likelihood, whose end points become further starts for the usual descent."""

from typing import Any

import numpy as np

from ..._compile.bind.wrappers import counted_pass
from ..._kernels.core.status import BAD_DATA
from ..._kernels.likelihood import task
from ..._report import quietly
from ...optimize.global_search import anneal, ant_colony, find_optima, genetic
from ._problem import Problem
from ._solve import Batch, Solutions
from ._surface import Surface

SEARCHES: dict[str, Any] = {search.__name__: search for search in (anneal, genetic, ant_colony, find_optima)}
_REACH = 5.0  # An open side closes this many times a coefficient's size away, in standard units.
_MOST_ENDS = 20


def search_globally(problem: Problem, batch: Batch, usual: Solutions, workers: int | None) -> Solutions:
    """The best of the ``usual`` solution and the descents. A regular optimum beats any other."""
    if usual.status[0] == BAD_DATA or not problem.free:
        return usual
    surface, (lower, upper) = Surface(problem, batch, usual.frame[0], workers), problem.bounds
    centre = usual.standard[0]
    centre = np.where(problem.held | (usual.regular[0] & (np.abs(centre) < 1e6)), centre, np.clip(0.0, lower, upper))
    reach = np.where(problem.held, 0.0, _REACH * np.maximum(np.abs(centre), 1.0))
    reach[np.isfinite(upper - lower) & ~problem.held] = np.inf
    box = np.c_[np.maximum(centre - reach, lower), np.minimum(centre + reach, upper)]
    box[problem.held] = centre[problem.held, None]
    with surface.passes() as passes:
        search, cost = SEARCHES[problem.method], counted_pass(passes[1], passes[2], surface.n, 1e-8 * surface.n)
        options = {} if search is find_optima else {"chains": problem.starts, "polish": False}
        with quietly():  # On one thread, because a pass may work in its context.
            found = search(cost, list(map(tuple, box)), seed=0, workers=1, progress=False, **options)
        descend = surface.descender(passes, polish=2, examined=True)
        ends = found.x if search is find_optima else found.chain_x
        solutions = [usual, *map(descend, ends[:_MOST_ENDS])]
    best = max(
        solutions, key=lambda each: (each.regular[0], each.success[0], np.nan_to_num(each.loglik[0], nan=-np.inf))
    )
    best = usual if usual.regular[0] and best.loglik[0] < usual.loglik[0] + 1e-7 else best
    values = np.sort([each.loglik[0] for each in solutions if each.regular[0]])
    rivals = max(usual.rivals[0] + (usual.regular[0] and best is not usual), np.count_nonzero(np.diff(values) > 1e-6))
    best.rows[0, [task.DESCENTS, task.RIVALS]] = sum(each.n_starts[0] for each in solutions), rivals
    return best
