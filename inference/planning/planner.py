"""Solving many rewards on one set of dynamics.

Tables have one column per reward, so that neighbouring problems lie side by side in memory.
A reward column has one row per state, or one per state and action.
"""

import copy
import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from askwise.inference.arrays import Floats, Ints
from askwise.inference.kernels.lanes import WIDE
from askwise.inference.kernels.threads import thread_map
from askwise.inference.planning.batch import Batch, width_for
from askwise.inference.planning.dynamics import Dynamics
from askwise.inference.planning.elimination import NO_ELIMINATION
from askwise.inference.planning.gradient import pull_back
from askwise.inference.planning.iteration import EPSILON, Method, fill_q
from askwise.inference.planning.selection import choose_method

_BATCH_BYTES = 8_000_000
#: Multiply-adds that are quicker done in one batch than shared out or screened.
BATCH_WORK = 4e7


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

    Attributes
    ----------
    work
        About how many multiply-adds one reward takes.
    """

    def __init__(self, dynamics: Dynamics, horizon: float) -> None:
        self.dynamics = dynamics
        self.live = dynamics.allowed.any(axis=1)
        rounding = EPSILON * (6 + 2 * math.sqrt(np.diff(dynamics.starts).max()))
        patience = int(200 * horizon) + 10 * len(self.live) + 1000
        self._plain = Method(NO_ELIMINATION, False, 0, float(horizon), rounding, patience)
        self.method, self.work = choose_method(dynamics, self._plain, dynamics.deterministic)
        self.only_sweeps = self.method is self._plain
        self.shortest_stride = 6 if self.only_sweeps else 1

    def method_for(self, soft: bool) -> Method:
        """`method`, unless that follows paths: a soft policy has more than one."""
        return self._random_method if soft and self.method.doubling else self.method

    @functools.cached_property
    def _random_method(self) -> Method:
        return choose_method(self.dynamics, self._plain, deterministic=False)[0]

    @property
    def precision(self) -> float:
        """The smallest error that can be certified, relative to the largest value."""
        return self.method.rounding * (1 + self.method.horizon)

    def following(self, policy: Ints) -> "Planner":
        """A planner that may only take the actions of `policy` (S,), and so evaluates it."""
        bound, allowed = copy.copy(self), self.dynamics.allowed
        taken = policy[:, None] == np.arange(allowed.shape[1])
        bound.dynamics = self.dynamics._replace(allowed=allowed & taken)
        return bound

    def loosened(self, precision: float) -> "Planner":
        """A planner that stops sooner, at this error relative to the largest value."""
        loose, rounding = copy.copy(self), precision / (1 + self.method.horizon)
        loose.method = self.method._replace(rounding=max(rounding, self.method.rounding))
        return loose

    def batch_size(self, columns: int, rows: int, parts: int = 16) -> int:
        """How many of `columns` problems, each holding `rows` numbers, to take at a time.

        It aims at so many `parts`. The thread count has no say, so that it cannot change a result.
        """
        wanted = min(max(columns / parts, BATCH_WORK / self.work), _BATCH_BYTES / (8 * rows))
        return len(WIDE) * math.ceil(wanted / len(WIDE))

    def solve(
        self,
        rewards: Callable[[slice], Floats],
        count: int,
        rationality: Floats | None = None,
        guess: Floats | None = None,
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
        guess : (S,)
            Values to work from, which save time if the rewards are all near theirs.
        """
        n_states, n_actions = self.dynamics.allowed.shape
        values, q = np.empty((n_states, count)), np.empty((n_states * n_actions, count))
        error, size = np.empty(count), self.batch_size(count, n_states * n_actions)
        width = width_for(self.dynamics, count)

        def solve_batch(first: int) -> None:
            batch = slice(first, min(first + size, count))
            table = np.require(rewards(batch), float, ["C", "W"])
            found = np.zeros((n_states, table.shape[1]))
            if guess is not None:
                found += guess[:, None]
            soft = None if rationality is None else rationality[batch]
            low, high = self._converge(Batch.of(self.dynamics, table, found, 0.0, soft, width))
            found += (low + high) / 2
            found[~self.live] = 0
            fill_q(self.dynamics, table, found, q, first, width)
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
        policies = np.ascontiguousarray(policies)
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
            width_for(self.dynamics, count),
        )
        return visits.reshape(n_states, n_actions, count)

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

        whole.converge(self.method_for(whole.soft), self.stride(whole), keep)
        return bounds


def longest_episode(dynamics: Dynamics) -> float:
    """Bound the expected discounted length of an episode, when every policy ends."""
    # A reward of 1 per step measures length. Once a backup changes no value by more than a tenth,
    # the values fall short by at most a tenth of the true length, whatever that is.
    planner = Planner(dynamics, horizon=1e4)
    ones = np.ones((len(dynamics.allowed), 1))
    values = np.zeros_like(ones)
    planner._converge(Batch.of(dynamics, ones, values, 0.1 * planner.method.horizon))
    return float(values.max()) / 0.9
