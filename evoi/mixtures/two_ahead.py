"""The best first question of two, found with a pool of policies.

There are (questions × answers)² ways for two questions to go, too many to plan for. The pool
bounds them instead. It takes turns to find good second questions for the leading first ones, and
good first questions for those. Each turn, the most promising plans are solved exactly and join it.
"""

from collections.abc import Sequence

import numpy as np

from askwise.evoi.mixtures.pool import Pool, leaders, search, shortlist
from askwise.evoi.valuation import costs_of
from askwise.inference.arrays import Floats, Ints
from askwise.inference.kernels.product import largest_product, product
from askwise.inference.kernels.threads import stop_if_cancelled, thread_map
from askwise.models.beliefs.mixture import Mixture
from askwise.models.queries.base import Query

_MOST_NUMBERS = 8_000_000  # In the table of answers.
_WIDE_TURNS = 3
_FINALISTS = (6, 2)  # First questions in each of the last turns.
_FEWEST_SOLVES = 1536
_AXES = 24  # Of the pool's values, which guide the search and are no part of its result.


class TwoAhead:
    """Searches the plans in which the second question may depend on the first answer.

    Gains are over the policy of `idle`, the mixture after two steps without an answer. A branch
    is a first question with one of its answers.

    Attributes
    ----------
    kept
        The positions of the queries that are searched.
    information
        The information gain of each of those.
    """

    def __init__(
        self, mixture: Mixture, idle: Mixture, start: Floats, queries: Sequence[Query], repeat: bool
    ) -> None:
        hypotheses, self._mixture, self._pool = mixture.hypotheses, mixture, Pool(idle, start)
        room = _MOST_NUMBERS // (hypotheses.mdp.n_actions * len(hypotheses))
        self.kept = shortlist(self._pool, mixture, queries, max(room, 64))
        queries = [queries[position] for position in self.kept]
        self._costs, self._repeat = costs_of(queries), repeat
        self._alone, self.information = search(self._pool, mixture, queries, rounds=1)

        self._table = np.exp(hypotheses.answer_table(queries))  # (queries, answers, J)
        self._joint = self._moved(self._table * mixture.weights)
        self._chances = self._joint.sum(axis=2)
        # Asking nothing more is one more second question, with one answer and no cost.
        silence = np.zeros((1, *self._table.shape[1:]))
        silence[0, 0] = 1
        self._table, self._second_costs = (
            np.vstack([self._table, silence]),
            np.append(self._costs, 0),
        )
        self._solved: dict[tuple[int, int], dict[int, float]] = {}

    def plans(self) -> tuple[Floats, Floats]:
        """The exact gain and the cost of the best plan found for each first question, if any."""
        count, width = self._chances.shape
        solves = max(_FEWEST_SOLVES, count * width // 2) // (_WIDE_TURNS + len(_FINALISTS))
        everything, promise = np.arange(count), self._alone - self._costs
        seconds = leaders(promise, self.information, breadth := self._breadth())
        untried = np.ones(count, bool)

        def examine(firsts: Ints) -> Floats:
            net = self._net(firsts, np.arange(count + 1))
            self._solve(firsts, net, max(solves // (len(firsts) * width**2), 1))
            return net

        # The pool flatters the questions that it has learned from, so each turn takes new ones.
        for turn in range(_WIDE_TURNS):
            if not len(left := everything[untried]):
                break
            if turn < 2:
                promise[left] = self._worth(left, self._net(left, np.append(seconds, count)))
            firsts = left[leaders(promise[left], self.information[left], breadth)]
            best, untried[firsts] = examine(firsts)[..., :-1].argmax(axis=2).ravel(), False
            likeliest = np.argsort(-self._chances[firsts].ravel(), kind="stable")
            seconds = np.array(list(dict.fromkeys(best[likeliest].tolist()))[:breadth])
        for finalists in _FINALISTS:
            gains, costs = self._best_solved()
            examine(np.argsort(costs - gains, kind="stable")[:finalists])
        return self._best_solved()

    def _breadth(self) -> int:
        """How many questions to set against all the others, for a few times a plain search."""
        hypotheses, width = self._mixture.hypotheses, self._table.shape[1]
        budget = hypotheses.mdp.planner.work / 4 + 400 * len(hypotheses)
        axes = min(_AXES, self._pool.earnings.shape[1])
        return int(
            np.clip(
                budget / (width * axes * (len(hypotheses) + 100)), min(max(32 // width, 3), 8), 32
            )
        )

    def _net(self, firsts: Ints, seconds: Ints) -> Floats:
        """About what each second question nets after each branch: (firsts, answers, seconds)."""
        policies, axes = self._axes()
        branches = self._joint[firsts].reshape(-1, axes.shape[1])
        answers = np.ascontiguousarray(self._table[seconds].reshape(-1, axes.shape[1]).T)
        size = max(250_000 // (len(axes) * max(answers.shape)), 4)

        def gains(first: int) -> Floats:
            stop_if_cancelled()
            weighted = (axes[:, None] * branches[first : first + size]).reshape(-1, len(answers))
            return largest_product(policies, product(weighted, answers).reshape(len(axes), -1))

        found = np.concatenate(thread_map(gains, range(0, len(branches), size)))
        width = self._table.shape[1]
        net = found.reshape(len(firsts), width, len(seconds), width).sum(axis=3)
        net -= self._chances[firsts, :, None] * self._second_costs[seconds]
        return np.where((firsts[:, None, None] == seconds) & (not self._repeat), -np.inf, net)

    def _axes(self) -> tuple[Floats, Floats]:
        """The pool's gains under each case, as a product (P, r) by (r, J) of low rank."""
        mixture, earnings = self._mixture, self._pool.earnings
        by_reward = mixture.hypotheses.planned.combined(earnings - earnings[0])
        gains = mixture.expected_by_case(by_reward)
        sizes, vectors = np.linalg.eigh(product(gains * mixture.weights, gains.T))
        kept = vectors[:, -int(np.clip(np.sum(sizes > 1e-12 * sizes[-1]), 1, _AXES)) :]
        return kept, product(kept.T, gains)

    def _worth(self, firsts: Ints, net: Floats) -> Floats:
        return net.max(axis=2).sum(axis=1) - self._costs[firsts]

    def _solve(self, firsts: Ints, net: Floats, each: int) -> None:
        """Solve the most promising open second questions of each branch."""
        wanted = []
        for place, answer in np.argwhere(self._chances[firsts] > 0).tolist():
            solved = self._solved.setdefault((firsts[place], answer), {})
            order = np.argsort(-net[place, answer], kind="stable")[: len(solved) + each]
            open_ = [
                s for s in order.tolist() if s not in solved and net[place, answer, s] > -np.inf
            ]
            wanted += [(firsts[place], answer, second) for second in open_[:each]]
        if not wanted:
            return
        first, answer, second = np.transpose(wanted)
        joint = self._moved(self._joint[first, answer, None] * self._table[second])
        mass, hypotheses = joint.sum(axis=2), self._mixture.hypotheses
        likely = mass > 1e-15
        shares = hypotheses.by_reward(joint[likely]) / mass[likely, None]
        gains = np.zeros(mass.shape)
        gains[likely] = self._pool.learn(hypotheses.planned.coefficients(shares), mass[likely])
        for (one, given, other), gain in zip(wanted, (gains * mass).sum(axis=1), strict=True):
            self._solved[one, given][other] = gain

    def _best_solved(self) -> tuple[Floats, Floats]:
        gains, costs = np.full(len(self._costs), -np.inf), self._costs.copy()
        for (first, answer), solved in self._solved.items():
            prices = self._chances[first, answer] * self._second_costs
            second = max(solved, key=lambda other: solved[other] - prices[other])
            gains[first] = max(gains[first], 0) + solved[second]
            costs[first] += prices[second]
        return gains, costs

    def _moved(self, joint: Floats) -> Floats:
        """Let a step pass, for weights (..., J) that need not sum to 1."""
        drift, count = self._mixture.drift, len(self._mixture.shares)
        return drift.forwards(joint.reshape(-1, count)).reshape(joint.shape) if drift else joint
