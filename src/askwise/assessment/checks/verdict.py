"""What a check finds, before it is put into words."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self


class Verdict(NamedTuple):
    """The faults that a check found and the numbers behind them, or what it lacked to run."""

    check: str
    faults: tuple[str, ...] = ()
    details: Mapping[str, Any] = {}
    lacks: str | None = None

    @classmethod
    def of(cls, check: str, tests: Mapping[str, Any], **details: Any) -> Self:
        """`tests` says of each possible fault whether it is there."""
        return cls(check, tuple(fault for fault, found in tests.items() if found), details)
