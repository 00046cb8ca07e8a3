"""Bounding optimal values from a start, with no more work than the caller has a use for.

Plain sweeps are slow to converge, but give the tightest *upper* bound for their cost: the value
of a few steps, and then the best rate of reward anywhere for ever. So they go first, and rule out
most columns before the planner's own method is spent on the rest.
"""

from collections.abc import Callable

import numpy as np

from askwise.inference.arrays import Floats, Mask
from askwise.inference.planning.batch import Batch
from askwise.inference.planning.planner import Planner

#: Turns lower and upper bounds into each column's promise. Below zero it is no longer wanted.
type Promise = Callable[[Floats, Floats], Floats]

_FIRST_SWEEPS = 4
_BLIND_SWEEPS = 16  # To spend before any column has been ruled out.
_ENOUGH_RULED_OUT = 0.15  # For the sweeps to be doubled again.


class Bracket:
    """Bounds on the optimal value of each column of `rewards` (N, n) from the distribution `start`.

    Work begins from the values `guess` (S,), and ends when the bounds are `tolerance` apart.
    """

    def __init__(
        self,
        planner: Planner,
        rewards: Floats,
        start: Floats,
        guess: Floats,
        tolerance: Floats | float,
    ) -> None:
        count = rewards.shape[1]
        self.lower, self.upper = np.full(count, -np.inf), np.full(count, np.inf)
        self._planner, self._states = planner, np.flatnonzero(start * planner.live)
        self._weights = start[self._states]
        self._batch = Batch.of(
            planner.dynamics, rewards, np.repeat(guess[:, None], count, 1), tolerance
        )

    def close(self) -> None:
        """Finish every column."""
        self._batch.converge(self._planner.method, self._planner.stride(self._batch), self._record)

    def close_promising(self, promise: Promise, scout: bool) -> None:
        """Finish the columns that stay wanted.

        With `scout` the most promising are finished early, to give the rest a mark to beat.
        """
        planner, batch = self._planner, self._batch

        def hope(batch: Batch) -> Floats:
            return promise(self.lower, self.upper)[batch.columns]

        def wanted(batch: Batch, low: Floats, high: Floats) -> Mask:
            self._record(batch, low, high)
            return hope(batch) >= 0

        def finish(batch: Batch) -> None:
            batch.converge(planner.method, planner.shortest_stride, wanted)

        sweeps, lanes = range(_FIRST_SWEEPS), len(batch.width)
        budget = planner.work / planner.dynamics.sweep_work / 3  # A third of a solve, in sweeps.
        while len(batch) > lanes:
            low, high, excess = batch.advance(planner.plain_method, sweeps)
            going = (excess > 0) & wanted(batch, low, high)
            if scout and going.sum() > 4 * lanes:
                hopes = np.where(going, hope(batch), -np.inf)
                leading = hopes >= np.partition(hopes, -lanes)[-lanes]
                finish(batch.take(leading))
                going &= ~leading & (hope(batch) >= 0)
            batch, sweeps = batch.narrowed(going), range(sweeps.stop, 2 * sweeps.stop)
            paying = 1 - going.mean() >= _ENOUGH_RULED_OUT
            if len(sweeps) > budget or (not paying and sweeps.stop > min(_BLIND_SWEEPS, budget)):
                break
        finish(batch)

    def _record(self, batch: Batch, low: Floats, high: Floats) -> bool:
        reached = np.einsum("s,sn->n", self._weights, batch.values[self._states])
        share, columns = self._weights.sum(), batch.columns
        self.lower[columns] = np.maximum(self.lower[columns], reached + share * low)
        self.upper[columns] = np.minimum(self.upper[columns], reached + share * high)
        return True
