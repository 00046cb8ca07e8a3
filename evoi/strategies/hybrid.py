"""EVOI for as many questions as a budget allows (Cohn, Durfee and Singh, 2011)."""

import math
import time
from dataclasses import dataclass

from askwise.evoi.candidates import ranked, valuation_of
from askwise.evoi.strategies.active_sampling import ActiveSampling
from askwise.evoi.strategies.base import Strategy, Turn
from askwise.models.inputs import checks
from askwise.models.queries.base import Query


@dataclass(frozen=True)
class Hybrid(Strategy):
    """Order the questions by Active Sampling, and compute EVOI down that list.

    Parameters
    ----------
    evaluations
        How many questions to value. By default 64, or no limit if `seconds` is given.
    seconds
        How long to go on. The first few questions are valued in any case.
    """

    name = "hybrid"

    evaluations: int | None = None
    seconds: float | None = None

    def __post_init__(self) -> None:
        if self.evaluations is not None:
            checks.whole_number("evaluations", self.evaluations)
        if self.seconds is not None:
            checks.number("seconds", self.seconds, 0)

    @property
    def deterministic(self) -> bool:
        return self.seconds is None

    def choose(self, turn: Turn) -> Query:
        deadline = time.perf_counter() + (math.inf if self.seconds is None else self.seconds)
        limit = self.evaluations or (64 if self.seconds is None else None)
        waiting = [turn.queries[position] for position in ActiveSampling().order(turn)[:limit]]
        valuation, leader = valuation_of(turn.belief, turn.state), list[Query]()
        count = len(waiting) if self.seconds is None else 4
        while waiting and count > 0:
            began, some, waiting = time.perf_counter(), leader + waiting[:count], waiting[count:]
            leader = [some[ranked(valuation, some, prune=True)[0][0]]]
            now = time.perf_counter()
            count = int(min(2 * count, len(some) * (deadline - now) / max(now - began, 1e-9)))
        return leader[0]
