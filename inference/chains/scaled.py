"""The fast forward and backward passes, which multiply probabilities.

Such a pass goes silently wrong if a state's share underflows and the evidence later returns to
it. Three bounds rule that out:

- A likelihood that is not zero is raised to `likelihoods.FAINTEST` times the best at its step.
- A predicted probability that is not zero must be at least `FLOOR`, as must each step's total.
- A transition probability that is not zero must be at least `RAREST`.

Their product is a normal float, so nothing underflows and every zero is a true zero. The first
bound adds at most FAINTEST to a share, and rescaling magnifies that by at most 1 / FLOOR, so the
next predicted probabilities move by a fraction of about ``FAINTEST / FLOOR**2``: far less than
rounding. A sequence that breaks a bound is reported, and `fallback` runs it through `logspace`.

Shapes
------
initial : (K,)
transitions : (1, K, K), or (moves, K, K) where entry t leads from step t to step t + 1
spans : (sequences, 2) the first step of each sequence, and one past its last
"""

import math
from typing import NamedTuple

import numpy as np

from askwise.inference.arrays import Floats, Ints, Mask
from askwise.inference.chains.blocks import Width, block_count, entry, product, tile
from askwise.inference.chains.elementary import log
from askwise.inference.chains.likelihoods import (
    LogLikelihoods,
    exponentiate,
    move_window,
    open_window,
)
from askwise.inference.kernels.compiled import kernel, subroutine
from askwise.inference.kernels.lanes import (
    absolute,
    aligned,
    any_greater,
    as_lanes,
    constant,
    if_greater,
    lane_sum,
    maximum,
    minimum,
    read_block,
    write_block,
)

FLOOR = 1e-70
RAREST = 1e-70

#: The derivative with respect to a probability of exactly 0 can exceed any float. It stops here,
#: so that the zero it is later multiplied by gives 0 and not NaN.
STEEPEST = 1e150

_RESCALE_BELOW = 1e-20


class Trace(NamedTuple):
    """What a forward pass leaves behind. It fills each array that is not empty.

    Attributes
    ----------
    terms : (T,) the log predictive probability of each step. It needs `filtered`.
    filtered : (T, K) the filtered probabilities
    normalisers : (T,) what they were divided by. It comes with `filtered`.
    in_logs : (T,) all false at first. Marks the steps at which those two hold logarithms.
    kept : (T, K) for evidence that is a plain table, spares `backward` the exponentials
    """

    terms: Floats
    filtered: Floats
    normalisers: Floats
    in_logs: Mask
    kept: Floats


#: With respect to the initial distribution, the transitions and the log-likelihoods.
type Gradients = tuple[Floats, Floats, Floats]


@subroutine
def _has_rare_moves(transitions: Floats) -> np.bool_:
    rare: np.bool_ = np.False_
    for probability in transitions.reshape(-1):
        rare |= (probability > 0) & (probability < RAREST)
    return rare


