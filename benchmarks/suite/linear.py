import numpy as np

import fastopt as fo

from .problems import regression

SHAPES = {
    "tall": (10_000, 200, 0.5),
    "square": (1000, 1000, 0.0),
    "wide": (500, 5000, 0.5),
    "very wide": (100, 20_000, 0.2),
    "sparse": (2000, 2000, 0.0, 0.02),
}


class Path:
    params = (list(SHAPES), ["lasso", "elastic net", "groups", "binomial"])
    param_names = ("shape", "penalty")

    def setup(self, shape, penalty):
        self.data = regression(*SHAPES[shape], family="binomial" if penalty == "binomial" else "gaussian")
        self.options = {
            "elastic net": {"l1_ratio": 0.5},
            "groups": {"groups": np.arange(SHAPES[shape][1]) // 5},
            "binomial": {"family": "binomial"},
        }.get(penalty, {})
        fo.lasso_path(*self.data, 1, **self.options)

    def time_path(self, shape, penalty):
        fo.lasso_path(*self.data, **self.options)


class Selection:
    def setup(self):
        self.data = regression(200, 1000, 0.5)
        fo.lasso_path(*self.data, 1)
        fo.lasso_knots(*regression(20, 4))

    def time_cross_validation(self):
        fo.lasso_cv(*self.data, seed=1)

    def time_stability_selection(self):
        fo.stability_selection(*self.data, seed=1)

    def time_knots(self):
        fo.lasso_knots(*self.data)

    def time_constrained(self):
        fo.lasso_constrained(*self.data, 2.0)


class PathMemory:
    def setup_cache(self):
        fo.lasso_path(*regression(20, 4))

    def setup(self):
        rng = np.random.default_rng(0)
        self.X = rng.normal(size=(500, 50_000))
        self.y = self.X[:, :20].sum(axis=1) + rng.normal(size=500)

    def peakmem_wide(self):
        fo.lasso_path(self.X, self.y)
