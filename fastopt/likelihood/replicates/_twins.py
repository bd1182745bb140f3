"""Keep the labels of a model whose components can be exchanged, such as a mixture.

Such a likelihood has twins: maxima that are equally high on any data, and differ only in their labels. They are found
by descents on the original data. Of the twins of a replicate's maximum, the one that is clearly nearest the original
is reported. If there is none, as when a component has shrunk to a spike, the components keep the original's order in
the parameter that best tells them apart.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._kernels.core.status import FLAT
from ..._kernels.likelihood import task
from ..._run.blocks import Stop, run_interruptibly
from ..data._record import Record
from ..data._sample import Floats, Samples, column_of
from ..search._problem import Problem, pose
from ..search._solve import Solutions, Solver
from ._replicates import fit_from

_MOST_TWINS = 120  # All the orders of five components. Further orders are reached in several moves.
_MOST_MOVES = 4
_MOST_EXCHANGES = 200
_SHUFFLES = 4  # For each parameter.
_CLEARLY_NEARER = 2.0  # The ratio of distances by which one labelling of a replicate rules another out.
_APART = 0.01  # Standard errors, within which two maxima are the same one.
_LEFT_OUT = 0.02  # The share of the data by which a sample is disturbed, to see how twins move together.


class Twins(NamedTuple):
    """Maxima that tie with ``origin``, in ``places``. Near place i, x relabels to ``origin + (x - place) @ maps[i]``.

    ``covariance`` is that of the origin, with zeros for the parameters that have no standard error.
    """

    origin: Floats
    covariance: Floats
    places: Floats
    maps: Floats

    @classmethod
    def of(cls, record: Record, original: Solutions) -> Twins:
        size = record.problem.size
        alone = cls(original.estimates[0], np.zeros((size, size)), np.zeros((0, size)), np.zeros((0, size, size)))
        # No built-in family has twins, and along a ridge every point would pass for one.
        if record.problem.family.model is None or original.status[0] == FLAT or not (original.se > 0.0).any():
            return alone
        alone = alone._replace(covariance=np.nan_to_num(original.cov[0]))
        return run_interruptibly(lambda stop: _discover(record, original, alone, stop), brief=False)

    def lengths(self, moves: Floats) -> Floats:
        """In standard errors. That of a failed fit is NaN."""
        errors = np.sqrt(self.covariance.diagonal())
        return np.linalg.norm(moves[..., errors > 0.0] / errors[errors > 0.0], axis=-1)

    def relabel(self, solver: Solver, samples: Samples, found: Solutions) -> Solutions:
        """Move each maximum, in place, to the twin with the right labels. A descent must confirm it as just as high."""
        if not len(self.places):
            return found
        local = Solver(_local(solver.problem), solver.stop, solver.gpu)
        rows = np.flatnonzero(np.isfinite(found.estimates).all(axis=1))
        in_full = found.rows.shape[1] > task.ESTIMATES + len(self.origin)
        for _ in range(_MOST_MOVES):
            points = found.estimates[rows]
            targets = self._rightly_labelled(points)
            distances = self.lengths(targets - points)
            moving = distances > _APART
            if not moving.any():
                break
            rows, points, targets, distances = rows[moving], points[moving], targets[moving], distances[moving]
            starts = _within_bounds(solver.problem, targets, self.origin)
            other = fit_from(local, _chosen(samples, rows), starts, in_full=in_full, polish=1)
            for i in np.flatnonzero(~_ties(other, found.supremum[rows])):
                sample = _chosen(samples, rows[[i]])
                again = fit_from(local, sample, _mended(local, sample, starts[i], points[i]), in_full=in_full, polish=1)
                other.rows[i], other.status[i] = again.rows[0], again.status[0]
            arrived = _ties(other, found.supremum[rows]) & (self.lengths(other.estimates - targets) < distances)
            rows = rows[arrived]
            found.rows[rows], found.status[rows] = other.rows[arrived], other.status[arrived]
        return found

    def _rightly_labelled(self, points: Floats) -> Floats:
        """Each point, or the one of its images that has the origin's labels."""
        images = self.origin + np.einsum("tij,tjk->tik", points - self.places[:, None], self.maps)
        images = np.concatenate([points[None], images])
        distances, (margins, contrasts) = self.lengths(images - self.origin), self._orders()
        disorder = np.maximum(-(margins + np.einsum("tij,cj->tic", images - self.origin, contrasts)), 0.0).sum(axis=2)
        disorder[distances > _CLEARLY_NEARER * distances.min(axis=0)] = np.inf
        return images[np.lexsort((distances, disorder), axis=0)[0], np.arange(len(points))]

    def _orders(self) -> tuple[Floats, Floats]:
        """For each twin, the most significant change that relabelling makes to a parameter, such as m2 - m1.

        At x it is ``margins + contrasts @ (x - origin)`` of its own standard errors, and at the origin it is positive.
        """
        slopes = self.maps - np.eye(len(self.origin))
        changes = np.einsum("tj,tjk->tk", self.origin - self.places, self.maps)
        # The second term keeps rounding from making a parameter that stays as it is look significant.
        variances = np.einsum("tik,ij,tjk->tk", slopes, self.covariance, slopes) + 1e-6 * self.covariance.diagonal()
        scales = np.sign(changes) / np.sqrt(np.where(self.covariance.diagonal() > 0.0, variances, np.inf))
        twin, best = np.arange(len(changes)), (changes * scales).argmax(axis=1)
        return (changes * scales)[twin, best], slopes[twin, :, best] * scales[twin, best, None]


