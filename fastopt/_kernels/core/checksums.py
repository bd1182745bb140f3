"""A checksum for each of many samples, by which a result can tell that its data have changed."""

import numpy as np

from .jit import IntVector, ReadVector
from .pointers import as_integers, pointer, shift

_ODD_MULTIPLIER = -0x61C8864680B583EB  # 2^64 over the golden ratio, as a signed integer.


def add_checksums(values: ReadVector, offsets: IntVector, checksums: IntVector) -> None:
    """Fold in the values between each pair of ``offsets``. Every bit counts, and so does its position."""
    for sample in range(len(checksums)):
        bits, total = as_integers(shift(pointer(values), offsets[sample])), checksums[sample] * _ODD_MULTIPLIER
        for i in range(offsets[sample + 1] - offsets[sample]):
            mixed = (bits[i] ^ i) * _ODD_MULTIPLIER
            total += (mixed ^ np.int64(np.uint64(mixed) >> np.uint64(29))) * (2 * i + 1)
        checksums[sample] = total
