"""Replicates of a model with exchangeable components keep the labels of the fit."""

import numpy as np
import pytest
from scipy import special

import fastopt as fo
from fastopt.likelihood.replicates._designs import Resampling
from fastopt.likelihood.replicates._replicates import fit_from
from fastopt.likelihood.replicates._twins import Twins
from fastopt.likelihood.search._solve import Solver


@fo.model(w=(0, 1), m1=(None, None), s1=(0, None), m2=(None, None), s2=(0, None))
def two_normals(x, w, m1, s1, m2, s2):
    one = np.log(w / s1) - 0.5 * ((x - m1) / s1) ** 2
    return np.logaddexp(one, np.log((1 - w) / s2) - 0.5 * ((x - m2) / s2) ** 2)


@two_normals.simulator
def _(rng, size, w, m1, s1, m2, s2):
    return np.where(rng.random(size) < w, rng.normal(m1, s1, size), rng.normal(m2, s2, size))


@fo.model(first=(0, 1), second=(0, 1), a=(0, None), b=(0, None), c=(0, None))
def three_poissons(k, first, second, a, b, c):
    """The second weight is a share of what the first leaves, so a change of labels is not linear."""
    one, two, three = (np.exp(k * np.log(mean) - mean - special.gammaln(k + 1)) for mean in (a, b, c))
    return np.log(first * one + (1 - first) * (second * two + (1 - second) * three))


RNG = np.random.default_rng(0)
HEIGHTS = np.r_[RNG.normal(0, 1, 120), RNG.normal(3, 1, 80)]
COUNTS = RNG.poisson(RNG.choice([1, 7, 18], 200, p=[0.5, 0.3, 0.2]))


@pytest.mark.parametrize("kind", ["parametric", "resample"])
def test_replicates_jackknife_and_profiles_keep_the_order_of_two_components(kind):
    fit = fo.fit(two_normals, HEIGHTS)
    replicates = fit.bootstrap(150, kind=kind, seed=1)
    lower, upper = sorted(["m1", "m2"], key=fit.params.get)
    assert (replicates.params[lower] < replicates.params[upper]).all()
    left_out = dict(zip(fit.params, replicates._jackknife.points[:-1], strict=True))
    assert (left_out[lower] < left_out[upper]).all()
    ends = fit.confint()
    assert ends[lower][1] < ends[upper][0]


def test_relabelling_undoes_any_order_and_keeps_the_maximum():
    fit = fo.fit(three_poissons, COUNTS)
    twins, solver = Twins.of(fit._record, fit._solution), Solver(fit._record.problem, np.zeros(1, np.int64))
    assert len(twins.places) == 5
    samples = Resampling(fit._record).draw(np.random.default_rng(0), 10)
    right = fit_from(solver, samples, fit._solution.estimates)
    assert (right.estimates[:, 2:].argsort() == twins.origin[2:].argsort()).all()
    for place in twins.places:
        found = fit_from(solver, samples, place[None])
        assert (found.estimates[:, 2:].argsort() == place[2:].argsort()).all()
        np.testing.assert_allclose(twins.relabel(solver, samples, found).estimates, right.estimates, rtol=1e-4)
        np.testing.assert_allclose(found.loglik, right.loglik, rtol=1e-9)


def test_components_that_a_fixed_parameter_tells_apart_are_not_exchanged():
    fit = fo.fit(two_normals, HEIGHTS, fixed={"s1": 1.0})
    assert not len(Twins.of(fit._record, fit._solution).places)
