"""What every kind of question has in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

import numpy as np

from askwise.inference.arrays import Ints, Mask
from askwise.models.inputs import checks
from askwise.models.worlds.mdp import MDP


class Person(Protocol):
    """Whoever answers, as J cases at once: a belief's hypotheses, or a PyMC model's subjects.

    The arrays are NumPy's for a belief and PyTensor's in a model. A query that sticks to these
    methods, arithmetic and ``.sum`` therefore serves both.
    """

    @property
    def mdp(self) -> MDP: ...

    def q(self, states: Ints) -> Any:
        """Action values (n, A, J) at n state positions."""

    def reward(self, states: Ints, actions: Ints) -> Any:
        """Rewards (..., J) at pairs of positions."""

    def choose(self, utilities: Any, available: Mask | None = None) -> Any:
        """Log-probabilities of picking among options with `utilities` (n, options, J)."""


@dataclass(frozen=True)
class Query(ABC):
    """A question. A new kind is a frozen dataclass that supplies the two abstract methods.

    Attributes
    ----------
    cost
        The price of asking, in units of value. Queries that differ only in cost are equal.
    """

    cost: float = field(default=0.0, kw_only=True, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.cost != 0:
            checks.number("cost", self.cost, 0, np.finfo(float).max)

    @abstractmethod
    def answers(self, mdp: MDP) -> Sequence[Any]:
        """The labels of the possible answers."""

    @classmethod
    @abstractmethod
    def log_likelihood(cls, queries: Sequence[Self], person: Person) -> Any:
        """Log-probabilities (queries, answers, J), for queries with equally many answers."""

    def describe(self) -> str:
        """The question in words."""
        return repr(self)


def batches(
    queries: Sequence[Query], mdp: MDP, most_answers: Callable[[int], int]
) -> Iterator[tuple[Ints, list[Query]]]:
    """Deal queries into runs that one `log_likelihood` call can take, with their positions.

    `most_answers` turns the number of answers to all queries of a kind into the most for one run.
    """
    groups: dict[tuple[type, int], list[int]] = {}
    for position, query in enumerate(queries):
        groups.setdefault((type(query), len(query.answers(mdp))), []).append(position)
    for (_, n_answers), positions in groups.items():
        size = max(1, most_answers(n_answers * len(positions)) // n_answers)
        count = math.ceil(len(positions) / size)
        for run in (positions[first::count] for first in range(count)):
            yield np.array(run), [queries[position] for position in run]


def checked(query: Any) -> Query:
    """Refuse anything that is not a query."""
    if isinstance(getattr(query, "query", None), Query):
        raise TypeError(f"expected a query, but got a {type(query).__name__}; pass its .query")
    if not isinstance(query, Query):
        raise TypeError(f"expected a query, such as ActionQuery({query!r}), but got {query!r}")
    return query
