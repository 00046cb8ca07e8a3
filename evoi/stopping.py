"""Whether another question is worth asking."""

from dataclasses import replace

import numpy as np

from askwise.evoi.candidates import NO_INFORMATION
from askwise.evoi.lookahead import Search
from askwise.evoi.strategies import Strategy, Turn
from askwise.evoi.valuation import costs_of
from askwise.inference.arrays import Floats
from askwise.models.queries.base import Query

_WORTH_A_CHECK = 0.01  # Nats.


def check_question(turn: Turn) -> Query | None:
    """The question that best tests the belief against those that it has given up, if any does."""
    information = turn.belief.widened().information_gain(turn.queries)
    useful = len(information) and information.max() > _WORTH_A_CHECK
    return turn.queries[int(information.argmax())] if useful else None


def next_question(turn: Turn, strategy: Strategy, complete: bool) -> Query | str:
    """The strategy's pick among the questions that could teach something, or why there is none.

    `complete` says that the turn holds every question that could be asked.
    """
    information = turn.belief.information_gain(turn.queries)
    if not len(useful := np.flatnonzero(information > NO_INFORMATION)):
        if complete:
            return "no question that is left could teach anything"
        return "no new question could be found that would teach anything"
    turn = replace(turn, queries=[turn.queries[position] for position in useful.tolist()])
    if costs_of(turn.queries).all():
        return _at_a_cost(turn, strategy, information[useful])
    return strategy.choose(turn)


def _at_a_cost(turn: Turn, strategy: Strategy, information: Floats) -> Query | str:
    """Questions can pay together when none pays alone, so look further before stopping."""
    belief, costs, most = turn.belief, costs_of(turn.queries), turn.remaining or np.inf
    regret, search = belief.regret(turn.state), Search(turn.state, repeat=turn.repeat)
    for depth in (1, 2) if regret > costs.min() else ():
        plan = search.plan(belief, turn.queries, int(min(depth, most)))
        if plan.gain > plan.cost:
            return strategy.choose(turn) if depth == 1 else plan.query
    # Longer plans are too many to search. Go on if settling everything, at the present price
    # of information, would cost less than the regret.
    needed = np.maximum(belief.entropy / information, 1)
    cheapest = int(np.argmin(needed * costs))
    possible = min(most, np.inf if turn.repeat else len(turn.queries))
    if 2 < needed[cheapest] <= possible + 1e-9 and needed[cheapest] * costs[cheapest] < regret:
        return turn.queries[cheapest]
    return "asking is no longer worth its cost"
