"""Finding labels that a slip of the fingers may have made from others.

A table that introduces its own labels has no list to check them against, so ``wlak`` would
quietly become a new action. Words that merely look alike, such as ``left`` and ``lift``, pass.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

_KEYBOARD = "qwertyuiop asdfghjkl zxcvbnm"
_MOST_TYPED = 10_000  # A program wrote any table with more labels than this.
_WORDS = re.compile(r"[A-Z][a-z]+|[^\W\d_A-Z]+|[A-Z]+(?![a-z])|.", re.DOTALL)


def typos(labels: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The positions of the pairs of labels that are one slip apart."""
    if len(labels) > _MOST_TYPED:
        return
    # Two such labels become equal when one letter is dropped from either or both.
    alike = defaultdict(list)
    for position, label in enumerate(labels):
        shorter = (label[:n] + label[n + 1 :] for n, x in enumerate(label) if x.isalpha())
        for key in {label, *shorter}:
            alike[key].append(position)
    pairs = {pair for group in alike.values() for pair in itertools.combinations(group, 2)}
    for first, second in sorted(pairs):
        words = itertools.zip_longest(*(_WORDS.findall(labels[n]) for n in (first, second)))
        changed = [(one, other) for one, other in words if one != other]
        if len(changed) == 1 and all(changed[0]) and _is_slip(*changed[0]):
            yield first, second


def _is_slip(one: str, other: str) -> bool:
    short, long = sorted([one.lower(), other.lower()], key=len)
    if len(short) < 3 or short == long:
        return False
    if len(short) < len(long):  # A letter too many or too few, unlike "rain" and "train".
        return short[0] == long[0]
    places = [n for n in range(len(short)) if short[n] != long[n]]
    if len(places) > 1:  # Two letters that changed places.
        return places[1:] == [places[0] + 1] and sorted(short) == sorted(long)
    keys = short[places[0]] + long[places[0]]
    beside = keys in _KEYBOARD or keys[::-1] in _KEYBOARD
    return (beside and len(short) > 3) or (places[0] > 0 and len(short) > 5)
