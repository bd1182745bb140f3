"""Seeds. Every random stream follows from one integer, which results keep so that a run can be repeated."""

import functools
import secrets
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import check_count


def resolve_seed(seed: Any) -> int:
    """An integer from ``None`` (fresh entropy), an integer, a ``SeedSequence`` or a ``Generator``."""
    if seed is None:
        return secrets.randbits(63)
    if isinstance(seed, np.random.Generator | np.random.SeedSequence | np.random.RandomState):
        return int(np.random.default_rng(seed).integers(2**63))
    return check_count("seed", seed, least=0, most=2**256)


def philox_key(seed: int) -> tuple[np.uint64, np.uint64]:
    first, second = np.random.SeedSequence(seed).generate_state(2, np.uint64)
    return first, second


def spread_evenly(count: int, n: int) -> NDArray[np.intp]:
    """A subsample of ``n`` rows, in order, that needs no seed."""
    return (_golden_fractions(count) * n).astype(np.intp)


@functools.lru_cache(maxsize=8)
def _golden_fractions(count: int) -> NDArray[np.float64]:
    """In steps of the golden ratio, which no period in the data can match."""
    return np.sort(np.arange(count) * 0.6180339887498949 % 1.0)
