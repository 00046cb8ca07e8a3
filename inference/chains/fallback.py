"""Each sequence takes the `scaled` passes where they are safe, and `logspace` where they are not.

Python and compiled graphs both come through here. `scaled` describes the arguments. A sparse chain
gives its `edges` in place of `transitions`, and is always on logs.
"""

import math

import numpy as np

from askwise.inference.arrays import Floats, Ints
from askwise.inference.chains import logspace, scaled
from askwise.inference.chains.blocks import Width
from askwise.inference.chains.edges import Edges, dense_edges
from askwise.inference.chains.likelihoods import LogLikelihoods
from askwise.inference.kernels.compiled import driver


@driver
def forward(
    initial: Floats,
    transitions: Floats,
    edges: Edges | None,
    evidence: LogLikelihoods,
    spans: Ints,
    trace: scaled.Trace,
    width: Width,
) -> Floats:
    """Fill `trace`, and return each sequence's log-likelihood. `edges` are the incoming ones."""
    if edges is None:
        totals = scaled.forward(initial, transitions, evidence, spans, trace, width)
    else:
        totals = np.full(len(spans), np.nan)
    if math.isnan(totals.sum()):
        incoming = dense_edges(transitions, np.True_) if edges is None else edges
        logspace.forward(initial, incoming, evidence, spans, trace, totals)
    return totals


@driver
def backward(
    transitions: Floats,
    edges: Edges | None,
    evidence: LogLikelihoods,
    spans: Ints,
    trace: scaled.Trace,
    weights: Floats,
    gradients: scaled.Gradients,
    width: Width,
) -> None:
    """Smooth, or differentiate, after `forward`. `edges` are the outgoing ones."""
    if edges is None:
        scaled.backward(transitions, evidence, spans, trace, weights, gradients, width)
    if trace.in_logs.any():
        outgoing = dense_edges(transitions, np.False_) if edges is None else edges
        logspace.backward(outgoing, evidence, spans, trace, weights, gradients, 1.0)
        if len(weights) and weights.min() < 0:  # Logs cannot hold both signs at once.
            logspace.backward(outgoing, evidence, spans, trace, weights, gradients, -1.0)
