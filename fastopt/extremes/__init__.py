"""From a series to the samples of an extreme-value fit: block maxima, exceedances, clusters and thresholds."""

from ._blocks import block_maxima, obs_per_year
from ._l_moments import fit_l_moments, l_moments
from ._peaks import Clusters, ManyClusters, decluster, exceedances, extremal_index
from ._thresholds import ThresholdChoice, ThresholdScan, choose_threshold, mean_residual_life, parameter_stability

__all__ = [
    "Clusters",
    "ManyClusters",
    "ThresholdChoice",
    "ThresholdScan",
    "block_maxima",
    "choose_threshold",
    "decluster",
    "exceedances",
    "extremal_index",
    "fit_l_moments",
    "l_moments",
    "mean_residual_life",
    "obs_per_year",
    "parameter_stability",
]
