"""Entry points for compiled graphs: one-step terms, their gradient, and the chain by itself.

`scaled` describes the arguments.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from askwise.inference.arrays import Floats, Ints
from askwise.inference.chains import fallback, paths
from askwise.inference.chains.edges import dense_edges
from askwise.inference.chains.likelihoods import LogLikelihoods
from askwise.inference.chains.scaled import Gradients, Trace
from askwise.inference.kernels.compiled import kernel, subroutine

#: Most fits have no more states than this. They get kernels that keep them all in one register.
FEW_STATES = 4
_ROUNDING = 1e-5  # as in the log-probability


@functools.cache
def kernels(few: bool) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """The forward and backward passes, for up to `FEW_STATES` or for any number."""
    width = (True if few else 0,) * FEW_STATES

    @kernel
    def forward(initial: Floats, transitions: Floats, table: Floats, lengths: Ints) -> Any:
        """Return the parts of the `Trace`, of which the first is the terms."""
        spans, (steps, states) = _spans(initial, transitions, lengths, len(table)), table.shape
        if states != len(initial) or (few and states > FEW_STATES):
            raise ValueError("the chain and its emissions disagree about the number of states")
        by_step = np.empty(steps), np.empty(table.shape), np.empty(steps)
        trace = Trace(*by_step, np.zeros(steps, np.bool_), np.empty(table.shape))
        evidence = _as_evidence(table)
        fallback.forward(initial.copy(), transitions.copy(), None, evidence, spans, trace, width)
        return trace[:]

    @kernel
    def backward(
        initial: Floats, transitions: Floats, table: Floats, lengths: Ints, *given: Any
    ) -> Gradients:
        """Differentiate ``cotangent @ terms``, given that cotangent and then the `Trace`."""
        spans, cotangent = _spans(initial, transitions, lengths, len(table)), given[0]
        if len(cotangent) != len(table):
            raise ValueError("the cotangent needs one entry per step")
        # A term is the difference between the log-likelihoods of two successive prefixes.
        weights, trace, evidence = np.empty(len(table)), Trace(*given[1:]), _as_evidence(table)
        for first, stop in spans:
            for step in range(first, stop):
                weights[step] = cotangent[step] - (cotangent[step + 1] if step + 1 < stop else 0.0)
        gradients = np.zeros(len(initial)), np.zeros(transitions.shape), np.zeros(table.shape)
        fallback.backward(
            transitions.copy(), None, evidence, spans, trace, weights, gradients, width
        )
        return gradients

    return forward, backward


@subroutine
def _spans(initial: Floats, transitions: Floats, lengths: Ints, steps: int) -> Ints:
    """Check the shapes, on which the kernels rely, and find where each sequence lies."""
    states = len(initial)
    if not transitions.shape[1] == transitions.shape[2] == states > 0:
        raise ValueError("initial and transition disagree about the number of states")
    if len(transitions) != 1 and len(transitions) != steps - 1:
        raise ValueError("a transition that varies with time needs one matrix per move")
    spans = np.empty((len(lengths), 2), np.intp)
    end = 0
    for sequence in range(len(lengths)):
        if lengths[sequence] < 1:
            raise ValueError("a sequence needs at least one step")
        spans[sequence, 0] = end
        end += min(lengths[sequence], steps + 1)  # A sum must not wrap around.
        spans[sequence, 1] = end
    if end != steps:
        raise ValueError(
            "the data have another number of steps than lengths, shape or dims say: change both"
        )
    return spans


@subroutine
def _as_evidence(table: Floats) -> LogLikelihoods:
    return LogLikelihoods(np.ascontiguousarray(table), np.empty(0, np.intp), np.empty(0))


@subroutine
def _check_probabilities(rows: Floats, states: int) -> None:
    """A walk cannot leave a state that has no moves. `rows` lie end to end."""
    for first in range(0, len(rows), states):
        total = 0.0
        for chance in rows[first : first + states]:
            total += chance if chance >= 0 else np.nan
        if not abs(total - 1) <= _ROUNDING:
            raise ValueError(
                "initial and each row of transition must be probabilities that sum to 1"
            )


@kernel
def walk(initial: Floats, transitions: Floats, lengths: Ints, uniforms: Floats) -> Ints:
    """Run the chain forwards, using one of `uniforms` (T,) per step."""
    spans = _spans(initial, transitions, lengths, len(uniforms))
    _check_probabilities(initial.copy(), len(initial))
    _check_probabilities(transitions.copy().ravel(), len(initial))
    outgoing = dense_edges(transitions.copy(), np.False_)
    return paths.walk(initial.copy(), outgoing, spans, uniforms.copy())
