"""One solve of each of the More-Garbow-Hillstrom problems and of longer Rosenbrock chains, from the usual start,
against SciPy's same method with the same objective and finite differences. SciPy takes the loosest of its
tolerances, from the default down, that closes all but 1e-10 of the gap; problems where none does are counted apart.
Ratios are geometric means. Then L-BFGS-B in 10,000 dimensions with a gradient, the cost of checking a
minimum with an exact gradient, and a million roots.
"""

import numba
import numpy as np
from scipy import optimize, special
from scipy.optimize import elementwise

import fastopt as fo
from fastopt import problems

from .timing import fastest, header, row, verdict

METHODS = {"bfgs": "BFGS", "l-bfgs-b": "L-BFGS-B", "cg": "CG"}


def tolerances(method):
    yield {}
    for decades in range(6, 16):
        tol = 10.0**-decades
        yield {"gtol": tol, "ftol": tol**2} if method == "L-BFGS-B" else {"gtol": tol}


def race_one(problem, method, fun):
    """SciPy's time and evaluations over ours, or None."""
    ours = fo.minimize(fun, problem.x0, method=method)
    best = fo.minimize(problem, ours.x, method="nelder-mead").fun
    enough = best + 1e-10 * max(abs(best), 1.0)
    for options in tolerances(METHODS[method]):

        def peer(options=options):
            return optimize.minimize(fun, problem.x0, method=METHODS[method], options=options)

        if peer().fun <= enough and ours.fun <= enough:
            (seconds, _), (peer_seconds, theirs) = fastest(lambda: fo.minimize(fun, problem.x0, method=method), peer)
            return peer_seconds / seconds, ours.nfev / theirs.nfev
    return "fastopt" if ours.fun > enough else "SciPy"


def race_set():
    cases = [*problems.more_garbow_hillstrom(), problems.powell_singular(12), problems.variably_dimensioned(20)]
    cases += [problems.rosenbrock(size) for size in (5, 10, 20)] + [problems.rosenbrock(20, chained=False)]
    header("method", "jitted", "plain", "evaluations", "raced", "SciPy falls short", "fastopt falls short")
    for method in METHODS:
        jitted, plain = ([race_one(p, method, p.fun.py_func if py else p.fun) for p in cases] for py in (False, True))
        means = [np.exp(np.log([r for r in rs if isinstance(r, tuple)]).mean(axis=0)) for rs in (jitted, plain)]
        short = [plain.count(name) for name in ("SciPy", "fastopt")]
        ratios = verdict(means[0][0], 20), verdict(means[1][0], 3), verdict(means[1][1], 1.3, at_most=True)
        row(method, *ratios, len(cases) - sum(short), *short)


@numba.njit
def paired_rosenbrock(x):
    total, gradient = 0.0, np.empty_like(x)
    for i in range(0, len(x), 2):
        bend = x[i + 1] - x[i] ** 2
        total += 100 * bend**2 + (1 - x[i]) ** 2
        gradient[i], gradient[i + 1] = -400 * bend * x[i] - 2 * (1 - x[i]), 200 * bend
    return total, gradient


@numba.njit
def smoothing(x):
    total, gradient = 0.0, np.zeros_like(x)
    for i in range(len(x)):
        miss, rise = x[i] - (i % 7 - 3.0), x[i] - x[i - 1]
        total += miss**2 + 0.1 * miss**4 + 100 * rise**2
        gradient[i] += 2 * miss + 0.4 * miss**3 + 200 * rise
        gradient[i - 1] -= 200 * rise
    return total, gradient


