"""Nearly the best question, at a cost that grows with the states and not with their square."""

from dataclasses import dataclass

from askwise.evoi.candidates import best_first, valuation_of
from askwise.evoi.strategies.base import Strategy, Turn
from askwise.evoi.valuation import costs_of
from askwise.models.queries.base import Query


@dataclass(frozen=True)
class Pool(Strategy):
    """Bound every question's EVOI by a pool of policies, and plan only for the leading few."""

    name = "pool"

    def choose(self, turn: Turn) -> Query:
        valuation = valuation_of(turn.belief, turn.state)
        bounds, information = valuation.lower_bounds(turn.queries)
        order = best_first(bounds - costs_of(turn.queries), information, valuation.slack)
        return turn.queries[order[0]]
