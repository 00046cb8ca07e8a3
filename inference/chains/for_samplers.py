"""Entry points for compiled graphs: one-step terms, their gradient, and the chain by itself.

They choose between `scaled` and `logspace` as `passes` does, but without returning to Python,
and take arrays of any layout. `scaled` describes the arguments.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from askwise.inference.arrays import Floats, Ints, Mask
from askwise.inference.chains import logspace, paths, scaled
from askwise.inference.chains.blocks import Width
from askwise.inference.chains.edges import dense_edges
from askwise.inference.chains.elementary import log
from askwise.inference.chains.evidence import Evidence
from askwise.inference.kernels.compiled import kernel, subroutine

#: Most fits have no more states than this. They get kernels that keep them all in one register.
FEW_STATES = 4
_SINGULAR = 1e-14


@functools.cache
def kernels(few: bool) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """The forward and backward passes, for up to `FEW_STATES` or for any number."""
    width = (True if few else 0,) * FEW_STATES

    @kernel
    def forward(initial: Floats, transitions: Floats, table: Floats, lengths: Ints) -> Any:
        if few and len(initial) > FEW_STATES:
            raise ValueError("the chain has more states than it was declared with")
        return _terms_and_trace(initial, transitions, table, lengths, width)

    @kernel
    def backward(*inputs: Any) -> Any:
        return _pull_back(width, *inputs)

    return forward, backward


@subroutine
def _spans(initial: Floats, transitions: Floats, lengths: Ints, steps: int) -> Ints:
    """Check the shapes, on which the kernels rely, and find where each sequence lies."""
    states = len(initial)
    if transitions.shape[1] != states or transitions.shape[2] != states:
        raise ValueError("initial and transition disagree about the number of states")
    if len(transitions) != 1 and len(transitions) < steps - 1:
        raise ValueError("a transition that varies with time needs one matrix per move")
    spans = np.empty((len(lengths), 2), np.intp)
    end = 0
    for sequence in range(len(lengths)):
        if lengths[sequence] < 1:
            raise ValueError("a sequence needs at least one step")
        spans[sequence, 0] = end
        end += lengths[sequence]
        spans[sequence, 1] = end
    if end != steps:
        raise ValueError("lengths do not add up to the number of observations")
    return spans


@subroutine
def _as_evidence(table: Floats) -> Evidence:
    return Evidence(np.ascontiguousarray(table), np.empty(0, np.intp), np.empty(0))


@subroutine
def _terms_and_trace(
    initial: Floats, transitions: Floats, table: Floats, lengths: Ints, width: Width
) -> tuple[Floats, Floats, Floats, Floats, Mask]:
    """Return the one-step terms (T,), followed by what `_pull_back` needs from this pass."""
    steps, states = table.shape
    spans = _spans(initial, transitions, lengths, steps)
    if states != len(initial):
        raise ValueError("the chain and its emissions disagree about the number of states")
    initial, transitions = initial.copy(), transitions.copy()
    evidence, filtered = _as_evidence(table), np.empty((steps, states))
    terms, normalisers, kept = np.empty(steps), np.empty(steps), np.empty((steps, states))

    totals = scaled.forward(
        initial, transitions, evidence, spans, filtered, normalisers, terms, kept, width
    )
    in_logs = np.empty(len(spans), np.bool_)
    for sequence in range(len(spans)):
        in_logs[sequence] = math.isnan(totals[sequence])
        if in_logs[sequence]:
            incoming, span = dense_edges(transitions, np.True_), spans[sequence : sequence + 1]
            logspace.forward(initial, incoming, evidence, span, filtered, terms)
        else:
            for step in range(spans[sequence, 0], spans[sequence, 1]):
                terms[np.uintp(step)] += log(normalisers[np.uintp(step)])
    return terms, filtered, normalisers, kept, in_logs


@subroutine
def _pull_back(
    width: Width,
    initial: Floats,
    transitions: Floats,
    table: Floats,
    lengths: Ints,
    terms: Floats,
    filtered: Floats,
    normalisers: Floats,
    kept: Floats,
    in_logs: Mask,
    cotangent: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Differentiate ``cotangent @ terms`` with respect to `initial`, `transitions` and `table`.

    An impossible sequence adds nothing.
    """
    spans = _spans(initial, transitions, lengths, len(table))
    transitions, evidence = transitions.copy(), _as_evidence(table)
    by_initial, by_transitions = np.zeros(len(initial)), np.zeros(transitions.shape)
    by_table = np.zeros(table.shape)

    # A term is the difference between the log-likelihoods of two successive prefixes.
    weights = np.empty(len(table))
    for first, stop in spans:
        for step in range(first, stop):
            weights[step] = cotangent[step] - (cotangent[step + 1] if step + 1 < stop else 0.0)

    gradients = by_table, by_initial, by_transitions
    fast = _select(spans, in_logs, np.False_)
    scaled.backward(
        transitions, evidence, fast, filtered, normalisers, kept, weights, *gradients, width
    )
    if len(fast) < len(spans):
        possible = in_logs.copy()
        for sequence in range(len(spans)):
            possible[sequence] &= terms[spans[sequence, 1] - 1] > -np.inf
        slow = _select(spans, possible, np.True_)
        _pull_back_logs(transitions, evidence, slow, filtered, terms, weights, gradients)
    return by_initial, by_transitions, by_table


