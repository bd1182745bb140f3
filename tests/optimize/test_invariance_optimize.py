"""Searches, roots and curves give the same answer however their data are held."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

import fastopt as fo

from .test_curves import X, decay, line, readings, values

START, SITES = [4, 1, 0], ["west", "north", "south"]
DAYS = pd.date_range("2001", periods=len(X))
TIMES, SIGMA = pd.Series(X, DAYS), pd.Series(0.05 + 0.02 * X, DAYS)
TABLE = pd.DataFrame(readings(3).T, DAYS, SITES)


def shuffled(value, seed=1):
    value = value.sample(frac=1, random_state=seed)
    return value.iloc[:, ::-1] if value.ndim == 2 else value


def from_first(x, a, b, c):
    """It reads x as a whole, and so runs in Python."""
    return decay(x - x[0], a, b, c)


def assert_same(found, expected, rtol=1e-6):
    assert_allclose(values(found.params), values(expected.params), rtol, equal_nan=False)
    assert_allclose(values(found.se), values(expected.se), 100 * rtol, equal_nan=False)


@pytest.mark.parametrize("f", [decay, from_first])
def test_a_curve_labelled_and_shuffled_is_plain(f):
    y, start = TABLE.west, pd.Series({"c": 0, "a": 4, "b": 1})
    plain = fo.curve_fit(f, X, y.to_numpy(), START, sigma=SIGMA.to_numpy())
    for x, data, sigma in [
        (TIMES, shuffled(y), shuffled(SIGMA, 2)),
        (TIMES, shuffled(y), shuffled(SIGMA).to_numpy()),
        (TIMES.to_xarray(), shuffled(y).to_xarray(), SIGMA),
        (X, y.convert_dtypes(), shuffled(SIGMA)),
    ]:
        fit = fo.curve_fit(f, x, data, start, sigma=sigma)
        assert_same(fit, plain)
        assert_allclose(fit.residuals, plain.residuals, atol=1e-7)
        assert_allclose(fit.band(kind="prediction", sigma=shuffled(SIGMA)), plain.band(kind="prediction"), 1e-6)
    part = fo.curve_fit(f, X[3:], y.to_numpy()[3:], START)
    assert_same(fo.curve_fit(f, TIMES, shuffled(y[3:]), START), part)
    assert_same(fo.curve_fit(f, TIMES[3:], shuffled(y), START), part)


def test_several_labelled_predictors():
    y, plain = shuffled(TABLE.west), fo.curve_fit(decay, X, TABLE.west, START)
    halves = TIMES / 2, shuffled(TIMES, 3) / 2
    stack = xr.DataArray(pd.concat(halves, axis=1, sort=True).T, dims=("part", "index"))
    for x, keys in [
        (halves, (0, 1)),
        (list(halves), (0, 1)),
        (dict(zip("uv", halves, strict=True)), "uv"),
        (pd.concat(halves, axis=1, keys=["u", "v"], sort=True), "uv"),
    ]:
        fit = fo.curve_fit(lambda x, a, b, c: decay(np.asarray(x[keys[0]]) + np.asarray(x[keys[1]]), a, b, c), x, y)  # noqa: B023
        assert_same(fit, plain)
    assert_same(fo.curve_fit(lambda x, a, b, c: decay(x[0] + x[1], a, b, c), stack, y.to_xarray()), plain)


def test_a_table_of_predictors_is_matched_by_row_and_column():
    frame, y = pd.DataFrame({"t": TIMES, "other": SIGMA}), shuffled(TABLE.west[3:])
    plain = fo.curve_fit(decay, X[3:], TABLE.west.to_numpy()[3:], START)
    for x in (frame, dict(frame.items()), frame.to_xarray()):
        assert_same(fo.curve_fit(lambda x, a, b, c: decay(np.asarray(x["t"]), a, b, c), x, y, START), plain)
    assert_same(fo.curve_fit(lambda x, a, b, c: decay(x.loc["t"], a, b, c), frame.T, y, START), plain)
    fit = fo.curve_fit(lambda x, a, b, c: decay(x.iloc[:, 0], a, b, c), frame, y, START)
    assert_allclose(fit.predict(frame.iloc[:, ::-1]), plain.predict(X), 1e-6)


def test_a_table_whose_rows_are_not_the_observations_stays_whole():
    def of_means(x, a, b, c):
        return decay(x.t.to_numpy().reshape(-1, 2).mean(axis=1), a, b, c)

    y = pd.Series(readings())
    fit = fo.curve_fit(of_means, pd.DataFrame({"t": X.repeat(2)}), y, START)
    assert_same(fit, fo.curve_fit(decay, X, y, START))


def test_the_sigma_of_new_observations_goes_by_curve_and_by_row():
    sigma = TABLE * 0 + np.outer(SIGMA, [1, 2, 3])
    right = fo.curve_fit(decay, X, TABLE.T.to_numpy(), START).band(kind="prediction", sigma=sigma.T.to_numpy())
    for y, errors in [
        (TABLE, shuffled(sigma)),
        (TABLE, shuffled(sigma).T),
        (xr.DataArray(TABLE), xr.DataArray(shuffled(sigma))),
    ]:
        assert_allclose(fo.curve_fit(decay, TIMES, y, START).band(kind="prediction", sigma=errors), right, 1e-6)


def test_labelled_batches_are_each_curve_alone():
    x, sigma = TABLE * 0 + X[:, None] * [1, 2, 3], TABLE * 0 + np.outer(SIGMA, [1, 2, 3]) + [0, 0.3, 1]
    alone = [fo.curve_fit(decay, x[site], TABLE[site], START, sigma=sigma[site]) for site in SITES]
    plain = fo.curve_fit(decay, x.T.to_numpy(), TABLE.T.to_numpy(), START, sigma=sigma.T.to_numpy())
    assert_allclose(values(plain.params).T, [values(fit.params) for fit in alone])

    def grid(frame):
        return xr.DataArray(frame, dims=("t", "site"))

    def rows(frame):
        return [frame[site] for site in SITES]

    assert_same(fo.curve_fit(decay, shuffled(x), TABLE, START, sigma=shuffled(sigma, 2)), plain)
    assert_same(fo.curve_fit(decay, grid(shuffled(x)).T, grid(TABLE), START, sigma=grid(shuffled(sigma))), plain)
    assert_same(fo.curve_fit(decay, rows(x), rows(shuffled(TABLE)), START, sigma=rows(shuffled(sigma, 2))), plain)

    shared = fo.curve_fit(decay, X, TABLE.T.to_numpy(), START)
    for x, y in [(X, TABLE), (X, TABLE.T), (shuffled(TIMES), TABLE), (shuffled(TIMES), TABLE.T), (X, grid(TABLE))]:
        fits = fo.curve_fit(decay, x, y, START)
        assert_same(fits, shared)
        assert fits.to_frame().index.tolist() == SITES
    assert_same(fo.curve_fit(decay, TIMES, rows(shuffled(TABLE)), START), shared)


def test_starts_go_by_parameter_and_by_curve():
    def wave(x, a, k):
        return a * np.sin(k * x)

    rates = pd.Series([3.0, 7.0, 11.0], SITES)
    y, starts = pd.DataFrame(wave(X[:, None], 2, rates.to_numpy()), columns=SITES), pd.DataFrame({"k": rates, "a": 1})
    for p0 in (starts[::-1].assign(rss=0), starts.T, xr.DataArray(starts[::-1]), {"k": rates[::-1], "a": 1}):
        assert_allclose(fo.curve_fit(wave, X, y, p0).params["k"], rates)
    rows = [row for _, row in starts.assign(rss=0).iterrows()]
    assert_allclose(fo.curve_fit(wave, X, y, rows).params["k"], rates)
    assert fo.curve_fit(wave, X, y.south, rows[2]).params["k"] == pytest.approx(11)
    for more in (starts, starts.to_dict("records")):
        assert fo.curve_fit(wave, X, y.south, [1, 1], starts=more).params["k"] == pytest.approx(11)
    box = pd.DataFrame({"k": [10.5, 11.5], "a": [0, 5]})
    for bounds in (box, box.T, box.T.apply(tuple, axis=1), (box.min(), box.max()[::-1]), box.describe()):
        assert fo.curve_fit(wave, X, y.south, bounds=bounds).params == pytest.approx({"a": 2, "k": 11})
    for options in ({"p0": pd.Series({"a": 1, "rate": 3})}, {"starts": starts.rename(columns={"k": "rate"})}):
        with pytest.raises(ValueError, match="f's parameters"):
            fo.curve_fit(wave, X, y.south, **options)
    with pytest.raises(ValueError, match="y cannot be matched to x"):
        fo.curve_fit(wave, TIMES, TABLE.west.shift(1, freq="D"))


@pytest.mark.parametrize("loss", ["squared", "huber", "absolute"])
def test_a_curve_masked_is_removed_and_order_does_not_matter(loss):
    y, gone, order = readings(), np.arange(len(X)) % 7 == 0, np.random.default_rng(0).permutation(len(X))
    part = fo.curve_fit(decay, X[~gone], y[~gone], START, loss=loss, sigma=SIGMA.to_numpy()[~gone])
    junk, zeros = np.ma.masked_array(np.where(gone, -999, y), gone), np.where(gone, 0, SIGMA)
    for x, data, sigma in [
        (X, junk, zeros),
        (X[order], list(junk[order]), zeros[order]),
        (np.ma.masked_array(X, gone), y, zeros),
        (X, y, np.ma.masked_array(zeros, gone)),
    ]:
        assert_same(fo.curve_fit(decay, x, data, START, loss=loss, sigma=sigma), part)
    batch = fo.curve_fit(decay, X, [junk, junk], START, loss=loss, sigma=zeros)
    assert_allclose(values(batch.params).T, [values(part.params)] * 2, 1e-6)


def test_a_smaller_sigma_is_a_repeated_row():
    y, counts = readings(), np.random.default_rng(0).integers(1, 5, len(X))
    weighted = fo.curve_fit(decay, X, y, START, sigma=0.1 / np.sqrt(counts), absolute_sigma=True)
    assert_same(
        weighted, fo.curve_fit(decay, X.repeat(counts), y.repeat(counts), START, sigma=0.1, absolute_sigma=True)
    )


@pytest.mark.parametrize("loss", ["squared", "huber", "absolute"])
@pytest.mark.parametrize(("x_unit", "y_unit", "shift"), [(1e-9, 1, 0), (1e6, 1e-12, 0), (1, 1e15, 0), (1, 1, 1e5)])
def test_a_curve_follows_a_shift_or_a_change_of_units(loss, x_unit, y_unit, shift):
    y, units, shifts = readings(), np.array([y_unit, 1 / x_unit, y_unit]), np.array([0, 0, shift])
    plain = fo.curve_fit(decay, X, y, START, loss=loss)
    other = fo.curve_fit(decay, x_unit * X, y_unit * y + shift, units * [4, 1, 0.1] + shifts, loss=loss)
    assert_allclose((values(other.params) - shifts) / units, values(plain.params), 1e-5)
    assert_allclose((np.array(other.band(kind="prediction")) - shift) / y_unit, plain.band(kind="prediction"), 1e-4)
    errors = [values(fit.bootstrap(50, seed=1).se) for fit in (other, plain)]
    assert_allclose(errors[0] / units, errors[1], 1e-2)


def test_an_offset_costs_the_absolute_loss_no_fit():
    y = readings(1000)
    plain, far = (fo.curve_fit(decay, X, y + shift, [4, 1, shift + 0.1], loss="absolute") for shift in (0, 1e5))
    losses = [np.abs(y + shift - fit.predict()).sum(axis=1) for fit, shift in ((plain, 0), (far, 1e5))]
    assert far.success.all()
    assert_allclose(*losses, 1e-5)


def test_a_missing_x_never_reaches_the_model():
    y, gone = readings(), np.arange(len(X)) % 7 == 0
    x, template = np.where(gone, np.nan, X), np.ones(len(X))
    right = optimize.curve_fit(from_first, x, y, START, nan_policy="omit")[0]
    for f, given in [
        (from_first, x),
        (lambda x, a, b, c: from_first(x[1], a, b, c), (X, x)),
        (lambda x, a, b, c: from_first(x[:, 1], a, b, c), np.c_[X, x]),
        (lambda x, a, b, c: decay(x.t - x.t.min(), a, b, c), pd.DataFrame({"t": x, "unused": [np.nan, *X[1:]]})),
        (lambda x, a, b, c: from_first(x["t"], a, b, c), {"t": x}),
        (lambda x, a, b, c: template * from_first(x, a, b, c), x),
    ]:
        fit = fo.curve_fit(f, given, y, START)
        assert_allclose(values(fit.params), right, 1e-5)
        assert_array_equal(np.isnan(fit.predict()), gone)
        assert_array_equal(fit.band().high > fit.band().low, ~gone)
    batch = fo.curve_fit(from_first, [x, X], [y, y], START, jit=False)
    assert_allclose(values(batch.params).T, [right, optimize.curve_fit(from_first, X, y, START)[0]], 1e-5)


def test_a_mesh_with_a_flat_image():
    def spot(mesh, height, across, down):
        return (height * np.exp(-((mesh[0] - across) ** 2) - (mesh[1] - down) ** 2)).ravel()

    ticks = np.linspace(-2, 2, 12), np.linspace(-2, 2, 10)
    image = spot(np.meshgrid(*ticks), 3, 0.2, -0.1) + np.random.default_rng(0).normal(0, 0.1, 120)
    right = optimize.curve_fit(spot, np.meshgrid(*ticks), image, [2, 0, 0])[0]
    for mesh in (np.meshgrid(*ticks), list(np.meshgrid(*ticks)), np.meshgrid(*ticks, sparse=True)):
        fit = fo.curve_fit(spot, mesh, image, [2, 0, 0])
        assert_allclose(values(fit.params), right, 1e-5)
        assert_allclose(fit.predict(mesh), spot(mesh, *right), atol=1e-5)


@pytest.mark.parametrize("loss", ["squared", "huber"])
@pytest.mark.parametrize("unit", [1, 1e9])
@pytest.mark.parametrize("jit", [True, False])
def test_bands_survive_unix_times(loss, unit, jit):
    t = np.linspace(0, 10, 70)
    y = 3 + t + np.random.default_rng(1).normal(0, 0.5, 70)
    near, far = (fo.curve_fit(line, unit * x, y, loss=loss, jit=jit).band() for x in (t - 5, 1.7e9 + t))
    assert_allclose(far.estimate, near.estimate, 1e-5)
    assert_allclose(far.high - far.low, near.high - near.low, 1e-3)


@pytest.mark.parametrize("span", [10.0, 86_400.0])
@pytest.mark.parametrize("base", [0.0, 1e5])
def test_a_position_in_unix_time_is_differenced_on_its_own_scale(span, base):
    def rise(t, middle, width, height):
        return base + height * (1 + np.tanh((t - middle) / width))

    t, start = np.linspace(0, span, 70), np.array([0.45 * span, span / 8, 2])
    y = rise(t, span / 2, span / 10, 3) + np.random.default_rng(1).normal(0, 0.2, 70)
    right, cov = optimize.curve_fit(rise, t, y, start, method="trf", jac="3-point", x_scale="jac")
    fit = fo.curve_fit(rise, 1.7e9 + t, y, start + np.array([1.7e9, 0, 0]), jit=False)
    assert_allclose(values(fit.se), np.sqrt(cov.diagonal()), 1e-3)
    for at in (t, right[:1]):
        u = (at - right[0]) / right[1]
        steepness = right[2] / right[1] / np.cosh(u) ** 2
        slopes = np.array([-steepness, -steepness * u, 1 + np.tanh(u)])
        reach = stats.t.ppf(0.975, 67) * np.sqrt(np.sum(slopes * (cov @ slopes), axis=0))
        band = fit.band(1.7e9 + at)
        assert_allclose(band.high - band.estimate, reach, 1e-3, 1e-6)


def test_differences_separate_a_rate_from_a_phase_in_unix_time():
    def wave(t, height, rate, phase):
        return height * np.sin(rate * t + phase)

    t = np.linspace(0, 10, 70)
    y = wave(t, 2, 0.9, 0.3) + np.random.default_rng(2).normal(0, 0.2, 70)
    fit = fo.curve_fit(wave, 1.7e9 + t, y, [2, 0.9, 0.3 - 0.9 * 1.7e9], jit=False)
    right, cov = optimize.curve_fit(wave, t, y, [2, 0.9, 0.3])
    assert_allclose([fit.params["rate"], fit.se["rate"]], [right[1], cov[1, 1] ** 0.5], 1e-2)


def test_an_empty_curve_is_no_failure():
    fits = fo.curve_fit(decay, X, TABLE.assign(north=np.nan), START)
    assert_array_equal(fits.empty, [False, True, False])
    assert fits.message == "3 curves: 2 CONVERGED, 1 empty"


def test_a_band_beyond_the_domain_keeps_its_width_elsewhere():
    def root(x, a, b):
        return a * np.sqrt(b * x)

    y = root(X, 2, 1) + np.random.default_rng(0).normal(0, 0.1, len(X))
    for jit in (True, False):
        fit = fo.curve_fit(root, X, y, [2, 1], bounds={"a": (2, 2)}, jit=jit)
        assert_allclose(np.array(fit.band([-1, 0, 2]))[:, 2], fit.band(2.0), 1e-8)


@pytest.mark.parametrize("kind", ["parametric", "residual", "resample"])
def test_a_bootstrap_gives_the_model_the_whole_of_x(kind):
    whole = fo.curve_fit(from_first, 10 + X, readings(), START).bootstrap(120, kind=kind, seed=1)
    pointwise = fo.curve_fit(decay, X, readings(), START).bootstrap(120, kind=kind, seed=1)
    assert_allclose(values(whole.params), values(pointwise.params), 1e-5)
    grid = np.linspace(0, 6, 20_000)
    right = np.quantile(decay(grid, *values(pointwise.params)[:, :, None]), [0.05, 0.95], axis=0)
    assert_allclose(pointwise.band(grid, level=0.9)[1:], right, 1e-10)
    assert_allclose(whole.band(10 + grid, level=0.9)[1:], right, 1e-5)


@pytest.mark.parametrize("kind", [None, "parametric"])
@pytest.mark.parametrize("loss", ["huber", "absolute"])
def test_a_robust_curve_has_a_robust_bootstrap(loss, kind):
    outliers = np.where(np.arange(len(X)) % 13 == 7, 50.0, 0.0)
    scatter = values(fo.curve_fit(decay, X, readings(500) + outliers, START, loss=loss).params).std(axis=1)
    fit = fo.curve_fit(decay, X, readings() + outliers, START, loss=loss)
    ends = values(fit.bootstrap(400, kind=kind, seed=1).confint(0.6827))
    assert_allclose(np.diff(ends)[:, 0] / 2, scatter, 0.5)
    assert_array_equal(np.abs(ends.mean(axis=1) - values(fit.params)) < 0.5 * scatter, True)


def test_a_curve_owns_its_data():
    frame, y, sigma, rate = pd.DataFrame({"t": X}), readings(), SIGMA.to_numpy().copy(), np.array([0.8])
    fit = fo.curve_fit(lambda x, a, c: decay(x.t, a, rate[0], c), frame, y, sigma=sigma)
    before = fit.band(kind="prediction"), fit.residuals
    frame.loc[:, "t"], y[:], sigma[:] = 0.0, 0, 1
    assert_array_equal(fit.band(kind="prediction"), before[0])
    assert_array_equal(fit.residuals, before[1])
    rate[0] = 0.3
    for use in (fit.predict, fit.band, fit.bootstrap):
        with pytest.raises(ValueError, match="has changed since this fit"):
            use()


def bowl(x):
    return (x[0] - 20) ** 2 + (x[1] - 20) ** 2


def run_minimize(bounds, x0=(0.5, 7)):
    return fo.minimize(bowl, x0, bounds=bounds, jit=False).x


def run_curve(bounds):
    return values(fo.curve_fit(line, X, line(X, 200, 200), bounds=bounds).params)


@pytest.mark.parametrize(
    ("bounds", "takers"),
    [
        ([(0, 1), (5, 10)], {run_minimize, run_curve}),
        (optimize.Bounds([0, 5], [1, 10]), {run_minimize, run_curve}),
        (((None, 1), (5, 10)), {run_minimize, run_curve}),
        (np.array([[0, 1], [1, 10]]), {run_minimize, run_curve}),
        (np.array([[0, 1], [0, 10]]), {run_minimize, run_curve}),
        (pd.DataFrame({"low": [0, 5], "high": [1, 10]}), {run_minimize, run_curve}),
        (((0, 1), (5, 10)), {run_minimize}),
        ([[0, 1], [5, 10]], {run_minimize}),
        (np.array([[0, 1], [5, 10]]), {run_minimize}),
        (([0, 1], [5, 10]), set()),
        ([np.array([0, 1]), np.array([5, 10])], set()),
    ],
)
def test_two_pairs_are_taken_only_if_unmistakable(bounds, takers):
    for run in (run_minimize, run_curve):
        if run in takers:
            assert_allclose(run(bounds), [1, 10])
        else:
            with pytest.raises(ValueError, match="SciPy's form"):
                run(bounds)


def test_equal_lows_are_not_taken_for_a_fixed_coordinate():
    for bounds in (((0, 0), (10, 20)), [(0, 0), (10, 20)], np.array([[0, 0], [10, 20]])):
        with pytest.raises(ValueError, match="SciPy's form"):
            run_curve(bounds)
    for search in (fo.multistart, fo.anneal, fo.genetic, fo.ant_colony, fo.find_optima):
        with pytest.raises(ValueError, match="SciPy's form"):
            search(bowl, ((0, 0), (10, 20)))
    assert_allclose(run_minimize([(0, 0), (10, 15)], [0, 12]), [0, 15])
    through_scipy = optimize.minimize(bowl, [0, 12], bounds=((0, 0), (10, 15)), method=fo.scipy_method)
    assert_allclose(through_scipy.x, [0, 15])


def test_searches_match_coordinates_by_name():
    x0, box = pd.Series({"u": 0.5, "v": 7}), pd.DataFrame({"v": [5, 10], "u": [0, 1]}, ["min", "max"])
    for bounds in (box, box.T, xr.DataArray(box), {"v": (5, 10), "u": (None, 1)}):
        assert_allclose(run_minimize(bounds, x0), [1, 10])
    assert_allclose(run_minimize(pd.DataFrame({"upper": [10, 1], "lower": [5, None]}, ["v", "u"]), x0), [1, 10])
    assert_allclose(run_minimize(box.T[::-1].set_axis([0, 1], axis=1), x0.reset_index(drop=True)), [1, 10])
    for starts in (x0.to_frame().T, [x0, x0[::-1]]):
        assert_allclose(fo.multistart(bowl, box, starts, jit=False).x, [10, 1])
    assert_allclose(fo.multistart(bowl, {"v": (5, 10), "u": (0, 1)}, 2, jit=False).x, [10, 1])
    for search in (fo.anneal, fo.genetic, fo.ant_colony):
        options = dict(seed=1, jit=False, max_evals=2000)
        named, plain = search(bowl, box, x0=x0, **options), search(bowl, [(5, 10), (0, 1)], x0=[7, 0.5], **options)
        assert_array_equal(named.chain_x, plain.chain_x)
    with pytest.raises(ValueError, match="bounds cannot be matched to x0"):
        run_minimize(box.rename(columns={"u": "w"}), x0)


def test_parameters_may_be_called_low_and_high():
    def ramp(x, low, high):
        return low + (high - low) * x

    box = pd.DataFrame({"high": [5, 10], "low": [0, 1]})
    for bounds in (box, box.T, box.set_axis(["min", "max"])):
        fit = fo.curve_fit(ramp, X / 6, 200 + 0 * X, bounds=bounds, jit=False)
        assert fit.params == {"low": 1, "high": 10}


def test_a_table_holds_the_ends_of_each_task():
    ends, targets = pd.DataFrame({"high": [4, 9, 7], "low": [0, 5, 2]}, SITES), pd.Series([3, 8, 1], SITES[::-1])
    for pair in (ends, ends.T, ends.T[::-1].reset_index(drop=True), xr.DataArray(ends)):
        assert_allclose(fo.find_root(lambda x, a: x - a, pair, args=(targets,), jit=False).x, [1, 8, 3])
        assert_allclose(fo.minimize_scalar(lambda x, a: (x - a) ** 2, pair, (targets,), jit=False).x, [1, 8, 3], 1e-6)


SCALAR_CALLS = {
    "bracket": lambda a, b, high: fo.find_root(lambda x, a, b: a * x - b, (0, high), args=(a, b), jit=False),
    "start": lambda a, b, high: fo.find_root(lambda x, a, b: a * x - b, x0=high, args=(a, b), jit=False),
    "minimum": lambda a, b, high: fo.minimize_scalar(lambda x, a, b: (a * x - b) ** 2, (0, high), (a, b), jit=False),
}


@pytest.mark.parametrize("call", SCALAR_CALLS.values(), ids=SCALAR_CALLS)
def test_batches_of_one_unknown_are_matched_by_label(call):
    a, b = TABLE.west[:6], 10 * SIGMA[:6]
    assert_allclose(call(a, shuffled(b), 9.0).x, b / a, 1e-6)
    assert_allclose(call(shuffled(a), shuffled(b, 2).convert_dtypes(), 1.1 * b / a).x, b / a, 1e-6)
    assert_allclose(call(TABLE[:2], TABLE.mean()[::-1], 9.0).x, TABLE.mean() / TABLE[:2], 1e-6)
    means, b = TABLE.mean().rename_axis("site").to_xarray(), b.to_xarray()
    assert_allclose(call(means, b, 9.0).x, (1 / means) * b, 1e-6)
    with pytest.warns(fo.ConvergenceWarning):
        found = call(2.0, [np.ma.masked_equal([4, 6, 8], 6)], 9.0)
    assert_array_equal(found.success, [[True, False, True]])
    with pytest.raises(ValueError, match=r"args\[1\] cannot be matched to args\[0\]"):
        call(a, a.shift(1, freq="D"), 9.0)
    with pytest.raises(TypeError, match="categorical"):
        call(2.0, pd.Series([1, 2, 3], dtype="category"), 9.0)


@pytest.mark.parametrize("call", SCALAR_CALLS.values(), ids=SCALAR_CALLS)
def test_one_unknown_alone_in_a_batch_and_in_other_units(call):
    a, b = np.random.default_rng(0).uniform(0.5, 2, (2, 7))
    batch = call(a, b, 9.0)
    assert_allclose(batch.x, [call(*task, 9.0).x for task in zip(a, b, strict=True)], 1e-7)
    assert_array_equal(call(a[::-1], b[::-1], 9.0).x, batch.x[::-1])
    for unit in (1e-9, 1e9):
        assert_allclose(call(a / unit, b, 9.0 * unit).x / unit, batch.x, 1e-6)


def wells(x, shift=0.0, unit=1.0):
    return np.sum((((x - shift) / unit) ** 2 - 1) ** 2 + 0.3 * (x - shift) / unit)


def test_a_start_alone_in_a_batch_and_in_another_order():
    starts, options = np.random.default_rng(0).uniform(-2, 2, (9, 2)), dict(method="bfgs", jit=False)
    ends = fo.multistart(wells, None, starts, **options).runs.x
    assert_allclose(ends, [fo.minimize(wells, start, **options).x for start in starts], 1e-6)
    assert_array_equal(fo.multistart(wells, None, starts[::-1], **options).runs.x, ends[::-1])


@pytest.mark.parametrize("search", [fo.multistart, fo.anneal, fo.genetic, fo.ant_colony, fo.find_optima])
@pytest.mark.parametrize(("shift", "unit"), [(1e4, 1.0), (0.0, 1e-6), (-3e6, 1e6)])
def test_a_search_follows_a_shift_or_a_change_of_units(search, shift, unit):
    right = np.roots([4, 0, -4, 0.3]).min()
    effort = {"starts": 16} if search is fo.multistart else {"max_evals": 3000}
    found = search(wells, [(shift - 2 * unit, shift + 2 * unit)] * 2, args=(shift, unit), seed=1, jit=False, **effort)
    assert_allclose((np.atleast_2d(found.x)[0] - shift) / unit, right, 1e-5)


def test_unseen_is_the_share_of_optima_hit_once():
    def rastrigin(x):
        return np.sum(x**2 - 10 * np.cos(2 * np.pi * x))

    box, options = [(-5.12, 5.12)] * 2, dict(method="bfgs", jit=False)
    starts = stats.uniform(-5.12, 10.24).rvs((360, 2), random_state=0)
    optima = fo.multistart(rastrigin, box, starts[:60], **options).optima
    ends = fo.multistart(rastrigin, box, starts[60:], **options).runs.x
    new = np.abs(ends[:, None] - optima.x).max(axis=2).min(axis=1) > 0.01
    assert optima.unseen == pytest.approx(np.mean(optima.hits == 1) * len(optima) / 60)
    assert optima.unseen == pytest.approx(new.mean(), abs=0.15)
