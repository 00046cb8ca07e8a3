"""What are the true chances here? Only a `DirichletBelief` has such doubts."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from askwise.models.queries.base import Query

_NO_LIST = (
    "a {} is answered with a distribution, not from a list: ask it of a DirichletBelief, through "
    "an Interview in Python"
)


class _DistributionQuery(Query):
    def answers(self, mdp: Any) -> NoReturn:
        raise TypeError(_NO_LIST.format(type(self).__name__))

    @classmethod
    def log_likelihood(cls, queries: Sequence[Any], person: Any) -> NoReturn:
        raise TypeError(_NO_LIST.format(cls.__name__))


@dataclass(frozen=True)
class RewardQuery(_DistributionQuery):
    """Ask for the true distribution of the reward in `state`, as {reward: probability}."""

    state: Hashable


@dataclass(frozen=True)
class TransitionQuery(_DistributionQuery):
    """Ask for the true distribution of the next state, as {state: probability}."""

    state: Hashable
    action: Hashable
