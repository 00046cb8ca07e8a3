"""Planning in many worlds that differ in a few transition probabilities.

Each lane holds one world. They all have the same possible moves, so one method serves them all.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from askwise.inference.arrays import Floats, Ints
from askwise.inference.kernels.compiled import kernel
from askwise.inference.kernels.lanes import WIDE, constant, empty, load, store
from askwise.inference.kernels.threads import stop_if_cancelled, thread_map
from askwise.inference.planning.bellman import action_values
from askwise.inference.planning.dynamics import Dynamics
from askwise.inference.planning.iteration import Method, iterate, new_workspace
from askwise.inference.planning.planner import Planner, Plans


def solve_variants(
    planner: Planner, rewards: Callable[[slice], Floats], entries: Ints, chances: Floats
) -> Plans:
    """As `Planner.solve`, where `chances` (m, n) replace m `entries` of ``dynamics.chances``."""
    count, dynamics = chances.shape[1], planner.dynamics
    if not len(entries):
        return planner.solve(rewards, count)
    size = planner.batch_size(count, dynamics.allowed.size)

    def solve_batch(first: int) -> tuple[Floats, Floats, Floats]:
        stop_if_cancelled()
        batch = slice(first, first + size)
        varied, table = np.array(chances[:, batch], order="C"), np.array(rewards(batch), order="C")
        return _solve(dynamics, planner.method, entries, varied, table, WIDE)

    values, q, excess = map(
        np.hstack, zip(*thread_map(solve_batch, range(0, count, size)), strict=True)
    )
    if not (excess <= 0).all():
        raise ArithmeticError("the values did not converge; try a discount further from 1")
    error = planner.precision * abs(values).max(axis=0)
    return Plans(values, q.reshape(*dynamics.allowed.shape, count), error)


@kernel
def _solve(
    shared: Dynamics, method: Method, entries: Ints, chances: Floats, rewards: Floats, width: Any
) -> tuple[Floats, Floats, Floats]:
    own = empty(len(shared.chances), width)
    for entry in range(len(own)):
        own[entry] = constant(own, shared.chances[entry])
    dynamics = Dynamics(shared.starts, shared.successors, own, shared.allowed)
    work, count = new_workspace(shared, method, len(rewards), width), rewards.shape[1]
    varied, few, zero = empty(len(entries), width), empty(1, width), constant(own, 0.0)
    values, q = np.empty((len(work.values), count)), np.empty((len(work.policy), count))
    excess = np.empty((1, count))
    for first in range(0, count, len(width)):
        load(chances, first, varied, width)
        for place in range(len(entries)):
            own[entries[place]] = varied[place]
        load(rewards, first, work.rewards, width)
        for state in range(len(work.values)):
            work.values[state] = zero
        low, high, few[0] = iterate(
            dynamics, method, work, False, zero, zero, 0, method.patience, width
        )
        for state in range(len(work.values)):
            if shared.allowed[state].any():
                work.values[state] += (low + high) / 2
        action_values(dynamics, work.rewards, work.values, work.policy)
        store(work.values, values, first, width)
        store(work.policy, q, first, width)
        store(few, excess, first, width)
    return values, q, excess
