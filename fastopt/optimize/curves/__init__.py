"""Fit a function with parameters to measurements."""

from ..._intervals import Band
from ._bootstrap import CurveBootstrap
from ._fit import curve_fit
from ._result import CurveFit

__all__ = ["Band", "CurveBootstrap", "CurveFit", "curve_fit"]
