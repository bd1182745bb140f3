"""The pass that moves many simplices at once, in vector instructions that are written out for one dimension."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

from ..._kernels.core.jit import EPSILON
from ..._kernels.local.simplex import simplex
from ..._kernels.local.simplex.abreast import LANES, LEVEL, MOVING, PULL, STEPS, STUCK, VERDICT, point_row
from ..._kernels.simd.lanes import DOUBLE, INTEGER, Lanes, counted_loop, register_width
from ..cache import CompiledFunction, rebind
from .emit import compile_instructions


def _choose(condition: Lanes, if_true: Any, if_false: Any) -> Lanes:
    if not isinstance(if_false, Lanes):
        if_false = Lanes(condition.builder, DOUBLE(if_false)).repeat(condition.width)
    return if_false.unless(condition, if_true)


_second_pull = rebind(simplex.second_pull, "second_pull", choose=_choose)
_is_taken = rebind(simplex.is_taken, "is_taken", choose=_choose)


@functools.cache
def compile_step(size: int) -> CompiledFunction:
    """Takes in the value of each lane's trial, and sets the next.

    It is given the table twice. Seeing one, LLVM would use masked stores, which make the pass several times slower.
    """

    def emit(builder: Any, source: Any, n: Any, target: Any, out: Any) -> Any:
        width = register_width()
        with counted_loop(Lanes(builder, INTEGER(0)), Lanes(builder, n), width, []) as lane:

            def address(table: Any, row: int) -> Any:
                return builder.gep(table, [(lane + row * LANES).value])

            _emit_step(
                size, lambda row: Lanes.load(builder, address(source, row), width), functools.partial(address, target)
            )
        return DOUBLE(0.0)

    return compile_instructions(f"simplex_step_{size}", emit)


def _emit_step(size: int, read: Callable[[int], Lanes], address: Callable[[int], Any]) -> None:
    trial, before, *vertices, limits = (point_row(size, number) for number in range(size + 4))
    pull, value, reflected = read(PULL), read(trial + size), read(before + size)
    values, is_first = [read(vertex + size) for vertex in vertices], pull.compare("==", 1.0)
    second = _choose(is_first, _second_pull(value, values[0], values[-2], values[-1], size), 1.0)
    is_second = ~is_first & pull.compare("!=", 0.0)
    taken = (is_first & second.compare("==", 1.0)) | (is_second & _is_taken(pull, value, reflected, values[-1]))
    moves = taken | (pull > 1.0)  # A failed expansion leaves the reflection.
    ahead = [*(moves & (_choose(taken, value, reflected) < own) for own in values[:-1]), moves]

    def rank(j: int) -> list[Lanes]:
        """Put entry j of the new vertex in its place, behind its equals."""
        tried, old = read(trial + j), [read(vertex + j) for vertex in vertices]
        new = _choose(taken, tried, read(before + j))
        tried.store(address(before + j))
        ranked = []
        for i, vertex in enumerate(vertices):
            ranked.append(_choose(ahead[i], _choose(ahead[i - 1], old[i - 1], new) if i else new, old[i]))
            ranked[-1].store(address(vertex + j))
        return ranked

    lowest, *_, highest = rank(size)
    level = highest - lowest <= read(limits + size) + 2.0 * EPSILON * abs(lowest)
    for j in range(size):
        *others, worst = ranked = rank(j)
        for entry in ranked[-2:]:  # The usual search tests the rest.
            level &= abs(entry - ranked[0]) <= read(limits + j)
        middle = functools.reduce(operator.add, others) * (1.0 / size)
        second.times_plus(middle - worst, middle).store(address(trial + j))
    verdict = _choose(level | lowest.compare("==", -math.inf), LEVEL, MOVING)
    _choose(is_second & ~moves, STUCK, verdict).store(address(VERDICT))
    second.store(address(PULL))
    (read(STEPS) + _choose(moves, 1.0, 0.0)).store(address(STEPS))
