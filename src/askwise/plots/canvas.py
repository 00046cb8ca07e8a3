"""Axes, colour scales, and labels that are drawn exactly as they are spelt."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from askwise.inference.arrays import Floats
from askwise.models.inputs.words import spelt_out

#: Text properties that keep matplotlib from reading a label as mathematics.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
_LONGEST_LABEL = 48


def axes(ax: Axes | None, height: float = 4.0, width: float = 7.0) -> Axes:
    """The caller's axes, or new ones on a figure of this size in inches."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt  # Only a new figure needs pyplot and its backend.

    return plt.subplots(figsize=(width, height), layout="compressed")[1]


def row_axes(ax: Axes | None, rows: int) -> Axes:
    """`axes` tall enough for some labelled rows."""
    return axes(ax, height=max(1.4 + 0.22 * rows, 2.4))


def titled(ax: Axes, title: str, note: str = "") -> Axes:
    """Give the axes a title, with any note in brackets, and return them."""
    ax.set_title(f"{title} ({note})" if note else title, fontsize="medium")
    return ax


def printable(label: Any) -> str:
    """A label on one short line, with control characters spelt out."""
    text = spelt_out(label)
    if len(text) <= _LONGEST_LABEL:
        return text
    half = _LONGEST_LABEL // 2  # Labels often differ only at the end, so both ends stay.
    return f"{text[:half]}…{text[1 - half :]}"


def label_ticks(axis: Axis, labels: Iterable[Any], **style: Any) -> None:
    """Name the positions 0, 1, ... of an axis."""
    names = [printable(label) for label in labels]
    axis.set_ticks(range(len(names)), names, fontsize="small", **LITERAL, **style)


def legend(ax: Axes, handles: Sequence[Artist], labels: Iterable[Any], below: bool = False) -> None:
    """Add a legend beside or below the axes."""
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    if below:
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": 3}
    # The names go in afterwards, because a legend drops those that begin with an underscore.
    box = ax.legend(handles, ["-"] * len(handles), frameon=False, fontsize="small", **place)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=printable(label), **LITERAL)


def colours(values: Floats, signed: bool) -> dict[str, Any]:
    """A colour scale on which 0 is pale, whatever the range of the values."""
    top = float(np.abs(values[np.isfinite(values)]).max(initial=0)) or 1.0
    if signed:
        return {"cmap": "RdBu", "norm": Normalize(-top, top)}
    return {"cmap": "YlOrBr", "norm": Normalize(0, top)}


def colour_bar(ax: Axes, drawn: ScalarMappable, label: str) -> None:
    """Explain a colour scale, in an inset that leaves the figure's other axes where they are."""
    ax.figure.colorbar(drawn, cax=ax.inset_axes((1.03, 0, 0.035, 1)), label=label)


def bars(ax: Axes, values: Floats, labels: Iterable[Any], errors: Floats | None = None) -> None:
    """Draw one labelled bar to a row, the first at the top."""
    ax.barh(range(len(values)), values, xerr=errors, color=np.where(values < 0, "C3", "C0"))
    label_ticks(ax.yaxis, labels)
    ax.set_ylim(max(len(values), 1) - 0.5, -0.5)
    ax.axvline(0, color="black", linewidth=0.6)
