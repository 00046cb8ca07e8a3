"""Solving many rewards on one set of dynamics.

Tables have one column per reward, so that neighbouring problems lie side by side in memory.
A reward column has one row per state, or one per state and action.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from askwise.inference.arrays import Floats, Ints
from askwise.inference.lanes import NARROW, WIDE
from askwise.inference.planning.batch import Batch
from askwise.inference.planning.dynamics import Dynamics
from askwise.inference.planning.elimination import NO_ELIMINATION, analyse
from askwise.inference.planning.gradient import pull_back
from askwise.inference.planning.iteration import EPSILON, Method, fill_q
from askwise.inference.threads import thread_map

_MOST_FILL = 4_000_000  # 1 GB of factors per thread
_BATCH_BYTES = 8_000_000
_BATCH_WORK = 4e7  # Multiply-adds that make a batch worth a thread.
_DOUBLING_WORK = 400  # Per state, in multiply-adds on lanes.
_PROBE_SWEEPS = 6


class Plans(NamedTuple):
    """Optimal values (S, K), action values (S, A, K), and a bound (K,) on the error of both."""

    values: Floats
    q: Floats
    error: Floats

    def take(self, columns: Ints) -> "Plans":
        """Keep some of the columns."""
        return Plans(*(table.take(columns, axis=-1) for table in self))


class Planner:
    """Picks a method for the dynamics once, and then plans for any number of rewards.

    Parameters
    ----------
    dynamics
        The discounted transitions.
    horizon
        A bound on the expected discounted number of steps after the first, under any policy.
    """

    def __init__(self, dynamics: Dynamics, horizon: float) -> None:
        self.dynamics = dynamics
        self.live = dynamics.allowed.any(axis=1)
        self._sweep_work = len(dynamics.successors) + dynamics.allowed.size
        rounding = EPSILON * (6 + 2 * math.sqrt(np.diff(dynamics.starts).max()))
        patience = int(200 * horizon) + 10 * len(self.live) + 1000
        self.plain_method = Method(NO_ELIMINATION, False, 0, float(horizon), rounding, patience)
        self.method = self.plain_method
        self.shortest_stride = _PROBE_SWEEPS
        self._choose_method()

    @property
    def precision(self) -> float:
        """The smallest error that can be certified, relative to the largest value."""
        return self.method.rounding * (1 + self.method.horizon)

    @property
    def sweeps_per_solve(self) -> float:
        """About how many plain sweeps cost as much as solving one reward."""
        return self.work / self._sweep_work

    def _choose_method(self) -> None:
        """Sweeps win where the chain mixes fast, and elimination where it fills in little."""
        size = len(self.live)
        sweeps = self._sweeps_needed() if size > 64 else math.inf
        self.work = self._sweep_work * min(sweeps, 60)
        if sweeps < 60 and size > 256:
            return
        budget = sweeps * self._sweep_work / 6 - 6 * self._sweep_work  # For each of six rounds.
        deterministic = np.diff(self.dynamics.starts).max().item() == 1
        doubling = _DOUBLING_WORK * size if deterministic else math.inf
        pattern = None
        if size < 3000 or not deterministic:  # Larger tangles can take long just to analyse.
            most_fill = math.sqrt(max(min(budget, doubling), 0) * size)
            pattern = analyse(self.dynamics, int(min(_MOST_FILL, size * size, most_fill)))
        evaluation = min(doubling, math.inf if pattern is None else pattern.work)
        if evaluation < budget:
            relaxations = 2 * int(np.clip(0.4 * evaluation / self._sweep_work, 2, 16))
            pattern = NO_ELIMINATION if pattern is None or evaluation == doubling else pattern
            self.method = self.method._replace(
                pattern=pattern, doubling=evaluation == doubling, relaxations=relaxations
            )
            self.work, self.shortest_stride = 6 * (evaluation + relaxations * self._sweep_work), 1
        elif sweeps > 10 * self.method.horizon:
            # Mixing is no help here, and then sweeping in place converges about twice as fast.
            self.method = self.method._replace(relaxations=8)
            self.work, self.shortest_stride = self._sweep_work * sweeps / 2, 4

    def _sweeps_needed(self) -> float:
        """Time how fast plain sweeps converge for an arbitrary reward."""
        rewards = np.random.default_rng(0).random((len(self.live), 1))
        probe, gaps = self.batch(rewards, np.zeros_like(rewards)), []
        for first in 0, _PROBE_SWEEPS:
            low, high, excess = probe.advance(self.method, range(first, first + _PROBE_SWEEPS))[
                :, 0
            ]
            if excess <= 0:
                return first + _PROBE_SWEEPS
            gaps.append(high - low)
        rate, slowest = (
            (gaps[1] / gaps[0]) ** (1 / _PROBE_SWEEPS),
            1 - 1 / (1 + self.method.horizon),
        )
        # A chain that has not mixed by now may never do so, leaving only the discount.
        return math.log(1e-9) / math.log(rate if rate < min(0.75, slowest) else slowest)

    def _width(self, columns: int) -> tuple[int, ...]:
        # Idle lanes cost a small problem less than compiling the kernels a second time would.
        return NARROW if columns <= 3 and self._sweep_work > 5000 else WIDE

    def batch_size(self, columns: int, rows: int, pruned: bool = False) -> int:
        """How many of `columns` problems, each holding `rows` numbers, to take at a time.

        The thread count plays no part, so that it cannot change a result.
        """
        shared = columns / 2 if pruned else columns / 16  # Few columns outlast the first sweeps.
        wanted = min(max(shared, _BATCH_WORK / self.work), _BATCH_BYTES / (8 * rows))
        return len(WIDE) * math.ceil(wanted / len(WIDE))

    def solve(
        self, rewards: Callable[[slice], Floats], count: int, rationality: Floats | None = None
    ) -> Plans:
        """Plan as exactly as floats allow.

        Parameters
        ----------
        rewards
            Gives the table for a range of columns, so that the whole of it need never exist.
        count
            The number of columns.
        rationality
            One value per column, for the soft backup. By default the backup is hard.
        """
        n_states, n_actions = self.dynamics.allowed.shape
        values, q = np.empty((n_states, count)), np.empty((n_states * n_actions, count))
        error, size = np.empty(count), self.batch_size(count, n_states * n_actions)

        def solve_batch(first: int) -> None:
            batch = slice(first, min(first + size, count))
            table = np.require(rewards(batch), float, ["C", "W"])
            found = np.zeros((n_states, table.shape[1]))
            soft = None if rationality is None else rationality[batch]
            low, high = self._converge(self.batch(table, found, 0.0, soft, self._width(count)))
            found += (low + high) / 2
            found[~self.live] = 0
            fill_q(self.dynamics, table, found, q, first, self._width(count))
            values[:, batch] = found
            largest = np.maximum(found.max(axis=0), -found.min(axis=0))
            error[batch] = (high - low + self.precision * largest) / 2

        thread_map(solve_batch, range(0, count, size))
        return Plans(values, q.reshape(n_states, n_actions, count), error)

    def visits(self, policies: Ints, start: Floats) -> Floats:
        """Count the discounted visits (S, A, n) of `policies` (S, n) from the distribution `start`.

        A policy's value is its visits times the reward.
        """
        (n_states, n_actions), count = self.dynamics.allowed.shape, policies.shape[1]
        chosen = (policies[:, None] == np.arange(n_actions)[:, None]) & self.live[:, None, None]
        # Visits are the gradient of the start's value in the reward.
        q = np.where(chosen, 0.0, -np.inf).reshape(-1, count)
        first_step = (chosen * start[:, None, None]).reshape(-1, count)
        visits, _ = pull_back(
            self.dynamics,
            self.method,
            q,
            False,
            np.ones((1, count)),
            first_step,
            self._width(count),
        )
        return visits.reshape(n_states, n_actions, count)

    def batch(
        self,
        rewards: Floats,
        values: Floats,
        tolerance: Floats | float = 0.0,
        rationality: Floats | None = None,
        width: tuple[int, ...] | None = None,
    ) -> Batch:
        """Set up the columns of `rewards` (N, n), to be solved from `values` (S, n)."""
        count, soft = rewards.shape[1], rationality is not None
        settings = np.empty((2, count))
        settings[0], settings[1] = 1.0 if rationality is None else rationality, tolerance
        width = width or self._width(count)
        return Batch(self.dynamics, soft, width, rewards, values, settings, np.arange(count))

    def stride(self, batch: Batch) -> int:
        """Rounds between pauses. Pausing costs a copy, so it is rare unless Ctrl-C would wait."""
        lone = len(batch) <= len(batch.width)
        return self.shortest_stride * (1 if self.work > 2e8 else 8 if lone else 3)

    def _converge(self, whole: Batch) -> Floats:
        """Finish a batch, and return the least and most (2, n) that its values need raising by."""
        bounds = np.empty((2, len(whole)))

        def keep(batch: Batch, low: Floats, high: Floats) -> bool:
            bounds[:, batch.columns] = low, high
            if batch is not whole:
                whole.values[:, batch.columns] = batch.values
            return True

        whole.converge(self.method, self.stride(whole), keep)
        return bounds


def longest_episode(dynamics: Dynamics) -> float:
    """Bound the expected discounted length of an episode, when every policy ends."""
    # A reward of 1 per step measures length. Once a backup changes no value by more than a tenth,
    # the values fall short by at most a tenth of the true length, whatever that is.
    planner = Planner(dynamics, horizon=1e4)
    ones = np.ones((len(dynamics.allowed), 1))
    values = np.zeros_like(ones)
    planner._converge(planner.batch(ones, values, 0.1 * planner.method.horizon))
    return float(values.max()) / 0.9
