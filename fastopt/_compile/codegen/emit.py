"""Turn a graph into one fused, vectorised pass over a sample.

The loop is written in vector instructions inside a Numba intrinsic, so it never depends on the
auto-vectoriser's judgement. No source text is generated.
"""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from llvmlite import ir
from numba.extending import intrinsic

from ..._kernels.core.jit import Pointer
from ..._kernels.core.pointers import SIGNATURE, padded
from ..._kernels.simd import elementary
from ..._kernels.simd.lanes import DOUBLE, INTEGER, Lanes, counted_loop, register_width
from ..cache import CompiledFunction, load_pointer, rebind
from ..special.fractions import continued_fraction
from ..trace.graph import DATA, Node, ancestors
from .hoisting import Layout

Values = dict[int, Lanes]

# A log that feeds an exp is one long chain, and more registers side by side fill its gaps.
# A long formula has gaps enough of its own, and each further copy of it would only add to the compile time.
_REGISTERS_ABREAST = {260: (4, 2, 1), 480: (2, 1)}
_COSTS = {"log": 25, "log1p": 25, "exp": 25, "expm1": 25, "library": 500, "fraction": 500, "primitive": 0}

_OPERATIONS: dict[str, Callable[..., Lanes]] = {
    "add": lambda a, b: (a + b).fusable(),
    "subtract": lambda a, b: (a - b).fusable(),
    "multiply": lambda a, b: (a * b).fusable(),
    "divide": Lanes.__truediv__,
    "negative": Lanes.__neg__,
    "absolute": abs,
    "sqrt": Lanes.sqrt,
    "log": elementary.log,
    "log1p": elementary.log1p,
    "exp": elementary.exp,
    "expm1": elementary.expm1,
    "primitive": lambda value: value,
    "predictor": lambda value: value,
    "where": lambda condition, if_true, if_false: if_true.unless(condition.compare("==", 0.0), if_false),
}


@dataclass(frozen=True)
class Program:
    """A function ``(parameters, n, sample, out)`` of the common signature.

    It returns ``value``, writes ``outputs`` to ``out``, and overwrites the given ``columns`` of the sample.
    With ``prepares`` it fills the layout's stored columns and statistics; otherwise it reads them.
    """

    layout: Layout
    value: Node
    outputs: Sequence[Node] = ()
    columns: Sequence[Node] = ()
    prepares: bool = False

    def digest(self) -> str:
        groups = [self.value], self.outputs, self.columns, self.layout.stored, self.layout.statistics
        nodes = ancestors(node for group in groups for node in group)
        place = {node.index: i for i, node in enumerate(nodes)}
        listing = [(node.op, node.detail, [place[arg.index] for arg in node.args]) for node in nodes]
        roots = [[place[node.index] for node in group] for group in groups]
        return hashlib.sha256(repr((listing, roots, self.layout.raw, self.prepares)).encode()).hexdigest()[:32]


_compiled: dict[str, CompiledFunction] = {}
_body: Any = None  # Each copy of _template gets its own.


def _template(parameters: Pointer, n: int, sample: Pointer, out: Pointer) -> float:
    return _body(parameters, n, sample, out)


def compile_instructions(name: str, emit: Callable[..., Any]) -> CompiledFunction:
    """The function whose body ``emit(builder, *arguments)`` appends. Other code needs another ``name``."""
    if name not in _compiled:

        @intrinsic
        def body(typing_context: Any, parameters: Any, n: Any, sample: Any, out: Any) -> Any:
            return SIGNATURE, lambda context, builder, _, args: emit(builder, *args)

        _compiled[name] = load_pointer(rebind(_template, name, _body=body))
    return _compiled[name]


def compile_program(program: Program) -> CompiledFunction:
    return compile_instructions(f"model_{program.digest()}", lambda *arguments: _Pass(program, *arguments).emit())


def _inputs(node: Node) -> Sequence[Node]:
    """What a node's value is computed from, leaving out a patch's rare branch."""
    return {"primitive": node.args[:1], "patch": node.args[:2]}.get(node.op, node.args)


def _family(fraction: Node) -> Any:
    return fraction.detail[0], *(arg.index for arg in fraction.args)


