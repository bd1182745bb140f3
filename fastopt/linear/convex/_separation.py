"""Whether some columns separate two classes, so that an unpenalised logistic fit has no optimum."""

import numpy as np
from numpy.typing import NDArray

from ..paths._design import Design


def separates(design: Design, columns: NDArray[np.bool_]) -> bool:
    """Is there a direction that helps some row and harms none? Albert and Anderson (1984), Biometrika 71(1)."""
    from scipy import optimize, sparse

    n, width = len(design.y), len(design.starts) - 1
    chosen = np.append(np.flatnonzero(columns), np.arange(len(columns), width))  # With the intercept, if any.
    if design.sparse:
        matrix = sparse.csc_array((design.values, design.rows, design.starts), shape=(n, width))[:, chosen]
    else:
        matrix = sparse.csc_array(design.values.reshape(width, n)[chosen].T)
    harms = matrix.multiply(1.0 - 2.0 * design.y[:, None])
    return bool(optimize.linprog(harms.sum(axis=0), A_ub=harms, b_ub=np.zeros(n), bounds=(-1, 1)).fun < -1e-5)
