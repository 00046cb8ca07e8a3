"""Choosing a question when several more will follow it."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from askwise.evoi.candidates import NO_INFORMATION, best_first, planning_work, ranked, valuation_of
from askwise.evoi.mixtures.two_ahead import TwoAhead
from askwise.evoi.valuation import TOLERANCE, Valuation, costs_of
from askwise.models.beliefs.base import BaseBelief
from askwise.models.queries.base import Query

_MOST_RANKINGS = 4000
_WORK = 3e11  # Multiply-adds to spend on a search, about half a minute's worth.
_LEAST_WIDTH = 8


class Plan(NamedTuple):
    """A first question, with the expected gain and cost of it and those that follow."""

    query: Query
    gain: float
    cost: float


def deepest(belief: BaseBelief) -> float:
    """How far ahead a search can look."""
    return math.inf if belief.enumerable else 2


def affordable_rankings(belief: BaseBelief, queries: Sequence[Query]) -> float:
    """How many times a search can afford to value these queries."""
    return min(_MOST_RANKINGS, _WORK / planning_work(belief, queries))


@dataclass(frozen=True)
class Search:
    """Expectimax over questions and answers.

    It is exhaustive where that is affordable. Otherwise it tries the first questions with the
    most value and the most information, and follows each with fewer and fewer alternatives.
    """

    state: Any = None
    tolerance: float = TOLERANCE
    repeat: bool = True

    def plan(self, belief: BaseBelief, queries: Sequence[Query], depth: int) -> Plan:
        """The best way found to ask up to `depth` questions."""
        if depth > deepest(belief):
            kind = type(belief).__name__
            raise ValueError(f"a {kind} has too many possible answers to look over 2 ahead")
        budget = affordable_rankings(belief, queries)
        return self._plan(belief, queries, depth, budget, _LEAST_WIDTH)

    def _plan(
        self, belief: BaseBelief, queries: Sequence[Query], depth: int, budget: float, least: int
    ) -> Plan:
        valuation = valuation_of(belief, self.state, self.tolerance)
        belief, idle = valuation.belief, valuation.idle.wait(depth - 1)
        if depth == 1 or not (regret := idle.regret(self.state)):
            [best, *_], scores = ranked(valuation, queries, prune=True)
            return Plan(queries[best], float(scores.evoi[best]), queries[best].cost)

        n_answers = max(belief.branching(query) for query in queries)
        leaves = min(
            n_answers ** min(depth - 1, 50), max(len(belief.probabilities), _MOST_RANKINGS)
        )
        exhaustive = (depth - 1) * math.log(len(queries) * n_answers) <= math.log(max(budget, 1))
        width = len(queries) if exhaustive else max(least, int(budget / leaves))
        if (
            depth == 2
            and belief.mixture
            and idle.mixture
            and width >= min(len(queries), _LEAST_WIDTH)
        ):
            search = TwoAhead(belief.mixture, idle.mixture, valuation.start, queries, self.repeat)
            gains, costs = search.plans()
            best = best_first(gains - costs, search.information, 2 * valuation.slack)[0]
            gain = min(gains[best], regret) if gains[best] > valuation.slack else 0.0
            return Plan(queries[search.kept[best]], float(gain), float(costs[best]))

        information = belief.information_gain(queries)
        by_information = best_first(information, -costs_of(queries), NO_INFORMATION)
        if width >= len(queries):
            tried = by_information.tolist()
        elif width == 1:
            tried = [by_information[0]]
        else:
            by_value, _ = ranked(valuation, queries)
            by_either = np.column_stack([by_value, by_information]).ravel()
            tried = _unlike(valuation, queries, by_either, width)

        plans = []
        for position in tried:
            query = queries[position]
            rest = queries if self.repeat else [q for q in queries if q.identity != query.identity]
            gain, cost = -idle.value(self.state), query.cost
            for _, chance, after in belief.outcomes(query):
                waited = after.wait(depth - 1)
                gain += chance * waited.value(self.state)
                if rest and waited.regret(self.state):
                    share = budget / (len(tried) * n_answers)
                    onward = self._plan(after, rest, depth - 1, share, 1)
                    if onward.gain > onward.cost:
                        gain, cost = gain + chance * onward.gain, cost + chance * onward.cost
            plans.append(Plan(query, min(max(gain, 0.0), regret), cost))
        values = np.array([plan.gain - plan.cost for plan in plans])
        return plans[best_first(values, information[tried], depth * valuation.slack)[0]]


def _unlike(valuation: Valuation, queries: Sequence[Query], order: Any, count: int) -> list[int]:
    """The first `count` queries in `order` that divide the hypotheses differently."""
    found: dict[Hashable, int] = {}
    for position in order:
        found.setdefault(valuation.signature(queries[position]), int(position))
        if len(found) == count:
            break
    return list(found.values())
