"""The expected value of information (EVOI) of queries, for any kind of belief.

EVOI is the value that the agent expects after the answer, less its value if the step passes
without one.
"""

import functools
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from askwise.evoi.progress import progress
from askwise.evoi.workers import Workers, run_tasks
from askwise.inference.arrays import Floats
from askwise.inference.bayes.weights import standard_error
from askwise.models.beliefs.base import BaseBelief
from askwise.models.inputs import checks
from askwise.models.queries.base import Query

#: The default error of a value, relative to the belief's value scale.
TOLERANCE = 1e-8


class Scores(NamedTuple):
    """For each query: its EVOI, a bound on the error of that, and its information gain."""

    evoi: Floats
    error: Floats
    information: Floats


def costs_of(queries: Sequence[Query]) -> Floats:
    return np.array([query.cost for query in queries], float)


class Valuation:
    """Values queries for one belief, with the agent at one state or distribution.

    Attributes
    ----------
    idle
        The belief after a step without an answer.
    slack
        No error is larger than this, and values this close count as tied.
    """

    def __init__(self, belief: BaseBelief, state: Any = None, tolerance: float = TOLERANCE) -> None:
        self.belief, self.state = belief.compact(), state
        self.idle, self.start = self.belief.wait(), belief.mdp.distribution(state)
        self.slack = max(
            checks.number("tolerance", tolerance, 0, 1) * self.idle.value_scale, 1e-300
        )
        self._estimates: dict[Query, tuple[float, float]] = {}

    @functools.cached_property
    def regret(self) -> float:
        """What no answer can be worth more than."""
        return self.idle.regret(self.state)

    def score(
        self,
        queries: Sequence[Query],
        prune: bool = False,
        executor: Workers | None = None,
        progressbar: bool = False,
    ) -> Scores:
        """Value the queries.

        With `prune`, work may stop on a query once it cannot have the highest value net of cost,
        or tie for it. Its error is then larger than `slack`.
        """
        new = [query for query in queries if query not in self._estimates]
        with progress("Valuing questions", len(new), progressbar) as advance:
            for position, estimate in run_tasks(Valuation._estimate, self, new, executor):
                self._estimates[new[position]] = estimate
                advance()
        evoi = np.array([self._estimates[query][0] for query in queries])
        error = np.full(len(queries), 2 * self.idle.rounding)
        return Scores(evoi, error, self.belief.information_gain(queries))

    def monte_carlo_error(self, queries: Sequence[Query]) -> Floats:
        """The standard error of each EVOI, for a sampled belief."""
        self.score(queries)
        return np.array([self._estimates[query][1] for query in queries])

    def lower_bounds(self, queries: Sequence[Query]) -> tuple[Floats, Floats]:
        """Lower bounds on EVOI that are tight for the best few, and the information gains."""
        scores = self.score(queries)
        return scores.evoi, scores.information

    def signature(self, query: Query) -> Hashable:
        """Equal for queries whose answers lead to the same beliefs."""
        return query.identity

    def _estimate(self, query: Query) -> tuple[float, float]:
        chances, gains = self.belief.gains(query, self.state)
        spread = 0.0 if self.belief.enumerable else float(standard_error(gains, chances))
        return max(float(chances @ gains), 0.0), spread
