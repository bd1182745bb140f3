"""Counter-based random numbers: Philox4x64-10 of Salmon, Moraes, Dror and Shaw (2011), SC11.

A task's stream is a function of the key and the task's position alone, whatever thread runs it.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .jit import Pointer, Word, inline, kernel, out_of_line
from .pointers import as_integers

_MULTIPLIERS = np.uint64(0xD2E7470EE14C6C93), np.uint64(0xCA5A826395121157)
_KEY_STEPS = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBB67AE8584CAA73B)


@intrinsic
def _high_product(typing_context: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(builder.zext(args[0], wide), builder.zext(args[1], wide))
        return builder.trunc(builder.lshr(product, wide(64)), args[0].type)

    return types.uint64(types.uint64, types.uint64), generate


@inline
def philox(key0: Word, key1: Word, task: int, draw: int) -> tuple[Word, Word, Word, Word]:
    """Four random words for the counter (draw, task, 0, 0)."""
    a, b, c, d = np.uint64(draw), np.uint64(task), np.uint64(0), np.uint64(0)
    for _ in range(10):
        a, b, c, d = (
            _high_product(_MULTIPLIERS[1], c) ^ b ^ key0,
            _MULTIPLIERS[1] * c,
            _high_product(_MULTIPLIERS[0], a) ^ d ^ key1,
            _MULTIPLIERS[0] * a,
        )
        key0 += _KEY_STEPS[0]
        key1 += _KEY_STEPS[1]
    return a, b, c, d


@inline
def to_uniform(word: Word) -> float:
    return float(np.int64(word >> np.uint64(12)) + 0.5) * 2.0**-52


@kernel
def fill_uniform(key0: Word, key1: Word, task: int, out: Pointer, count: int) -> None:
    """Uniform numbers strictly between 0 and 1. ``out`` has room for a multiple of four."""
    for draw in range((count + 3) >> 2):
        words = philox(key0, key1, task, draw)
        for i in range(4):
            out[4 * draw + i] = to_uniform(words[i])


# A stream in memory: its key, task, draws made and numbers left, then those numbers.
_TASK, _DRAWS, _LEFT, _NUMBERS = range(2, 6)
_BUFFERED = 64
STREAM_SIZE = _NUMBERS + _BUFFERED


@inline
def open_stream(stream: Pointer, key0: Word, key1: Word, task: int) -> None:
    words = as_integers(stream)
    words[0], words[1], words[_TASK], words[_DRAWS], words[_LEFT] = np.int64(key0), np.int64(key1), task, 0, 0


@kernel
def _refill(stream: Pointer) -> None:
    out_of_line()
    words = as_integers(stream)
    for draw in range(_BUFFERED >> 2):
        drawn = philox(np.uint64(words[0]), np.uint64(words[1]), words[_TASK], words[_DRAWS] + draw)
        for i in range(4):
            stream[_NUMBERS + 4 * draw + i] = to_uniform(drawn[i])
    words[_DRAWS] += _BUFFERED >> 2
    words[_LEFT] = _BUFFERED


@inline
def uniform(stream: Pointer) -> float:
    """The next number of a task that draws an unknown count of them."""
    words = as_integers(stream)
    if not words[_LEFT]:
        _refill(stream)
    words[_LEFT] -= 1
    return stream[_NUMBERS + words[_LEFT]]
