"""How a global search ended, and how it got there."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._compile.bind.objective import Floats
from ..._kernels.core.status import Status
from ..._kernels.global_search import state
from ..._report import frozen
from ..local._results import MESSAGES, Outcome

_OF_STATES = {
    Status.CONVERGED: "the best state found, which the last moves tried did not improve",
    Status.MAX_EVALS: "max_evals was reached while moves were still improving the best state",
    Status.NOT_FINITE: "fun is NaN or infinite at every point tried",
}


@dataclass(frozen=True, eq=False)
class Trace:
    """An entry for each stage: the evaluations and best value so far, and the chains' typical figures in it."""

    nfev: Floats
    fun: Floats
    temperature: Floats
    acceptance: Floats

    def to_frame(self) -> Any:
        import pandas

        return pandas.DataFrame(vars(self))


@dataclass(frozen=True, eq=False, repr=False)
class GlobalResult(Outcome):
    """``success`` says that ``x`` is a checked local optimum. No search can show that it is the global one.

    ``chain_x`` and ``chain_fun`` are where each chain ended, and ``hits`` counts those that agree with the best.
    """

    nfev: int
    method: str
    seed: int
    chain_x: Any
    chain_fun: Floats
    hits: int
    _sign: float
    _rounds: list[
        tuple[int, Floats, float]
    ]  # Evaluations before it, each chain's stages, and the best value before it.
    _discrete: bool = False

    @property
    def message(self) -> str:
        own = self._discrete or self.status == Status.NOT_FINITE
        return (MESSAGES | _OF_STATES if own else MESSAGES)[self.status]

    @functools.cached_property
    def trace(self) -> Trace:
        """The last entry is the result, after its polish."""
        rows = []
        for before, chains, lowest in self._rounds:
            stages = chains.reshape(len(chains), state.STAGES, state.TRACED).T
            counts, best = stages[state.EVALUATIONS].sum(axis=1), np.minimum(stages[state.LOWEST].min(axis=1), lowest)
            typical = np.median(stages[state.HEAT], axis=1), stages[state.ACCEPTED].mean(axis=1)
            rows.append(np.column_stack([before + counts, self._sign * best, *typical])[np.diff(counts, prepend=0) > 0])
        columns = np.vstack([*rows, [self.nfev, self.fun, np.nan, np.nan]]).T
        frozen(columns)
        return Trace(*columns)

    def __repr__(self) -> str:
        agreement = f"{self.hits} of {len(self.chain_fun)} chains reached this value"
        doubt = ", so there may be a better one" * (2 * self.hits < len(self.chain_fun))
        return f"{super().__repr__()}\nnfev  {self.nfev:,} ({self.method})\n{agreement}{doubt}"
