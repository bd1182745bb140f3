"""Run many fits in blocks: on threads, an executor or a GPU."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._checks import check_count
from ..._kernels.likelihood import task
from ..._run.backend import Backend
from ..._run.job import Block, Job, Keep, Worker
from ..._run.seeds import philox_key, resolve_seed
from ..data._record import Record
from ..data._sample import Floats, Samples
from ..search._problem import Problem
from ..search._solve import NO_GUESS, Solutions, Solver, condition, from_user
from ._designs import Simulation, Source, source_of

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


def in_blocks(work: Work, run: Run, n: int, unit: str, grain: int | None = None, sent: int = 0) -> None:
    """Do the work on samples of size ``n``, in ranges that start at multiples of ``grain``. Each is ``sent`` values."""
    (problems, fit, keep, names, read), first = work, work.problems[0]
    is_whole_sample = any(problem.family.whole_sample for problem in problems)
    if is_whole_sample and run.backend.gpu:
        raise TypeError("a whole-sample model works on arrays, which a GPU's thread cannot make: leave out device")

    def block(tasks: range, given: Any, worker: Worker) -> Block:
        return fit(tasks, given, *(Solver(problem, *worker) for problem in problems))

    def load() -> None:
        for problem in problems:
            problem.compile()

    job = Job(run.count, unit, block, keep, read, names, grain or 1, input_bytes=8 * sent, load=load)
    job.most = grain or min(max(8 * _BLOCK_VALUES // n, 1), _MOST_TASKS)
    job.brief = n <= _BRIEF_VALUES and not is_whole_sample
    job.least = 1 + _WORTH_A_BLOCK // ((n + 30) * sum(problem.runs for problem in problems)) * job.brief
    if run.backend.gpu:
        job.gpu_doubles = first.sample_size(n) + first.work_size, sent + task.ESTIMATES + first.size * (3 + first.size)
    run.backend.run(job)


def on_draws(work: Work, source: Source, run: Run) -> None:
    """The job is called as ``job(tasks, samples, generator, *solvers)``. Each fixed block has its own generator."""
    grain, seed, job = min(max(_BLOCK_VALUES // source.n, 1), 256), run.seed, work.job

    def block(tasks: range, _: None, *solvers: Solver) -> Block:
        generators = [np.random.default_rng([seed, 2, first]) for first in tasks[::grain]]
        # In full, so that a shorter run is the start of a longer one.
        columns, offsets = Samples.joined([source.draw(rng, grain) for rng in generators])
        if len(tasks) % grain:
            columns, offsets = np.ascontiguousarray(columns[:, : offsets[len(tasks)]]), offsets[: len(tasks) + 1]
        return job(tasks, Samples(columns, offsets), generators[-1], *solvers)

    sent = source.n * work.problems[0].predictors[-1].columns.stop if run.backend.gpu else 0
    in_blocks(work._replace(job=block), run, source.n, "replicates", grain, sent)


def _takes_parent(problem: Problem) -> bool:
    """Whether a replicate's search gains by its parent's estimate as one more start.

    A walk along the shape leaves it nothing to find, and moments lie nearer to the only maximum of a plain sample.
    """
    is_walked = problem.has_tail_shape and problem.planned_starts != 1
    return not (is_walked or (problem.is_unimodal and not problem.has_covariates))


def fit_from(solver: Solver, samples: Samples, coefficients: Floats, *, polish: int = 0, **details: Any) -> Solutions:
    """Fit each sample, with the user's ``coefficients`` as a further start where the search can use one."""
    problem = solver.problem
    batch = condition(problem, samples)
    if not _takes_parent(problem):
        return solver(batch, problem.settings(0, polish), NO_GUESS, **details)
    guess = from_user(problem, batch.maps, coefficients)
    return solver(batch, problem.settings(task.USE_GUESS, polish), guess, **details)


def refit(
    record: Record,
    coefficients: Floats,
    kind: str,
    run: Run,
    digest: Callable[[range, Solutions], Block],
    keep: Keep,
    relabel: Callable[[Solver, Samples, Solutions], Solutions],
    *,
    in_full: bool,
) -> None:
    """Fit bootstrap replicates, ``relabel`` them, and hand what ``digest`` makes of each block of them to ``keep``."""
    problem, truth = record.problem, coefficients[None]
    source = source_of(record, None if kind == "resample" else coefficients)

    def from_samples(tasks: range, samples: Samples, rng: Any, solver: Solver) -> Block:
        return digest(tasks, relabel(solver, samples, fit_from(solver, samples, truth, in_full=in_full)))

    work = Work([problem], from_samples, keep, (*problem.names, "status"))
    if not (isinstance(source, Simulation) and problem.simulates_itself):
        return on_draws(work, source, run)
    batch, key = condition(problem, Samples.of_equal_size(source.columns)), philox_key(run.seed)
    guess = from_user(problem, batch.maps, truth)
    settings = problem.settings(task.SIMULATE | task.USE_GUESS * _takes_parent(problem))
    problem.simulating_functions  # noqa: B018

    def simulated(tasks: range, _: None, solver: Solver) -> Block:
        return digest(tasks, solver(batch, settings, guess, in_full=in_full, simulated=tasks, key=key))

    return in_blocks(work._replace(job=simulated), run, source.n, "replicates")
