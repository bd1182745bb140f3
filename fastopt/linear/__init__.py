from ._path import lasso_path
