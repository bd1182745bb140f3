"""A function as it stood when it was traced: plain data that can be compared, pickled and replayed."""

import functools
import re
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..bind.freeze import plain_fingerprint
from .graph import DATA, PARAMETERS, Graph, Node, Untraceable, ancestors

MAX_OPERATIONS = 20_000

_ELSEWHERE = (
    "fastopt calls this function with placeholders, which pass through arithmetic, np.where and the elementwise "
    "functions of NumPy and scipy.special only. Write the formula with those (np.logaddexp for logsumexp, the "
    "density itself for scipy.stats), or use whole_sample=True"
)


@dataclass(frozen=True)
class Formula:
    """Each step is an operation, its detail and the positions of its inputs. The last step is the result."""

    steps: tuple[tuple[str, Any, tuple[int, ...]], ...]

    def __call__(self, *arguments: Node) -> Node:
        graph = arguments[0].graph
        nodes: list[Node] = []
        for op, detail, inputs in self.steps:
            given = op == "argument"
            nodes.append(arguments[detail] if given else graph.node(op, *(nodes[i] for i in inputs), detail=detail))
        return nodes[-1]

    def lifted(self, first: int) -> tuple[Formula, tuple[float, ...]]:
        """With its constants as further arguments, from ``first`` on, so that changing one compiles nothing."""
        steps, constants = list(self.steps), list[float]()
        for i, (op, detail, _) in enumerate(steps):
            if op == "constant" and abs(detail) not in (0.0, 0.5, 1.0, 2.0, np.inf):
                steps[i] = "argument", first + len(constants), ()
                constants.append(detail)
        return Formula(tuple(steps)), tuple(constants)


def remembered(function: Any, details: Any, work: Callable[[], Any]) -> Any:
    """What ``work`` makes of ``function``. Tracing takes longer than a small fit, so it is skipped where it can be."""
    if (fingerprint := plain_fingerprint(function)) is None:
        return work()
    slot = _slot(fingerprint, details)
    if not slot:
        slot.append(work())
    return slot[0]


@functools.lru_cache(maxsize=256)
def _slot(*key: Any) -> list[Any]:
    return []


def trace(function: Callable[..., Any], name: str, n_columns: int, n_parameters: int) -> Formula:
    """Record ``function(*columns, *parameters)``, with every global and closure value as it is now."""
    graph = Graph()
    kinds = [DATA] * n_columns + [PARAMETERS] * n_parameters
    arguments = [graph.node("argument", detail=i, depends=kind) for i, kind in enumerate(kinds)]
    try:
        with np.errstate(all="ignore"):
            result = function(*arguments)
    except (TypeError, ValueError, AttributeError) as error:
        *_, last = frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if not _is_library(frame.filename)] or [last]
        if not isinstance(error, Untraceable) and last is own[-1] and not re.search("Node|ufunc", str(error)):
            raise  # The user's own exception.
        line = f'File "{own[-1].filename}", line {own[-1].lineno}\n    {own[-1].line}'
        called_directly = all(_PACKAGE in Path(frame.filename).parents for frame in frames[frames.index(own[-1]) + 1 :])
        advice = error if isinstance(error, Untraceable) and called_directly else _ELSEWHERE
        raise TypeError(f"{name} cannot be compiled: {advice}.\n  {line}") from None
    if not isinstance(result, Node | int | float):
        raise TypeError(f"{name} must return one number for one observation, not {type(result).__name__}")
    nodes = ancestors([graph.lift(result)])
    if len(nodes) > MAX_OPERATIONS:
        raise ValueError(f"{name} takes {len(nodes):,} operations, and the limit is {MAX_OPERATIONS:,}")
    place = {node.index: i for i, node in enumerate(nodes)}
    return Formula(tuple((node.op, node.detail, tuple(place[arg.index] for arg in node.args)) for node in nodes))


_PACKAGE = Path(__file__).parents[2]


def _is_library(filename: str) -> bool:
    path = Path(filename)
    return _PACKAGE in path.parents or not {"numpy", "scipy"}.isdisjoint(path.parts)
