"""Rosenblatt's (1958) perceptron."""

import numpy as np

from ..core.jit import Bool, Float, Int, IntVector, ReadMatrix, ReadVector, Vector, Word
from ..core.philox import open_stream, uniform
from ..core.pointers import is_set, pointer, shift
from ..core.status import CONVERGED, MAX_EVALS, STALLED
from ..simd.vectors import dot


def perceptron(
    X: ReadMatrix,
    signs: ReadVector,
    centres: ReadVector,
    rates: ReadVector,
    intercept_rate: Float,
    shuffles: Bool,
    most: Int,
    tolerance: Float,
    patience: Int,
    key0: Word,
    key1: Word,
    order: IntVector,
    stream: Vector,
    coefficients: Vector,
    stop: IntVector,
) -> tuple[int, int]:
    """Returns the status and the epochs.

    The intercept is last, and ``rates`` and ``centres`` stand for a scaling of X.
    """
    (n, p), lowest, idle, weights = X.shape, np.inf, 0, pointer(coefficients)
    open_stream(pointer(stream), key0, key1, 0)
    for epoch in range(1, most + 1):
        for i in range(n - 1 if shuffles else 0):
            other = i + int(uniform(pointer(stream)) * (n - i))
            order[i], order[other] = order[other], order[i]
        loss, mistakes = 0.0, 0
        for i in order:
            x = shift(pointer(X), i * p)
            margin = signs[i] * (dot(x, weights, p) + weights[p])
            if margin <= 0.0:
                loss, mistakes, offset = loss - margin, mistakes + 1, signs[i] * intercept_rate
                for j in range(p):
                    change = signs[i] * rates[j] * (x[j] - centres[j])
                    weights[j] += change
                    offset -= change * centres[j]
                weights[p] += offset
        idle, lowest = idle + 1 if loss > lowest - tolerance * n else 0, min(loss, lowest)
        if not mistakes or idle >= patience or is_set(pointer(stop)):
            return (STALLED if mistakes else CONVERGED), epoch
    return MAX_EVALS, most
