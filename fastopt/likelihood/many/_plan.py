"""What all the samples of a batch share: the user's start, and any covariates."""

from typing import Any, NamedTuple

from ..._kernels.likelihood import task
from ..data._sample import Samples
from ..search._problem import Problem
from ..search._search import guesses_from
from ..search._solve import Batch, Solutions, Solver, condition
from ._source import Source


class Plan(NamedTuple):
    """``design`` has the covariates, if they are the same for all samples."""

    problem: Problem
    start: Any
    design: Batch | None

    @classmethod
    def of(cls, source: Source, start: Any) -> Plan:
        problem = source.problem
        return cls(problem, start, None if callable(start) or problem.family.model else source.shared_design())

    def read(self, source: Source, which: Any) -> Samples:
        return source.samples(which) if self.design is None else source.bare_samples(which)

    def search(self, solver: Solver, samples: Samples) -> Solutions:
        problem, design = self.problem, self.design
        batch = (
            design._replace(columns=samples.columns, offsets=samples.offsets) if design else condition(problem, samples)
        )
        guess = guesses_from(problem, samples, batch, self.start)
        return solver(batch, problem.settings(task.USE_GUESS * bool(len(guess)), polish=1), guess)
