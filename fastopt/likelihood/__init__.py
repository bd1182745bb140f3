"""Maximum-likelihood fits of built-in families and of the user's models, with their intervals and tests."""

from .._intervals import Interval, ReturnLevel, ReturnPeriod
from ._fit import fit
from ._result import Fit
from .families._model import Model, model
from .inference._hypotheses import BootstrapTest, Comparison, compare, goodness_of_fit, lr_test
from .many._many import fit_many
from .many._many_result import ManyFits
from .replicates._bootstrap import Bootstrap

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
