"""Numbers as people type them."""

import math
import re
from collections.abc import Sequence

_DECIMAL = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_FRACTION = re.compile(r"([+-]?\d+) ?/ ?(\d+)")
_GROUPED = re.compile(r"[+\-−]?[1-9]\d{0,2}([.,'’\s])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
# One point or comma before three digits may mark either decimals or thousands.
_TWO_READINGS = re.compile(r"[+\-−]?[1-9]\d{0,2}([.,])\d{3}")


def parse_number(text: str) -> float:
    """Read ``0.25``, ``0,25``, ``2.5e-1``, ``25%``, ``1/4`` or ``1,250.5``. The rest give NaN."""
    text = text.replace("−", "-").replace(_thousands_mark(text), "")
    digits = text.removesuffix("%").rstrip()
    value = math.nan
    if _DECIMAL.fullmatch(digits):
        value = float(digits.replace(",", ".")) / (1 if digits == text else 100)
    elif (fraction := _FRACTION.fullmatch(text)) and float(fraction[2]):
        value = float(fraction[1]) / float(fraction[2])
    return value if math.isfinite(value) else math.nan


def ambiguous(texts: Sequence[str], decimal_commas: bool) -> list[int]:
    """Find the entries, such as ``1,234``, that the rest of their column leaves in doubt.

    `decimal_commas` says whether the file is of a kind in which a comma usually marks decimals.
    """
    doubtful = {
        n: match[1] for n, text in enumerate(texts) if (match := _TWO_READINGS.fullmatch(text))
    }
    if not doubtful:
        return []
    clear = [text for n, text in enumerate(texts) if n not in doubtful]
    thousands = set(map(_thousands_mark, clear))
    shown = {mark for text in clear for mark in ".," if mark in text}
    decimals = (shown or {"," if decimal_commas else "."}) - thousands
    return [n for n, mark in doubtful.items() if decimals != {mark}]


def _thousands_mark(text: str) -> str:
    """The character that can only be there to group digits, or an empty string."""
    grouped = _GROUPED.fullmatch(text)
    return grouped[1] if grouped and not _TWO_READINGS.fullmatch(text) else ""
