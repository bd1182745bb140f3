"""Run many fits in blocks: on threads, an executor or a GPU."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._checks import check_count
from ..._kernels.likelihood import task
from ..._run.backend import Backend
from ..._run.job import Block, Job, Keep, Worker
from ..._run.seeds import resolve_seed
from ..data._sample import Floats, Samples
from ..search._problem import Problem
from ..search._solve import NO_GUESS, Solutions, Solver, condition, from_user
from ._designs import Source

MAX_REPLICATES = 10**9
_BLOCK_VALUES = 1 << 15
_MOST_TASKS = 8192  # In one call, which bounds the temporary arrays.
_BRIEF_VALUES = 2000  # The longest sample whose fit may keep its thread from Ctrl-C.
_WORTH_A_BLOCK = 100_000  # Values times starts: about a millisecond of work.


class Run(NamedTuple):
    count: int  # type: ignore[assignment]
    seed: int
    backend: Backend

    @classmethod
    def read(cls, replicates: Any, seed: Any, *where: Any) -> Run:
        return cls(check_count("replicates", replicates, most=MAX_REPLICATES), resolve_seed(seed), Backend.read(*where))


class Work(NamedTuple):
    """``job(tasks, read(tasks), *solvers)`` gives a block for ``keep``. The job alone travels to an executor."""

    problems: list[Problem]
    job: Callable[..., Block]
    keep: Keep
    names: Sequence[str] = ()
    read: Callable[[range], Any] = lambda tasks: None


def sized(job: Job, problems: list[Problem], backend: Backend, n: int, grain: int | None = None, sent: int = 0) -> Job:
    """The job with blocks that suit samples of size ``n``. They start at multiples of ``grain``.

    Each task is ``sent`` so many values.
    """
    is_whole_sample, first = any(problem.family.whole_sample for problem in problems), problems[0]
    if is_whole_sample and backend.gpu:
        raise TypeError("a whole-sample model works on arrays, which a GPU's thread cannot make: leave out device")

    def load() -> None:
        for problem in problems:
            problem.compile()

    job.grain, job.input_bytes, job.load = grain or 1, 8 * sent, load
    job.most = grain or min(max(8 * _BLOCK_VALUES // n, 1), _MOST_TASKS)
    job.brief = n <= _BRIEF_VALUES and not is_whole_sample
    job.least = 1 + _WORTH_A_BLOCK // ((n + 30) * sum(problem.runs for problem in problems)) * job.brief
    if backend.gpu:
        job.gpu_doubles = first.sample_size(n) + first.work_size, sent + task.ESTIMATES + first.size * (3 + first.size)
    return job


def sized_for_draws(job: Job, problems: list[Problem], backend: Backend, source: Source) -> Job:
    """The same, for a job whose blocks call ``draw_samples``."""
    sent = source.n * problems[0].predictors[-1].columns.stop if backend.gpu else 0
    return sized(job, problems, backend, source.n, _grain(source), sent)


def _grain(source: Source) -> int:
    """The samples that share one generator."""
    return min(max(_BLOCK_VALUES // source.n, 1), 256)


def draw_samples(source: Source, seed: int, tasks: range) -> tuple[Samples, np.random.Generator]:
    """The samples with these numbers, and the generator of the last of them."""
    grain = _grain(source)
    generators = [np.random.default_rng([seed, 2, first]) for first in tasks[::grain]]
    # Each generator draws all its samples, so that a shorter run is the start of a longer one.
    columns, offsets = Samples.joined([source.draw(rng, grain) for rng in generators])
    if len(tasks) % grain:
        columns, offsets = np.ascontiguousarray(columns[:, : offsets[len(tasks)]]), offsets[: len(tasks) + 1]
    return Samples(columns, offsets), generators[-1]


def _job_of(work: Work, count: int, unit: str) -> Job:
    problems, fit = work.problems, work.job

    def block(tasks: range, given: Any, worker: Worker) -> Block:
        return fit(tasks, given, *(Solver(problem, *worker) for problem in problems))

    return Job(count, unit, block, work.keep, work.read, work.names)


def in_blocks(work: Work, run: Run, n: int, unit: str, grain: int | None = None, sent: int = 0) -> None:
    """Do the work on samples of size ``n``."""
    run.backend.run(sized(_job_of(work, run.count, unit), work.problems, run.backend, n, grain, sent))


def on_draws(work: Work, source: Source, run: Run) -> None:
    """The job is called as ``job(tasks, samples, generator, *solvers)``."""
    seed, fit = run.seed, work.job

    def block(tasks: range, _: None, *solvers: Solver) -> Block:
        return fit(tasks, *draw_samples(source, seed, tasks), *solvers)

    job = _job_of(work._replace(job=block), run.count, "replicates")
    run.backend.run(sized_for_draws(job, work.problems, run.backend, source))


def takes_parent(problem: Problem) -> bool:
    """Whether a replicate's search gains by its parent's estimate as one more start.

    A walk along the shape leaves it nothing to find, and moments lie nearer to the only maximum of a plain sample.
    """
    is_walked = problem.has_tail_shape and problem.planned_starts != 1
    return not (is_walked or (problem.is_unimodal and not problem.has_covariates))


def fit_from(solver: Solver, samples: Samples, coefficients: Floats, *, polish: int = 0, **details: Any) -> Solutions:
    """Fit each sample, with the user's ``coefficients`` as a further start where the search can use one."""
    problem = solver.problem
    batch = condition(problem, samples)
    if not takes_parent(problem):
        return solver(batch, problem.settings(0, polish), NO_GUESS, **details)
    guess = from_user(problem, batch.maps, coefficients)
    return solver(batch, problem.settings(task.USE_GUESS, polish), guess, **details)
