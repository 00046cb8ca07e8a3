"""The queries on offer, and the order in which they are preferred."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from askwise.evoi.mixtures.valuation import MixtureValuation
from askwise.evoi.valuation import TOLERANCE, Scores, Valuation, costs_of
from askwise.inference.arrays import Floats, Ints
from askwise.models.beliefs.base import BaseBelief
from askwise.models.queries.base import Query, checked

#: An information gain, in nats, that is rounding and nothing more.
NO_INFORMATION = 1e-12


def candidates(belief: BaseBelief, queries: Iterable[Query] | None) -> list[Query]:
    """Check the queries on offer. None stands for the belief's own."""
    if not isinstance(belief, BaseBelief):
        raise TypeError(f"expected a Belief, but got {type(belief).__name__}")
    if queries is None:
        return belief.default_queries()
    listed = [checked(query) for query in ([queries] if isinstance(queries, Query) else queries)]
    for query in listed:
        belief.branching(query)
    return listed


def distinct(queries: Iterable[Query]) -> list[Query]:
    """The first of each set of queries that are the same question."""
    firsts: dict[Hashable, Query] = {}
    for query in queries:
        firsts.setdefault(query.identity, query)
    return list(firsts.values())


def valuation_of(belief: BaseBelief, state: Any = None, tolerance: float = TOLERANCE) -> Valuation:
    """The fastest way to value this belief's queries."""
    return (MixtureValuation if belief.mixture else Valuation)(belief, state, tolerance)


def planning_work(belief: BaseBelief, queries: Sequence[Query]) -> float:
    """About how many multiply-adds it takes to plan for every answer to these queries."""
    return belief.mdp.planner.work * sum(map(belief.branching, queries))


def best_first(values: Floats, information: Floats, slack: float) -> Ints:
    """Order by value. Those within their error of a better one go by information, then place."""
    order = np.argsort(-values, kind="stable")
    leaders, leader = np.empty(len(order)), np.inf
    for position, value in zip(order.tolist(), values[order].tolist(), strict=True):
        leaders[position] = leader = value if value < leader - slack / 2 else leader
    return np.lexsort((-np.rint(information / NO_INFORMATION), -leaders))


def ranked(valuation: Valuation, queries: Sequence[Query], **options: Any) -> tuple[Ints, Scores]:
    """Score the queries, and order them by their value net of cost."""
    scores = valuation.score(queries, **options)
    return best_first(scores.evoi - costs_of(queries), scores.information, valuation.slack), scores
