"""Active Sampling (Lopes, Melo and Montesano, 2009)."""

from dataclasses import dataclass

import numpy as np

from askwise.evoi.strategies.base import Strategy, Turn
from askwise.inference.arrays import Ints
from askwise.inference.bayes.disagreement import policy_entropy
from askwise.models.inputs import checks
from askwise.models.queries.base import Query


@dataclass(frozen=True)
class ActiveSampling(Strategy):
    """Ask about the state in which the hypotheses' optimal policies disagree most.

    Queries that are not about one state come last.
    """

    name = "active-sampling"

    bins: int = 10

    def __post_init__(self) -> None:
        checks.whole_number("bins", self.bins, 2)

    def choose(self, turn: Turn) -> Query:
        return turn.queries[self.order(turn)[0]]

    def order(self, turn: Turn) -> Ints:
        """The positions of the queries, most disagreement first."""
        plans, labels = turn.belief.best_plans, turn.belief.mdp.state_labels
        shares = turn.belief.probabilities.to_numpy(copy=True)
        entropy = policy_entropy(plans.q, plans.error, shares, self.bins)
        scores = [
            entropy[labels.position(q.state)] if hasattr(q, "state") else -1 for q in turn.queries
        ]
        return np.argsort(-np.round(scores, 12), kind="stable")
