"""What the bootstrap needs of a model: how to draw data like its own, and how to fit them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from .._run.backend import Backend
from .._run.job import Job, Worker
from .jackknife import Deletions, Jackknife

Floats = NDArray[np.float64]

# The step of a central difference, in standard errors. It is short enough for the function to be linear, and long
# enough to survive rounding in a parameter with a large offset.
_STEP = 2.0**-7


class Refits(Protocol):
    """The fits of a block of samples. Each array has a row for each sample."""

    @property
    def estimates(self) -> Floats: ...

    @property
    def status(self) -> NDArray[np.int8]: ...

    @property
    def se(self) -> Floats: ...

    def delta_se(self, function: Callable[[Floats], Floats], *, analytic: bool) -> Floats:
        """The standard errors of a function, which takes points as columns. An ``analytic`` one takes complex ones."""


class FactoredFits(NamedTuple):
    """``Refits`` whose covariances are R'R, for the matrices R in ``factors``.

    A parameter without a standard error has a column of NaN. If it is ``on_bound``, a function takes it as known.
    """

    estimates: Floats
    status: NDArray[np.int8]
    factors: Floats = np.zeros((0, 0, 0))
    on_bound: NDArray[np.bool_] = np.zeros((1, 1), bool)

    @property
    def se(self) -> Floats:
        return np.sqrt(np.einsum("ijk,ijk->ik", self.factors, self.factors))

    @property
    def free_factors(self) -> Floats:
        return np.where(self.on_bound[:, None], 0.0, self.factors)

    def delta_se(self, function: Callable[[Floats], Floats], *, analytic: bool) -> Floats:
        points, steps = self.estimates.T, _STEP * self.free_factors.transpose(1, 2, 0)
        changes = [function(points + step) - function(points - step) for step in steps]
        return np.hypot.reduce(changes, axis=0, initial=0.0) / (2.0 * _STEP)


class Scheme[Samples](ABC):
    """One way to bootstrap one fit. It travels to an executor, so it must be picklable.

    A point has the parameters, in the order of ``names``, and then any nuisance estimates that are not fitted.
    """

    kind: str
    names: Sequence[str]
    origin: Floats  # The point that the data gave.
    counts: Floats  # How many observations each row of the data stands for.
    is_ordered = False  # Whether neighbouring observations depend on each other.
    held: NDArray[np.bool_] | bool = False
    unidentified: NDArray[np.bool_] | bool = False

    @abstractmethod
    def draw(self, seed: int, tasks: range) -> Samples:
        """The samples with these numbers. Each depends only on its number and the seed."""

    @abstractmethod
    def reweigh(self, counts: Floats) -> Samples:
        """The data itself, once for each row of ``counts``, which takes the place of the scheme's own."""

    @abstractmethod
    def refit(self, samples: Samples, worker: Worker, with_errors: bool) -> Refits:
        """Fit each sample as the data was fitted. Standard errors are needed only ``with_errors``."""

    @abstractmethod
    def original(self) -> Refits:
        """The fit of the data, with standard errors of the same kind as those of ``refit``."""

    @abstractmethod
    def sized(self, job: Job, backend: Backend, is_drawn: bool) -> Job:
        """The job with the sizes of block that suit this model, for samples that are drawn or else reweighed."""

    def with_nuisance(self, parameters: Floats, seed: int, tasks: range) -> Floats:
        """The whole points of these replicates, as columns."""
        return parameters

    def jackknife(self, deletions: Deletions, parameters: Floats) -> Jackknife:
        """From the ``parameters`` that were fitted after each deletion, as columns."""
        return Jackknife(parameters, deletions.removed, deletions.counts)
