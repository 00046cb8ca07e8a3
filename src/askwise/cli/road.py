"""Drawing the driving domain, whose states are traffic rather than places."""

import re
from typing import Any

from rich.text import Text

_STATE = re.compile(r"(\w+ (?:lane|shoulder)), gaps (\S) (\S) (\S)")
_LANES = ("left shoulder", "left lane", "middle lane", "right lane", "right shoulder")
_EDGES = ("  ", "|", ":", ":", "|")
_SIGHT = 9


def draw_road(state: Any) -> Text | None:
    """The road ahead, seen from above, or None if `state` is not one of that domain's."""
    found = _STATE.fullmatch(str(state))
    if not found or found[1] not in _LANES:
        return None
    cars = {(str(gap), lane) for lane, gap in enumerate(found.groups()[1:], 1)}
    picture = Text(no_wrap=True)
    for gap in range(_SIGHT, -1, -1):
        for lane, edge in enumerate(_EDGES):
            car, you = (str(gap), lane) in cars, gap == 0 and _LANES[lane] == found[1]
            picture.append(edge, "dim")
            if you:
                picture.append("*@*" if car else " @ ", "bold black on bright_yellow")
            else:
                picture.append("[#]" if car else "   ", "bold red")
        picture.append("\n")
    return picture.append("\n  @ you, heading up   [#] a slower car")
