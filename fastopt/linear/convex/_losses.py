"""The smooth losses, each written once and compiled to a pass that gives its sum, slopes and curvatures."""

import functools

from ..._compile.cache import CompiledFunction
from ..._compile.codegen.emit import Program, compile_program
from ..._compile.codegen.hoisting import Layout, sample_sum
from ..._compile.trace.graph import Graph, where
from ..._kernels.linear import state


@functools.cache
def compile_loss(loss: int) -> CompiledFunction:
    """The classifiers' responses are 1 and -1."""
    graph = Graph()
    predictor, response, weight = map(graph.column, (state.PREDICTOR, state.RESPONSE, state.WEIGHT))
    threshold, softness, miss = graph.parameter(0), graph.parameter(1), predictor - response
    if loss == state.LOGISTIC:
        margin = response * predictor
        odds = (-abs(margin)).apply("exp")
        likelier = 1.0 / (1.0 + odds)
        value = odds.apply("log1p") - where(margin < 0.0, margin, 0.0)
        slope, curvature = -response * where(margin < 0.0, likelier, odds * likelier), odds * likelier * likelier
    elif loss == state.HUBER:
        inside = abs(miss) <= threshold
        slope = where(inside, miss, where(miss < 0.0, -threshold, threshold))
        value, curvature = slope * (miss - 0.5 * slope), where(inside, 1.0, softness * threshold / abs(miss))
    else:
        active = miss * response < 0.0 if loss == state.SQUARED_HINGE else graph.lift(1.0)
        slope = where(active, miss, 0.0)
        value, curvature = 0.5 * (slope * slope), where(active, 1.0, softness)
    columns = weight * slope, weight * curvature
    return compile_program(Program(Layout(0, (), ()), sample_sum(value, weight), columns=columns))
