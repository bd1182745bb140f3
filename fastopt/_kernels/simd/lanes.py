"""Arithmetic on a CPU's vector registers, for use inside Numba intrinsics.

A ``Lanes`` wraps one LLVM value, scalar or vector. Its operators append instructions, so a formula written
once in ordinary Python serves every width. Nothing here is reordered or fused unless it says so.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import llvmlite.binding
import numba
from llvmlite import ir

from ..core.jit import on_gpu

DOUBLE = ir.DoubleType()
INTEGER = ir.IntType(64)
_INDEX = ir.IntType(32)

type Operand = Lanes | float


def _binary(on_doubles: str, on_integers: str, *, swap: bool = False) -> Callable[[Lanes, Operand], Lanes]:
    def apply(self: Lanes, other: Operand) -> Lanes:
        operands = (self.value, self.like(other).value)
        instruction = getattr(self.builder, on_doubles if self.element == DOUBLE else on_integers)
        return Lanes(self.builder, instruction(*(operands[::-1] if swap else operands)))

    return apply


def _comparison(symbol: str) -> Callable[[Lanes, Operand], Lanes]:
    return lambda self, other: self.compare(symbol, other)


class Lanes:
    """One value in each lane of a register: doubles, 64-bit integers or truth values."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder = builder
        self.value = value
        is_vector = isinstance(value.type, ir.VectorType)
        self.width = value.type.count if is_vector else 1
        self.element = value.type.element if is_vector else value.type

    @classmethod
    def load(cls, builder: Any, address: Any, width: int) -> Lanes:
        vector = builder.bitcast(address, _of_width(DOUBLE, width).as_pointer())
        return cls(builder, builder.load(vector, align=8))

    def store(self, address: Any) -> None:
        self.builder.store(self.value, self.builder.bitcast(address, self.value.type.as_pointer()), align=8)

    def like(self, other: Operand) -> Lanes:
        """``other``, with a plain number repeated in each lane."""
        if isinstance(other, Lanes):
            return other
        number = float(other) if self.element == DOUBLE else other
        return Lanes(self.builder, ir.Constant(self.value.type, [number] * self.width if self.width > 1 else number))

    __add__ = __radd__ = _binary("fadd", "add")
    __sub__ = _binary("fsub", "sub")
    __rsub__ = _binary("fsub", "sub", swap=True)
    __mul__ = __rmul__ = _binary("fmul", "mul")
    __truediv__ = _binary("fdiv", "")
    __rtruediv__ = _binary("fdiv", "", swap=True)
    __and__ = _binary("", "and_")
    __or__ = _binary("", "or_")
    __lshift__ = _binary("", "shl")
    __rshift__ = _binary("", "lshr")
    __lt__ = _comparison("<")
    __le__ = _comparison("<=")
    __gt__ = _comparison(">")
    __ge__ = _comparison(">=")

    def __neg__(self) -> Lanes:
        # NVIDIA's compiler has no fneg instruction for cards before Blackwell.
        return -0.0 - self if on_gpu(self.builder) else Lanes(self.builder, self.builder.fneg(self.value))

    def __invert__(self) -> Lanes:
        return self.compare("==", 0)

    def __abs__(self) -> Lanes:
        return self.each_lane("fabs") if on_gpu(self.builder) else self._intrinsic("fabs")

    def sqrt(self) -> Lanes:
        return self._intrinsic("sqrt")

    def times_plus(self, factor: Operand, term: Operand) -> Lanes:
        """``self * factor + term``, in one instruction where the CPU has it."""
        return self._intrinsic("fmuladd", factor, term)

    def fusable(self) -> Lanes:
        """Let the compiler fuse this product or sum with a neighbour that allows it too."""
        self.value.flags.append("contract")
        return self

    def compare(self, symbol: str, other: Operand) -> Lanes:
        instruction = self.builder.fcmp_ordered if self.element == DOUBLE else self.builder.icmp_signed
        return Lanes(self.builder, instruction(symbol, self.value, self.like(other).value))

    def unless(self, condition: Lanes, other: Operand) -> Lanes:
        """These values, replaced by ``other`` in the lanes where ``condition`` holds."""
        return Lanes(self.builder, self.builder.select(condition.value, self.like(other).value, self.value))

    def clip(self, low: float, high: float) -> Lanes:
        """Limit the range; NaN stays NaN."""
        raised = self.unless(self < low, low)
        return raised.unless(raised > high, high)

    def patched(self, condition: Lanes, patch: Callable[[], Lanes]) -> Lanes:
        """As ``unless``, for rare conditions: ``patch`` is computed only if some lane needs it."""
        builder, usual = self.builder, self.builder.block
        with builder.if_then(condition.any().value, likely=False):
            mended, rare = self.unless(condition, patch()), builder.block
        merged = builder.phi(self.value.type)
        merged.add_incoming(self.value, usual)
        merged.add_incoming(mended.value, rare)
        return Lanes(builder, merged)

    def any(self) -> Lanes:
        return ~~Lanes(self.builder, self.builder.bitcast(self.value, ir.IntType(self.width)))

    def each_lane(self, name: str) -> Lanes:
        """A function of the C maths library, called for one lane at a time."""
        builder = self.builder
        name = f"__nv_{name}" if on_gpu(builder) else name
        function = builder.module.globals.get(name) or ir.Function(
            builder.module, ir.FunctionType(DOUBLE, [DOUBLE]), name
        )
        results = [builder.call(function, [lane.value]) for lane in self.split(1)]
        if self.width == 1:
            return Lanes(builder, results[0])
        vector = self.value
        for i, result in enumerate(results):
            vector = builder.insert_element(vector, result, _INDEX(i))
        return Lanes(builder, vector)

    def bits(self) -> Lanes:
        return Lanes(self.builder, self.builder.bitcast(self.value, _of_width(INTEGER, self.width)))

    def as_double(self) -> Lanes:
        return Lanes(self.builder, self.builder.bitcast(self.value, _of_width(DOUBLE, self.width)))

    def repeat(self, width: int) -> Lanes:
        """A scalar, copied into ``width`` lanes."""
        if width == 1:
            return self
        empty = ir.Constant(ir.VectorType(self.element, 1), ir.Undefined)
        return Lanes(self.builder, self.builder.insert_element(empty, self.value, _INDEX(0)))._pick([0] * width)

    def split(self, width: int) -> list[Lanes]:
        if width == self.width:
            return [self]
        return [self._pick(range(first, first + width)) for first in range(0, self.width, width)]

    def sum(self) -> Lanes:
        if self.width == 1:
            return self
        low, high = self.split(self.width // 2)
        return (low + high).sum()

    def _pick(self, lanes: Sequence[int]) -> Lanes:
        if len(lanes) == 1:
            return Lanes(self.builder, self.builder.extract_element(self.value, _INDEX(lanes[0])))
        mask = ir.Constant(ir.VectorType(_INDEX, len(lanes)), list(lanes))
        return Lanes(self.builder, self.builder.shuffle_vector(self.value, self.value, mask))

    def _intrinsic(self, name: str, *others: Operand) -> Lanes:
        module, kind = self.builder.module, self.value.type
        full_name = f"llvm.{name}.v{self.width}f64" if self.width > 1 else f"llvm.{name}.f64"
        function = module.globals.get(full_name) or ir.Function(
            module, ir.FunctionType(kind, [kind] * (1 + len(others))), full_name
        )
        return Lanes(self.builder, self.builder.call(function, [self.value, *(self.like(o).value for o in others)]))


@contextmanager
def counted_loop(first: Lanes, end: Lanes, step: int, carried: list[Lanes], *, early: bool = False) -> Iterator[Lanes]:
    """A counted loop, whose body replaces the entries of ``carried``.

    With ``early``, the first of those holds truth values, and the loop also ends once all are false.
    """
    builder, before = first.builder, first.builder.block
    head, body, after = (builder.append_basic_block() for _ in range(3))
    builder.branch(head)
    builder.position_at_end(head)
    row, *merged = (Lanes(builder, builder.phi(start.value.type)) for start in (first, *carried))
    for phi, start in zip((row, *merged), (first, *carried), strict=True):
        phi.value.add_incoming(start.value, before)
    builder.cbranch(((row < end) & merged[0].any() if early else row < end).value, body, after)
    builder.position_at_end(body)
    carried[:] = merged
    yield row
    for phi, latest in zip((row, *merged), (row + step, *carried), strict=True):
        phi.value.add_incoming(latest.value, builder.block)
    builder.branch(head)
    builder.position_at_end(after)
    carried[:] = merged


def cpu_features() -> str:
    """Those of the processor that Numba compiles for."""
    features = numba.config.CPU_FEATURES
    return llvmlite.binding.get_host_cpu_features().flatten() if features is None else features


def register_width(builder: Any = None) -> int:
    """Doubles in one vector register of the processor that Numba compiles for. A GPU's thread has one."""
    if builder and on_gpu(builder):
        return 1
    present = cpu_features().split(",")
    return 8 if "+avx512f" in present else 4 if "+avx" in present else 2


def _of_width(element: Any, width: int) -> Any:
    return ir.VectorType(element, width) if width > 1 else element
