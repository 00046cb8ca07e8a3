"""What is known about the reward."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from askwise.inference.arrays import Floats, Ints, Seed, frozen
from askwise.inference.bayes.weights import information_gain, normalise
from askwise.inference.kernels.threads import thread_map
from askwise.models.beliefs.hypotheses import Hypotheses
from askwise.models.inputs import checks
from askwise.models.inputs.arranging import vector
from askwise.models.inputs.words import counted
from askwise.models.people.boltzmann import Boltzmann
from askwise.models.queries.base import Query, checked
from askwise.models.queries.record import Record
from askwise.models.worlds.mdp import MDP
from askwise.models.worlds.rewards import reward_set
from askwise.models.worlds.solution import Solution

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

    from askwise.models.beliefs.draws import DrawnBelief


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Belief:
    """Weighted reward hypotheses, and a model of the person who holds one of them.

    A belief never changes. Observing returns a new one, which shares the Q-values.

    Parameters
    ----------
    mdp
        The world.
    rewards
        ``(K, S)``, ``(K, S, A)``, a dict of named rewards, `Linear` or `Parametric`.
    user
        How the person answers. By default ``Boltzmann(1.0)``.
    prior
        Weights, by position or by hypothesis name. Uniform by default.

    Attributes
    ----------
    history
        The answers so far, as (query, answer) pairs.
    log_evidence
        The log-probability of those answers under the prior.
    """

    #: Whether the hypotheses are a Monte Carlo sample, so that results carry a sampling error.
    sampled: ClassVar[bool] = False

    hypotheses: Hypotheses
    log_prior: Floats
    log_weights: Floats
    log_evidence: float
    history: Record

    def __init__(
        self, mdp: MDP, rewards: Any, user: Boltzmann | None = None, prior: Any = None
    ) -> None:
        if not isinstance(mdp, MDP):
            raise TypeError(f"mdp must be an MDP, not {type(mdp).__name__}")
        rewards = reward_set(mdp, rewards)
        shares = np.ones(len(rewards)) if prior is None else vector("prior", prior, rewards.labels)
        shares = checks.weights("prior", shares)
        hypotheses = Hypotheses(mdp, rewards, Boltzmann() if user is None else user)
        with np.errstate(divide="ignore"):
            grid = np.log(hypotheses.grid.prior if hypotheses.grid else [1.0])
            self._begin(hypotheses, np.add.outer(grid, np.log(shares)).ravel())

    def _begin(self, hypotheses: Hypotheses, log_prior: Floats) -> None:
        vars(self).update(
            hypotheses=hypotheses,
            log_prior=frozen(log_prior),
            log_weights=log_prior,
            log_evidence=0.0,
            history=Record.of(hypotheses.mdp),
        )

    @staticmethod
    def from_draws(
        mdp: MDP,
        idata: Any,
        var_name: str = "reward",
        user: Boltzmann | None = None,
        *,
        model: "pm.Model | None" = None,
        random_seed: Seed = None,
    ) -> "DrawnBelief":
        """Treat each draw of a fit as a hypothesis.

        Parameters
        ----------
        idata
            What ``pm.sample`` or ``pm.sample_prior_predictive`` returned.
        var_name
            The variable that holds the reward, ``(S,)`` or ``(S, A)``.
        user
            By default the one in the model's `Choices`, or else ``Boltzmann(1.0)``. Its rationality
            and lapse may be named variables of the model, to take one per draw.
        model
            The model that gave the draws; by default the one in context. With it, the draws are
            renewed by MCMC once answers leave them worth under a fifth of their number. Without
            it, an answer that would leave under 10 effective draws is refused.
        """
        from askwise.models.beliefs.draws import from_draws

        return from_draws(mdp, idata, var_name, user, model, random_seed)

    @staticmethod
    def from_model(
        mdp: MDP,
        model: "pm.Model",
        var_name: str = "reward",
        user: Boltzmann | None = None,
        *,
        draws: int = 2000,
        random_seed: Seed = None,
    ) -> "DrawnBelief":
        """Sample a PyMC model, usually just a prior, and pass the result to `from_draws`."""
        from askwise.models.distributions.renewal import first_draws

        rng = np.random.default_rng(random_seed)
        idata = first_draws(model, var_name, checks.whole_number("draws", draws, 2), rng)
        return Belief.from_draws(mdp, idata, var_name, user, model=model, random_seed=rng)

    @property
    def mdp(self) -> MDP:
        return self.hypotheses.mdp

    @property
    def user(self) -> Boltzmann:
        return self.hypotheses.user

    # Learning

    def observe(self, query: Query, answer: Any) -> Self:
        """Learn from one answer."""
        return self.observe_record(Record.of(self.mdp, [(query, answer)]))

    def observe_all(self, answers: Iterable[tuple[Query, Any]]) -> Self:
        """Learn from (query, answer) pairs, such as another belief's `history`."""
        return self.observe_record(Record.of(self.mdp, answers))

    def observe_actions(self, states: Iterable[Any], actions: Iterable[Any]) -> Self:
        """Learn from recorded behaviour: each action was taken in the matching state."""
        return self.observe_record(Record.of_actions(self.mdp, states, actions))

    def observe_record(self, record: Record) -> Self:
        """Learn from answers that are already indexed. Every other way to observe ends here."""
        joint = self.log_weights + self.hypotheses.total(record)
        if joint.max() == -np.inf:
            raise record.impossible(self.hypotheses.first_impossible(record, self.log_weights))
        log_weights, log_evidence = normalise(joint)
        return self._replace(
            log_weights=frozen(log_weights),
            log_evidence=self.log_evidence + float(log_evidence),
            history=self.history + record,
        )

    def transfer(self, mdp: MDP, rewards: Any = None) -> Self:
        """Carry what has been learned to a world with other dynamics.

        The result has this belief's probabilities as its prior. Pass `rewards`, one for each
        hypothesis, if the states or actions differ or if the rewards depend on the dynamics.
        """
        old = self.hypotheses.rewards
        if rewards is None and (mdp.states, mdp.actions) != (self.mdp.states, self.mdp.actions):
            raise ValueError("the new MDP has other states or actions, so pass its rewards too")
        new = old if rewards is None else reward_set(mdp, rewards)
        if len(new) != len(old):
            raise ValueError(f"expected a reward for each of {len(old)} hypotheses, not {len(new)}")
        if set(new.labels) == set(old.labels) and new.labels.names != old.labels.names:
            new = new.take(new.labels.positions(old.labels))
        moved = self._replace()
        moved._begin(Hypotheses(mdp, replace(new, labels=old.labels), self.user), self.log_weights)
        return moved

    def settled_queries(self) -> set[Query]:
        """The questions whose answers are on record and still stand."""
        return set(self.history.queries)

    def compact(self) -> "Belief":
        """A plain belief without the hypotheses that are ruled out, if they are the majority.

        It answers questions about the future as this one does, and faster.
        """
        kept = np.flatnonzero(self._shares)
        if 2 * len(kept) > len(self._shares):
            return self
        cases = self.hypotheses.cases(kept)
        compact = object.__new__(Belief)
        compact._begin(self.hypotheses.take(kept), self.log_weights[cases])
        return compact

    # What is believed

    @functools.cached_property
    def weights(self) -> Floats:
        """The probability of each case in `hypotheses`."""
        return frozen(np.exp(self.log_weights))

    @property
    def probabilities(self) -> pd.Series:
        """The probability of each hypothesis."""
        index = self.hypotheses.rewards.labels.index
        return pd.Series(self._shares, index, name="probability", copy=True)

    @property
    def rationality_probabilities(self) -> pd.Series:
        """The probability of each rationality, which is informative with a `Grid`."""
        index = pd.Index(self.hypotheses.rationality, name="rationality")
        return pd.Series(self.weights, index, name="probability").groupby(level=0).sum()

    def predict(self, query: Query) -> pd.Series:
        """The probability of each answer to `query`."""
        likelihood = np.exp(self.hypotheses.log_likelihood([checked(query)])[0])
        index = pd.Index(query.answers(self.mdp), name="answer", tupleize_cols=False)
        return pd.Series(likelihood @ self.weights, index, name="probability")

    def information_gain(self, queries: Sequence[Query]) -> Floats:
        """What each query's answer is expected to tell about the hypothesis, in nats."""
        gains = np.empty(len(queries))

        def measure(run: tuple[Ints, list[Query]]) -> None:
            table = self.hypotheses.log_likelihood(run[1])
            gains[run[0]] = information_gain(table, np.exp(table) * self.weights)

        thread_map(measure, list(self.hypotheses.runs(queries)))
        return gains

    def branches(self, query: Query) -> list[tuple[Any, float, Self]]:
        """Each possible answer to `query`, its probability, and the weights it would lead to.

        This is for thinking ahead: the beliefs are reweighted, and their history is left alone.
        """
        joint = self.log_weights + self.hypotheses.log_likelihood([query])[0]
        return [
            (answer, float(np.exp(log_chance)), self._replace(log_weights=frozen(log_weights)))
            for answer, row in zip(query.answers(self.mdp), joint, strict=True)
            if row.max() > -700
            for log_weights, log_chance in [normalise(row)]
        ]

    def mean_reward(self) -> pd.Series | pd.DataFrame:
        """The posterior mean reward, by state or by state and action."""
        return self._by_state(self._mean_column)

    def reward_sd(self) -> pd.Series | pd.DataFrame:
        """The posterior standard deviation of the reward, shaped like `mean_reward`."""
        variance = np.zeros(len(self._mean_column))
        for first in range(0, len(self._shares), 64):
            some = slice(first, first + 64)
            deviations = self.hypotheses.rewards.columns(some) - self._mean_column
            variance += deviations**2 @ self._shares[some]
        return self._by_state(np.sqrt(variance))

    # What to do about it

    @functools.cached_property
    def solution(self) -> Solution:
        """The plan for the mean reward, which is the best plan in expectation."""
        return Solution(self.mdp, self.mdp.planner.solve(lambda _: self._mean_column, 1))

    def policy(self) -> pd.Series:
        """The Bayes-optimal action in each state."""
        return self.solution.policy

    def value(self, state: Any = None) -> float:
        """The expected value of `policy` from a state or distribution, by default the start."""
        return _from(self.mdp.distribution(state), self.solution.plans.values).item()

    def regret(self, state: Any = None) -> float:
        """The expected loss of `policy` against knowing the reward. No questions are worth more."""
        best = _from(self.mdp.distribution(state), self.hypotheses.plans.values)
        regret = float((best * self._shares).sum()) - self.value(state)
        return regret if regret > self.rounding else 0.0

    def losses(self, state: Any = None, plan: Solution | None = None) -> pd.Series:
        """What `policy` loses if each hypothesis is the true one. The mean of these is `regret`.

        Pass `plan` to judge another policy on the same MDP, such as another belief's `solution`.
        """
        start, plans = self.mdp.distribution(state), self.hypotheses.plans
        visits = self.mdp.planner.visits((plan or self.solution).choices[:, None], start)
        losses = _from(start, plans.values) - self.hypotheses.rewards.earned(visits)[0]
        losses[losses < 1e-10 * self.hypotheses.scales + 2 * plans.error] = 0
        return pd.Series(losses, self.hypotheses.rewards.labels.index, name="loss")

    def value_interval(self, prob: float = 0.9, state: Any = None) -> tuple[float, float]:
        """The central interval that holds the true value of `policy` with probability `prob`."""
        best = _from(self.mdp.distribution(state), self.hypotheses.plans.values)
        tail = (1 - checks.number("prob", prob, 0, 1)) / 2
        values = best - self.losses(state).to_numpy()
        return self._quantile(values, tail), self._quantile(values, 1 - tail)

    def action_probabilities(self) -> pd.DataFrame:
        """The probability that each action is the best one in each state, with ties shared."""
        plans, table = self.hypotheses.plans, np.zeros(self.mdp.allowed.shape)
        for state in np.flatnonzero(~self.mdp.is_terminal):
            best = plans.q[state] >= plans.q[state].max(axis=0) - 2 * plans.error
            table[state] = best / best.sum(axis=0) @ self._shares
        return pd.DataFrame(table, self.mdp.state_labels.index, self.mdp.action_labels.index)

    def loss_quantile(self, level: float = 0.95, state: Any = None) -> float:
        """The loss that `policy` stays within with probability `level`."""
        return self._quantile(self.losses(state).to_numpy(), checks.number("level", level, 0, 1))

    @property
    def value_scale(self) -> float:
        """The largest optimal value in magnitude: the hypotheses' mean, or `policy`'s if more."""
        typical = (self.hypotheses.scales * self._shares).sum()
        return float(max(typical, abs(self.solution.plans.values).max()))

    @property
    def rounding(self) -> float:
        """A bound on the error of `value` and `regret`."""
        return float((self.hypotheses.plans.error * self._shares).sum()) + self.solution.error

    # Other libraries

    def loo(self, groups: Iterable[Any] | None = None) -> Any:
        """Exact leave-one-out predictive accuracy, in a form that ``az.compare`` accepts.

        With `groups`, one label per answer, a whole subject or episode is left out at a time.
        """
        from askwise.assessment.scoring.exact import loo

        return loo(self, groups)

    def to_datatree(self, draws: int = 1000, random_seed: Seed = None) -> "xr.DataTree":
        """Four chains of independent posterior draws, with the exact probabilities, for ArviZ."""
        from askwise.assessment.scoring.exact import to_datatree

        return to_datatree(self, draws, random_seed)

    def to_pymc(self) -> "pm.Model":
        """The same model in PyMC: a categorical ``"hypothesis"`` and the observed ``"answer"``."""
        from askwise.models.distributions.finite import finite_model

        return finite_model(self)

    def __repr__(self) -> str:
        leaders = self.probabilities.nlargest(3)
        likeliest = ", ".join(f"{name!r} {chance:.3g}" for name, chance in leaders.items())
        return (
            f"{type(self).__name__}({counted(len(self._shares), 'hypothesis', 'hypotheses')}, "
            f"{counted(len(self.history), 'answer')}, regret {self.regret():.4g}; "
            f"likeliest: {likeliest})"
        )

    @functools.cached_property
    def _shares(self) -> Floats:
        return self.hypotheses.by_reward(self.weights)

    @functools.cached_property
    def _mean_column(self) -> Floats:
        rewards = self.hypotheses.rewards
        return rewards.build(rewards.coefficients(self._shares[None]))

    def _quantile(self, values: Floats, level: float) -> float:
        return float(np.quantile(values, level, weights=self._shares, method="inverted_cdf"))

    def _by_state(self, column: Floats) -> pd.Series | pd.DataFrame:
        table, states = column.reshape(self.mdp.n_states, -1), self.mdp.state_labels.index
        if table.shape[1] == 1:
            return pd.Series(table[:, 0], states, name="reward", copy=True)
        return pd.DataFrame(table, states, self.mdp.action_labels.index, copy=True)

    def _replace(self, **changes: Any) -> Self:
        """Copy the fields, and none of what was cached from them."""
        changed = object.__new__(type(self))
        vars(changed).update({f.name: getattr(self, f.name) for f in fields(self)}, **changes)
        return changed


def _from(start: Floats, values: Floats) -> Floats:
    """Average `values` (S, K) over a distribution, touching only the states that it uses."""
    states = np.flatnonzero(start)
    return np.einsum(
        "s,sk->k", start[states], values if len(states) == len(start) else values[states]
    )
