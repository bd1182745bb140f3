"""A slow, dense search for every regular GEV and GPD maximum, sharing no code or method with fastopt.

Once the end point of the support is fixed, a log transform makes a GEV sample Gumbel and a GPD sample
exponential, and those have one maximum. So the whole search is a fine grid over the end point.
"""

import numpy as np
from numba import njit


@njit(cache=True)
def _profile(x, position, is_gev):
    """Log-likelihood and shape for data in [0, 1]. Large |position| puts the end point next to the data."""
    n, bend = len(x), np.expm1(position)
    logs = np.log1p(bend * x) if position > -1.0 else np.log((1.0 - x) + np.exp(position) * x)
    y = logs / bend
    scale = y.mean()
    if not is_gev:
        return -n * np.log(scale) - n - logs.sum(), bend * scale
    low, high = 0.0, scale
    scale *= 0.5
    for _ in range(200):
        weights = np.exp(-y / scale)
        mean = (weights * y).sum() / weights.sum()
        excess = scale - y.mean() + mean
        low, high = (scale, high) if excess < 0.0 else (low, scale)
        step = excess / (1.0 + (weights * ((y - mean) / scale) ** 2).sum() / weights.sum())
        if abs(step) < 1e-9 * scale:
            break
        scale = scale - step if low < scale - step < high else 0.5 * (low + high)
    return -n * np.log(scale * weights.mean()) - n - y.sum() / scale - logs.sum(), bend * scale


@njit(cache=True)
def _search(x, is_gev, points):
    grid = np.linspace(-20.0, 30.1, points)
    values = np.array([_profile(x, position, is_gev)[0] for position in grid])
    best, best_shape = -np.inf, np.nan
    for i in range(1, points - 1):
        if values[i - 1] + 1e-9 < values[i] >= values[i + 1]:
            low, high = grid[i - 1], grid[i + 1]
            for _ in range(30):
                left, right = low + 0.382 * (high - low), high - 0.382 * (high - low)
                if _profile(x, left, is_gev)[0] < _profile(x, right, is_gev)[0]:
                    low = left
                else:
                    high = right
            value, shape = _profile(x, 0.5 * (low + high), is_gev)
            if shape > -1.0 and value > best:
                best, best_shape = value, shape
    return best, best_shape


def regular_maximum(family, data, points=400):
    """The log-likelihood and shape of the best interior local maximum; -inf and NaN if there is none."""
    least = data.min() if family == "gev" else 0.0
    width = data.max() - least
    value, shape = _search((data - least) / width, family == "gev", points)
    return value - len(data) * np.log(width), shape
