"""How thoroughly each of many samples is searched: in full, unless a pilot shows that one good start is enough."""

from typing import Any, NamedTuple

import numpy as np

from .._kernels import task
from .._kernels.status import CONVERGED
from .._run.blocks import run_interruptibly
from ._fit import guesses_from
from ._problem import Problem
from ._replicates import has_one_optimum
from ._sample import Floats, Samples
from ._solve import Batch, Solutions, Solver, condition
from ._source import Source

_FEW_SAMPLES = 200  # So few that each can have the full search.
_PILOT_SIZES = 8, 64


class Plan(NamedTuple):
    """``design`` has the covariates that all samples share, and ``recipe`` a start learnt from the pilot."""

    problem: Problem
    start: Any
    design: Batch | None = None
    options: int = 0
    recipe: tuple[Floats, Floats] | None = None

    @classmethod
    def of(cls, source: Source, start: Any, count: int, pilot: Any) -> "Plan":
        """For ``count`` samples like those of ``source``, which has the ``pilot`` ones if any are needed."""
        problem = source.problem
        plan = cls(problem, start, None if callable(start) or problem.family.model else source.shared_design())
        if pilot is None:
            return plan._replace(
                options=task.SCREENED * (problem.has_tail_shape and not _has_full_search(problem, count))
            )
        samples = plan.read(source, pilot)
        found = run_interruptibly(lambda stop: plan.search(Solver(problem, stop), samples), brief=False)
        if not has_one_optimum(found):
            return plan
        return plan._replace(
            options=task.QUICK, recipe=None if problem.family.start else _recipe(problem, found, samples)
        )

    def read(self, source: Source, which: Any) -> Samples:
        return source.samples(which) if self.design is None else source.bare_samples(which)

    def search(self, solver: Solver, samples: Samples) -> Solutions:
        problem, design = self.problem, self.design
        batch = (
            design._replace(columns=samples.columns, offsets=samples.offsets) if design else condition(problem, samples)
        )
        guess, table = guesses_from(problem, samples, batch, self.start), None
        if self.recipe is not None and not len(guess):
            guess, table = self.recipe
        settings = problem.settings(self.options | task.USE_GUESS * bool(len(guess)), polish=1)
        return solver(batch, settings, guess, table=table)


def _has_full_search(problem: Problem, count: int) -> bool:
    return count <= _FEW_SAMPLES or problem.runs == 1 or problem.starts is not None


def pilot_samples(problem: Problem, count: int) -> Any:
    """Their numbers, or None."""
    if _has_full_search(problem, count) or problem.has_tail_shape or problem.has_covariates:
        return None
    return np.linspace(0, count - 1, np.clip(count // 1000, *_PILOT_SIZES)).astype(np.intp)


def _recipe(problem: Problem, pilot: Solutions, samples: Samples) -> tuple[Floats, Floats] | None:
    """A start for each parameter in terms of a sample's mean and standard deviation, learnt from the pilot."""
    good = np.flatnonzero(pilot.status == CONVERGED)
    if not len(good):
        return None
    values = [samples.columns[0, samples.offsets[i] : samples.offsets[i + 1]] for i in good]
    mean, sd = np.array([(own.mean(), own.std()) for own in (own[~np.isnan(own)] for own in values)]).T
    estimates, se = pilot.estimates[good].T, pilot.se[good].T
    # A constant; a multiple of the deviation; a multiple of the mean; the mean and a multiple of the deviation.
    terms, bases = np.array([np.ones_like(sd), sd, mean, sd])[:, None], np.outer([0, 0, 0, 1], mean)[:, None]
    with np.errstate(all="ignore"):
        factors = np.median((estimates - bases) / terms, axis=2)
        misses = np.abs((estimates - bases - factors[..., None] * terms) / se).mean(axis=2)
    # So few samples can favour any form by chance, so one that follows the data must be clearly better.
    form = np.nan_to_num(misses + np.c_[[0.0, 0.7, 0.7, 0.4]], nan=np.inf).argmin(axis=0)
    factor, table = factors[form, np.arange(problem.size)], problem.table.copy()
    table[task.BY_MEAN], table[task.BY_SD] = factor * (form == 2) + (form == 3), factor * (form % 2)
    return (factor * (form == 0))[None], table
