"""Independent Dirichlet priors on rewards and on transitions (Cohn et al., 2010)."""

import functools
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from askwise.inference.arrays import Seed
from askwise.models.inputs import checks
from askwise.models.inputs.arranging import vector
from askwise.models.inputs.labels import Labels
from askwise.models.worlds.mdp import MDP
from askwise.models.worlds.rewards import one_reward
from askwise.models.worlds.solution import Solution, solve


@dataclass(frozen=True)
class RewardQuery:
    """Ask for the true distribution of the reward in `state`, as {reward: probability}."""

    state: Hashable
    cost: float = field(default=0.0, kw_only=True, compare=False, repr=False)


@dataclass(frozen=True)
class TransitionQuery:
    """Ask for the true distribution of the next state, as {state: probability}."""

    state: Hashable
    action: Hashable
    cost: float = field(default=0.0, kw_only=True, compare=False, repr=False)


@dataclass(frozen=True, eq=False, repr=False)
class DirichletBelief:
    """Doubt about single rewards and transitions, each independent of the rest.

    The agent plans in the mean MDP. That is exact for rewards and for acyclic dynamics, and an
    approximation when an uncertain step can be taken twice.

    Parameters
    ----------
    mdp
        The known dynamics.
    reward : (S,) or (S, A)
        The known reward. Zero by default.
    reward_counts
        ``{state: {reward: count}}``. Each replaces the known reward of its state.
    transition_counts
        ``{(state, action): {next_state: count}}``. Each replaces a row of the dynamics.
    draws
        Simulated answers per query.
    """

    mdp: MDP
    reward: Any = None
    reward_counts: Mapping[Any, Mapping[float, float]] = field(default_factory=dict)
    transition_counts: Mapping[tuple[Any, Any], Mapping[Any, float]] = field(default_factory=dict)
    draws: int = 4000
    random_seed: Seed = 0

    def __post_init__(self) -> None:
        mdp, fields = self.mdp, vars(self)
        checks.whole_number("draws", self.draws, 2)
        if not isinstance(self.random_seed, int):
            fields["random_seed"] = int(np.random.default_rng(self.random_seed).integers(2**63))
        for name in "reward_counts", "transition_counts":
            fields[name] = {
                key: _counts(f"{name}[{key!r}]", row) for key, row in fields[name].items()
            }
        known = one_reward(mdp, np.zeros(mdp.n_states) if self.reward is None else self.reward)
        fields["reward"] = reward = np.array(np.broadcast_to(known, mdp.allowed.shape))
        for state, counts in self.reward_counts.items():
            reward[mdp.live_positions([state])] = _mean(counts)
        if self.transition_counts:
            fields["mdp"] = _with_rows(mdp, self.transition_counts)

    @property
    def queries(self) -> list[RewardQuery | TransitionQuery]:
        """One query for everything that is still uncertain."""
        return [
            *map(RewardQuery, self.reward_counts),
            *(TransitionQuery(*key) for key in self.transition_counts),
        ]

    def counts(self, query: RewardQuery | TransitionQuery) -> Mapping[Any, float]:
        """The Dirichlet counts that `query` asks about."""
        name, key = _locate(query)
        if key not in getattr(self, name):
            raise ValueError(f"{query} asks about something that is not uncertain in this belief")
        return getattr(self, name)[key]

    def observe(
        self, query: RewardQuery | TransitionQuery, answer: Mapping[Any, float]
    ) -> "DirichletBelief":
        """Learn the true distribution that `query` asked for."""
        counts, (name, key) = self.counts(query), _locate(query)
        chances = vector("the answer", answer, Labels("outcome", len(counts), counts), 0.0)
        truth = dict(zip(counts, checks.distributions("the answer", chances), strict=True))
        # Let the answer set the mean, as counts do, and then hold it as known.
        changes: dict[str, Any] = {name: {**getattr(self, name), key: truth}}
        informed = replace(self, **changes)
        del getattr(informed, name)[key]
        return informed

    @functools.cached_property
    def solution(self) -> Solution:
        """The plan for the mean MDP."""
        return solve(self.mdp, self.reward)

    def policy(self) -> pd.Series:
        """The best action in each state of the mean MDP."""
        return self.solution.policy

    def value(self, state: Any = None) -> float:
        """The value of `policy` in the mean MDP, from a state or distribution."""
        return float(self.mdp.distribution(state) @ self.solution.values)

    def __repr__(self) -> str:
        return (
            f"DirichletBelief({len(self.reward_counts)} uncertain rewards, "
            f"{len(self.transition_counts)} uncertain transitions, value {self.value():.4g})"
        )


def _locate(query: RewardQuery | TransitionQuery) -> tuple[str, Any]:
    if isinstance(query, RewardQuery):
        return "reward_counts", query.state
    if isinstance(query, TransitionQuery):
        return "transition_counts", (query.state, query.action)
    raise TypeError(f"a DirichletBelief takes a RewardQuery or a TransitionQuery, not {query!r}")


def _counts(name: str, row: Mapping[Any, float]) -> dict[Any, float]:
    if not isinstance(row, Mapping):
        raise TypeError(f"{name} must be a dict of counts by outcome, not {row!r}")
    checks.weights(name, list(row.values()))
    return {outcome: float(count) for outcome, count in row.items() if count}


def _mean(counts: Mapping[float, float]) -> float:
    return np.average(checks.finite_array("rewards", list(counts)), weights=list(counts.values()))


def _with_rows(mdp: MDP, rows: Mapping[tuple[Any, Any], Mapping[Any, float]]) -> MDP:
    transitions = sparse.lil_array(mdp.transitions)
    states, actions = mdp.pair_positions(*zip(*rows, strict=True))
    for row, counts in zip(states * mdp.n_actions + actions, rows.values(), strict=True):
        transitions[row] = 0
        transitions[row, mdp.state_labels.positions(counts)] = checks.weights(
            "counts", list(counts.values())
        )
    return mdp.replace(transitions=transitions)
