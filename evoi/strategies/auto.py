"""The exact search where it is quick, and the pool where it would keep a person waiting."""

from dataclasses import dataclass

from askwise.evoi.candidates import planning_work
from askwise.evoi.strategies.base import Strategy, Turn
from askwise.evoi.strategies.emg_aqs import EMGAQS
from askwise.evoi.strategies.pool import Pool
from askwise.models.queries.base import Query

_PATIENCE = 5e9  # Multiply-adds: up to about half a second, once bounds have spared the most.


@dataclass(frozen=True)
class Auto(Strategy):
    """`EMGAQS` or `Pool`, by the size of the problem and never by the clock."""

    name = "auto"

    def choose(self, turn: Turn) -> Query:
        return (EMGAQS() if self.is_exact(turn) else Pool()).choose(turn)

    def is_exact(self, turn: Turn) -> bool:
        return planning_work(turn.belief, turn.queries) <= _PATIENCE
