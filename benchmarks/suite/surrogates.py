import numpy as np

import fastopt as fo


class Surrogates:
    params = (["MovingLeastSquares", "RBFNetwork", "Kriging", "AnnealedCurve", "RewardCurve"], [100, 1000])
    param_names = ("model", "rows")

    def setup(self, model, rows):
        rng, size = np.random.default_rng(0), 1 if model.endswith("Curve") else 2
        self.X, self.new = rng.random((rows, size)), rng.random((100_000, size))
        self.y = np.sin(5 * self.X).sum(axis=1) + rng.normal(0, 0.05, rows)
        self.model = getattr(fo.surrogates, model)().fit(self.X, self.y)
        self.model.predict(self.X)

    def time_fit(self, model, rows):
        self.model.fit(self.X, self.y)

    def time_predict(self, model, rows):
        self.model.predict(self.new)

    def peakmem_predict(self, model, rows):
        self.model.predict(self.new)
