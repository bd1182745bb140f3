"""How a task ended."""

from enum import IntEnum


class Status(IntEnum):
    """How a task ended. Batches hold these as arrays of small integers.

    Zero is ``STALLED``, so a task that nothing has finished does not count as a success.
    """

    STALLED = 0
    CONVERGED = 1
    BOUNDARY = 2
    FLAT = 3
    UNBOUNDED = 4
    MAX_EVALS = 5
    NOT_FINITE = 6
    BAD_DATA = 7

    @property
    def success(self) -> bool:
        """True for ``CONVERGED``, ``BOUNDARY`` and ``FLAT``."""
        return CONVERGED <= self <= FLAT

    def __str__(self) -> str:
        return self.name

    def __format__(self, spec: str) -> str:
        return format(self.name, spec)


# Plain integers for kernels.
STALLED, CONVERGED, BOUNDARY, FLAT, UNBOUNDED, MAX_EVALS, NOT_FINITE, BAD_DATA = map(int, Status)
