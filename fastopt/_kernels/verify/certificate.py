"""What the checks have found at a point, and the one rule that turns those findings into a status."""

import numpy as np

from ..core.jit import Pointer, inline, short_loops
from ..core.objective import Objective
from ..core.status import BOUNDARY, CONVERGED, FLAT, MAX_EVALS, STALLED, UNBOUNDED

# A certificate is an integer with a bit for each finding.
NOTHING = 0
MINIMUM = 1  # No point nearby is lower by more than the value's noise.
NULL_SPACE = 2  # Other points nearby are as low.
AT_EDGE = 4  # A bound, or a region where the function has no value, touches the point.
ASYMPTOTE = 8  # The value goes on improving toward infinity, though rounding may hide that.
PLATEAU = 16  # The value is level, and nothing shows that it stays so.
MOVED = 32  # The check has found a lower point and moved there, so the search must go on.


@inline
def status_of(certificate: int, objective: Objective, x: Pointer, value: float) -> int:
    """The status that a search ends with at ``x``."""
    short_loops()
    if value == -np.inf:
        return UNBOUNDED
    if objective.budget[0] <= 0:  # A check that ran out of evaluations saw infinite values.
        return MAX_EVALS
    if certificate & ASYMPTOTE:
        return UNBOUNDED
    if certificate & (PLATEAU | MOVED) or not certificate & MINIMUM:
        return STALLED
    if certificate & NULL_SPACE:
        return FLAT
    at_edge, can_move = certificate & AT_EDGE != 0, False
    for j in range(objective.size):
        low, high = objective.lower[j], objective.upper[j]
        can_move |= low < high
        at_edge |= low < high and (x[j] == low or x[j] == high)
    return BOUNDARY if at_edge or not can_move else CONVERGED
