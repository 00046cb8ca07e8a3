"""Kernels that find or draw whole paths. `scaled` describes the arguments they share."""

import math

import numpy as np
from numpy.typing import NDArray

from askwise.inference.arrays import Floats, Ints
from askwise.inference.chains.blocks import Width, block_count, column_height, entry, tile
from askwise.inference.chains.edges import Edges
from askwise.inference.chains.likelihoods import LogLikelihoods, at_step, move_window, open_window
from askwise.inference.chains.logspace import largest
from askwise.inference.kernels.compiled import kernel, subroutine
from askwise.inference.kernels.lanes import (
    aligned,
    as_lanes,
    constant,
    if_greater,
    maximum,
    read_block,
    write_block,
)

type Pointers = NDArray[np.int32]


@subroutine
def _trace_back(scores: Floats, origins: Pointers, first: int, stop: int, path: Ints) -> float:
    """Follow `origins` back from the best of the final `scores`, and return that score."""
    state = np.uintp(0)
    for other in range(origins.shape[1]):
        if scores[other] > scores[state]:
            state = np.uintp(other)
    best = scores[state]
    for step in range(stop - 1, first - 1, -1):
        path[np.uintp(step)] = state
        state = np.uintp(origins[np.uintp(step), state])
    return best


@kernel
def viterbi_dense(
    log_initial: Floats,
    log_transitions: Floats,
    evidence: LogLikelihoods,
    spans: Ints,
    origins: Pointers,
    path: Ints,
    width: Width,
) -> Floats:
    """Fill `path` (T,) with the best path of each sequence, and return their log-probabilities.

    `origins` (T, K) is scratch space. Ties go to the first state.
    """
    states, rows, zero = len(log_initial), evidence.rows, constant(width, 0.0)
    blocks, height = block_count(states, width), column_height(states, width)
    tiles = tile(log_transitions, np.False_, -np.inf, width)
    start, final, totals = log_initial.reshape(1, states), np.empty(states), np.empty(len(spans))
    scores = as_lanes(aligned((2, blocks), width), width)
    window, low, high, latest = open_window(evidence, width), 0, 0, zero

    for sequence in range(len(spans)):
        first, stop = spans[sequence, 0], spans[sequence, 1]
        for step in range(first, stop):
            if not len(rows) and step >= high:
                low, high = step, step + move_window(window, evidence, step, width)
            row = np.uintp(rows[np.uintp(step)] if len(rows) else step - low)
            move = np.uintp(step - 1 if len(tiles) > 1 else 0)
            now, before = step & 1, ~step & 1
            for block in range(blocks):
                origin = zero
                if step == first:
                    best = read_block(start, 0, block, zero)
                else:
                    best = entry(scores, before, latest, 0, width) + tiles[move, block, 0]
                    for state in range(1, height):
                        score = entry(scores, before, latest, state, width)
                        score += tiles[move, block, state]
                        origin = if_greater(score, best, state, origin)
                        best = maximum(best, score)
                scores[now, block] = latest = best + read_block(window, row, block, zero)
                write_block(origins, step, block, origin)
        for state in range(states):
            final[state] = entry(scores, (stop - 1) & 1, latest, state, width)
        totals[sequence] = _trace_back(final, origins, first, stop, path)
    return totals


@kernel
def viterbi_sparse(
    log_initial: Floats,
    incoming: Edges,
    evidence: LogLikelihoods,
    spans: Ints,
    origins: Pointers,
    path: Ints,
) -> Floats:
    """`viterbi_dense` for a sparse chain."""
    starts, neighbours, _, logs = incoming
    scores, totals = np.empty((2, len(log_initial))), np.empty(len(spans))
    for sequence in range(len(spans)):
        first, stop = spans[sequence, 0], spans[sequence, 1]
        for step in range(first, stop):
            for state in range(len(log_initial)):
                best, origin = log_initial[state], np.uintp(0)
                if step > first:
                    best = -np.inf
                    for edge in range(starts[state], starts[state + 1]):
                        score = scores[~step & 1, neighbours[edge]] + logs[0, edge]
                        if score > best:
                            best, origin = score, neighbours[edge]
                scores[step & 1, state] = best + at_step(evidence, step, state)
                origins[step, state] = origin
        totals[sequence] = _trace_back(scores[(stop - 1) & 1], origins, first, stop, path)
    return totals


@subroutine
def _pick(weights: Floats, uniform: float) -> int:
    """Draw a position in proportion to `weights`. Rounding never lands on a zero weight."""
    total = 0.0
    for weight in weights:
        total += weight
    remaining, chosen = uniform * total, 0
    for position in range(len(weights)):
        if weights[position] > 0:
            chosen = position
            remaining -= weights[position]
            if remaining < 0:
                break
    return chosen


@subroutine
def _pick_by_logs(logs: Floats, uniform: float) -> int:
    """`_pick` given logs, which it overwrites."""
    peak = largest(logs)
    for position in range(len(logs)):
        logs[position] = math.exp(logs[position] - peak)
    return _pick(logs, uniform)


@kernel
def draw_back(incoming: Edges, spans: Ints, log_filtered: Floats, uniforms: Floats) -> Ints:
    """Draw one posterior path per row of `uniforms` (draws, T), from the last step backwards."""
    starts, neighbours, _, logs = incoming
    paths = np.empty(uniforms.shape, np.intp)
    odds = np.empty(log_filtered.shape[1])
    for draw in range(len(paths)):
        for sequence in range(len(spans)):
            first, stop = spans[sequence, 0], spans[sequence, 1]
            for state in range(len(odds)):
                odds[state] = log_filtered[stop - 1, state]
            state = paths[draw, stop - 1] = _pick_by_logs(odds, uniforms[draw, stop - 1])
            for step in range(stop - 2, first - 1, -1):
                move = step if len(logs) > 1 else 0
                low, high = np.intp(starts[state]), np.intp(starts[state + 1])
                for edge in range(low, high):
                    odds[edge - low] = log_filtered[step, neighbours[edge]] + logs[move, edge]
                chosen = low + _pick_by_logs(odds[: high - low], uniforms[draw, step])
                state = paths[draw, step] = int(np.intp(neighbours[chosen]))
    return paths


@kernel
def walk(initial: Floats, outgoing: Edges, spans: Ints, uniforms: Floats) -> Ints:
    """Run the chain forwards, using one of `uniforms` (T,) per step."""
    starts, neighbours, probabilities, _ = outgoing
    path = np.empty(len(uniforms), np.intp)
    for sequence in range(len(spans)):
        first, stop = spans[sequence, 0], spans[sequence, 1]
        state = path[first] = _pick(initial, uniforms[first])
        for step in range(first + 1, stop):
            move = step - 1 if len(probabilities) > 1 else 0
            low, high = np.intp(starts[state]), np.intp(starts[state + 1])
            if low == high:
                raise ValueError("the chain reached a state whose row of transition is all zero")
            chosen = low + _pick(probabilities[move, low:high], uniforms[step])
            state = path[step] = int(np.intp(neighbours[chosen]))
    return path
