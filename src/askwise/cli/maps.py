"""Drawing a world on the terminal."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.text import Text

from askwise.cli.terminal import paragraphs, plain
from askwise.models.domains.grid import FLOOR, START, WALL
from askwise.models.inputs.words import spelt_out
from askwise.models.worlds.layout import Layout
from askwise.models.worlds.mdp import MDP

YOU, _YOU_STYLE, _ROUTE_STYLE = "@", "bold black on bright_yellow", "bold bright_yellow"
_COLOURS = ("magenta", "cyan", "red", "green", "blue", "yellow", "bright_magenta", "bright_cyan")
_NATURAL = {
    "grass": "green",
    "mud": "dark_orange3",
    "lake": "dodger_blue1",
    "water": "dodger_blue1",
}
_ARROWS = {(-1, 0): "↑^", (0, 1): "→>", (1, 0): "↓v", (0, -1): "←<"}
_ROOM_FOR_WORDS, _FEWEST_ROWS = 10, 21


def draw(
    mdp: MDP, screen: Console, here: Any = None, route: Sequence[tuple[Any, Any]] = ()
) -> Text | None:
    """The map with the person at `here` and arrows along `route`, or the world's own picture.

    A map too large for the terminal is cut down to the part around the person.
    """
    if mdp.picture and here is not None:
        own = paragraphs(mdp.picture(here))
        own.highlight_words([YOU], _YOU_STYLE)
        return own
    if (layout := mdp.layout) is None:
        return None
    fancy, colours = not screen.options.ascii_only, _colours(layout)

    def cell_of(state: Any) -> tuple[int, int]:
        row, column = layout.cells[mdp.state_labels.position(state)].tolist()
        return row, column

    marks = {
        cell_of(state): (
            _ARROWS.get(layout.moves.get(action, (0, 0)), "**")[not fancy],
            _ROUTE_STYLE,
        )
        for state, action in route
    }
    focus = cell_of(mdp.states[mdp.start.argmax()] if here is None else here)
    if here is not None:
        marks[focus] = (YOU, _YOU_STYLE)
    height, width = len(layout.rows), len(layout.rows[0])
    wide = 3 if 3 * width + 2 <= screen.width else 2
    rows = _window(focus[0], height, max(screen.height - _ROOM_FOR_WORDS, _FEWEST_ROWS))
    columns = _window(focus[1], width, max((screen.width - 2) // wide, 1))

    picture, seen = Text(no_wrap=True), set()
    for row in rows:
        picture.append("  ")
        for column in columns:
            seen.add(symbol := layout.rows[row][column])
            text, style = marks.get((row, column)) or _terrain(symbol, colours, fancy)
            picture.append(text * wide if text == "█" else text.center(wide)[:wide], style)
        picture.append("\n")
    under = None if here is None else layout.rows[focus[0]][focus[1]]
    picture.append("\n").append(_legend(layout, colours, seen, under, screen.width))
    if len(rows) < height or len(columns) < width:
        picture.append(
            f"\n  rows {rows[0]} to {rows[-1]}, columns {columns[0]} to {columns[-1]}", "dim"
        )
    return picture


def _window(centre: int, size: int, room: int) -> range:
    first = max(min(centre - room // 2, size - room), 0)
    return range(first, min(first + room, size))


def _colours(layout: Layout) -> dict[str, str]:
    kinds = sorted(set("".join(layout.rows)) - {FLOOR, START, WALL})
    colours = {}
    for kind, spare in zip(kinds, itertools.cycle(_COLOURS)):
        first_word = layout.legend.get(kind, "").split(" ")[0]
        colours[kind] = first_word if first_word in _COLOURS else _NATURAL.get(first_word, spare)
    return colours


def _terrain(symbol: str, colours: Mapping[str, str], fancy: bool) -> tuple[str, str]:
    if symbol == WALL:
        return "█" if fancy else WALL, "bright_black"
    if symbol in (FLOOR, START):
        return "·" if fancy else FLOOR, "dim"
    return symbol if spelt_out(symbol) == symbol else "?", f"bold {colours[symbol]}"


def _legend(
    layout: Layout, colours: Mapping[str, str], seen: set[str], under: str | None, width: int
) -> Text:
    entries = [
        plain(symbol, f"bold {colours.get(symbol, '')}") + plain(f" {name}", "not bold")
        for symbol, name in layout.legend.items()
        if symbol in seen
    ]
    if under:
        ground = f", on {layout.legend.get(under, under)}" if under in colours else ""
        entries.insert(0, Text.assemble((YOU, _YOU_STYLE), plain(f" you{ground}")))
    lines = [Text()]
    for entry in entries:
        if len(lines[-1]) + len(entry) + 3 > width:
            lines.append(Text())
        lines[-1].append("   " if lines[-1] else "  ").append(entry)
    return Text("\n").join(lines)
