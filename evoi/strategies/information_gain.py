"""Asking to learn the most about the reward."""

from dataclasses import dataclass

from askwise.evoi.candidates import NO_INFORMATION, best_first
from askwise.evoi.strategies.base import Strategy, Turn
from askwise.evoi.valuation import costs_of
from askwise.models.queries.base import Query


@dataclass(frozen=True)
class InformationGain(Strategy):
    """Pick the answer that tells most about the hypothesis, whether or not it changes the plan."""

    name = "information-gain"

    def choose(self, turn: Turn) -> Query:
        gains = turn.belief.information_gain(turn.queries)
        return turn.queries[best_first(gains, -costs_of(turn.queries), NO_INFORMATION)[0]]