def _discover(record: Record, original: Solutions, twins: Twins, stop: Stop) -> Twins:
    """Descend from rearrangements of the estimates. Twins of twins are twins, so each new one proposes others."""
    problem, origin, rng = record.problem, twins.origin, np.random.default_rng(0)
    solver = Solver(_local(problem), stop)

    def descend(columns: Floats, start: Floats) -> Solutions:
        return fit_from(solver, Samples.of_equal_size(columns), start[None], in_full=False, polish=2)

    def is_new(point: Floats) -> bool:
        return bool(twins.lengths(point - np.vstack([origin, twins.places])).min() > _APART)

    starts = list(_rearrangements(problem, origin, rng))
    while starts and len(twins.places) < _MOST_TWINS and not stop[0]:
        start = _within_bounds(problem, starts.pop(), origin)
        if not is_new(start):
            continue
        found = descend(record.columns, start)
        place = found.estimates[0]
        if not (_ties(found, original.supremum)[0] and np.isfinite(place).all() and is_new(place)):
            continue
        if (linear := _relabelling(record, twins, place, descend, rng)) is None:
            continue
        twins = twins._replace(places=np.vstack([twins.places, place]), maps=np.vstack([twins.maps, linear[None]]))
        starts += list(origin + (np.vstack([origin, twins.places]) - place) @ linear)
        starts += list(origin + np.einsum("ij,ijk->ik", place - twins.places, twins.maps))
    return twins


def _rearrangements(problem: Problem, origin: Floats, rng: np.random.Generator) -> Iterator[Floats]:
    """The estimates with one parameter reflected, with two exchanged, or with all that are alike shuffled.

    A descent mends what these leave wrong, such as a weight that is one minus the others.
    """
    low, high = problem.bounds
    with np.errstate(invalid="ignore"):
        reflected = np.where(np.isinf(low) & np.isinf(high), -origin, low + high - origin)
    free = [p for p in problem.predictors if not problem.held[p.coefficients].all()]

    def moved(targets: list[int], sources: list[int], point: Floats) -> Floats:
        point = point.copy()
        for target, source in zip(targets, sources, strict=True):
            point[free[target].coefficients] = origin[free[source].coefficients]
        return point

    kinds: dict[tuple[object, ...], list[int]] = {}
    for i, predictor in enumerate(free):
        own = predictor.coefficients
        kinds.setdefault((low[own.start], high[own.start], predictor.link, len(predictor.columns)), []).append(i)
        if np.isfinite(reflected[own]).all():
            yield np.r_[origin[: own.start], reflected[own], origin[own.stop :]]
    slopes = [len(predictor.columns) for predictor in free]
    pairs = [(i, j) for i, j in itertools.combinations(range(len(free)), 2) if slopes[i] == slopes[j]]
    for i, j in rng.permutation(pairs)[:_MOST_EXCHANGES]:
        yield moved([i, j], [j, i], origin)
    for _ in range(_SHUFFLES * len(free) if len(kinds) < len(free) else 0):
        is_reflected = np.isfinite(low) & np.isfinite(high) & (rng.random() < 0.5)
        point = origin
        for members in kinds.values():
            point = moved(members, rng.permutation(members).tolist(), point)
        yield np.where(is_reflected & (point == origin), reflected, point)


