"""GEV bootstrap, microseconds a replicate. fastopt's time includes simulation; the peers only refit, and all
but SciPy start from the true parameters. JAX and its rival use all cores, the others one thread. "At maximum"
is the share of the same samples fitted to within 1e-3 of the best regular log-likelihood that anyone found.
"""

import math

import jax
import jax.numpy as jnp
import numba
import numpy as np
from iminuit import Minuit
from scipy import stats

import fastopt as fo

from ..suite.problems import gev_sample
from .timing import fastest, header, row, verdict

jax.config.update("jax_enable_x64", True)


def jax_cost(theta, x):
    reduced = jnp.log1p(theta[2] * (x - theta[0]) * jnp.exp(-theta[1])) / theta[2]
    return x.size * theta[1] + jnp.sum((1 + theta[2]) * reduced + jnp.exp(-reduced))


def jax_newton(x, start):
    """Damped Newton steps in (loc, log scale, shape), with the 3 x 3 system solved by cofactors."""

    def step(state):
        theta, value, damping, _, count = state
        gradient, hessian = jax.grad(jax_cost)(theta, x), jax.hessian(jax_cost)(theta, x)
        a, b, c = hessian + damping * jnp.diag(jnp.abs(jnp.diag(hessian)))
        cofactors = jnp.stack([jnp.cross(b, c), jnp.cross(c, a), jnp.cross(a, b)])
        move = (cofactors * gradient).sum(axis=1) / (a * cofactors[0]).sum()
        reached = jax_cost(theta - move, x)
        better = reached <= value
        damping = jnp.where(better, 0.1 * damping, jnp.maximum(10 * damping, 0.1))
        decrement = jnp.abs((move * gradient).sum())
        return jnp.where(better, theta - move, theta), jnp.where(better, reached, value), damping, decrement, count + 1

    state = start, jax_cost(start, x), 0.0, jnp.inf, 0
    return jax.lax.while_loop(lambda state: (state[3] > 1e-6) & (state[4] < 30), step, state)[0]


_jax_batch = jax.jit(jax.vmap(jax_newton, in_axes=(0, None)))


def by_jax(samples, truth, batch):
    start = jnp.array([truth[0], math.log(truth[1]), truth[2]])
    pending = [_jax_batch(samples[i : i + batch], start) for i in range(0, len(samples), batch)]
    estimates = np.concatenate(pending)
    estimates[:, 1] = np.exp(estimates[:, 1])
    return estimates


@numba.njit
def jitted_cost(theta, x):
    total = len(x) * math.log(theta[1])
    for value in x:
        support = 1 + theta[2] * (value - theta[0]) / theta[1]
        if support <= 0:
            return 1e10
        reduced = math.log(support) / theta[2]
        total += (1 + theta[2]) * reduced + math.exp(-reduced)
    return total


def by_iminuit(samples, truth, cost=jitted_cost):
    estimates = []
    for x in samples:
        search = Minuit(lambda theta: cost(theta, x), truth)  # noqa: B023
        search.errordef, search.strategy = Minuit.LIKELIHOOD, 0
        search.errors = np.array([truth[1], truth[1], 1.0]) / math.sqrt(len(x))
        estimates.append(np.array(search.migrad().values))
    return estimates


def by_scipy(samples):
    return [(loc, scale, -c) for c, loc, scale in map(stats.genextreme.fit, samples)]


def costs(estimates, samples):
    pairs = zip(estimates, samples, strict=False)
    return np.array([jitted_cost(np.array(theta), x) if theta[2] > -1 else np.inf for theta, x in pairs])


def race(n, shape):
    fit = fo.fit("gev", gev_sample(n, shape))
    truth = np.array(list(fit.params.values()))
    samples = stats.genextreme.rvs(-truth[2], truth[0], truth[1], size=(8192, n), random_state=n)
    batches = 16, 64, 256, 2048
    trials = fastest(*(lambda batch=batch: by_jax(samples, truth, batch) for batch in batches), rounds=2)
    batch = batches[np.argmin([seconds for seconds, _ in trials])]

    (threaded, _), (single, _), *peers = fastest(
        lambda: fit.bootstrap(100_000, seed=1),
        lambda: fit.bootstrap(100_000, seed=1, workers=1),
        lambda: by_jax(samples, truth, batch),
        lambda: by_iminuit(samples[:1000], truth),
        lambda: by_scipy(samples[:30]),
    )
    ours = costs([list(fo.fit("gev", x).params.values()) for x in samples], samples)
    entries = ("JAX Newton", threaded, 10), ("iminuit", single, 50), ("SciPy", single, 5000)
    for (name, seconds, target), (peer_seconds, estimates) in zip(entries, peers, strict=True):
        theirs = costs(estimates, samples)
        best = np.fmin(theirs, ours[: len(theirs)])
        shares = [f"{np.mean(found[: len(best)] <= best + 1e-3):.2%}" for found in (ours, theirs)]
        each, peer_each = seconds * 10, peer_seconds / len(theirs) * 1e6
        row(n, shape, name, each, peer_each, verdict(peer_each / each, target), *shares)


def run():
    header("n", "shape", "peer", "fastopt", "peer", "ratio (target)", "fastopt at maximum", "peer at maximum")
    for n, shape in ((30, 0.1), (65, -0.1), (100, 0.3), (200, 0.1)):
        race(n, shape)
