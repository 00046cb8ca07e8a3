"""The best set of questions to send at once."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from askwise.evoi.candidates import best_first, candidates, distinct, ranked, valuation_of
from askwise.evoi.lookahead import affordable_rankings
from askwise.evoi.valuation import costs_of
from askwise.inference.arrays import Seed
from askwise.inference.bayes.weights import systematic
from askwise.models.beliefs.base import BaseBelief
from askwise.models.inputs import checks
from askwise.models.queries.base import Query

_MOST_PATTERNS = 256
_LEAST_CANDIDATES = 24

type Patterns = list[tuple[float, BaseBelief]]


@dataclass(frozen=True)
class Questionnaire:
    """Questions to be answered together.

    Attributes
    ----------
    evoi
        The expected value of all the answers, before cost.
    exhaustive
        Whether every set was tried, so that none is better.
    sampled
        Whether `evoi` is an estimate from a sample of answer patterns, there being too many.
    """

    queries: tuple[Query, ...]
    evoi: float
    exhaustive: bool
    sampled: bool


def best_questionnaire(
    belief: BaseBelief,
    size: int,
    queries: Iterable[Query] | None = None,
    state: Any = None,
    random_seed: Seed = 0,
) -> Questionnaire:
    """Pick `size` different questions whose answers together are worth most, net of cost.

    Every set is tried where that is affordable. Otherwise the set is built greedily, and then
    each member is swapped for the best companion to the rest. The seed matters only past 256
    patterns of answers. The other parameters are those of `rank_queries`.
    """
    offered = distinct(candidates(belief, queries))
    if checks.whole_number("size", size) > len(offered):
        raise ValueError(f"cannot pick {size} different questions out of {len(offered)}")
    builder = _Builder(belief, state, int(np.random.default_rng(random_seed).integers(2**63)))
    n_answers = max(belief.branching(query) for query in offered)
    budget, patterns = affordable_rankings(belief, offered), n_answers ** (size - 1)
    if patterns <= _MOST_PATTERNS and math.comb(len(offered), size - 1) * patterns <= max(
        budget, 1
    ):
        sets = [
            builder.complete(some, offered) for some in itertools.combinations(offered, size - 1)
        ]
        # Under drift the order matters too, and only for a pair was each order tried.
        return replace(max(sets, key=_net), exhaustive=size < 3 or belief.wait() is belief)

    width = max(
        _LEAST_CANDIDATES,
        2 * size,
        int(len(offered) * budget / (size * min(patterns, _MOST_PATTERNS))),
    )
    if width < len(offered):
        by_value, scores = ranked(valuation_of(belief, state), offered)
        by_either = np.column_stack([by_value, np.argsort(-scores.information, kind="stable")])
        offered = [offered[position] for position in list(dict.fromkeys(by_either.flat))[:width]]
    best = builder.complete((), offered)
    for _ in range(size - 1):
        best = builder.complete(best.queries, offered)
    for _ in range(0 if best.sampled else size - 1):
        best = builder.complete(best.queries[1:], offered)  # It may pick the same question again.
    return best


def _net(questionnaire: Questionnaire) -> float:
    return questionnaire.evoi - costs_of(questionnaire.queries).sum()


@dataclass(frozen=True)
class _Builder:
    belief: BaseBelief
    state: Any
    seed: int

    def complete(self, chosen: Sequence[Query], offered: Sequence[Query]) -> Questionnaire:
        """Add the question that is worth most alongside those already chosen."""
        others = [query for query in offered if query not in chosen]
        patterns, sampled = self._patterns(chosen)
        # Counting regret removed, and not value gained, keeps the noise of a sample small.
        regret = self.belief.wait(len(chosen) + 1).regret(self.state)
        gains, information = np.full(len(others), regret), np.zeros(len(others))
        for chance, after in patterns:
            valuation = valuation_of(after, self.state)
            scores = valuation.score(others)
            gains -= chance * (valuation.regret - scores.evoi)
            information += chance * scores.information
        slack = valuation_of(self.belief, self.state).slack
        best = best_first(gains - costs_of(others), information, slack)[0]
        return Questionnaire((*chosen, others[best]), max(float(gains[best]), 0.0), False, sampled)

    def _patterns(self, chosen: Sequence[Query]) -> tuple[Patterns, bool]:
        """The beliefs that the answers can lead to, with their probabilities."""
        patterns, rng = [(1.0, self.belief)], np.random.default_rng(self.seed)
        sampled = not self.belief.enumerable
        for query in chosen:
            patterns = [
                (before * chance, after)
                for before, belief in patterns
                for _, chance, after in belief.outcomes(query)
            ]
            if len(patterns) > _MOST_PATTERNS:
                picks = systematic(np.array([p for p, _ in patterns]), _MOST_PATTERNS, rng)
                kept, counts = np.unique(picks, return_counts=True)
                patterns = [
                    (n / _MOST_PATTERNS, patterns[k][1]) for k, n in zip(kept, counts, strict=True)
                ]
                sampled = True
        return patterns, sampled
