"""Planning the questions that remain."""

from dataclasses import dataclass

from askwise.evoi.lookahead import Search, deepest
from askwise.evoi.strategies.base import Strategy, Turn
from askwise.models.inputs import checks
from askwise.models.queries.base import Query


@dataclass(frozen=True)
class Lookahead(Strategy):
    """Pick the first question of the best plan for those that remain.

    It plans at most `depth` questions ahead, and two if their number is not known.
    """

    name = "lookahead"

    depth: int = 5

    def __post_init__(self) -> None:
        checks.whole_number("depth", self.depth)

    def choose(self, turn: Turn) -> Query:
        depth = int(min(self.depth, turn.remaining or 2, deepest(turn.belief)))
        return Search(turn.state, repeat=turn.repeat).plan(turn.belief, turn.queries, depth).query
