"""The forward and backward passes on logarithms, which no evidence can make underflow.

They serve sparse chains, and the sequences that `scaled` gives up on. That module describes the
arguments they share. Here the evidence must be tabulated.
"""

import math

import numpy as np

from askwise.inference.arrays import Floats, Ints
from askwise.inference.chains.edges import Edges
from askwise.inference.chains.evidence import Evidence
from askwise.inference.chains.scaled import STEEPEST
from askwise.inference.kernels.compiled import kernel, subroutine

_SAFE_SUM = 1e-200
_NEGLIGIBLE = -600.0  # the log of a share that cannot move a safe sum


@subroutine
def _largest(values: Floats) -> float:
    peak = -np.inf
    for value in values:
        peak = max(peak, value)
    return peak


@subroutine
def _log_add(a: float, b: float) -> float:
    high, low = (a, b) if a > b else (b, a)
    return high if low == -np.inf else high + math.log1p(math.exp(low - high))


@kernel
def propagate(logs: Floats, edges: Edges, move: int, result: Floats, shares: Floats) -> None:
    """Multiply a vector by the transition matrix, both given as logs. `shares` is scratch space.

    One shift serves most states. Only those whose sum is then too small to trust add up logs.
    """
    starts, neighbours, probabilities, edge_logs = edges
    move = move if len(probabilities) > 1 else 0
    peak = _largest(logs)
    for state in range(len(logs)):
        gap = logs[state] - peak
        shares[state] = math.exp(gap) if gap > _NEGLIGIBLE else 0.0
    for state in range(len(logs)):
        total = 0.0
        for edge in range(starts[state], starts[state + 1]):
            total += shares[neighbours[edge]] * probabilities[move, edge]
        if total > _SAFE_SUM:
            result[state] = peak + math.log(total)
        else:
            total = -np.inf
            for edge in range(starts[state], starts[state + 1]):
                total = _log_add(total, logs[neighbours[edge]] + edge_logs[move, edge])
            result[state] = total


@kernel
def condition(logs: Floats, log_likelihoods: Floats, result: Floats) -> float:
    """Apply Bayes' rule to log-probabilities, and return the log of the evidence."""
    for state in range(len(logs)):
        result[state] = logs[state] + log_likelihoods[state]
    peak = _largest(result)
    if peak == -np.inf:
        return peak
    total = 0.0
    for state in range(len(logs)):
        result[state] -= peak
        total += math.exp(result[state])
    for state in range(len(logs)):
        result[state] -= math.log(total)
    return peak + math.log(total)


@kernel
def forward(
    initial: Floats,
    incoming: Edges,
    evidence: Evidence,
    spans: Ints,
    log_filtered: Floats,
    terms: Floats,
) -> Floats:
    """Return each sequence's log-likelihood.

    Unless they are empty, `log_filtered` (T, K) receives the logs of the filtered probabilities
    and `terms` (T,) each step's log predictive probability. Both are −inf from an impossible step
    to the end of its sequence.
    """
    states, table, rows = len(initial), evidence.table, evidence.rows
    totals = np.zeros(len(spans))
    predicted, current, scratch = np.empty(states), np.empty(states), np.empty(states)
    for sequence in range(len(spans)):
        first, stop = spans[sequence, 0], spans[sequence, 1]
        for state in range(states):
            predicted[state] = np.log(initial[state])
        for step in range(first, stop):
            if step > first:
                propagate(current, incoming, step - 1, predicted, scratch)
            term = condition(predicted, table[rows[step] if len(rows) else step], current)
            totals[sequence] += term
            if len(terms):
                terms[step] = term
                for state in range(states):
                    log_filtered[step, state] = current[state]
    return totals


@kernel
def backward(
    outgoing: Edges,
    evidence: Evidence,
    spans: Ints,
    log_filtered: Floats,
    terms: Floats,
    weights: Floats,
    smoothed: Floats,
    initial_gradient: Floats,
    transition_gradient: Floats,
) -> None:
    """Smooth or differentiate as `scaled.backward` does. No weight may be negative."""
    states, table, rows = log_filtered.shape[1], evidence.table, evidence.rows
    support, future, scratch = np.empty(states), np.empty(states), np.empty(states)
    steepest = math.log(STEEPEST)
    for sequence in range(len(spans)):
        first, stop = spans[sequence, 0], spans[sequence, 1]
        future[:] = -np.inf
        for step in range(stop - 1, first - 1, -1):
            row = rows[step] if len(rows) else step
            last = step == stop - 1
            if not last:
                propagate(support, outgoing, step, future, scratch)
            if len(weights) and not last:
                move = step if len(transition_gradient) > 1 else 0
                for i in range(states):
                    for j in range(states):
                        flow = log_filtered[step, i] + support[j]
                        transition_gradient[move, i, j] += math.exp(min(flow, steepest))
            log_weight = np.log(weights[step] if len(weights) else 1.0 * last)
            for state in range(states):
                ahead = _log_add(future[state], log_weight)
                smoothed[step, state] = math.exp(log_filtered[step, state] + ahead)
                support[state] = ahead + (table[row, state] - terms[step])
        if len(weights):
            for state in range(states):
                initial_gradient[state] += math.exp(min(support[state], steepest))
