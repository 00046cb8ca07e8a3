"""Choosing a question when several more will follow it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from askwise.evoi.candidates import NO_INFORMATION, best_first, costs_of, ranked
from askwise.evoi.value import TOLERANCE, Valuation
from askwise.models.beliefs.belief import Belief
from askwise.models.queries.base import Query

_MOST_RANKINGS = 4000
_WORK = 3e11  # Multiply-adds to spend on a search, about half a minute's worth.
_LEAST_WIDTH = 8


class Plan(NamedTuple):
    """A first question, with the expected gain and cost of it and those that follow."""

    query: Query
    gain: float
    cost: float


def affordable_rankings(belief: Belief, queries: Sequence[Query]) -> float:
    """How many times a search can afford to value these queries."""
    work = belief.mdp.planner.work * sum(len(query.answers(belief.mdp)) for query in queries)
    return min(_MOST_RANKINGS, _WORK / work)


@dataclass(frozen=True)
class Search:
    """Expectimax over questions and answers.

    It is exhaustive where that is affordable. Otherwise it tries the first questions with the
    most value and the most information, and follows each with fewer and fewer alternatives.
    """

    state: Any = None
    tolerance: float = TOLERANCE
    repeat: bool = True

    def plan(self, belief: Belief, queries: Sequence[Query], depth: int) -> Plan:
        """The best way found to ask up to `depth` questions."""
        return self._plan(
            belief, queries, depth, affordable_rankings(belief, queries), _LEAST_WIDTH
        )

    def _plan(
        self, belief: Belief, queries: Sequence[Query], depth: int, budget: float, least: int
    ) -> Plan:
        valuation = Valuation(belief, self.state, self.tolerance)
        belief = valuation.belief
        if depth == 1 or not valuation.regret:
            [best, *_], scores = ranked(valuation, queries, prune=True)
            return Plan(queries[best], float(scores.evoi[best]), queries[best].cost)

        information = belief.information_gain(queries)
        by_information = best_first(information, -costs_of(queries), NO_INFORMATION)
        n_answers = max(len(query.answers(belief.mdp)) for query in queries)
        leaves = min(n_answers ** min(depth - 1, 50), max(len(belief.weights), _MOST_RANKINGS))
        exhaustive = (depth - 1) * math.log(len(queries) * n_answers) <= math.log(max(budget, 1))
        width = len(queries) if exhaustive else max(least, int(budget / leaves))
        if width >= len(queries):
            tried = by_information.tolist()
        elif width == 1:
            tried = [by_information[0]]
        else:
            by_value, _ = ranked(valuation, queries)
            tried = _distinct(
                belief, queries, np.column_stack([by_value, by_information]).ravel(), width
            )

        plans = []
        for position in tried:
            query = queries[position]
            rest = queries if self.repeat else [other for other in queries if other != query]
            gain, cost = -valuation.value, query.cost
            for _, chance, after in belief.branches(query):
                gain += chance * after.value(self.state)
                if rest and after.regret(self.state):
                    share = budget / (len(tried) * n_answers)
                    onward = self._plan(after, rest, depth - 1, share, 1)
                    if onward.gain > onward.cost:
                        gain, cost = gain + chance * onward.gain, cost + chance * onward.cost
            plans.append(Plan(query, min(max(gain, 0.0), valuation.regret), cost))
        values = np.array([plan.gain - plan.cost for plan in plans])
        return plans[best_first(values, information[tried], depth * valuation.slack)[0]]


def _distinct(belief: Belief, queries: Sequence[Query], order: Any, count: int) -> list[int]:
    """The first `count` queries in `order` that divide the hypotheses differently."""
    found: dict[frozenset[bytes], int] = {}
    for position in order:
        joint = np.exp(belief.hypotheses.log_likelihood([queries[position]])[0]) * belief.weights
        found.setdefault(frozenset(row.round(12).tobytes() for row in joint), int(position))
        if len(found) == count:
            break
    return list(found.values())
