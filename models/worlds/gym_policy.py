"""Policies that can drive a Gymnasium environment whose numbers have been given names."""

from numbers import Integral
from typing import Any, Self

import pandas as pd


class GymAction(str):
    """The name of an action, in a world whose positions are an environment's own numbers."""


class NumberedAction(str):
    """An action's name, which an environment's ``step`` takes for the action's number."""

    number: int

    def __new__(cls, name: str, number: int) -> Self:
        action = super().__new__(cls, name)
        action.number = number
        return action

    def __reduce__(self) -> tuple[type, tuple[str, int]]:
        return type(self), (str(self), self.number)

    def __index__(self) -> int:
        return self.number

    def __hash__(self) -> int:
        return self.number  # The environments look an action up in a dict, by its number.

    def __eq__(self, other: object) -> bool:
        return bool(self.number == other) if isinstance(other, Integral) else str(self) == other

    def __ne__(self, other: object) -> bool:
        return not self == other


class GymPolicy(pd.Series):
    """A Series of names, in which ``policy[observation]`` gives what ``env.step`` takes."""

    _metadata = ["_name", "actions"]  # noqa: RUF012
    actions: tuple[str, ...]

    def __getitem__(self, key: Any) -> Any:
        if not (isinstance(key, Integral) and 0 <= int(key) < len(self)):
            return super().__getitem__(key)
        name = super().__getitem__(key) if self.index.dtype.kind == "i" else self.iloc[int(key)]
        return NumberedAction(name, self.actions.index(name))
