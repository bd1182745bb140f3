"""Do some bighorn rams really fight better than others?

Ten pairs fight twice. A share p of rams are strong, and a strong ram beats a weak one with probability w. The
same ram won both bouts in six pairs. The data fix only one function of w and p, so the fit is FLAT, and the usual
chi-squared test does not apply: the p-value comes from a bootstrap.
"""

import numpy as np

import fastopt as fo


def chance_of_same_winner(w, p):
    return 0.5 + p * (1 - p) * (2 * w - 1) ** 2


@fo.model(w=(0.5, 1), p=(0, 1))
def contests(same_winner, w, p):
    q = chance_of_same_winner(w, p)
    return np.log(np.where(same_winner == 1, q, 1 - q) / 2)


@contests.simulator
def _(rng, size, w, p):
    return rng.random(size) < chance_of_same_winner(w, p)


same_winner = [1] * 6 + [0] * 4
fit = fo.fit(contests, same_winner)
all_equal = fo.fit(contests, same_winner, fixed={"w": 0.5})

print(fit, end="\n\n")
print("95% profile interval for w:", fit.confint()["w"], end="\n\n")
print(fo.lr_test(all_equal, fit, replicates=20_000, seed=1))