def _relabelling(
    record: Record,
    twins: Twins,
    place: Floats,
    descend: Callable[[Floats, Floats], Solutions],
    rng: np.random.Generator,
) -> Floats | None:
    """The linear map from moves of the twin at ``place`` to moves of the origin, as the data are disturbed.

    It is exact for exchanges, for weights that add up to 1 and for their log-odds. None if the tie was an accident.
    """
    moves, trials = [], 2 * record.problem.free + 2
    for _ in range(trials):
        columns = _disturbed(record, rng)
        own, other = descend(columns, twins.origin), descend(columns, place)
        if own.success[0] and _ties(other, own.supremum)[0]:
            moves.append((other.estimates[0] - place, own.estimates[0] - twins.origin))
    moves = [pair for pair in moves if np.isfinite(pair).all()]
    if 2 * len(moves) <= trials:
        return None
    there, here = np.swapaxes(moves, 0, 1)
    scales = np.linalg.norm(there, axis=0)
    scales[scales == 0.0] = np.inf  # A parameter that is fixed or on a bound.
    return np.linalg.lstsq(there / scales, here, rcond=1e-7)[0] / scales[:, None]


def _disturbed(record: Record, rng: np.random.Generator) -> Floats:
    """The data with slightly different weights, or without a few rows."""
    columns = record.columns.copy()
    if record.problem.structure.weighted:
        column_of(record.problem, columns, "weights")[:] *= 1.0 + _LEFT_OUT * rng.uniform(-1.0, 1.0, record.n)
        return columns
    return np.delete(columns, rng.choice(record.n, 1 + int(_LEFT_OUT * record.n), replace=False), axis=1)


def _mended(solver: Solver, sample: Samples, start: Floats, source: Floats) -> Floats:
    """The start with the values that it took from ``source`` held, and the others fitted.

    A linear map only approximates some changes of labels, such as those of weights that are shares of what is left.
    """
    problem = solver.problem
    is_taken = np.isclose(start[:, None], source, rtol=1e-5, atol=0.0).any(axis=1) | problem.held
    fixed = {name: value for name, value, taken in zip(problem.names, start.tolist(), is_taken, strict=True) if taken}
    holding = Solver(replace(problem, fixed=tuple((fixed | dict(problem.fixed)).items())), solver.stop, solver.gpu)
    found = fit_from(holding, sample, start[None], in_full=False)
    return found.estimates if found.success[0] else start[None]


def _local(problem: Problem) -> Problem:
    return pose(problem.family, problem.structure, problem.names, problem.fixed, 1, "newton")


def _ties(found: Solutions, loglik: Floats) -> NDArray[np.bool_]:
    return found.success & (np.abs(found.supremum - loglik) <= 1e-6 + 1e-11 * np.abs(loglik))


def _within_bounds(problem: Problem, points: Floats, origin: Floats) -> Floats:
    """A coefficient that is beyond a bound is brought just inside it."""
    bounded = np.clip(points, *problem.bounds)
    return np.where(bounded == points, points, bounded + 0.01 * (origin - bounded))


def _chosen(samples: Samples, which: NDArray[np.intp]) -> Samples:
    sizes = np.diff(samples.offsets)
    is_chosen = np.isin(np.arange(len(sizes)), which)
    return Samples(samples.columns.compress(is_chosen.repeat(sizes), axis=1), np.r_[0, sizes[which].cumsum()])
