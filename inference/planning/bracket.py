"""Bounding optimal values from a start, with no more work than the caller has a use for."""

from collections.abc import Callable

import numpy as np

from askwise.inference.arrays import Floats, Ints, Mask
from askwise.inference.planning.batch import Batch
from askwise.inference.planning.planner import Planner


class Bracket:
    """Bounds on the optimal values of n rewards from the distribution `start`.

    Parameters
    ----------
    rewards
        Gives the table (N, m) for some of the columns.
    guess : (S,)
        The values to work from.
    tolerance : (n,)
        A column is finished when its bounds are this close.
    reach
        No value is larger in magnitude.
    """

    def __init__(
        self,
        planner: Planner,
        rewards: Callable[[Ints], Floats],
        start: Floats,
        guess: Floats,
        tolerance: Floats,
        reach: float,
    ) -> None:
        self.lower, self.upper = np.full(len(tolerance), -reach), np.full(len(tolerance), reach)
        self.planner, self._rewards = planner, rewards
        self._guess, self._tolerance = guess, tolerance
        self._states = np.flatnonzero(start * planner.live)
        self._weights = start[self._states]

    def tighten(self, columns: Ints, lower: Floats, upper: Floats) -> None:
        """Take in other bounds on some columns."""
        self.lower[columns] = np.maximum(self.lower[columns], lower)
        self.upper[columns] = np.minimum(self.upper[columns], upper)

    def close(self, columns: Ints, wanted: Callable[[], Mask] | None = None) -> None:
        """Finish some columns. Work on one stops as soon as `wanted` no longer marks it."""
        planner, values = self.planner, np.repeat(self._guess[:, None], len(columns), 1)
        whole = Batch.of(planner.dynamics, self._rewards(columns), values, self._tolerance[columns])

        def record(batch: Batch, low: Floats, high: Floats) -> Mask | bool:
            reached = np.einsum("s,sn->n", self._weights, batch.values[self._states])
            share, some = self._weights.sum(), columns[batch.columns]
            self.tighten(some, reached + share * low, reached + share * high)
            return wanted is None or wanted()[some]

        stride = planner.stride(whole) if wanted is None else planner.shortest_stride
        whole.converge(planner.method, stride, record)
