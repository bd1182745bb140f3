"""One line through data with a cluster of wild values, under squared, Huber and absolute loss."""

import matplotlib.pyplot as plt
import numpy as np

from fastopt import linear

rng = np.random.default_rng(1)
X = rng.uniform(0, 10, (80, 1))
y = 1 + 2 * X[:, 0] + rng.normal(size=80) - 25 * (X[:, 0] > 7) * (rng.random(80) < 0.35)

plt.plot(X, y, ".", color="0.3")
for model in (linear.LinearRegression(), linear.HuberRegressor(), linear.LADRegressor()):
    name, (low, high) = type(model).__name__, linear.bootstrap(model, X, y, 2000, seed=1).confint()["x0"]
    print(f"{name:17} slope {model.fit(X, y).coef_[0]:.2f}, 95% interval {low:.2f} to {high:.2f}")
    plt.plot([0, 10], model.predict([[0], [10]]), label=name)
plt.legend()
plt.show()
