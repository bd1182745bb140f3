"""Every picture. Each function draws on the given matplotlib axes, or on new ones, and returns them."""

try:
    from ._classifiers import evaluation
    from ._curves import curve
    from ._extremes import diagnostics, return_levels, thresholds
    from ._fits import bootstrap_distribution, contours, density, pp, profile, qq
    from ._paths import coefficient_paths, error_curve, selection_frequencies
    from ._searches import landscape, search_trace
    from ._surrogates import surrogate
except ModuleNotFoundError as error:
    raise ImportError("plots need matplotlib: install fastopt with its 'plot' extra") from error

__all__ = [
    "bootstrap_distribution",
    "coefficient_paths",
    "contours",
    "curve",
    "density",
    "diagnostics",
    "error_curve",
    "evaluation",
    "landscape",
    "pp",
    "profile",
    "qq",
    "return_levels",
    "search_trace",
    "selection_frequencies",
    "surrogate",
    "thresholds",
]
