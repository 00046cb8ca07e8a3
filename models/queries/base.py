"""What every kind of question has in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from askwise.inference.arrays import Ints, Mask
from askwise.models.inputs import checks
from askwise.models.inputs.labels import Labels
from askwise.models.queries.wording import Option, Question, Wording
from askwise.models.worlds.mdp import MDP

_KINDS: dict[str, type["Query"]] = {}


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

    #: What a file of answers calls this kind. By default the name of the class.
    saved_as: ClassVar[str]

    cost: float = field(default=0.0, kw_only=True, compare=False, repr=False)

    def __init_subclass__(cls) -> None:
        cls.saved_as = vars(cls).get("saved_as", cls.__name__)
        _KINDS[cls.saved_as] = cls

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

    @property
    def identity(self) -> Hashable:
        """Equal for queries that a person would take for the same question."""
        return self

    def answers_on_offer(self, mdp: MDP) -> Sequence[Any]:
        """Those of the `answers` that a person can give."""
        return self.answers(mdp)

    def answer_position(self, mdp: MDP, answer: Any) -> int:
        """Find an answer, refusing any that is not on offer."""
        answers = self.answers(mdp)
        return Labels("answer", len(answers), answers).position(answer)

    # In words

    def describe(self) -> str:
        """The question in words."""
        return repr(self)

    def pose(self, wording: Wording) -> Question:
        """The question as a person meets it."""
        answers = self.answers_on_offer(wording.mdp)
        return Question(self.describe(), tuple(Option(answer, str(answer)) for answer in answers))

    def headline(self, wording: Wording) -> str:
        """The question in a few words, for a list of them."""
        return str(self)

    # In a file

    def to_saved(self) -> dict[str, Any]:
        """The keys of a line of JSON that `from_saved` reads. What JSON lacks becomes text."""
        own = [one.name for one in fields(self) if one.compare and one.init]
        return {"fields": {name: getattr(self, name) for name in own}}

    @classmethod
    def from_saved(cls, saved: Mapping[str, Any], mdp: MDP) -> Self:
        """The reverse of `to_saved`."""
        values = {name: _hashable(value) for name, value in dict(saved["fields"]).items()}
        for labels in mdp.axes:
            if isinstance(text := values.get(labels.kind), str) and text in labels.texts:
                values[labels.kind] = labels.spelt(text)
        return cls(**values)

    def saved_answer(self, answer: Any) -> Any:
        """How an answer is written in a file."""
        return answer if isinstance(answer, int | float) else str(answer)

    def restored_answer(self, saved: Any, mdp: MDP) -> Any:
        """The reverse of `saved_answer`."""
        answers = self.answers(mdp)
        written = Labels("answer", len(answers), map(self.saved_answer, answers))
        return answers[written.position(saved)]


def kind_saved_as(name: str) -> type[Query]:
    """The kind of query with this name, among those that the program has defined."""
    if name not in _KINDS:
        raise ValueError(
            f"unknown kind of question {name!r}; if it is a Query of your own, read the file from "
            "a Python program that defines it"
        )
    return _KINDS[name]


def _hashable(value: Any) -> Any:
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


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
