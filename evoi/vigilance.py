"""Whether a belief's small regret can be trusted.

Each doubt is a rival account of the answers, and is weighed by how much better it predicted them.
For a person who does fit the belief, that ratio passes x with a chance under 1 / x, whichever
questions are asked and however long they go on (Ville's inequality).
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from askwise.models.beliefs.base import BaseBelief
from askwise.models.queries.base import Query

MISFIT = "the answers fit no hypothesis"
COLLAPSED = "too few of the draws are left to trust"

_ALARM = math.log(40)  # Two doubts, each with a false alarm for under 2.5% of people.
_SUSPECT = math.log(2)
_CONFIRMED = math.log(1 / 30)


class Misgiving(NamedTuple):
    """A reason to distrust the regret, and whether the answers have proved it or leave it open."""

    reason: str
    proved: bool


def misgiving_about(
    belief: BaseBelief, steps: Iterable[tuple[BaseBelief, Query, Any]]
) -> Misgiving | None:
    """Judge a belief, given each answer that led to it with the belief that went before."""
    misfit, collapsed = belief.misfit(), belief.collapsed
    between = sum(_surprise(*step) for step in steps) if collapsed else -math.inf
    if max(misfit, between) > _ALARM:
        return Misgiving(COLLAPSED if collapsed else MISFIT, proved=True)
    if between > _CONFIRMED:
        return Misgiving(COLLAPSED, proved=False)
    return Misgiving(MISFIT, proved=False) if misfit > _SUSPECT else None


def _surprise(belief: BaseBelief, query: Query, answer: Any) -> float:
    """The evidence that the person lies between the draws, and is not the one that leads."""
    own, wider = (
        sum(chance for given, chance, _ in one.outcomes(query) if given == answer)
        for one in (belief, belief.widened())
    )
    return math.log(max(wider, 1e-300) / max(own, 1e-300))
