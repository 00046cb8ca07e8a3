"""Expected myopic gain (Cohn, Durfee and Singh, 2011)."""

from dataclasses import dataclass

from askwise.evoi.candidates import ranked, valuation_of
from askwise.evoi.strategies.base import Strategy, Turn
from askwise.models.queries.base import Query


@dataclass(frozen=True)
class EMGAQS(Strategy):
    """Pick the question with the highest EVOI, net of cost."""

    name = "emg-aqs"

    def choose(self, turn: Turn) -> Query:
        order, _ = ranked(valuation_of(turn.belief, turn.state), turn.queries, prune=True)
        return turn.queries[order[0]]
