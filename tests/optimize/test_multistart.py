import pickle
import warnings

import numba
import numpy as np
import pytest

import fastopt as fo

BOX = [(-5, 5)] * 2


@numba.njit
def himmelblau(x):
    return (x[0] ** 2 + x[1] - 11) ** 2 + (x[0] + x[1] ** 2 - 7) ** 2


def test_himmelblau_has_four_minima():
    result = fo.multistart(himmelblau, BOX, 5000, seed=1)
    known = [[-3.779310, -3.283186], [-2.805118, 3.131313], [3, 2], [3.584428, -1.848127]]
    np.testing.assert_allclose(sorted(result.optima.x.tolist()), known, atol=1e-6)
    for x, hits in zip(result.optima.x, result.optima.hits, strict=True):
        assert hits == (np.abs(result.runs.x - x).max(axis=1) < 1e-4).sum()
    assert result.success
    assert result.fun == result.runs.fun.min() == result.optima.fun[0]
    assert "5,000 CONVERGED" in repr(pickle.loads(pickle.dumps(result)))


@pytest.mark.parametrize("units", [(1.0, 1.0), (1e-9, 1e7)])
def test_a_lattice_of_minima_is_counted_in_any_units(units):
    def rastrigin(x, units):
        y = x / units
        return np.sum(y**2 - 10 * np.cos(2 * np.pi * y))

    optima = fo.multistart(rastrigin, np.outer(units, [-5.12, 5.12]), 20_000, args=(np.array(units),), seed=1).optima
    assert len(optima) == len(np.unique(np.round(optima.x / units), axis=0)) == 121
    assert optima.hits.sum() == 20_000
    assert np.all(np.diff(optima.fun) >= 0)


def test_degenerate_minima_are_one_entry_each():
    optima = fo.multistart(lambda x: 1 + (abs(x[0]) - 2) ** 4 + abs(x[1]), BOX, 500, seed=1).optima
    np.testing.assert_allclose(np.sort(optima.x[:, 0]), [-2, 2], atol=1e-3)


def test_a_ridge_is_one_flat_entry():
    result = fo.multistart(lambda x: (x[0] ** 2 + x[1] ** 2 - 4) ** 2, BOX, 500, seed=1)
    assert result.optima.status.tolist() == [fo.Status.FLAT]


def test_the_same_seed_gives_the_same_bits_for_any_workers():
    first, *others = (fo.multistart(himmelblau, BOX, 3001, seed=2, workers=n).runs for n in (1, 2, 5))
    for runs in others:
        assert (runs.x.tobytes(), runs.nfev.tobytes()) == (first.x.tobytes(), first.nfev.tobytes())
    assert fo.multistart(himmelblau, BOX, 3001, seed=3).runs.nfev.tobytes() != first.nfev.tobytes()


def test_own_starts_match_single_searches_and_are_left_alone():
    starts = np.asfortranarray([[1.0, 1.0], [-3.0, 0.0], [0.0, 0.0]])
    runs = fo.multistart(himmelblau, starts=starts).runs
    np.testing.assert_array_equal(starts, [[1, 1], [-3, 0], [0, 0]])
    np.testing.assert_array_equal(runs.x, [fo.minimize(himmelblau, start, method="nelder-mead").x for start in starts])
    with pytest.raises(ValueError, match="read-only"):
        runs.x[0, 0] = 0


def test_failed_runs_leave_the_others_alone():
    with pytest.warns(fo.ConvergenceWarning, match=r"2 of 3 runs failed: 2 NOT_FINITE") as caught:
        result = fo.multistart(lambda x: x[0] - np.log(x[0]), starts=[[-5], [3], [-9]])
    assert len(caught) == 1
    assert result.runs.success.tolist() == [False, True, False]
    assert (result.success, result.optima.hits.tolist()) == (True, [1])
    assert result.x == pytest.approx([1])


def test_a_local_minimum_does_not_hide_an_unbounded_run():
    with pytest.warns(fo.ConvergenceWarning, match="UNBOUNDED"):
        result = fo.multistart(lambda x: x[0] ** 3 - 3 * x[0], starts=[[2], [-2]])
    assert result.status == fo.Status.UNBOUNDED
    assert result.optima.x[:, 0] == pytest.approx([1])


def test_nothing_found():
    with pytest.warns(fo.ConvergenceWarning):
        result = fo.multistart(lambda x: np.nan, BOX, 1)
    assert (result.success, len(result.optima)) == (False, 0)
    assert "NOT_FINITE" in repr(result)


@pytest.mark.parametrize("size", [5, 10, 20])
def test_rosenbrock_in_more_dimensions(size):
    result = fo.multistart(
        lambda x: np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2), [(-5, 5)] * size, 40, seed=1
    )
    assert result.runs.success.all()
    assert len(result.optima) <= 2
    np.testing.assert_allclose(result.x, 1, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"bounds": None}, "bounds are needed"),
        ({"bounds": [(0, 1), (0, None)]}, r"bounds\[1\] must be finite"),
        ({"bounds": [(1, 0), (0, 1)]}, "crossed"),
        ({"starts": 0}, "starts must be at least 1"),
        ({"starts": 10**12}, "starts must be at most"),
        ({"starts": [1, 2]}, r"\(n, d\)"),
        ({"starts": [[1, 9]]}, r"starts\[0, 1\].*outside"),
        ({"starts": [[1, np.inf]]}, "finite"),
        ({"method": "powell"}, "unknown method"),
    ],
)
def test_bad_input_names_its_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        fo.multistart(himmelblau, **{"bounds": BOX, **options})


@pytest.mark.parametrize("max_evals", [None, 9, 40])
@pytest.mark.parametrize("size", [2, 3, 7])
def test_starts_side_by_side_are_each_their_own_search(size, max_evals):
    def holed(x):
        return np.nan if x[0] > 3.0 else np.sum((x - 0.3) ** 2) + 0.5 * np.abs(x[0] - x[1])

    starts, box = np.random.default_rng(size).uniform(-4, 4, (37, size)), [(-4, 4)] * size
    with warnings.catch_warnings(action="ignore"):
        together, reordered, apart = (
            fo.multistart(holed, box, points, max_evals=max_evals, jit=jit).runs
            for points, jit in ((starts, True), (starts[::-1], True), (starts, False))
        )
    np.testing.assert_array_equal(together.x, reordered.x[::-1])
    np.testing.assert_allclose(together.fun, apart.fun, rtol=1e-9, atol=1e-6)
    assert together.nfev.max() <= (max_evals or np.inf)
