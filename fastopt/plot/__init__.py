"""Every picture. Each function draws on the given matplotlib axes, or on new ones, and returns them."""

try:
    from ._paths import coefficient_paths, error_curve, selection_frequencies
except ModuleNotFoundError as error:
    raise ImportError("plots need matplotlib: install fastopt with its 'plot' extra") from error

__all__ = ["coefficient_paths", "error_curve", "selection_frequencies"]
