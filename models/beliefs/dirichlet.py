"""Independent Dirichlet priors on rewards and on transitions (Cohn et al., 2010)."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from askwise.inference.arrays import Floats, Seed
from askwise.inference.bayes.weights import run_starts
from askwise.inference.planning.planner import Plans
from askwise.models.beliefs.base import BaseBelief, Outcome
from askwise.models.beliefs.doubts import Doubt, MeanWorld
from askwise.models.inputs import checks
from askwise.models.inputs.arranging import rows_of, vector
from askwise.models.inputs.labels import Labels
from askwise.models.queries.base import Query
from askwise.models.queries.distribution import RewardQuery, TransitionQuery
from askwise.models.worlds.mdp import MDP
from askwise.models.worlds.rewards import one_reward
from askwise.models.worlds.solution import Solution


class DirichletBelief(BaseBelief):
    """Doubt about single rewards and transitions, each independent of the rest.

    A policy is judged by its mean value over worlds drawn from the priors. Where no doubtful move
    can be taken twice, that is its value in the mean world, and the plan is exact.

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
        How many worlds to draw.

    Attributes
    ----------
    mdp, reward
        The mean world.
    """

    enumerable = False

    def __init__(
        self,
        mdp: MDP,
        reward: Any = None,
        reward_counts: Mapping[Any, Any] | None = None,
        transition_counts: Mapping[tuple[Any, Any], Any] | None = None,
        draws: int = 4000,
        random_seed: Seed = 0,
    ) -> None:
        self.draws = checks.whole_number("draws", draws, 2)
        seed = int(np.random.default_rng(random_seed).integers(2**63))
        asked: dict[Query, Any] = {RewardQuery(s): row for s, row in _rows(reward_counts)}
        asked |= {TransitionQuery(*pair): row for pair, row in _rows(transition_counts)}
        # Sorted, so that the order in which they were listed changes no draw.
        numbers = {query: number for number, query in enumerate(sorted(asked, key=repr))}
        self._open = {
            query: _doubt(mdp, query, row, draws, (seed, numbers[query]))
            for query, row in asked.items()
        }
        self._known: dict[Query, dict[Any, float]] = {}
        reward = one_reward(mdp, np.zeros(mdp.n_states) if reward is None else reward)
        means = {doubt: doubt.mean for doubt in self._open.values()}
        known = MeanWorld(mdp, np.broadcast_to(reward, mdp.allowed.shape), [], draws)
        self._world = known.resolved(means, list(means))
        self.mdp, self.reward = self._world.mdp, self._world.reward

    @property
    def sampled(self) -> bool:
        return True

    @property
    def queries(self) -> list[Query]:
        """One query for everything that is still uncertain."""
        return list(self._open)

    def default_queries(self) -> list[Query]:
        return self.queries

    def counts(self, query: Query) -> Mapping[Any, float]:
        """The Dirichlet counts that `query` asks about."""
        if not isinstance(query, RewardQuery | TransitionQuery):
            raise TypeError(f"this belief takes a RewardQuery or a TransitionQuery, not {query}")
        if query not in self._open:
            raise ValueError(f"{query} asks about something that is not uncertain in this belief")
        return self._open[query].counts

    def observe(self, query: Query, answer: Mapping[Any, float]) -> Self:
        """Learn the true distribution that `query` asked for."""
        outcomes = Labels("outcome", len(counts := self.counts(query)), counts)
        truth = checks.distributions("the answer", vector("the answer", answer, outcomes, 0.0))
        others = {other: doubt for other, doubt in self._open.items() if other != query}
        world = self._world.resolved({self._open[query]: truth}, list(others.values()))
        known = {**self._known, query: dict(zip(counts, truth.tolist(), strict=True))}
        return self._replace(
            mdp=world.mdp, reward=world.reward, _world=world, _open=others, _known=known
        )

    def settled(self) -> set[Hashable]:
        return set(self._known)

    def branching(self, query: Query) -> int:
        if query in self._known:
            return 1
        self.counts(query)
        return int(run_starts(self.draws)[1])

    def outcomes(self, query: Query) -> list[Outcome[Self]]:
        """A few answers that are spread evenly over the possible ones."""
        if query in self._known:
            return [Outcome(self._known[query], 1.0, self)]
        answers = [self._answer(query, world) for world in range(self.branching(query))]
        return [Outcome(one, 1 / len(answers), self.observe(query, one)) for one in answers]

    def gains(self, query: Query, state: Any = None) -> tuple[Floats, Floats]:
        chances = np.full(self.draws, 1 / self.draws)
        if query in self._known:
            return chances, np.zeros(self.draws)
        return chances, self._world.gains(self._open[query], self.mdp.distribution(state))

    def information_gain(self, queries: Sequence[Query]) -> Floats:
        """What each answer tells about the next reward or move that it governs, in nats."""
        return np.array([self._open[q].information if q in self._open else 0.0 for q in queries])

    @property
    def probabilities(self) -> pd.Series:
        """The probability of each drawn world."""
        index = pd.RangeIndex(self.draws, name="world")
        return pd.Series(1 / self.draws, index, name="probability")

    @property
    def best_plans(self) -> Plans:
        return self._world.best_plans

    @property
    def solution(self) -> Solution:
        return self._world.solution

    def losses(self, state: Any = None, plan: Solution | None = None) -> pd.Series:
        choices = (plan or self.solution).on(self.mdp)
        losses = self._world.losses(self.mdp.distribution(state), choices)
        return pd.Series(losses, self.probabilities.index, name="loss")

    def draw_truth(self, rng: np.random.Generator, name: Any = None) -> "_Truth":
        worlds = Labels("world", self.draws)
        return _Truth(
            self, int(rng.integers(self.draws)) if name is None else worlds.position(name)
        )

    def fingerprint(self) -> list[Any]:
        doubts = [(query, x.counts, x.seed) for query, x in self._open.items()]
        return [*self.mdp.fingerprint(), self.reward, doubts, self.draws]

    def __repr__(self) -> str:
        rewards = sum(isinstance(query, RewardQuery) for query in self._open)
        return (
            f"DirichletBelief({rewards} uncertain rewards, {len(self._open) - rewards} uncertain "
            f"transitions, value {self.value():.4g})"
        )

    def _answer(self, query: Query, world: int) -> dict[Any, float]:
        """The truth in one of the drawn worlds."""
        if query in self._known:
            return self._known[query]
        return dict(zip(self.counts(query), self._open[query].sample[world].tolist(), strict=True))


@dataclass(frozen=True)
class _Truth:
    belief: DirichletBelief
    name: int

    def answer(self, query: Query, rng: np.random.Generator) -> dict[Any, float]:
        return self.belief._answer(query, self.name)

    def loss(self, plan: Solution, state: Any) -> float:
        mdp, own = self.belief.mdp, slice(self.name, self.name + 1)
        return float(self.belief._world.losses(mdp.distribution(state), plan.on(mdp), own)[0])


def _rows(counts: Any) -> list[tuple[Any, Any]]:
    if counts is None:
        return []
    keys = counts.index if isinstance(counts, pd.DataFrame | pd.Series) else counts
    return list(zip(keys, rows_of(counts), strict=True))


def _doubt(mdp: MDP, query: Any, row: Any, draws: int, seed: tuple[int, int]) -> Doubt:
    if not isinstance(row, Mapping | pd.Series):
        raise TypeError(f"the counts for {query} must be a dict by outcome, not {row!r}")
    checks.weights(f"the counts for {query}", rows_of(row))
    listed = [(outcome, float(count)) for outcome, count in row.items() if count]
    if isinstance(query, RewardQuery):
        rows = mdp.live_positions([query.state]) * mdp.n_actions + np.arange(mdp.n_actions)
        counts = dict(sorted(listed))
        return Doubt(counts, rows, checks.finite_array("rewards", list(counts)), None, draws, seed)
    states, actions = mdp.pair_positions([query.state], [query.action])
    counts = dict(sorted(listed, key=lambda item: mdp.state_labels.position(item[0])))
    leaving = sum(count for state, count in counts.items() if state != query.state)
    if mdp.discount == 1 and query.state in counts and leaving <= 1:
        raise ValueError(
            f"at discount 1, {query} would loop for infinitely many steps on average; the counts "
            "of its other outcomes must add up to more than 1"
        )
    successors = mdp.state_labels.positions(counts)
    return Doubt(counts, states * mdp.n_actions + actions, None, successors, draws, seed)
