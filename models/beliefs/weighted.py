"""What weighted rewards imply, with labels: the part of a `Belief` that needs no history."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from askwise.inference.arrays import Floats
from askwise.inference.bayes.weights import effective_size, entropy_terms, normalise
from askwise.inference.planning.planner import Plans
from askwise.models.beliefs.base import BaseBelief, Outcome
from askwise.models.beliefs.hypotheses import Hypotheses
from askwise.models.beliefs.mixture import Holder, Mixture
from askwise.models.inputs import checks
from askwise.models.people.boltzmann import Boltzmann
from askwise.models.queries.action import ActionQuery
from askwise.models.queries.base import Query, checked
from askwise.models.worlds.solution import Solution


class WeightedBelief(BaseBelief):
    """A belief that is a `Mixture`."""

    mixture: Mixture

    @property
    def hypotheses(self) -> Hypotheses:
        return self.mixture.hypotheses

    @property
    def user(self) -> Boltzmann:
        return self.hypotheses.user

    # What is believed

    @property
    def weights(self) -> Floats:
        """The probability of each case in `hypotheses`."""
        return self.mixture.weights

    @property
    def probabilities(self) -> pd.Series:
        """The probability of each hypothesis."""
        index = self.hypotheses.rewards.labels.index
        return pd.Series(self.mixture.shares, index, name="probability", copy=True)

    @property
    def rationality_probabilities(self) -> pd.Series:
        """The probability of each rationality, which is informative with a `Grid`."""
        index = pd.Index(self.hypotheses.rationality, name="rationality")
        return pd.Series(self.weights, index, name="probability").groupby(level=0).sum()

    @property
    def effective_size(self) -> float:
        """How many equally likely hypotheses the weighted ones are worth."""
        return effective_size(self.mixture.shares)

    @property
    def entropy(self) -> float:
        return float(entropy_terms(self.weights).sum())

    def mean_reward(self) -> pd.Series | pd.DataFrame:
        """The posterior mean reward, by state or by state and action."""
        return self._by_state(self.mixture.mean)

    def reward_sd(self) -> pd.Series | pd.DataFrame:
        """The posterior standard deviation of the reward, shaped like `mean_reward`."""
        return self._by_state(self.mixture.sd)

    # What to do about it

    @property
    def solution(self) -> Solution:
        return self.mixture.solution.raised(self._mean(self.hypotheses.levels))

    @property
    def best_plans(self) -> Plans:
        return self.hypotheses.plans

    def regret(self, state: Any = None) -> float:
        mixture, start = self.mixture, self.mdp.distribution(state)
        regret = self._mean(mixture.best_values(start)) - mixture.value(start)
        return regret if regret > self.rounding else 0.0

    def losses(self, state: Any = None, plan: Solution | None = None) -> pd.Series:
        """What `policy` loses if each hypothesis is the true one. The mean of these is `regret`.

        Pass `plan` to judge another policy on the same MDP, such as another belief's `solution`.
        """
        choices = (plan or self.solution).on(self.mdp)
        losses = self.mixture.losses(self.mdp.distribution(state), choices)
        return pd.Series(losses, self.hypotheses.rewards.labels.index, name="loss")

    def value_interval(self, prob: float = 0.9, state: Any = None) -> tuple[float, float]:
        """The central interval that holds the true value of `policy` with probability `prob`."""
        start = self.mdp.distribution(state)
        best = self.mixture.best_values(start) + self.hypotheses.levels
        tail = (1 - checks.number("prob", prob, 0, 1)) / 2
        values = best - self.losses(state).to_numpy()
        return self._quantile(values, tail), self._quantile(values, 1 - tail)

    def action_probabilities(self) -> pd.DataFrame:
        """The probability that each action is the best one in each state, with ties shared."""
        plans, table = self.hypotheses.plans, np.zeros(self.mdp.allowed.shape)
        for state in np.flatnonzero(~self.mdp.is_terminal):
            best = plans.q[state] >= plans.q[state].max(axis=0) - 2 * plans.error
            table[state] = best / best.sum(axis=0) @ self.mixture.shares
        return pd.DataFrame(table, self.mdp.state_labels.index, self.mdp.action_labels.index)

    @property
    def value_scale(self) -> float:
        """The largest optimal value in magnitude: the hypotheses' mean, or `policy`'s if more."""
        typical = self._mean(self.hypotheses.scales + abs(self.hypotheses.levels))
        return max(typical, super().value_scale)

    @property
    def rounding(self) -> float:
        return (
            self._mean(self.hypotheses.plans.error)
            + self.hypotheses.factoring_error
            + super().rounding
        )

    # What to ask

    def default_queries(self) -> list[Query]:
        return list(ActionQuery.everywhere(self.mdp))

    def predict(self, query: Query) -> pd.Series:
        """The probability of each answer to `query`."""
        likelihood = np.exp(self.hypotheses.log_likelihood([checked(query)])[0])
        index = pd.Index(query.answers(self.mdp), name="answer", tupleize_cols=False)
        return pd.Series(likelihood @ self.weights, index, name="probability")

    def allows(self, query: Query, answer: Any) -> bool:
        position = checked(query).answer_position(self.mdp, answer)
        likelihood = self.hypotheses.log_likelihood([query])[0, position]
        return bool((self.mixture.log_weights + likelihood).max() > -np.inf)

    def outcomes(self, query: Query) -> list[Outcome[Self]]:
        joint = self.mixture.log_weights + self.hypotheses.log_likelihood([query])[0]
        outcomes = []
        for answer, row in zip(query.answers(self.mdp), joint, strict=True):
            if row.max() > -700:  # Anything less likely has no float for its chance.
                log_weights, log_chance = normalise(row)
                after = self._replace(mixture=replace(self.mixture, log_weights=log_weights))
                outcomes.append(Outcome(answer, float(np.exp(log_chance)), after.wait()))
        return outcomes

    def information_gain(self, queries: Sequence[Query]) -> Floats:
        return self.compact().mixture.information_gain(queries)

    def draw_truth(self, rng: np.random.Generator, name: Any = None) -> Holder:
        hypotheses, weights = self.hypotheses, self.weights
        if name is not None:
            labels = hypotheses.rewards.labels
            weights = np.exp(hypotheses.log_prior(np.eye(1, len(labels), labels.position(name))[0]))
        return Holder(self.mixture, int(rng.choice(len(weights), p=weights)))

    def _mean(self, by_hypothesis: Floats) -> float:
        return float((by_hypothesis * self.mixture.shares).sum())

    def _by_state(self, column: Floats) -> pd.Series | pd.DataFrame:
        table, states = column.reshape(self.mdp.n_states, -1), self.mdp.state_labels.index
        if table.shape[1] == 1:
            return pd.Series(table[:, 0], states, name="reward", copy=True)
        return pd.DataFrame(table, states, self.mdp.action_labels.index, copy=True)
