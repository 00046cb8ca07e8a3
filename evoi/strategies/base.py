"""What every strategy has in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from askwise.models.beliefs.base import BaseBelief
from askwise.models.queries.base import Query


@dataclass(frozen=True)
class Turn:
    """What a strategy has to go on.

    Attributes
    ----------
    queries
        The questions on offer. There is at least one.
    state
        Where the agent is.
    remaining
        How many questions will be asked, this one included, if that is known.
    repeat
        Whether a question stays on offer once asked.
    """

    belief: BaseBelief
    queries: Sequence[Query]
    state: Any = None
    remaining: int | None = None
    repeat: bool = False
    rng: np.random.Generator = field(default_factory=np.random.default_rng)


class Strategy(ABC):
    """A rule for picking the next question. A new one is a frozen dataclass of its settings."""

    name: ClassVar[str]

    @property
    def deterministic(self) -> bool:
        """Whether the same belief always gets the same question."""
        return True

    @abstractmethod
    def choose(self, turn: Turn) -> Query:
        """Pick one of ``turn.queries``."""
