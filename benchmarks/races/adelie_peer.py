"""Times adelie on the problem in a folder that lasso_peers.py wrote. It runs in adelie's own environment."""

import os
import sys
import time

import adelie
import numpy as np
from scipy import sparse

os.chdir(sys.argv[1])
family, group_size = sys.argv[2], int(sys.argv[4])
y, alphas, X = map(np.fromfile, ("y", "alphas", "X"))
is_sparse = os.path.exists("indptr")
if is_sparse:
    indices, indptr = (np.fromfile(name).astype(np.int32) for name in ("indices", "indptr"))
    X = adelie.matrix.sparse(sparse.csc_matrix((X, indices, indptr), shape=(len(y), len(indptr) - 1)))
else:
    X = X.reshape(-1, len(y)).T
groups = np.arange(0, X.shape[1], group_size)
times = []
while len(times) < 3 and sum(times) < 1.5:
    began = time.perf_counter()
    fit = adelie.grpnet(
        X,
        getattr(adelie.glm, family)(y),
        groups=groups,
        lmda_path=alphas,
        intercept=not is_sparse,
        tol=1e-10,
        max_iters=10**7,
        early_exit=False,
        progress_bar=False,
    )
    times.append(time.perf_counter() - began)
np.append(min(times), np.column_stack([fit.intercepts, fit.betas.toarray()])).tofile("answer")
