"""How often 95% intervals cover the truth, in 2,000 samples of 100 values. The target is 93% to 97%, and the Monte
Carlo error is 0.5%. Studentised intervals use 999 parametric replicates.
"""

import numpy as np

import fastopt as fo

from ..suite.problems import SAMPLERS
from .timing import header, row

TRUTHS = {"gamma": (2.5, 3), "weibull": (1.5, 3), "gev": (5, 2, 0.1)}
SAMPLES = 2000


def run():
    header("family", "parameter", "profile", "studentised", "Wald")
    for family, truth in TRUTHS.items():
        rng, covered = np.random.default_rng(1), np.zeros((3, len(truth)))
        for seed in range(SAMPLES):
            fit = fo.fit(family, SAMPLERS[family](rng, 100))
            studentised = fit.bootstrap(999, seed=seed).confint(method="studentised")
            ends = np.array([list(each.values()) for each in (fit.confint(), studentised, fit.confint(method="wald"))])
            covered += (ends[..., 0] <= truth) & (truth <= ends[..., 1])
        for name, shares in zip(fit.params, covered.T / SAMPLES, strict=True):
            row(family, name, *(f"{share:.1%}" for share in shares))
