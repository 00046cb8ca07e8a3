"""The contract that every kind of belief keeps. Choosing questions needs nothing else."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd

from askwise.inference.arrays import Floats
from askwise.inference.planning.planner import Plans
from askwise.models.beliefs.mixture import Mixture
from askwise.models.inputs import checks
from askwise.models.inputs.immutable import Immutable
from askwise.models.people.boltzmann import Boltzmann
from askwise.models.queries.base import Query
from askwise.models.worlds.mdp import MDP
from askwise.models.worlds.solution import Solution

#: The shares of their answers that people who fit no hypothesis might seem to give at random.
CARELESSNESS = (0.1, 0.4, 0.9)


class Outcome[B](NamedTuple):
    """An answer, its probability, and the belief that it leads to."""

    answer: Any
    chance: float
    belief: B


class Truth(Protocol):
    """One of the things that a belief holds possible, taken to be so."""

    @property
    def name(self) -> Any: ...

    def answer(self, query: Query, rng: np.random.Generator) -> Any:
        """Draw an answer, and let the step pass."""

    def loss(self, plan: Solution, state: Any) -> float:
        """What following `plan` loses against knowing the truth."""


class BaseBelief(Immutable, ABC):
    """Weighted possibilities, and what answers do to them. A belief never changes.

    Attributes
    ----------
    mixture
        The belief as weighted rewards in one world, if it is that. It opens the fast path.
    """

    #: Whether `outcomes` lists every answer, and not a sample of them.
    enumerable: ClassVar[bool] = True

    mdp: MDP
    mixture: Mixture | None = None

    @abstractmethod
    def default_queries(self) -> list[Query]:
        """The questions on offer when none are named."""

    @abstractmethod
    def observe(self, query: Query, answer: Any) -> Self:
        """Learn from one answer."""

    @abstractmethod
    def outcomes(self, query: Query) -> Sequence[Outcome[Self]]:
        """Where the answers to `query` lead: as `observe` does, though no history need be kept."""

    @abstractmethod
    def information_gain(self, queries: Sequence[Query]) -> Floats:
        """What each query's answer is expected to tell, in nats."""

    @property
    @abstractmethod
    def probabilities(self) -> pd.Series:
        """The probability of each possibility."""

    @property
    @abstractmethod
    def best_plans(self) -> Plans:
        """The optimal plan under each possibility."""

    @property
    @abstractmethod
    def solution(self) -> Solution:
        """The plan that is best in expectation, with its expected values."""

    @abstractmethod
    def losses(self, state: Any = None, plan: Solution | None = None) -> pd.Series:
        """What `plan`, by default `solution`, loses under each possibility."""

    @abstractmethod
    def draw_truth(self, rng: np.random.Generator, name: Any = None) -> Truth:
        """One possibility: that with the `name`, or else a random one."""

    @abstractmethod
    def fingerprint(self) -> Iterable[Any]:
        """Arrays, and values with a steady ``repr``, that fix how an experiment comes out."""

    # What follows has defaults that suit most kinds.

    @property
    def sampled(self) -> bool:
        """Whether the possibilities are a Monte Carlo sample, so that results carry its error."""
        return False

    def observe_all(self, answers: Iterable[tuple[Query, Any]]) -> Self:
        """Learn from (query, answer) pairs, such as a belief's `history`."""
        return functools.reduce(lambda belief, pair: belief.observe(*pair), answers, self)

    def branching(self, query: Query) -> int:
        """The most outcomes that `query` has. One that this belief cannot take is an error."""
        return len(query.answers(self.mdp))

    def allows(self, query: Query, answer: Any) -> bool:
        """Whether anything that is still possible could give this answer."""
        return not self.enumerable or any(answer == one.answer for one in self.outcomes(query))

    def settled(self) -> set[Hashable]:
        """The `Query.identity` of each question whose answer is on record and still stands."""
        return set()

    def wait(self, steps: int = 1) -> Self:
        """Let the time of so many answers pass without any."""
        return self

    def compact(self) -> Self:
        """A belief that says the same about the future, and may be quicker to work with."""
        return self

    def answering_as(self, user: Boltzmann) -> Self:
        """The same possibilities, held by people who answer in another way."""
        raise TypeError(f"a {type(self).__name__} has no model of the person to replace")

    def predecessor(self) -> "BaseBelief | None":
        """What the first release made of the same problem, if its checkpoints hold other draws."""
        return None

    def gains(self, query: Query, state: Any = None) -> tuple[Floats, Floats]:
        """The chance of each answer, and the value that it adds to letting the step pass."""
        outcomes = self.outcomes(query)
        values = np.array([outcome.belief.value(state) for outcome in outcomes])
        return np.array([outcome.chance for outcome in outcomes]), values - self.wait().value(state)

    def misfit(self) -> float:
        """The log Bayes factor for the answers being partly random, against following the model."""
        return 0.0

    @property
    def collapsed(self) -> bool:
        """Whether the possibilities stand for a continuum, and only a few of them are left."""
        return False

    def widened(self) -> Self:
        """A less certain belief, against which this one can be put to the test."""
        return self

    @property
    def entropy(self) -> float:
        """All that there is to learn, in nats."""
        return float(self.information_gain(self.default_queries()).sum())

    def policy(self) -> pd.Series:
        """The Bayes-optimal action in each state."""
        return self.solution.policy

    def value(self, state: Any = None) -> float:
        """The expected value of `policy` from a state or distribution, by default the start."""
        values = self.solution.plans.values[:, 0]
        return float(np.einsum("s,s->", self.mdp.distribution(state), values))

    def regret(self, state: Any = None) -> float:
        """The expected loss of `policy` against knowing the truth. No questions are worth more."""
        return float(self.losses(state).to_numpy() @ self.probabilities.to_numpy())

    def loss_quantile(self, level: float = 0.95, state: Any = None) -> float:
        """The loss that `policy` stays within with probability `level`."""
        return self._quantile(self.losses(state).to_numpy(), checks.number("level", level, 0, 1))

    @property
    def value_scale(self) -> float:
        """The size of the largest value."""
        return float(abs(self.solution.plans.values).max())

    @property
    def rounding(self) -> float:
        """A bound on the numerical error of `value` and `regret`."""
        return self.solution.error

    def _quantile(self, values: Floats, level: float) -> float:
        weights = self.probabilities.to_numpy()
        return float(np.quantile(values, level, weights=weights, method="inverted_cdf"))
