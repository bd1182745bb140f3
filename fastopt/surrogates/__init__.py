"""Local surrogates and free-form curves, as scikit-learn regressors."""

from ._annealed import AnnealedCurve
from ._kriging import Kriging
from ._moving import MovingLeastSquares
from ._network import RBFNetwork
from ._reward import RewardCurve

__all__ = ["AnnealedCurve", "Kriging", "MovingLeastSquares", "RBFNetwork", "RewardCurve"]
