"""Answers that have been given."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from askwise.inference.arrays import Floats, Ints
from askwise.models.inputs import limits
from askwise.models.queries.action import ActionQuery
from askwise.models.queries.base import Query, checked
from askwise.models.worlds.mdp import MDP


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    """Answers in the order given. Each distinct question is held once, however often it was put.

    Iterating gives (query, answer) pairs.

    Attributes
    ----------
    queries
        The distinct questions.
    asked : (n,)
        Each answer's position in `queries`.
    given : (n,)
        Each answer's position among its query's possible answers.
    """

    mdp: MDP
    queries: tuple[Query, ...]
    asked: Ints
    given: Ints

    @classmethod
    def of(cls, mdp: MDP, pairs: Iterable[tuple[Query, Any]] = ()) -> Self:
        """Record (query, answer) pairs."""
        queries: dict[Query, int] = {}
        asked, given = [], []
        for query, answer in pairs:
            given.append(checked(query).answer_position(mdp, answer))
            asked.append(queries.setdefault(query, len(queries)))
        return cls(mdp, tuple(queries), np.array(asked, np.intp), np.array(given, np.intp))

    @classmethod
    def unanswered(cls, mdp: MDP, queries: Iterable[Query]) -> Self:
        """Index questions alone, with the first possible answer standing in for each."""
        numbers: dict[Query, int] = {}
        asked = np.array([numbers.setdefault(checked(q), len(numbers)) for q in queries], np.intp)
        return cls(mdp, tuple(numbers), asked, np.zeros_like(asked))

    @classmethod
    def of_actions(cls, mdp: MDP, states: Iterable[Any], actions: Iterable[Any]) -> Self:
        """Record that each action was taken in the matching state."""
        if isinstance(states, Sequence | np.ndarray | pd.Series):
            limits.check_count("choices", len(states), limits.MAX_ROWS)
        where, given = mdp.pair_positions(states, actions)
        asked, distinct = pd.factorize(where)
        return cls(mdp, tuple(ActionQuery(mdp.states[s]) for s in distinct.tolist()), asked, given)

    def __len__(self) -> int:
        return len(self.asked)

    def __iter__(self) -> Iterator[tuple[Query, Any]]:
        return map(self.pair, range(len(self)))

    def pair(self, step: int) -> tuple[Query, Any]:
        """The query and answer at one step."""
        query = self.queries[self.asked[step]]
        return query, query.answers(self.mdp)[self.given[step]]

    def guessing(self) -> Floats:
        """The chance (n,) of each answer from a person who picks at random."""
        options = [len(query.answers_on_offer(self.mdp)) for query in self.queries]
        return 1 / np.array(options, float)[self.asked]

    def impossible(self, step: int) -> ValueError:
        """The error for the answer after which no hypothesis is left."""
        query, answer = self.pair(step)
        where = f" (step {step}, counting from 0)" if len(self) > 1 else ""
        return ValueError(
            f"the answer {answer!r} to {query}{where} is impossible: no hypothesis that is left "
            "allows it; a finite rationality or a lapse rate would allow for mistakes"
        )

    def take(self, steps: slice | Ints) -> Self:
        """Keep some of the steps."""
        asked, distinct = pd.factorize(self.asked[steps])
        return type(self)(
            self.mdp, tuple(self.queries[q] for q in distinct), asked, self.given[steps]
        )

    def __add__(self, later: Self) -> Self:
        if not len(self):
            return later
        queries = {query: position for position, query in enumerate(self.queries)}
        moved = np.array([queries.setdefault(q, len(queries)) for q in later.queries], np.intp)
        asked = np.concatenate([self.asked, moved[later.asked]])
        return type(self)(
            self.mdp, tuple(queries), asked, np.concatenate([self.given, later.given])
        )

    def __repr__(self) -> str:
        return f"Record({len(self)} answers to {len(self.queries)} questions)"
