"""Fit a decay with a few wild readings, and find when it falls to half its first level."""

import matplotlib.pyplot as plt
import numpy as np

import fastopt as fo


def decay(hours, excess, rate, background):
    return excess * np.exp(-rate * hours) + background


rng = np.random.default_rng(1)
hours = np.linspace(0, 10, 60)
readings = decay(hours, 8.0, 0.5, 1.0) + rng.normal(0, 0.2, len(hours))
readings[[12, 30, 33]] += 3.0

for loss in ("squared", "huber"):
    fit = fo.curve_fit(decay, hours, readings, [5, 1, 0], bounds={"rate": (0, None)}, loss=loss)
    print(fit, end="\n\n")

# One root for each bootstrap replicate, solved as a batch.
replicates = fit.bootstrap(2000, kind="resample", seed=1).params
halved = fo.find_root(lambda t, a, b, c: decay(t, a, b, c) - 0.5 * (a + c), (0, 10), args=tuple(replicates.values()))
print("halved after {:.2f} to {:.2f} hours".format(*np.quantile(halved.x, [0.025, 0.975])))

fo.plot.curve(fit)
plt.show()
