"""Drawing on an MDP's map."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import ListedColormap
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from askwise.inference.arrays import Floats, Ints
from askwise.models.worlds.layout import Layout
from askwise.plots import canvas

_WALL, _FLOOR = "#", "."
_MOST_LETTERED = 25  # Cells along a side. Letters on a larger map could not be read.
_HALO = [patheffects.withStroke(linewidth=1.5, foreground="white")]


class Board:
    """A map with its walls and letters, on which some states are shown.

    Attributes
    ----------
    cells : (cells, 2)
        The row and column of each cell that holds any of those states.
    shared
        Whether any cell holds several.
    """

    def __init__(self, ax: Axes | None, layout: Layout, states: Ints) -> None:
        self.layout, self.shape = layout, (len(layout.rows), max(map(len, layout.rows)))
        self.cells, self._cell_of = np.unique(
            np.asarray(layout.cells)[states], axis=0, return_inverse=True
        )
        self.shared = len(self.cells) < len(states)
        height = float(np.clip(4.6 * self.shape[0] / self.shape[1], 1.5, 4.6))
        self.ax = canvas.axes(ax, height + 1.1, 6.4)
        self._chart = np.array([list(row.ljust(self.shape[1])) for row in layout.rows])
        self._key: dict[str, Any] = {}
        shades = ListedColormap(["white", "0.3"])
        self.ax.imshow(self._chart == _WALL, cmap=shades, vmin=0, vmax=1, origin="upper")
        self.ax.set(xticks=[], yticks=[])
        self.ax.grid(False)

    def mean(self, values: Floats) -> Floats:
        """Average one value per state within each cell, leaving NaN out."""
        return pd.Series(values).groupby(self._cell_of).mean().to_numpy()

    def largest(self, values: Floats) -> Floats:
        """The largest of one value per state within each cell."""
        return pd.Series(values).groupby(self._cell_of).max().to_numpy()

    def fill(self, values: Floats, label: str, signed: bool) -> None:
        """Colour each cell."""
        image = np.full(self.shape, np.nan)
        image[*self.cells.T] = values
        scale = canvas.colours(values, signed)
        drawn = self.ax.imshow(image, origin="upper", interpolation="nearest", **scale)
        canvas.colour_bar(self.ax, drawn, label)

    def fill_wedges(self, values: Floats, moves: Floats, label: str, signed: bool) -> None:
        """Colour the side of each cell that each of `moves` (A, 2) leaves by: (cells, A)."""
        ahead = moves[:, ::-1] / 2
        aside = ahead[:, ::-1] * (1, -1)
        corners = np.stack([0 * ahead, ahead + aside, ahead - aside], axis=1)
        wedges, known = self.cells[:, None, None, ::-1] + corners, ~np.isnan(values)
        drawn = PolyCollection(
            list(wedges[known]), array=values[known], linewidths=0, **canvas.colours(values, signed)
        )
        self.ax.add_collection(drawn, autolim=False)
        canvas.colour_bar(self.ax, drawn, label)

    def add_key(self, name: str, handle: Line2D | Patch) -> None:
        """Explain a mark in the legend."""
        self._key[name] = handle

    def finish(self, title: str, if_shared: str) -> Axes:
        """Add the map's letters, the legend and the title, with a note if states share cells."""
        if max(self.shape) <= _MOST_LETTERED:
            size = min(10, 130 / max(self.shape))
            for row, column in np.argwhere(~np.isin(self._chart, [_WALL, _FLOOR, " "])):
                letter = canvas.printable(self._chart[row, column])
                self.ax.text(
                    column - 0.44, row - 0.44, letter, va="top", size=size, color="black",
                    path_effects=_HALO, zorder=5, **canvas.LITERAL,
                )  # fmt: skip
            for letter, meaning in self.layout.legend.items():
                self.add_key(f"{letter}: {meaning}", Patch(visible=False))
        if self._key:
            canvas.legend(self.ax, list(self._key.values()), self._key, below=True)
        self.ax.set(xlim=(-0.5, self.shape[1] - 0.5), ylim=(self.shape[0] - 0.5, -0.5))
        return canvas.titled(self.ax, title, if_shared if self.shared else "")
