"""Direct solution of ``(I - γP) x = b`` when every state has one successor.

Each pass joins every path to the one that starts where it ends, so the steps covered double.
This needs no factors, however tangled the graph.
"""

from typing import Any

import numpy as np

from askwise.inference.kernels.compiled import subroutine
from askwise.inference.kernels.lanes import constant, read, write
from askwise.inference.planning.dynamics import Dynamics


@subroutine
def follow(dynamics: Dynamics, policy: Any, x: Any, transposed: bool, width: Any) -> None:
    """Solve in place, for a `policy` (S * A,) that gives one action probability 1."""
    starts, successors, chances, allowed = dynamics
    lanes, n_actions, size = len(width), allowed.shape[1], len(x) * len(width)
    totals, weights, targets = np.empty(size), np.empty(size), np.empty(size)
    for state in range(len(x)):
        weight = target = constant(x, 0.0)
        for pair in range(state * n_actions, (state + 1) * n_actions):
            if starts[pair] < starts[pair + 1]:
                weight += policy[pair] * chances[starts[pair]]
                target += policy[pair] * successors[starts[pair]]
        write(totals, state * lanes, x[state])
        write(weights, state * lanes, weight)
        write(targets, state * lanes, target)

    ends, next_ends = np.empty(size, np.uint32), np.empty(size, np.uint32)
    for i in range(size):
        ends[i] = (targets[i] if weights[i] > 0 else 0) * lanes + i % lanes
    next_weights, before, unfinished = targets, np.empty(size), True
    while unfinished:
        unfinished = False
        for i in range(size):
            before[i] = totals[i]
            next_weights[i], next_ends[i] = weights[i] * weights[ends[i]], ends[ends[i]]
            unfinished |= next_weights[i] > 1e-17
        for i in range(size):
            if transposed:
                totals[ends[i]] += weights[i] * before[i]
            else:
                totals[i] += weights[i] * before[ends[i]]
        weights, next_weights, ends, next_ends = next_weights, weights, next_ends, ends
    for state in range(len(x)):
        x[state] = read(totals, state * lanes, x)
