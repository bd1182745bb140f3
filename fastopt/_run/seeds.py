"""Seeds. Every random stream follows from one integer, which results keep so that a run can be repeated."""

import secrets
from typing import Any

import numpy as np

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
