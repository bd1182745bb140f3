"""Which measurements predict the progress of diabetes? (Efron, Hastie, Johnstone and Tibshirani, 2004.)

Chooses a Lasso penalty by cross-validation, checks how stable the choice is, and draws diabetes_lasso.png.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_diabetes

import fastopt as fo

X, y = load_diabetes(return_X_y=True, as_frame=True)

validated = fo.lasso_cv(X, y, folds=10, seed=1)
stability = fo.stability_selection(X, y, subsamples=200, seed=1)
knots = fo.lasso_knots(X, y)

print(validated, end="\n\n")
for name, coefficient in zip(X.columns, validated.path.coef[validated.index("1se")], strict=True):
    print(f"{name:4} {coefficient:8.1f}")
print(f"\nStable columns: {stability.selected()}. The exact path has {len(knots)} knots.")

figure, axes = plt.subplots(1, 3, figsize=(14, 4), layout="constrained")
for result, ax in zip((validated.path, validated, stability), axes, strict=True):
    result.plot(ax)
figure.savefig("diabetes_lasso.png")
