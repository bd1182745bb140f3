"""y = x + 0.5 sin(5 x), sampled evenly on [1, 9] and drawn over [0, 10]."""

import matplotlib.pyplot as plt
import numpy as np

import fastopt as fo
from fastopt.surrogates import Kriging, MovingLeastSquares, RBFNetwork


def wavy(X):
    return np.ravel(X + 0.5 * np.sin(5 * X))


between = np.linspace(1, 9, 801)[:, None]
for n in (21, 41):
    X = np.linspace(1, 9, n)[:, None]
    # A goal of 0.1 / n is 0.1 for the sum of the squares.
    models = [RBFNetwork(1, goal=0), *(RBFNetwork(spread, goal=goal) for goal in (0.1, 0.1 / n) for spread in (1, 0.2))]
    models += [RBFNetwork(), MovingLeastSquares(), Kriging()]
    print(f"\n{n} points")
    for model in models:
        error = np.sqrt(np.mean((model.fit(X, wavy(X)).predict(between) - wavy(between)) ** 2))
        units = f"{model.n_units_} units" if hasattr(model, "n_units_") else ""
        print(f"{model!r:60}{units:10}root mean square error {error:.2g}")
    axes = plt.subplots(2, 4, figsize=(14, 5), layout="constrained")[1]
    for model, pair in zip([models[0], models[2], *models[-2:]], axes.T, strict=True):
        fo.plot.surrogate(model, pair, bounds=(0, 10), truth=wavy)
        pair[0].set_ylim(-2, 12)
plt.show()
