"""Four classifiers on the raw Wisconsin breast cancer measurements (Wolberg and others, 1995), in ten folds."""

import warnings

import matplotlib.pyplot as plt
from sklearn.datasets import load_breast_cancer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer

import fastopt as fo
from fastopt import linear

data = load_breast_cancer()
diagnosis = data.target_names[data.target]
models = {
    "logistic": linear.LogisticRegression(),
    "support vectors": linear.LinearSVC(loss="hinge"),
    "perceptron": linear.Perceptron(),
    "naive Bayes": make_pipeline(
        KBinsDiscretizer(5, encode="ordinal", strategy="uniform"), linear.NaiveBayes("categorical")
    ),
}

warnings.filterwarnings("ignore", "the perceptron still", fo.ConvergenceWarning)  # These classes all but overlap.
reports = {name: linear.evaluate(model, data.data, diagnosis, cv=10) for name, model in models.items()}
for name, report in reports.items():
    print(f"{name}: {report}\n")
reports["logistic"].plot()
plt.show()
