"""The six-hump camel by quadratic moving least squares, and a search of the fit for its minima."""

import matplotlib.pyplot as plt
import numpy as np

import fastopt as fo
from fastopt.surrogates import MovingLeastSquares

BOUNDS = [(-2, 2), (-1, 1)]


def camel(X):
    a, b = X.T
    return (4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + (4 * b**2 - 4) * b**2


def grid(side):
    return np.stack(np.meshgrid(*(np.linspace(*ends, side) for ends in BOUNDS)), axis=-1).reshape(-1, 2)


print("root mean square error at theta = 10, 100 and 1,000")
for side in (5, 10, 20, 40):
    fits = [MovingLeastSquares(theta=theta).fit(grid(side), camel(grid(side))) for theta in (10, 100, 1000)]
    errors = [np.sqrt(np.mean((fit.predict(grid(101)) - camel(grid(101))) ** 2)) for fit in fits]
    print(f"{side**2:5,} points", *(f"{error:10.2g}" for error in errors))

print(fo.multistart(fits[1], BOUNDS, 200, seed=1).optima)
fo.plot.surrogate(fits[1], truth=camel)
plt.show()