def race_large():
    header("10,000 coordinates", "fastopt, ms", "SciPy, ms", "ratio (target)", "fastopt's value less SciPy's")
    x0 = np.resize([-1.2, 1.0], 10_000) + np.random.default_rng(0).uniform(-0.1, 0.1, 10_000)
    for fun, bounds in [(paired_rosenbrock, None), (smoothing, None), (paired_rosenbrock, optimize.Bounds(-2, 0.9))]:
        options = {"jac": True, "bounds": bounds, "x0": x0 if bounds is None else np.minimum(x0, 0.9)}
        (seconds, ours), (peer, theirs) = fastest(
            lambda fun=fun, options=options: fo.minimize(fun, method="l-bfgs-b", **options),
            lambda fun=fun, options=options: optimize.minimize(fun, method="L-BFGS-B", tol=1e-13, **options),
        )
        name = fun.__name__ + ", bounded" * bool(bounds)
        row(name, seconds * 1e3, peer * 1e3, verdict(peer / seconds, 2), ours.fun - theirs.fun)


def lennard_jones(x):
    """The energy of a cluster of atoms, and its gradient."""
    positions = x.reshape(-1, 3)
    gaps = positions[:, None, :] - positions[None, :, :]
    squares = (gaps**2).sum(axis=-1)
    np.fill_diagonal(squares, np.inf)
    sixth = squares**-3
    forces = ((24 * sixth - 48 * sixth**2) / squares)[:, :, None] * gaps
    return 2 * np.sum(sixth**2 - sixth), forces.sum(axis=1).ravel()


def race_checks():
    """Medians over 15 starts. The check is counted from the start of the descent's last iteration."""
    header("L-BFGS-B with a gradient", "descent", "check", "share of the allowance (target)", "successes")
    rng = np.random.default_rng(0)
    cases = {
        "Lennard-Jones, 13 atoms": (lennard_jones, rng.uniform(-1.2, 1.2, (15, 39))),
        "Lennard-Jones, 38 atoms": (lennard_jones, rng.uniform(-1.8, 1.8, (15, 114))),
        "Rosenbrock, 20": (lambda x: (optimize.rosen(x), optimize.rosen_der(x)), rng.uniform(-2, 2, (15, 20))),
        "smoothing, 1,000": (smoothing, rng.uniform(-2, 2, (15, 1000))),
    }
    for name, (fun, starts) in cases.items():
        runs = [fo.minimize(fun, x0, jac=True, method="l-bfgs-b", history=True) for x0 in starts]
        descent, total = np.transpose([run.history.nfev[-2:] for run in runs])
        allowance = np.maximum(starts.shape[1], descent / 3)  # One Hessian, or a third of the descent.
        share = verdict(np.median((total - descent) / allowance), 1, at_most=True)
        row(name, int(np.median(descent)), int(np.median(total - descent)), share, sum(run.success for run in runs))


def race_roots():
    header("a million roots", "fastopt, ms", "SciPy, ms", "ratio (target)", "largest relative difference")
    shares = np.random.default_rng(0).uniform(0.01, 0.99, 10**6)
    cases = {
        "cubic": (lambda x, p: x**3 - 2 * x - 10 * p, (1.0, 4.0)),
        "Kepler": (lambda x, p: x - 0.7 * np.sin(x) - 6 * p, (0.0, 6.3)),
        "Colebrook": (lambda x, p: x + 2 * np.log10(1e-4 * p + 2.51e-5 * x), (1.0, 20.0)),
        "scipy.special, not compiled": (lambda x, p: special.ndtr(x) - p, (-5.0, 5.0)),
    }
    for name, (fun, bracket) in cases.items():
        (seconds, ours), (peer, theirs) = fastest(
            lambda fun=fun, bracket=bracket: fo.find_root(fun, bracket, args=(shares,)),
            lambda fun=fun, bracket=bracket: elementwise.find_root(fun, bracket, args=(shares,)),
        )
        difference = np.max(np.abs(ours.x - theirs.x) / np.maximum(np.abs(ours.x), 1))
        row(name, seconds * 1e3, peer * 1e3, verdict(peer / seconds, 5), float(difference))


def run():
    race_set()
    race_large()
    race_checks()
    race_roots()
