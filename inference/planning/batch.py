"""Driving the kernel over many columns, and setting aside those that need no more work."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from askwise.inference.arrays import Floats, Ints, Mask
from askwise.inference.kernels.lanes import NARROW, WIDE
from askwise.inference.kernels.threads import stop_if_cancelled
from askwise.inference.planning.dynamics import Dynamics
from askwise.inference.planning.iteration import Method, advance

#: Told how much a batch's values still need raising by, at least and at most. Marks the columns
#: that are worth more work.
type Report = Callable[["Batch", Floats, Floats], Mask | bool]


def width_for(dynamics: Dynamics, columns: int) -> tuple[float, ...]:
    """Idle lanes cost a small problem less than compiling the kernels a second time would."""
    return NARROW if columns <= 3 and dynamics.sweep_work > 5000 else WIDE


@dataclass(frozen=True)
class Batch:
    """Planning problems side by side. `values` is improved in place.

    Attributes
    ----------
    rewards : (N, n)
    values : (S, n)
    settings : (2, n)
        The rationality and the tolerance.
    columns : (n,)
        Where each problem stood in the batch that this one was taken from.
    """

    dynamics: Dynamics
    soft: bool
    width: tuple[float, ...]
    rewards: Floats
    values: Floats
    settings: Floats
    columns: Ints

    @staticmethod
    def of(
        dynamics: Dynamics,
        rewards: Floats,
        values: Floats,
        tolerance: Floats | float = 0.0,
        rationality: Floats | None = None,
        width: tuple[float, ...] | None = None,
    ) -> "Batch":
        """Set up the columns of `rewards`. A `rationality` asks for the soft backup."""
        count, soft = rewards.shape[1], rationality is not None
        settings = np.empty((2, count))
        settings[0], settings[1] = 1.0 if rationality is None else rationality, tolerance
        width = width or width_for(dynamics, count)
        return Batch(dynamics, soft, width, rewards, values, settings, np.arange(count))

    def __len__(self) -> int:
        return len(self.columns)

    def advance(self, method: Method, rounds: range) -> Floats:
        """Run some rounds, and return what `iterate` does for each column: (3, n)."""
        stop_if_cancelled()
        outcome = advance(
            self.dynamics, method, self.rewards, self.values, self.soft, self.settings,
            rounds.start, rounds.stop, self.width,
        )  # fmt: skip
        if not np.isfinite(outcome).all():
            raise OverflowError("the rewards are so large that their values overflow")
        return outcome

    def narrowed(self, going: Mask) -> "Batch":
        """Drop the other columns, if that saves a block of lanes or leaves nothing."""
        if going.sum() > max(len(self) - len(self.width), 0):
            return self
        tables = ("rewards", "values", "settings", "columns")
        return replace(self, **{name: getattr(self, name).compress(going, -1) for name in tables})

    def converge(self, method: Method, stride: int, report: Report) -> None:
        """Finish every column that `report` wants, pausing for it after each `stride` rounds."""
        batch = self
        for first in range(0, method.patience, stride):
            if not len(batch):
                return
            low, high, excess = batch.advance(method, range(first, first + stride + 1))
            batch = batch.narrowed((excess > 0) & report(batch, low, high))
        raise ArithmeticError("the values did not converge; try a discount further from 1")
