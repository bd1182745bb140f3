import numba
import numpy as np

import fastopt as fo

from .problems import himmelblau, noisy_peaks, peak, rosenbrock


class Minimize:
    params = ([2, 10], ["plain", "jitted"], ["bfgs", "l-bfgs-b", "cg", "newton", "nelder-mead"])
    param_names = ("dimension", "objective", "method")

    def setup(self, dimension, objective, method):
        self.fun = numba.njit(rosenbrock) if objective == "jitted" else rosenbrock
        self.time_rosenbrock(dimension, objective, method)

    def time_rosenbrock(self, dimension, objective, method):
        fo.minimize(self.fun, np.full(dimension, -1.2), method=method)


class Multistart:
    params = (2, 5, 10, 20)
    param_names = ("dimension",)

    def setup(self, dimension):
        fo.multistart(rosenbrock, [(-5, 5)] * dimension, 1)

    def time_rosenbrock(self, dimension):
        fo.multistart(rosenbrock, [(-5, 5)] * dimension, 100_000 // dimension**2, seed=1)


class MillionStarts:
    def setup_cache(self):
        len(fo.multistart(himmelblau, [(-5, 5)] * 2, 1).optima)

    def peakmem_with_optima(self):
        len(fo.multistart(himmelblau, [(-5, 5)] * 2, 1_000_000, seed=1).optima)


class CurveFit:
    params = ([1, 10_000], ["squared", "huber", "absolute"])
    param_names = ("curves", "loss")

    def setup(self, curves, loss):
        self.x, self.y, self.start = noisy_peaks(curves, 50)
        self.time_peaks(curves, loss)

    def time_peaks(self, curves, loss):
        fo.curve_fit(peak, self.x, self.y.squeeze(), self.start, loss=loss)
