"""Putting counts and users' labels into sentences."""

import re
from collections.abc import Iterable
from typing import Any

# Control characters, the marks that reverse the direction of what follows, and broken halves.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def spelt_out(value: Any) -> str:
    """Write, as Python would, any character that a terminal would obey or a font would lack."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(value))


def counted(count: int | str, noun: str, plural: str = "") -> str:
    """``"1 answer"``, ``"2,000 answers"``, ``"no answers"``."""
    amount = count if isinstance(count, str) else f"{count:,}"
    return f"{amount} {noun if count == 1 else plural or noun + 's'}"


def listed(names: Iterable[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    names = list(names)
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def percent(chance: float) -> str:
    """A probability that never rounds to a certainty that it is not."""
    if 0 < chance < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= chance < 1 - 1e-12 else f"{chance:.0%}"
