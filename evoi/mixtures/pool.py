"""A pool of policies, which bounds the value of every question without planning for it.

A policy's value is linear in the reward. So the best of a pool is a lower bound on the optimal
value after any answer, and costs one matrix product.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from askwise.evoi.mixtures.posteriors import find_posteriors
from askwise.evoi.valuation import costs_of
from askwise.inference.arrays import Floats, Ints
from askwise.inference.kernels.lanes import WIDE
from askwise.inference.kernels.product import largest_product
from askwise.inference.kernels.threads import thread_map
from askwise.models.beliefs.mixture import Mixture
from askwise.models.queries.base import Query, batches
from askwise.models.worlds.solution import first_best

_ROUNDS = 4  # Each solves the answers to the leading questions.
_HEAVY = 1e6  # Multiply-adds in one solve, past which half as many are made at a time.
_MOST_NUMBERS = 4_000_000  # In the posteriors that are held at once.
_SHORTLIST = 1024


class Pool:
    """Policies, each held as what it earns from `start` on each column of the rewards' basis.

    The first is the present policy: that of `idle`, the mixture after a step without an answer.
    Values are found to within `precision` of the largest, or by default as exactly as can be.

    Attributes
    ----------
    earnings : (P, d)
    batch
        How many rewards to solve, or policies to take in, at a time.
    """

    def __init__(self, idle: Mixture, start: Floats, precision: float = 0.0) -> None:
        hypotheses, self._start = idle.hypotheses, start
        self._planner, self._rewards = (
            hypotheses.mdp.planner.loosened(precision),
            hypotheses.planned,
        )
        self.batch = len(WIDE) * (1 if self._planner.work > _HEAVY else 2)
        self._guess = idle.solution.plans.values[:, 0]
        # The others are the own policies of hypotheses that are spread over the belief.
        spread = np.searchsorted(np.cumsum(idle.shares)[:-1], np.arange(1, self.batch) / self.batch)
        seeds = hypotheses.plans.take(np.unique(spread))
        policies = np.column_stack([idle.solution.choices, first_best(seeds.q, seeds.error)])
        self.earnings = self._earnings(policies)

    def gains(self, coefficients: Floats) -> Floats:
        """What the pool's best gains on the present policy, for each reward (n, d)."""
        return largest_product(self.earnings - self.earnings[0], coefficients.T)

    def learn(self, coefficients: Floats, weights: Floats) -> Floats:
        """As `gains`, but exactly. The policies that most improve on the pool join it."""
        size = max(_MOST_NUMBERS // self._planner.dynamics.allowed.size, self.batch)
        pieces = np.split(coefficients, range(size, len(coefficients), size))
        values, policies = map(np.hstack, zip(*map(self._solve, pieces), strict=True))
        gains = np.maximum(values - np.einsum("nd,d->n", coefficients, self.earnings[0]), 0)
        missed = weights * (gains - self.gains(coefficients) - 1e-9 * abs(values))
        new = np.argsort(-missed, kind="stable")[: min(self.batch, np.count_nonzero(missed > 0))]
        if len(new):
            self.earnings = np.vstack([self.earnings, self._earnings(policies[:, new])])
        return gains

    def _solve(self, coefficients: Floats) -> tuple[Floats, Ints]:
        plans = self._planner.solve(
            lambda some: self._rewards.build(coefficients[some]),
            len(coefficients),
            guess=self._guess,
        )
        return np.einsum("s,sn->n", self._start, plans.values), first_best(plans.q, plans.error)

    def _earnings(self, policies: Ints) -> Floats:
        return self._rewards.counted(self._planner.visits(policies, self._start))


class Answers(NamedTuple):
    """Every likely answer to some queries.

    Attributes
    ----------
    query, chance, column : (n,)
        Whose answer each is, how likely, and which row of `coefficients` it leads to.
    information : (queries,)
    """

    query: Ints
    chance: Floats
    column: Ints
    coefficients: Floats
    information: Floats

    @classmethod
    def of(cls, mixture: Mixture, queries: Sequence[Query]) -> "Answers":
        runs = list(batches(queries, mixture.hypotheses.mdp, lambda total: max(total // 4, 2048)))
        found = thread_map(
            lambda run: find_posteriors(mixture, run[1], 1e-12, np.empty(0, np.intp)), runs
        )
        information, parts, count = np.empty(len(queries)), [], 0
        for (positions, _), own in zip(runs, found, strict=True):
            likely, information[positions] = np.nonzero(own.chances), own.information
            parts.append((positions[likely[0]], own.chances[likely], count + own.leads_to[likely]))
            count += len(own.coefficients)
        query, chance, column = map(np.concatenate, zip(*parts, strict=True))
        return cls(query, chance, column, np.vstack([x.coefficients for x in found]), information)

    def expected(self, values: Floats) -> Floats:
        """Average `values`, one for each row of `coefficients`, over each query's answers."""
        return np.bincount(self.query, self.chance * values[self.column], len(self.information))


def leaders(values: Floats, information: Floats, count: int) -> Ints:
    """The queries with the best bounds and, where a young pool may be blind, the most telling."""
    by_value = np.lexsort((-information, -values))
    by_information = np.argsort(-information, kind="stable")
    turns = np.minimum(by_value.argsort(), 3 * by_information.argsort() + 2.5)  # One in four.
    return np.argsort(turns, kind="stable")[:count]


def shortlist(pool: Pool, mixture: Mixture, queries: Sequence[Query], count: int) -> Ints:
    """The positions of the most promising queries, in memory that does not grow with the rest."""
    if len(queries) <= count:
        return np.arange(len(queries))
    bounds, information = np.empty((2, len(queries)))

    def bound(first: int) -> None:
        some = slice(first, first + count)
        answers = Answers.of(mixture, queries[some])
        bounds[some] = answers.expected(pool.gains(answers.coefficients))
        information[some] = answers.information

    thread_map(bound, range(0, len(queries), count))
    return np.sort(leaders(bounds - costs_of(queries), information, count))


def search(
    pool: Pool, mixture: Mixture, queries: Sequence[Query], rounds: int = _ROUNDS
) -> tuple[Floats, Floats]:
    """Lower bounds on each query's EVOI, exact for the leaders, and its information gain."""
    answers, costs = Answers.of(mixture, queries), costs_of(queries)
    gains, solved = np.zeros(len(answers.coefficients)), np.zeros(len(answers.coefficients), bool)
    count = max(pool.batch * len(queries) // len(answers.query), 2)
    leading: list[int] = []
    while len(leading) < rounds:
        gains = np.maximum(gains, pool.gains(answers.coefficients))
        net, open_ = (
            answers.expected(gains) - costs,
            np.unique(answers.query[~solved[answers.column]]),
        )
        leading.append(int(net.argmax()))
        if not len(open_) or leading[1:][-2:] == [leading[-1]] * 2:  # A round changed nothing.
            break
        chosen = open_[leaders(net[open_], answers.information[open_], count)]
        wanted = np.isin(answers.query, chosen) & ~solved[answers.column]
        columns, first = np.unique(answers.column[wanted], return_index=True)
        gains[columns] = pool.learn(answers.coefficients[columns], answers.chance[wanted][first])
        solved[columns] = True
    gains = np.maximum(gains, pool.gains(answers.coefficients))
    return answers.expected(gains), answers.information


def promising(pool: Pool, mixture: Mixture, queries: Sequence[Query]) -> tuple[Floats, Floats]:
    """As `search`, for any number of queries. Those that are passed over get minus infinity."""
    numbers = mixture.hypotheses.mdp.n_actions * pool.earnings.shape[1]
    kept = shortlist(pool, mixture, queries, max(_MOST_NUMBERS // numbers, _SHORTLIST))
    found = np.full((2, len(queries)), -np.inf)
    found[:, kept] = search(pool, mixture, [queries[position] for position in kept])
    return found[0], np.maximum(found[1], 0)
