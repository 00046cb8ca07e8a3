"""Where the states of a world lie on a map."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from askwise.inference.arrays import Ints

#: The usual four moves, as steps in (row, column).
MOVES = {"up": (-1, 0), "right": (0, 1), "down": (1, 0), "left": (0, -1)}


@dataclass(frozen=True, eq=False)
class Layout:
    """A map to draw a world on.

    Attributes
    ----------
    rows
        The map, one character to a cell. ``#`` is a wall.
    cells : (S, 2)
        The row and column of each state. Several states may share a cell.
    moves
        The step in (row, column) that each action aims for, by action label.
    legend
        What the characters stand for.
    """

    rows: tuple[str, ...]
    cells: Ints
    moves: Mapping[Any, tuple[int, int]] = field(default_factory=MOVES.copy)
    legend: Mapping[str, str] = field(default_factory=dict)

    def terrain(self, state: int) -> str | None:
        """The legend's name for the ground under the state at a position."""
        row, column = self.cells[state]
        return self.legend.get(self.rows[row][column])
