import numba
import numpy as np

import fastopt as fo

from .problems import himmelblau, rosenbrock


class Minimize:
    params = ([2, 10], ["plain", "jitted"])
    param_names = ("dimension", "objective")

    def setup(self, dimension, objective):
        self.fun = numba.njit(rosenbrock) if objective == "jitted" else rosenbrock
        self.time_rosenbrock(dimension, objective)

    def time_rosenbrock(self, dimension, objective):
        fo.minimize(self.fun, np.full(dimension, -1.2))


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