class _Pass:
    """Appends a program's instructions: parameter-only work, the loop, then whatever needs its sums."""

    def __init__(self, program: Program, builder: Any, parameters: Any, n: Any, sample: Any, out: Any) -> None:
        self.program, self.builder = program, builder
        self.parameters, self.n, self.sample, self.out = parameters, Lanes(builder, n), sample, out
        self.stride = padded(self.n)
        self.scalars: dict[int, Lanes] = {}
        layout = program.layout
        # Nodes that the loop reads from memory, each with the address of a given row.
        self.known: dict[int, Callable[[Lanes], Any]] = {}
        self.writes = list(enumerate(program.columns))
        self.results = [program.value, *program.outputs]
        self.fractions: dict[Any, list[Node]] = {}
        for node in ancestors([*self.results, *program.columns, *layout.stored, *layout.statistics]):
            if node.op == "fraction":
                self.fractions.setdefault(_family(node), []).append(node)
        if program.prepares:
            self.writes += enumerate(layout.stored, layout.raw)
            self.results += layout.statistics
        else:
            self.known = {node.index: partial(self._address, i) for i, node in enumerate(layout.stored, layout.raw)}

    def emit(self) -> Any:
        layout = self.program.layout
        statistics = [(node, self.builder.gep(self.sample, [INTEGER(i)])) for i, node in enumerate(layout.statistics)]
        if not self.program.prepares:
            self.scalars = {node.index: Lanes.load(self.builder, address, 1) for node, address in statistics}
        sums = [node for node in ancestors(self.results) if node.op == "sum" and node.index not in self.scalars]
        if sums or self.writes:
            self._emit_loops(sums)
        self._evaluate(self.results, self.scalars, 1)
        for i, node in enumerate(self.program.outputs):
            self.scalars[node.index].store(self.builder.gep(self.out, [INTEGER(i)]))
        if self.program.prepares:
            for node, address in statistics:
                self.scalars[node.index].store(address)
        return self.scalars[self.program.value.index].value

    def _emit_loops(self, sums: Sequence[Node]) -> None:
        """Wide steps while they fit, then single registers with the lanes past the end masked."""
        terms = [node.args[0] for node in sums]
        needed = terms + [node for _, node in self.writes]
        body = ancestors(needed, lambda node: node.args if self._loop_inputs(node) else ())
        self._evaluate([node for node in body if not node.depends & DATA], self.scalars, 1)
        length = sum(_COSTS.get(node.op, 1) for node in ancestors(needed, self._loop_inputs) if node.depends & DATA)
        abreast = next((counts for limit, counts in _REGISTERS_ABREAST.items() if length <= limit), (1,))
        # A preparing pass tests the data, and truth values that span registers are slow to combine.
        narrow = register_width(self.builder)
        abreast = (1,) if self.program.prepares or narrow == 1 else abreast
        totals = [Lanes(self.builder, DOUBLE(0.0)).repeat(narrow)] * len(sums)
        lane = Lanes(self.builder, ir.Constant(ir.VectorType(INTEGER, narrow), list(range(narrow))))
        end = self.n.like(0)
        for width in (narrow * registers for registers in abreast):
            first, end = end, self.n if width == narrow else self.n & -width
            with counted_loop(first, end, width, totals) as row:
                values = self._evaluate(needed, {}, width, row)
                for column, node in self.writes:
                    values[node.index].store(self._address(column, row))
                for i, term in enumerate(terms):
                    part, *others = values[term.index].split(narrow)
                    if 1 < width == narrow:
                        part = part.unless(lane >= (end - row).repeat(narrow), 0.0)
                    for other in others:
                        part = (part + other).fusable()
                    totals[i] = (totals[i] + part).fusable()
        for node, total in zip(sums, totals, strict=True):
            self.scalars[node.index] = total.sum()

    def _loop_inputs(self, node: Node) -> Sequence[Node]:
        return _inputs(node) if node.depends & DATA and node.index not in self.known else ()

    def _evaluate(self, roots: Sequence[Node], values: Values, width: int, row: Any = None) -> Values:
        """Add ``roots`` to ``values``: for the observations from ``row`` on or, with no row, as scalars."""

        def inputs(node: Node) -> Sequence[Node]:
            return () if node.index in values else _inputs(node) if row is None else self._loop_inputs(node)

        def patch(node: Node) -> Lanes:
            # In a copy, since what the rare branch computes is not available after it.
            return self._evaluate([node], dict(values), width, row)[node.index]

        for node in ancestors(roots, inputs):
            if node.index in values:
                continue
            args = [values[arg.index] for arg in inputs(node)]
            if row is not None and not node.depends & DATA:
                result = self.scalars[node.index].repeat(width)
            elif node.index in self.known:
                result = Lanes.load(self.builder, self.known[node.index](row), width)
            elif node.op == "column":
                result = Lanes.load(self.builder, self._address(node.detail, row), width)
            elif node.op == "parameter":
                result = Lanes.load(self.builder, self.builder.gep(self.parameters, [INTEGER(node.detail)]), 1)
            elif node.op == "constant":
                result = Lanes(self.builder, DOUBLE(node.detail))
            elif node.op == "count":
                result = Lanes(self.builder, self.builder.sitofp(self.n.value, DOUBLE))
            elif node.op == "compare":
                result = args[0].like(0.0).unless(args[0].compare(node.detail, args[1]), 1.0)
            elif node.op == "library":
                result = args[0].each_lane(node.detail)
            elif node.op == "fraction":
                # One recurrence gives the value and all its derivatives.
                family = self.fractions[_family(node)]
                results = continued_fraction(node.detail[0], args, [member.detail[1] for member in family])
                values.update({member.index: value for member, value in zip(family, results, strict=True)})
                continue
            elif node.op == "patch":
                result = args[0].patched(args[1] > 0.5, partial(patch, node.args[2]))
            else:
                result = _OPERATIONS[node.op](*args)
            values[node.index] = result
        return values

    def _address(self, column: int, row: Any) -> Any:
        return self.builder.gep(self.sample, [(self.stride * column + row + self.program.layout.header).value])
