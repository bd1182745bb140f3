"""Test every cell of a simulated grid for a trend in its annual maxima. Only one patch has one."""

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from scipy import stats

import fastopt as fo

axes = {"year": np.arange(1950, 2020), "lat": np.linspace(35, 60, 50), "lon": np.linspace(-10, 30, 80)}
noise = xr.DataArray(stats.genextreme(-0.1, 30, 4).rvs((70, 50, 80), 1), axes)
in_patch = (noise.lat - 48) ** 2 + (noise.lon - 5) ** 2 < 64
maxima = noise + 0.1 * in_patch * (noise.year - 1950)

steady = fo.fit_many("gev", maxima, axis="year")
trend = fo.fit_many("gev", maxima, axis="year", covariates={"loc": maxima.year})
pvalues = stats.chi2.sf(2 * (trend.loglik - steady.loglik), 1)
found = steady.loglik.copy(data=stats.false_discovery_control(pvalues, axis=None).reshape(pvalues.shape) < 0.05)
print(trend)
print(f"trends found in {found.where(in_patch).mean():.0%} of the patch, {found.where(~in_patch).mean():.0%} elsewhere")

left, right = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")[1]
trend.params["loc.year"].where(found).plot(ax=left)
left.set_title("trend a year, at a false discovery rate of 5%")
trend.return_level(20, at={"year": 2019}).estimate.plot(ax=right, robust=True)
right.set_title("20-year level in 2019")
plt.show()
