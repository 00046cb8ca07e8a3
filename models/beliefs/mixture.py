"""Weighted rewards in one world, on plain arrays: the arithmetic behind a `Belief`."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from askwise.inference.arrays import Floats, Ints, frozen
from askwise.inference.bayes.weights import information_gain
from askwise.inference.kernels.product import product
from askwise.inference.kernels.threads import thread_map
from askwise.models.beliefs.hypotheses import Hypotheses
from askwise.models.queries.base import Query, checked
from askwise.models.worlds.solution import Solution


@dataclass(frozen=True, eq=False)
class Drift:
    """How the reward changes in one step.

    Attributes
    ----------
    transition : (K, K)
    rate, fresh
        If the chain only draws from `fresh` (K,) at some rate, a step costs K and not K².
    """

    transition: Floats
    rate: float = 0.0
    fresh: Floats | None = None

    def forwards(self, shares: Floats) -> Floats:
        """Move weights (n, K) on a step."""
        if self.fresh is None:
            return product(shares, self.transition)
        return (1 - self.rate) * shares + self.rate * shares.sum(axis=1)[:, None] * self.fresh

    def expected(self, values: Floats) -> Floats:
        """What each reward can expect of `values` (n, K) a step later."""
        if self.fresh is None:
            return product(values, self.transition.T)
        return (1 - self.rate) * values + self.rate * product(values, self.fresh[:, None])


@dataclass(frozen=True, eq=False)
class Mixture:
    """Hypotheses, the log-probability (J,) of each of their cases, and any drift among them."""

    hypotheses: Hypotheses
    log_weights: Floats
    drift: Drift | None = None

    @functools.cached_property
    def weights(self) -> Floats:
        """The probability (J,) of each case."""
        return frozen(np.exp(self.log_weights))

    @functools.cached_property
    def shares(self) -> Floats:
        """The probability (K,) of each reward."""
        return self.hypotheses.by_reward(self.weights)

    @functools.cached_property
    def mean(self) -> Floats:
        """The mean reward, as one column."""
        return self.hypotheses.rewards.mean(self.shares)

    @property
    def sd(self) -> Floats:
        """The standard deviation of each entry of the reward."""
        variance = np.zeros(len(self.mean))
        for first in range(0, len(self.shares), 64):
            some = slice(first, first + 64)
            variance += (self.hypotheses.rewards.columns(some) - self.mean) ** 2 @ self.shares[some]
        return np.sqrt(variance)

    @functools.cached_property
    def solution(self) -> Solution:
        """The plan for the mean reward, which is the best plan in expectation.

        Here and below, values leave out the hypotheses' `levels`.
        """
        mdp, planned = self.hypotheses.mdp, self.hypotheses.planned
        mean = planned.mean(self.shares)
        return Solution(mdp, mdp.planner.solve(lambda _: mean, 1))

    def value(self, start: Floats) -> float:
        return float(np.einsum("s,s->", start, self.solution.plans.values[:, 0]))

    def best_values(self, start: Floats) -> Floats:
        """Each reward's optimal value (K,), touching only the states that `start` uses."""
        states, values = np.flatnonzero(start), self.hypotheses.plans.values
        used = values if len(states) == len(start) else values[states]
        return np.einsum("s,sk->k", start[states], used)

    def losses(self, start: Floats, choices: Ints) -> Floats:
        """What a policy (S,) loses under each reward."""
        hypotheses = self.hypotheses
        visits = hypotheses.mdp.planner.visits(choices[:, None], start)
        losses = self.best_values(start) - hypotheses.planned.earned(visits)[0]
        error = 2 * hypotheses.plans.error + hypotheses.factoring_error
        losses[losses < 1e-10 * hypotheses.scales + error] = 0
        return losses

    def expected_by_case(self, values: Floats) -> Floats:
        """What each case (n, J) can expect, a step later, of `values` (n, K) by reward."""
        later = self.drift.expected(values) if self.drift else values
        return np.tile(later, self.hypotheses.shape[0])

    def information_gain(self, queries: Sequence[Query]) -> Floats:
        """The mutual information between each query's answer and the case."""
        gains = np.empty(len(queries))

        def measure(run: tuple[Ints, list[Query]]) -> None:
            table = self.hypotheses.log_likelihood(run[1])
            gains[run[0]] = information_gain(table, np.exp(table) * self.weights)

        thread_map(measure, list(self.hypotheses.runs(queries)))
        return gains


@dataclass
class Holder:
    """A person who holds one case of a mixture, and drifts as it does: a `Truth`."""

    mixture: Mixture
    case: int

    @property
    def name(self) -> Any:
        return self.mixture.hypotheses.rewards.labels[self._reward]

    def answer(self, query: Query, rng: np.random.Generator) -> Any:
        hypotheses, drift = self.mixture.hypotheses, self.mixture.drift
        chances = np.exp(hypotheses.log_likelihood([checked(query)])[0, :, self.case])
        answer = query.answers(hypotheses.mdp)[rng.choice(len(chances), p=chances)]
        if drift is not None:
            onward = drift.transition[self._reward]
            self.case += int(rng.choice(len(onward), p=onward)) - self._reward
        return answer

    def loss(self, plan: Solution, state: Any) -> float:
        mdp = self.mixture.hypotheses.mdp
        return float(self.mixture.losses(mdp.distribution(state), plan.on(mdp))[self._reward])

    @property
    def _reward(self) -> int:
        return self.case % len(self.mixture.hypotheses.rewards)
