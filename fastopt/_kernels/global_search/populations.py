"""A genetic algorithm, differential evolution and an ant colony, over one table of members."""

import math

import numpy as np

from ..core.jit import Pointer, inline, kernel, out_of_line, short_loops
from ..core.objective import evaluate, mirror
from ..core.philox import uniform
from ..core.pointers import copy, shift
from .chain import jump
from .state import COLONY, CROSSOVER, MEMBERS, METHOD, STAGES, Run, is_due, keep_if_best, report, spent

_WEIGHT, _CROSSING, _EXTRA = 1, 2, 3  # After a member's point and value come its own rates of variation.
_EVAPORATION, _LOCALITY = 0.85, 0.25  # The xi and q of the ant colony.


@inline
def workspace_size(size: int, members: int) -> int:
    return (members + 1) * (size + _EXTRA)


@inline
def _member(run: Run, work: Pointer, number: int) -> Pointer:
    """Number -1 is the child."""
    return shift(work, (number + 1) * (run.objective.size + _EXTRA))


@inline
def _any_member(run: Run, work: Pointer) -> Pointer:
    return _member(run, work, int(uniform(run.stream) * run.options[MEMBERS]))


@inline
def _breed(run: Run, work: Pointer, parent: Pointer, child: Pointer) -> None:
    """A mate won by tournament, genes swapped or blended (Eshelman and Schaffer, 1993), and a mutation of any size."""
    objective, stream, size = run.objective, run.stream, run.objective.size
    mate, rival = _any_member(run, work), _any_member(run, work)
    mate, kind = mate if mate[size] < rival[size] else rival, uniform(stream)
    for j in range(size):
        share = 2.0 * uniform(stream) - 0.5 if kind < 0.25 else kind < 0.5 and uniform(stream) < 0.5
        child[j] = parent[j] + share * (mate[j] - parent[j])
    if kind >= 0.4:
        j = int(uniform(stream) * size)
        width = objective.upper[j] - objective.lower[j]
        child[j] += jump(stream, 2e-3 * width, width) if width else 0.0


@inline
def _differ(run: Run, work: Pointer, number: int, child: Pointer) -> None:
    """Storn and Price's (1997) rand/1/bin, with rates that are inherited and mutate (Brest and others, 2006)."""
    stream, size, count = run.stream, run.objective.size, int(run.options[MEMBERS])
    parent, first, gap = (
        _member(run, work, number),
        int(uniform(stream) * count),
        1 + int(uniform(stream) * (count - 1)),
    )
    base, ahead, behind = _any_member(run, work), _member(run, work, first), _member(run, work, (first + gap) % count)
    child[size + _WEIGHT] = 0.1 + 0.9 * uniform(stream) if uniform(stream) < 0.1 else parent[size + _WEIGHT]
    child[size + _CROSSING] = uniform(stream) if uniform(stream) < 0.1 else parent[size + _CROSSING]
    certain = int(uniform(stream) * size)
    for j in range(size):
        crosses = j == certain or uniform(stream) < child[size + _CROSSING]
        child[j] = base[j] + child[size + _WEIGHT] * (ahead[j] - behind[j]) if crosses else parent[j]


@inline
def _forage(run: Run, work: Pointer, child: Pointer) -> None:
    """ACO-R (Socha and Dorigo, 2008): a normal step from a member chosen by rank, as wide as the archive's spread."""
    size, count = run.objective.size, int(run.options[MEMBERS])
    guide = _member(run, work, int(abs(_normal(run.stream)) * _LOCALITY * count) % count)
    for j in range(size):
        spread = 0.0
        for i in range(count):
            spread += abs(_member(run, work, i)[j] - guide[j])
        child[j] = guide[j] + _EVAPORATION * spread / (count - 1) * _normal(run.stream)


@kernel
def _normal(stream: Pointer) -> float:
    return math.sqrt(-2.0 * math.log(uniform(stream))) * math.cos(2.0 * math.pi * uniform(stream))


@kernel
def _has_collapsed(run: Run, work: Pointer) -> bool:
    out_of_line()
    objective, first = run.objective, _member(run, work, 0)
    for i in range(1, int(run.options[MEMBERS])):
        other = _member(run, work, i)
        for j in range(objective.size if other[objective.size] != first[objective.size] else 0):
            if abs(other[j] - first[j]) > 1e-6 * (objective.upper[j] - objective.lower[j]):
                return False
    return True


@kernel
def evolve(run: Run, work: Pointer) -> None:
    """A child takes its parent's place, or in the colony its rank, if it is no worse. Only mutation can renew a
    population that has collapsed, so the other two methods then start afresh.
    """
    short_loops()
    objective, size, count, method = run.objective, run.objective.size, int(run.options[MEMBERS]), run.options[METHOD]
    child, born, number = _member(run, work, -1), 0, 0
    has_start, run.best[size] = run.best[0] == run.best[0], np.inf
    for stage in range(STAGES):
        before, accepted = spent(run), 0
        while is_due(run, stage):
            parent = _member(run, work, count - 1 if method == COLONY and born >= count else number)
            if born < count:
                for j in range(size):
                    drawn = objective.lower[j] + (objective.upper[j] - objective.lower[j]) * uniform(run.stream)
                    child[j] = run.best[j] if has_start and not spent(run) else drawn
                child[size + _WEIGHT], child[size + _CROSSING], parent[size] = 0.5, uniform(run.stream), np.inf
            elif method == CROSSOVER:
                _breed(run, work, parent, child)
            elif method == COLONY:
                _forage(run, work, child)
            else:
                _differ(run, work, number, child)
            for j in range(size):
                child[j] = mirror(child[j], objective.lower[j], objective.upper[j])
            if not spent(run):
                copy(child, run.best, size)
            child[size] = evaluate(objective, child)
            keep_if_best(run, child, child[size])
            if child[size] <= parent[size]:
                rank = min(born, count - 1) if method == COLONY else 0
                while rank > 0 and child[size] < _member(run, work, rank - 1)[size]:
                    rank -= 1
                    copy(_member(run, work, rank), parent, size + 1)
                    parent = _member(run, work, rank)
                copy(child, parent, size + _EXTRA)
                accepted += 1
            born, number = born + 1, number + 1 if number + 1 < count else 0
            if not number and (method != CROSSOVER or run.best[size] == np.inf) and _has_collapsed(run, work):
                born = 0
        report(run, stage, np.nan, accepted / np.float64(spent(run) - before))
