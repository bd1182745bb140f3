import fastopt as fo

from .problems import gev_sample


class Fit:
    params = (["gev", "gpd"], [65, 1_000_000])
    param_names = ("family", "n")

    def setup(self, family, n):
        self.data = gev_sample(n)
        self.threshold = 100 if family == "gpd" else None
        self.time_fit(family, n)

    def time_fit(self, family, n):
        fo.fit(family, self.data, threshold=self.threshold)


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