@kernel
def forward(
    initial: Floats,
    transitions: Floats,
    evidence: LogLikelihoods,
    spans: Ints,
    trace: Trace,
    width: Width,
) -> Floats:
    """Return each sequence's log-likelihood, or NaN where this pass cannot be trusted."""
    terms, filtered, normalisers, _, kept = trace
    totals = np.full(len(spans), np.nan)
    if _has_rare_moves(transitions):
        return totals
    states, rows, zero = len(initial), evidence.rows, constant(width, 0.0)
    blocks, latest = block_count(states, width), zero
    tiles = tile(transitions, np.False_, 0.0, width)
    start = initial.reshape(1, states)
    # Steps take turns to write the two halves.
    shares = as_lanes(aligned((2, blocks), width), width)
    window, low, high = kept if len(kept) else open_window(evidence, width), 0, 0
    peaks = np.empty(len(window))
    if len(rows):
        exponentiate(window, len(window), peaks, width)

    for sequence in range(len(spans)):
        first, stop = spans[sequence, 0], spans[sequence, 1]
        # Peaks are summed in two stages: a million small additions to one total would drift.
        log_scale, recent_peaks, mass, weak = 0.0, 0.0, 1.0, False
        for step in range(first, stop):
            if not len(rows) and step >= high:
                low, high = step, step + move_window(window, evidence, step, width)
                exponentiate(window, high - low, peaks, width)
            at = np.uintp(step)
            row = np.uintp(rows[at] if len(rows) else step - low)
            move = np.uintp(step - 1 if len(tiles) > 1 else 0)
            now, before = step & 1, ~step & 1
            summed = zero
            for block in range(blocks):
                if step == first:
                    predicted = read_block(start, 0, block, zero)
                else:
                    predicted = product(shares, before, latest, tiles, move, block, width)
                weak |= any_greater(if_greater(predicted, 0.0, FLOOR, 0.0), predicted)
                shares[now, block] = latest = predicted * read_block(window, row, block, zero)
                summed = summed + latest if block else latest
            total = lane_sum(summed)
            recent_peaks += peaks[row]
            if len(filtered):
                normalisers[at] = total / mass
                for block in range(blocks):
                    write_block(filtered, step, block, shares[now, block] * (1 / total))
            if len(terms):
                terms[at] = peaks[row]
            mass = total
            # Dividing at every step would make each step wait for the sum of the one before.
            if not _RESCALE_BELOW < total < 2:
                if weak or not total >= FLOOR:
                    weak = True
                    break
                for block in range(blocks):
                    shares[now, block] = latest = shares[now, block] * (1 / total)
                log_scale += recent_peaks + math.log(total)
                recent_peaks, mass = 0.0, 1.0
        if not weak:
            totals[sequence] = log_scale + recent_peaks + math.log(mass)
            for step in range(first, min(stop, len(terms))):
                terms[np.uintp(step)] += log(normalisers[np.uintp(step)])
    return totals


@kernel
def backward(
    transitions: Floats,
    evidence: LogLikelihoods,
    spans: Ints,
    trace: Trace,
    weights: Floats,
    gradients: Gradients,
    width: Width,
) -> None:
    """Add to `gradients`, for the sequences that `forward` vouched for.

    They are of the sum over t of ``weights[t]`` times the log-likelihood up to step t. With no
    `weights`, only the last is written. It is the smoothed probabilities, and may be `filtered`.
    """
    _, filtered, normalisers, in_logs, kept = trace
    initial_gradient, transition_gradient, smoothed = gradients
    states, rows, zero = filtered.shape[1], evidence.rows, constant(width, 0.0)
    blocks, latest = block_count(states, width), zero
    tiles = tile(transitions, np.True_, 0.0, width)
    # How well each state at a step explains that step and all later ones.
    support = as_lanes(aligned((2, blocks), width), width)
    flows = np.zeros((len(transition_gradient), states, blocks * len(width)))
    flow_blocks = as_lanes(flows.reshape(len(flows), states, blocks, len(width)), width)
    window, low = (kept, 0) if len(kept) else (open_window(evidence, width), len(filtered))
    peaks = np.empty(len(window))
    if len(rows):
        exponentiate(window, len(window), peaks, width)

    for sequence in range(len(spans) - 1, -1, -1):
        first, stop = spans[sequence, 0], spans[sequence, 1]
        if in_logs[first]:
            continue
        for step in range(stop - 1, first - 1, -1):
            if not len(rows) and step < low:
                low = max(step + 1 - len(window), 0)
                exponentiate(window, move_window(window, evidence, low, width), peaks, width)
            at = np.uintp(step)
            row = np.uintp(rows[at] if len(rows) else step - low)
            move = np.uintp(step if len(tiles) > 1 else 0)
            now, after = step & 1, ~step & 1
            last = step == stop - 1
            if len(weights) and not last:
                for state in range(states):
                    share = filtered[at, state]
                    for block in range(blocks):
                        flow_blocks[move, state, block] += share * support[after, block]
            surprise = 1 / normalisers[at]
            for block in range(blocks):
                future = zero
                if not last:
                    future = product(support, after, latest, tiles, move, block, width)
                if len(weights) or last:
                    future += weights[at] if len(weights) else 1.0
                write_block(smoothed, step, block, read_block(filtered, step, block, zero) * future)
                future *= read_block(window, row, block, zero) * surprise
                if any_greater(absolute(future), STEEPEST):
                    future = maximum(minimum(future, STEEPEST), -STEEPEST)
                support[now, block] = latest = future
        if len(weights):
            for state in range(states):
                initial_gradient[state] += entry(support, first & 1, latest, state, width)

    for matrix in range(len(flows)):
        for i in range(states):
            for j in range(states):
                transition_gradient[matrix, i, j] += flows[matrix, i, j]
