"""y = x + 0.5 sin(5 x), sampled evenly on [1, 9] and drawn over [0, 10].

At 21 points and a goal of 0.1, the network needs 10 units at spread 1 and 16 at spread 0.2. MATLAB's newrb is reported
to need 11 and 17. Those are the counts when each unit is chosen without regard to the bias; here the bias comes first.
With so few points to a wave, kriging's likelihood prefers to call the waves noise. With 41 it follows them.
"""

import matplotlib.pyplot as plt
import numpy as np

import fastopt as fo
from fastopt.surrogates import Kriging, MovingLeastSquares, RBFNetwork


def wavy(X):
    return np.ravel(X + 0.5 * np.sin(5 * X))


between = np.linspace(1, 9, 801)[:, None]
for n in (21, 41):
    X = np.linspace(1, 9, n)[:, None]
    models = [RBFNetwork(1, goal=0), RBFNetwork(1, goal=0.1), RBFNetwork(0.2, goal=0.1)]
    models += [RBFNetwork(), MovingLeastSquares(), Kriging()]
    print(f"\n{n} points")
    for model in models:
        error = np.sqrt(np.mean((model.fit(X, wavy(X)).predict(between) - wavy(between)) ** 2))
        units = f"{model.n_units_} units" if hasattr(model, "n_units_") else ""
        print(f"{model!r:34}{units:10}root mean square error {error:.2g}")
    axes = plt.subplots(2, 4, figsize=(14, 5), layout="constrained")[1]
    for model, pair in zip([models[0], models[2], *models[-2:]], axes.T, strict=True):
        fo.plot.surrogate(model, pair, bounds=(0, 10), truth=wavy)
        pair[0].set_ylim(-2, 12)
plt.show()
