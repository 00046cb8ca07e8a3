"""Dirichlet doubts about single rewards and transitions, and the worlds drawn from them."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import betaincinv, digamma

from askwise.inference.arrays import Floats, Ints, frozen
from askwise.inference.bayes.weights import entropy_terms, stratified
from askwise.inference.planning.planner import Plans
from askwise.inference.planning.variants import solve_variants
from askwise.models.inputs import limits
from askwise.models.worlds.mdp import MDP
from askwise.models.worlds.solution import Solution, first_best, solve

_CELLS = 2_000_000  # Q-values to hold at a time.
_MOST_POLICIES = 12
_JUDGES = 256  # The worlds on which policies are compared.


@dataclass(frozen=True, eq=False)
class Doubt:
    """A Dirichlet prior over k outcomes: what acting in a state pays, or where an action leads.

    Attributes
    ----------
    rows
        The state-action rows that it governs.
    payments, successors : (k,)
        The outcomes as rewards or as positions. The other is None.
    """

    counts: dict[Any, float]
    rows: Ints
    payments: Floats | None
    successors: Ints | None
    draws: int
    seed: tuple[int, int]

    @functools.cached_property
    def alpha(self) -> Floats:
        return np.array(list(self.counts.values()))

    @property
    def mean(self) -> Floats:
        return self.alpha / self.alpha.sum()

    @functools.cached_property
    def sample(self) -> Floats:
        """Possible true distributions, (draws, k)."""
        rng = np.random.default_rng(self.seed)
        if self.successors is None:
            return rng.dirichlet(self.alpha, self.draws)
        # The value of a loop has a heavy tail, which independent draws would cover badly.
        left, columns = np.ones(self.draws), []
        for own, later in zip(self.alpha, self.alpha[::-1].cumsum()[-2::-1], strict=False):
            columns.append(left * betaincinv(own, later, stratified(self.draws, rng)))
            left = left - columns[-1]
        # No move is quite ruled out, so that every episode that could end still can.
        return np.column_stack([*columns, left]) * (1 - 1e-12) + 1e-12 * self.mean

    @property
    def information(self) -> float:
        """What the true distribution tells about the next outcome, in nats."""
        noise = self.mean @ (digamma(self.alpha.sum() + 1) - digamma(self.alpha + 1))
        return float(entropy_terms(self.mean).sum() - noise)


@dataclass(frozen=True, eq=False)
class Worlds:
    """The mean world, `count` times over, with the doubts in `truths` (count, k) each resolved."""

    mdp: MDP
    reward: Floats
    truths: Mapping[Doubt, Floats]
    count: int

    def take(self, some: slice) -> "Worlds":
        truths = {doubt: truth[some] for doubt, truth in self.truths.items()}
        return Worlds(self.mdp, self.reward, truths, len(range(self.count)[some]))

    def pieces(self) -> Iterator["Worlds"]:
        """A few worlds at a time, so that their Q-values stay small."""
        size = max(_CELLS // self.mdp.allowed.size, 16)
        return (self.take(slice(first, first + size)) for first in range(0, self.count, size))

    def plans(self, policy: Ints | None = None, reward: Floats | None = None) -> Plans:
        """The optimal plans, or those of `policy`. A `reward` (S, A) replaces the true ones."""
        mdp, entries, chances = self.mdp, [np.empty(0, np.intp)], [np.empty((0, self.count))]
        limits.check_size(
            "the worlds", states=mdp.n_states, actions=mdp.n_actions, draws=self.count
        )
        planner = mdp.planner if policy is None else mdp.planner.following(policy)
        for doubt, truth in self.truths.items():
            if doubt.successors is not None:
                live = ~mdp.is_terminal[doubt.successors]
                entries.append(planner.dynamics.entries(doubt.rows[0], doubt.successors[live]))
                chances.append(mdp.discount * truth.T[live])

        def rewards(some: slice) -> Floats:
            known = (self.reward if reward is None else reward).reshape(-1, 1)
            table = known.repeat(len(range(self.count)[some]), axis=1)
            for doubt, truth in self.truths.items():
                if doubt.payments is not None and reward is None:
                    table[doubt.rows] = truth[some] @ doubt.payments
            return table

        return solve_variants(planner, rewards, np.concatenate(entries), np.vstack(chances))

    def values(self, start: Floats, policy: Ints | None = None) -> Floats:
        """The value (count,) from `start` of the optimal policies, or of `policy`."""
        return np.concatenate([start @ piece.plans(policy).values for piece in self.pieces()])

    def cover(self, start: Floats, first: Ints) -> list[Ints]:
        """A few policies, beginning with `first`, of which one does well in each of the worlds."""
        best, policies = self.plans(), [first]
        shortfall = np.full(self.count, np.inf)
        while len(policies) < _MOST_POLICIES:
            missed = start @ (best.values - self.plans(policies[-1]).values)
            shortfall = np.minimum(shortfall, missed - 4 * best.error)
            if shortfall.max() <= 0:
                break
            worst = shortfall.argmax()
            policies.append(first_best(best.q[..., worst], best.error[worst]))
        return policies

    def informed_values(self, doubt: Doubt, start: Floats, policy: Ints) -> Floats:
        """The mean value of `policy` over these worlds, for each row of ``doubt.sample``.

        One row of the dynamics changes, so the values follow from the visits to it.
        """
        visited = np.zeros(self.reward.shape)
        visited.flat[doubt.rows] = 1
        values, visits = self.plans(policy).values, self.plans(policy, visited).values
        shift, reach = doubt.sample - doubt.mean, start @ visits
        if doubt.payments is not None:
            return (start @ values).mean() + shift @ doubt.payments * reach.mean()
        ahead, again = (self.mdp.discount * shift @ x[doubt.successors] for x in (values, visits))
        return (start @ values + reach * ahead / (1 - again)).mean(axis=1)


@dataclass(frozen=True, eq=False)
class MeanWorld:
    """An MDP and a reward (S, A) in which each open doubt stands at its mean."""

    mdp: MDP
    reward: Floats
    doubts: list[Doubt]
    draws: int

    def resolved(self, truths: Mapping[Doubt, Floats], doubts: list[Doubt]) -> "MeanWorld":
        """Write some distributions into the world, and leave `doubts` open."""
        mdp, reward, rows = self.mdp, self.reward.copy(), None
        for doubt, truth in truths.items():
            if doubt.payments is not None:
                reward.flat[doubt.rows] = truth @ doubt.payments
            else:
                rows = sparse.lil_array(mdp.transitions) if rows is None else rows
                rows[doubt.rows[0]] = 0
                rows[doubt.rows[0], doubt.successors] = truth
        mdp = mdp if rows is None else mdp.replace(transitions=rows)
        return MeanWorld(mdp, frozen(reward), doubts, self.draws)

    @functools.cached_property
    def solution(self) -> Solution:
        """The best policy found, with its values averaged over the worlds.

        Finding the very best is NP-hard. The rivals are the mean world's policy, a cover of the
        drawn worlds' own, and the one that takes in each state the action of the best of those.
        """
        mdp, mean = self.mdp, solve(self.mdp, self.reward)
        if not self._recurring:
            return mean
        judges, weights = self._worlds(self._recurring, _JUDGES), mdp.start + 1e-3 / mdp.n_states
        policies = judges.cover(weights, mean.choices)
        values = [judges.plans(policy).values.mean(axis=1) for policy in policies]
        policies.append(np.array(policies)[np.argmax(values, axis=0), range(mdp.n_states)])
        values.append(judges.plans(policies[-1]).values.mean(axis=1))
        best = policies[int(np.argmax(np.array(values) @ weights))]

        pieces = self._worlds(self._recurring, self.draws).pieces()
        expected = sum(piece.plans(best).values.sum(axis=1) for piece in pieces) / self.draws
        q = self.reward + mdp.discount * (mdp.transitions @ expected).reshape(self.reward.shape)
        q[range(mdp.n_states), best] = expected
        q = np.where(mdp.allowed, q, -np.inf)
        return Solution(mdp, Plans(np.c_[expected], q[..., None], mean.plans.error), best)

    @functools.cached_property
    def best_plans(self) -> Plans:
        return self._worlds(self.doubts, self.draws).plans()

    def losses(self, start: Floats, policy: Ints, some: slice = slice(None)) -> Floats:
        """What `policy` loses in some of the drawn worlds."""
        worlds = self._worlds(self.doubts, self.draws).take(some)
        return self._beyond_rounding(worlds.values(start) - worlds.values(start, policy))

    def gains(self, doubt: Doubt, start: Floats) -> Floats:
        """What planning afresh gains, for each row of ``doubt.sample`` as the answer."""
        others = [other for other in self._recurring if other is not doubt]
        judges, present = self._worlds(others, _JUDGES if others else 1), self.solution.choices
        if not others:
            best = self._worlds([doubt], self.draws).values(start)
            return self._beyond_rounding(best - judges.informed_values(doubt, start, present))
        rivals = self._worlds([doubt], _JUDGES).cover(start, present)
        rivals += self._worlds([doubt, *others], _JUDGES).cover(start, present)[1:]
        values = np.array([judges.informed_values(doubt, start, policy) for policy in rivals])
        return self._beyond_rounding(values.max(axis=0) - values[values.mean(axis=1).argmax()])

    @functools.cached_property
    def _recurring(self) -> list[Doubt]:
        """The doubtful moves that can be taken twice. Values are linear in any other doubt."""
        if not (moves := [doubt for doubt in self.doubts if doubt.successors is not None]):
            return []
        mdp, entries = self.mdp, self.mdp.transitions.tocoo()
        links = entries.data, (entries.row // mdp.n_actions, entries.col)
        graph = sparse.csr_array(links, (mdp.n_states, mdp.n_states))
        _, group = connected_components(graph, connection="strong")
        return [x for x in moves if group[x.rows[0] // mdp.n_actions] in group[x.successors]]

    def _worlds(self, doubts: list[Doubt], count: int) -> Worlds:
        truths = {doubt: doubt.sample[:count] for doubt in doubts}
        return Worlds(self.mdp, self.reward, truths, min(count, self.draws))

    def _beyond_rounding(self, amounts: Floats) -> Floats:
        return np.where(amounts > 1e-9 * abs(self.solution.plans.values).max(), amounts, 0.0)
