"""Asking at random: the baseline."""

from dataclasses import dataclass

from askwise.evoi.strategies.base import Strategy, Turn
from askwise.models.queries.base import Query


@dataclass(frozen=True)
class Random(Strategy):
    """Pick any question on offer, each equally likely."""

    name = "random"
    deterministic = False

    def choose(self, turn: Turn) -> Query:
        return turn.queries[int(turn.rng.integers(len(turn.queries)))]
