"""Rough but certain bounds on many optimal values, from a few sweeps in single precision.

Plain sweeps are slow to converge, but give the tightest *upper* bound for their cost: the value
of a few steps, and then the best rate of reward anywhere for ever. Rewards are built a block at a
time and never stored, and all rounding is added to the bounds.
"""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from askwise.inference.arrays import Floats, Ints
from askwise.inference.kernels.compiled import kernel
from askwise.inference.kernels.lanes import (
    SINGLE,
    absolute,
    constant,
    empty,
    load,
    maximum,
    minimum,
    store,
)
from askwise.inference.kernels.product import combine
from askwise.inference.kernels.threads import stop_if_cancelled
from askwise.inference.planning.bellman import sweep
from askwise.inference.planning.dynamics import Dynamics
from askwise.inference.planning.planner import Planner

_EPSILON = float(np.finfo(np.float32).eps)
_SMALLEST = 1e-12  # Of the largest entry. Smaller ones would lead to slow subnormal numbers.
_FIRST_SWEEPS = 4
_WORK_BETWEEN_PAUSES = 1e9


class Stage(NamedTuple):
    """So many sweeps, from zero or from a guess, and their work per reward in `Planner` units."""

    sweeps: int
    guessing: bool
    work: float


class Screen:
    """Bounds the optimal value from the distribution `start`, for sums of the columns of `basis`.

    Sweeps can start from zero, which suits a faint reward, or from a sum of the columns of
    `guesses` (S, g).
    """

    def __init__(self, planner: Planner, basis: Floats, guesses: Floats, start: Floats) -> None:
        self._planner, self._basis, self._states = planner, basis, np.flatnonzero(start)
        self._weights = (start * planner.live)[self._states]
        # Where no episode ends, the level of a guess changes nothing, but would use up digits.
        self._guesses = guesses - guesses.mean(axis=0) if planner.live.all() else guesses

    def stages(self) -> Iterator[Stage]:
        """Ever longer stages, without end. The first sweeps for as long as building takes."""
        sweep_work = self._planner.dynamics.sweep_work
        sweeps = max(_FIRST_SWEEPS, self._basis.size // (4 * sweep_work))
        while True:
            for guessing in [False, True] if self._guesses.size else [False]:
                building = self._basis.size + guessing * self._guesses.size
                yield Stage(sweeps, guessing, (sweeps * sweep_work + building / 4) / 2)
            sweeps *= 2

    def bounds(self, stage: Stage, coefficients: Floats, shares: Floats) -> tuple[Floats, Floats]:
        """Lower and upper bounds for the sums `coefficients` (n, d), guessing `shares` (n, g)."""
        dynamics, (basis, reward_units), (guesses, guess_units) = self._tables
        if not stage.guessing:
            guesses, shares, guess_units = guesses[:, :0].copy(), shares[:, :0], guess_units[:0]
        coefficients, shares = coefficients * reward_units, shares * guess_units
        largest_reward = abs(coefficients).sum(axis=1)
        unit = np.maximum(largest_reward + abs(shares).sum(axis=1), 1e-300)

        def sweep_some(some: slice) -> Floats:
            stop_if_cancelled()
            return _sweep(
                dynamics, basis, _single(coefficients[some].T / unit[some]),
                guesses, _single(shares[some].T / unit[some]),
                self._states, self._weights, stage.sweeps, not self._planner.only_sweeps, SINGLE,
            )  # fmt: skip

        size = len(SINGLE) * (1 + int(_WORK_BETWEEN_PAUSES / stage.work / len(SINGLE)))
        pieces = [sweep_some(slice(first, first + size)) for first in range(0, len(unit), size)]
        reached, low, high, largest_value = np.hstack(pieces) * unit

        # Only the last backup must be accurate, since MacQueen's bounds hold from any values.
        row, terms = self._longest_row + 4, basis.shape[1] + 4
        backup_error = _EPSILON * (row * largest_value + (row + terms) * largest_reward)
        backup_error += 2 * _SMALLEST * (terms * unit + row * largest_value)
        horizon, share = self._planner.method.horizon, self._weights.sum()
        error = backup_error * (1 + horizon) + _EPSILON * (len(self._states) + 1) * largest_value
        return reached + share * horizon * low - error, reached + share * horizon * high + error

    @functools.cached_property
    def _longest_row(self) -> int:
        return int(np.diff(self._planner.dynamics.starts).max())

    @functools.cached_property
    def _tables(self) -> tuple[Dynamics, tuple[Floats, Floats], tuple[Floats, Floats]]:
        dynamics = self._planner.dynamics
        rough = dynamics._replace(chances=_single(dynamics.chances))
        return rough, _normalised(self._basis), _normalised(self._guesses)


def _single(table: Floats) -> Any:
    rough = table.astype(np.float32, order="C")
    rough[abs(rough) < _SMALLEST] = _SMALLEST
    return rough


def _normalised(table: Floats) -> tuple[Floats, Floats]:
    """Each column in units of its largest magnitude, which keeps it in range; and the units."""
    units = np.maximum(table.max(axis=0), -table.min(axis=0))
    return _single(table / np.where(units, units, 1)), units


@kernel
def _sweep(
    dynamics: Dynamics,
    basis: Floats,
    coefficients: Floats,
    guesses: Floats,
    shares: Floats,
    states: Ints,
    weights: Floats,
    sweeps: int,
    averaged: bool,
    width: Any,
) -> Any:
    """The start's value, the last sweep's least and greatest change, and the largest value."""
    rewards, few = empty(len(basis), width), empty(4, width)
    values, improved = empty(len(guesses), width), empty(len(guesses), width)
    by_basis, by_guess = empty(len(coefficients), width), empty(len(shares), width)
    outcome = np.empty((4, coefficients.shape[1]), np.float32)
    for first in range(0, coefficients.shape[1], len(width)):
        load(coefficients, first, by_basis, width)
        load(shares, first, by_guess, width)
        combine(basis, by_basis, rewards)
        combine(guesses, by_guess, improved)
        for count in range(sweeps):
            values, improved = improved, values
            if averaged and count == sweeps - 1:
                # Going to and fro between two states earns their mean reward, not the higher one.
                for state in range(len(values)):
                    values[state] = (values[state] + improved[state]) * 0.5
            sweep(dynamics, rewards, values, improved, count < 0)
        reached = largest = constant(values, 0.0)
        for position in range(len(states)):
            reached += weights[position] * improved[states[position]]
        low, high = constant(values, np.inf), constant(values, -np.inf)
        for state in range(len(values)):
            before, after = values[state], improved[state]
            low, high = minimum(low, after - before), maximum(high, after - before)
            largest = maximum(largest, maximum(absolute(before), absolute(after)))
        few[0], few[1], few[2], few[3] = reached, low, high, largest
        store(few, outcome, first, width)
    return outcome
