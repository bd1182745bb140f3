import numpy as np

import fastopt as fo

from .problems import GEV_BOUNDS, SAMPLERS, gev_grid, gev_sample, own_gev


class Fit:
    params = (list(SAMPLERS), [65, 1_000_000])
    param_names = ("family", "n")

    def setup(self, family, n):
        self.data = SAMPLERS[family](np.random.default_rng(0), n)
        self.time_fit(family, n)

    def time_fit(self, family, n):
        fo.fit(family, self.data, trials=12 if family == "binomial" else None)


class FitMany:
    params = ["built in", "own"]  # noqa: RUF012
    param_names = ("model",)

    def setup(self, model):
        self.family, self.grid = (
            "gev" if model == "built in" else fo.model(**GEV_BOUNDS)(own_gev),
            gev_grid(10_000, 200),
        )
        fo.fit_many(self.family, self.grid[:2])

    def time_10_000_cells(self, model):
        fo.fit_many(self.family, self.grid)


class Inference:
    def setup(self):
        data = gev_sample(65)
        self.null, self.trend = fo.fit("gev", data), fo.fit("gev", data, covariates={"loc": np.arange(65)})
        self.time_profile_intervals()

    def time_profile_intervals(self):
        self.trend.confint()

    def time_lr_test(self):
        fo.lr_test(self.null, self.trend, 2000, seed=1)


class Bootstrap:
    params = ([30, 65, 200], [1, 2])
    param_names = ("n", "workers")

    def setup(self, n, workers):
        self.fit = fo.fit("gev", gev_sample(n))
        self.fit.bootstrap(1)

    def time_100_000_replicates(self, n, workers):
        self.fit.bootstrap(100_000, seed=1, workers=workers)


class BootstrapMemory:
    def setup_cache(self):
        fo.fit("gev", gev_sample(30)).bootstrap(1)  # The compiler's memory is not the job's.

    def peakmem_ten_million_replicates(self):
        fo.fit("gev", gev_sample(30)).bootstrap(10_000_000, seed=1).confint()


class Extremes:
    def setup(self):
        self.grid, self.daily = gev_grid(20_000), np.random.default_rng(0).gamma(0.4, 9.0, 50 * 365)
        self.time_trend_grid()
        self.time_point_process()
        self.time_choose_threshold()

    def time_trend_grid(self):
        fo.fit_many("gev", self.grid, covariates={"loc": np.arange(self.grid.shape[1])})

    def time_point_process(self):
        fo.fit("point_process", self.daily, threshold=25, obs_per_year=365).return_level(100)

    def time_choose_threshold(self):
        fo.extremes.choose_threshold(self.daily, range(15, 35), seed=1)