@subroutine
def _select(spans: Ints, flags: Mask, wanted: np.bool_) -> Ints:
    chosen, count = np.empty_like(spans), 0
    for sequence in range(len(spans)):
        chosen[count, 0], chosen[count, 1] = spans[sequence, 0], spans[sequence, 1]
        count += flags[sequence] == wanted
    return chosen[:count]


@subroutine
def _pull_back_logs(
    transitions: Floats,
    evidence: Evidence,
    spans: Ints,
    log_filtered: Floats,
    terms: Floats,
    weights: Floats,
    gradients: tuple[Floats, Floats, Floats],
) -> None:
    """Logs cannot hold a negative weight, so each sign gets its own pass."""
    outgoing, table = dense_edges(transitions, np.False_), evidence.table
    for sign in 1.0, -1.0:
        part, largest = np.empty(len(weights)), 0.0
        for step in range(len(weights)):
            part[step] = max(sign * weights[step], 0.0)
            largest = max(largest, part[step])
        if largest > 0:
            found = np.zeros(table.shape), np.zeros(table.shape[1]), np.zeros(transitions.shape)
            logspace.backward(outgoing, evidence, spans, log_filtered, terms, part, *found)
            _add(gradients[0].ravel(), sign, found[0].ravel())
            _add(gradients[1], sign, found[1])
            _add(gradients[2].ravel(), sign, found[2].ravel())


@subroutine
def _add(total: Floats, sign: float, part: Floats) -> None:
    for entry in range(len(total)):
        total[entry] += sign * part[entry]


@kernel
def walk(initial: Floats, transitions: Floats, lengths: Ints, uniforms: Floats) -> Ints:
    """Run the chain forwards, using one of `uniforms` (T,) per step."""
    spans = _spans(initial, transitions, lengths, len(uniforms))
    outgoing = dense_edges(transitions.copy(), np.False_)
    return paths.walk(initial.copy(), outgoing, spans, uniforms.copy())


@kernel
def stationary_and_response(transition: Floats) -> tuple[Floats, Floats]:
    """Return the stationary distribution π, NaN unless it is unique, and a matrix R.

    Moving probability from entry (i, i) to (i, j) changes π at the rate ``π[i] * (R[j] - R[i])``.
    PyTensor's own solver would add a quarter to the time that a model takes to compile.
    """
    states = len(transition)
    if transition.shape[1] != states:
        raise ValueError("transition must be square")
    # With Q = transition − I, π (1 − Q / scale) = 1. Taking Q's diagonal from the other entries,
    # and scaling by their total, keeps the digits of a sticky chain.
    scale = 1e-300
    for i in range(states):
        for j in range(states):
            scale += transition[i, j] if i != j else 0.0
    system = np.zeros((states, 2 * states))
    for i in range(states):
        system[i, i] = system[i, states + i] = 1.0
        for j in range(states):
            if i != j:
                system[i, j] = 1 - transition[i, j] / scale
                system[i, i] += transition[i, j] / scale
    _reduce(system)

    distribution, response = np.zeros(states), np.empty((states, states))
    for j in range(states):
        for i in range(states):
            distribution[j] += system[i, states + j]
            response[i, j] = system[i, states + j] / scale
        if distribution[j] < 0:
            distribution[j] = 0.0
    return distribution, response


@subroutine
def _reduce(system: Floats) -> None:
    """Turn [M | I] into [I | M⁻¹] by Gauss-Jordan elimination, or into NaN if M is singular."""
    for column in range(len(system)):
        best = column
        for row in range(column, len(system)):
            if abs(system[row, column]) > abs(system[best, column]):
                best = row
        pivot = system[best, column] if abs(system[best, column]) > _SINGULAR else np.nan
        for k in range(system.shape[1]):
            system[best, k], system[column, k] = system[column, k], system[best, k] / pivot
        for row in range(len(system)):
            factor = system[row, column] if row != column else 0.0
            for k in range(system.shape[1]):
                system[row, k] -= factor * system[column, k]
