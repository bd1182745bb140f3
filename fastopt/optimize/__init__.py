"""Local and multi-start minimisation."""

from ._minimize import MinimizeResult, minimize
from ._multistart import MultistartResult, multistart
from ._optima import Optima
from ._results import Runs

__all__ = ["MinimizeResult", "MultistartResult", "Optima", "Runs", "minimize", "multistart"]
