"""Maximum-likelihood fits of built-in families and of the user's models, with their intervals and tests."""

from ._bootstrap import Bootstrap
from ._fit import fit
from ._inference import BootstrapTest, Comparison, compare, goodness_of_fit, lr_test
from ._many import fit_many
from ._many_result import ManyFits
from ._model import Model, model
from ._quantities import Interval, ReturnLevel, ReturnPeriod
from ._result import Fit

__all__ = [
    "Bootstrap",
    "BootstrapTest",
    "Comparison",
    "Fit",
    "Interval",
    "ManyFits",
    "Model",
    "ReturnLevel",
    "ReturnPeriod",
    "compare",
    "fit",
    "fit_many",
    "goodness_of_fit",
    "lr_test",
    "model",
]
