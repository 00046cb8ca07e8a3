"""Log-likelihoods by step and state, and the window through which the dense passes read them.

A pass never holds more than a window's worth of derived numbers. They stay in the CPU's cache,
and a long sequence costs no more per step than a short one.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from askwise.inference.arrays import Floats, Ints, frozen
from askwise.inference.chains.blocks import Width, block_count
from askwise.inference.chains.elementary import exp
from askwise.inference.kernels.compiled import inlined, read_only, subroutine
from askwise.inference.kernels.lanes import (
    constant,
    if_greater,
    lane_max,
    maximum,
    read_block,
    write_block,
)

#: The least that a likelihood other than 0 may be, relative to the best at its step.
FAINTEST = 1e-160

_WINDOW = 2048  # floats


class LogLikelihoods(NamedTuple):
    """A (T, K) matrix of log-likelihoods, possibly in a shorter form. Use the constructors."""

    table: Floats
    rows: Ints
    values: Floats

    @classmethod
    def of(cls, table: ArrayLike, rows: ArrayLike | None = None) -> "LogLikelihoods":
        """Step t has ``table[t]``, or ``table[rows[t]]`` so that what repeats is stored once."""
        logs, picks = read_only(table), read_only([] if rows is None else rows, np.intp)
        if logs.ndim != 2 or picks.ndim != 1:
            raise ValueError(f"log-likelihoods must have shape (time, states), not {logs.shape}")
        if not logs.size or (rows is not None and not len(picks)):
            raise ValueError("a sequence needs at least one step")
        if len(picks) and picks.view(np.uintp).max() >= len(logs):
            raise ValueError(f"rows must lie between 0 and {len(logs) - 1}")
        if not logs.max() < np.inf:
            row, state = np.argwhere(~(logs < np.inf))[0]
            raise ValueError(
                f"the log-likelihood of observation {row} under state {state} is {logs[row, state]}"
            )
        return cls(logs, picks, read_only([]))

    @classmethod
    def normal(cls, values: Floats, means: Floats, deviations: Floats) -> "LogLikelihoods":
        """Normal densities of `values` (T,), found as they are read. NaN is a missing value."""
        heights = -np.log(deviations * math.sqrt(2 * math.pi))
        parameters = cls.of([means, math.sqrt(0.5) / deviations, heights])
        if np.ndim(values) != 1 or not len(values):
            raise ValueError(f"expected one value per step, but got shape {np.shape(values)}")
        return parameters._replace(values=read_only(values))

    @property
    def steps(self) -> int:
        """T."""
        return len(self.values) or len(self.rows) or len(self.table)

    def matrix(self) -> Floats:
        """All of it, (T, K)."""
        if not len(self.values):
            return self.table[self.rows] if len(self.rows) else self.table
        means, scales, heights = self.table
        with np.errstate(over="ignore"):
            logs = heights - ((self.values[:, None] - means) * scales) ** 2
        return np.where(np.isnan(self.values)[:, None], 0.0, logs)

    def repeated(self, copies: int) -> "LogLikelihoods":
        """The evidence for a chain whose states are `copies` runs of these K."""
        return self._replace(table=frozen(np.tile(self.table, copies))) if copies > 1 else self


@inlined
def at_step(evidence: LogLikelihoods, step: int, state: int) -> float:
    """One entry of the matrix, for the passes that go state by state."""
    table, rows, values = evidence
    if not len(values):
        return table[rows[step] if len(rows) else step, state]
    distance = (values[step] - table[0, state]) * table[1, state]
    return 0.0 if math.isnan(distance) else table[2, state] - distance * distance


@subroutine
def open_window(evidence: LogLikelihoods, width: Width) -> Floats:
    """Allocate a window. If steps share rows it holds them all, and never has to move."""
    table, rows, _ = evidence
    window = np.empty((len(table) if len(rows) else _WINDOW // table.shape[1] + 1, table.shape[1]))
    if len(rows):
        move_window(window, evidence, np.intp(0), width)
    return window


@subroutine
def move_window(
    window: Floats, evidence: LogLikelihoods, first: int | np.intp, width: Width
) -> int:
    """Fill a window with log-likelihoods from step `first` on. Return how many rows there were."""
    table, _, values = evidence
    blocks, zero = block_count(table.shape[1], width), constant(width, 0.0)
    count = min(len(window), (len(values) or len(table)) - first)
    for block in range(blocks):
        if len(values):
            means, scales = read_block(table, 0, block, zero), read_block(table, 1, block, zero)
            heights = read_block(table, 2, block, zero)
            for row in range(count):
                value = values[np.uintp(first + row)]
                distance = (value - means) * scales
                logs = if_greater(abs(value), -1.0, heights - distance * distance, 0.0)  # NaN: 0
                write_block(window, row, block, logs)
        else:
            for row in range(count):
                write_block(window, row, block, read_block(table, first + row, block, zero))
    return int(count)


@subroutine
def exponentiate(window: Floats, count: int, peaks: Floats, width: Width) -> None:
    """Take each row's largest out into `peaks`, and leave likelihoods relative to it."""
    states = window.shape[1]
    blocks, nothing = block_count(states, width), constant(width, -np.inf)
    for row in range(count):
        best = read_block(window, row, 0, nothing)
        for block in range(1, blocks):
            best = maximum(best, read_block(window, row, block, nothing))
        peaks[row] = peak = lane_max(best)
        for block in range(blocks):
            write_block(window, row, block, read_block(window, row, block, nothing) - peak)
    _exponentiate_all(window.ravel(), count * states)


@subroutine
def _exponentiate_all(logs: Floats, count: int) -> None:
    for at in range(count):
        likelihood = exp(maximum(math.log(FAINTEST), logs[at]))
        logs[at] = 0.0 if logs[at] == -np.inf else likelihood
