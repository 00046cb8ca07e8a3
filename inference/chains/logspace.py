"""The forward and backward passes on logarithms, which no evidence can make underflow.

They serve sparse chains, and the sequences that `scaled` gives up on. That module describes the
arguments they share.
"""

import math

import numpy as np

from askwise.inference.arrays import Floats, Ints
from askwise.inference.chains.edges import Edges
from askwise.inference.chains.likelihoods import LogLikelihoods, at_step
from askwise.inference.chains.scaled import STEEPEST, Gradients, Trace
from askwise.inference.kernels.compiled import kernel, subroutine

_SAFE_SUM = 1e-200
_NEGLIGIBLE = -600.0  # the log of a share that cannot move a safe sum


@subroutine
def largest(values: Floats) -> float:
    """``values.max()``, which is slower to compile."""
    peak = -np.inf
    for value in values:
        peak = max(peak, value)
    return peak


@subroutine
def log_add(a: float, b: float) -> float:
    """``log(exp(a) + exp(b))``."""
    high, low = (a, b) if a > b else (b, a)
    return high if low == -np.inf else high + math.log1p(math.exp(low - high))


@kernel
def propagate(logs: Floats, edges: Edges, move: int, result: Floats, shares: Floats) -> None:
    """Multiply a vector by the transition matrix, both given as logs. `shares` is scratch space.

    One shift serves most states. Only those whose sum is then too small to trust add up logs.
    """
    starts, neighbours, probabilities, edge_logs = edges
    move = move if len(probabilities) > 1 else 0
    peak = largest(logs)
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
                total = log_add(total, logs[neighbours[edge]] + edge_logs[move, edge])
            result[state] = total


@kernel
def condition(logs: Floats, log_likelihoods: Floats, result: Floats) -> float:
    """Apply Bayes' rule to log-probabilities, and return the log of the evidence."""
    for state in range(len(logs)):
        result[state] = logs[state] + log_likelihoods[state]
    peak = largest(result)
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
    evidence: LogLikelihoods,
    spans: Ints,
    trace: Trace,
    totals: Floats,
) -> None:
    """Find the log-likelihood of each sequence whose entry in `totals` is NaN.

    The `trace` is −inf from an impossible step to the end of its sequence.
    """
    states, (terms, filtered, normalisers, in_logs, _) = len(initial), trace
    predicted, current, scratch = np.empty(states), np.empty(states), np.empty(states)
    for sequence in range(len(spans)):
        if not math.isnan(totals[sequence]):
            continue
        first, stop, totals[sequence] = spans[sequence, 0], spans[sequence, 1], 0.0
        for state in range(states):
            predicted[state] = np.log(initial[state])
        for step in range(first, stop):
            if step > first:
                propagate(current, incoming, step - 1, predicted, scratch)
            for state in range(states):
                scratch[state] = at_step(evidence, step, state)
            term = condition(predicted, scratch, current)
            totals[sequence] += term
            if len(terms):
                terms[step] = term
            if len(filtered):
                normalisers[step], in_logs[step] = term, True
                for state in range(states):
                    filtered[step, state] = current[state]


@kernel
def backward(
    outgoing: Edges,
    evidence: LogLikelihoods,
    spans: Ints,
    trace: Trace,
    weights: Floats,
    gradients: Gradients,
    sign: float,
) -> None:
    """`scaled.backward` for the other sequences, and for the weights of one `sign`.

    The positive weights come first. An impossible sequence adds nothing.
    """
    _, filtered, terms, in_logs, _ = trace
    initial_gradient, transition_gradient, smoothed = gradients
    states, steepest = filtered.shape[1], math.log(STEEPEST)
    support, future, scratch = np.empty(states), np.empty(states), np.empty(states)
    for sequence in range(len(spans)):
        first, stop = spans[sequence, 0], spans[sequence, 1]
        if not (in_logs[first] and terms[stop - 1] > -np.inf):
            continue
        future[:] = -np.inf
        for step in range(stop - 1, first - 1, -1):
            last = step == stop - 1
            if not last:
                propagate(support, outgoing, step, future, scratch)
            if len(weights) and not last:
                move = step if len(transition_gradient) > 1 else 0
                for i in range(states):
                    for j in range(states):
                        flow = filtered[step, i] + support[j]
                        transition_gradient[move, i, j] += sign * math.exp(min(flow, steepest))
            log_weight = np.log(max(sign * weights[step], 0.0) if len(weights) else 1.0 * last)
            for state in range(states):
                ahead = log_add(future[state], log_weight)
                share = math.exp(filtered[step, state] + ahead)
                smoothed[step, state] = share if sign > 0 else smoothed[step, state] - share
                support[state] = ahead + (at_step(evidence, step, state) - terms[step])
        if len(weights):
            for state in range(states):
                initial_gradient[state] += sign * math.exp(min(support[state], steepest))
