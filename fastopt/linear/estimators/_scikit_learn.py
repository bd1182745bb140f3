"""Everything that needs scikit-learn, which takes a second to import."""

from sklearn.preprocessing import PolynomialFeatures

from .._bootstrap import CoefficientBootstrap, bootstrap
from .._evaluation import Evaluation, evaluate
from ._classifiers import LinearSVC, LogisticRegression, Perceptron
from ._features import GaussianFeatures, SigmoidFeatures
from ._naive_bayes import NaiveBayes
from ._penalised import ElasticNet, GroupLasso, Lasso, LassoCV, Ridge, RidgeCV
from ._regressions import HuberRegressor, LADRegressor, LinearRegression

__all__ = [
    "CoefficientBootstrap",
    "ElasticNet",
    "Evaluation",
    "GaussianFeatures",
    "GroupLasso",
    "HuberRegressor",
    "LADRegressor",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LinearSVC",
    "LogisticRegression",
    "NaiveBayes",
    "Perceptron",
    "PolynomialFeatures",
    "Ridge",
    "RidgeCV",
    "SigmoidFeatures",
    "bootstrap",
    "evaluate",
]
