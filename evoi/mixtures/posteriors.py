"""The posteriors that the answers to some queries would lead to."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from askwise.inference.arrays import Floats, Ints
from askwise.inference.bayes.weights import information_gain
from askwise.models.beliefs.mixture import Mixture
from askwise.models.queries.base import Query

_FEW_HYPOTHESES = 256  # With more, two answers seldom lead to the same posterior.


class Posteriors(NamedTuple):
    """Where the answers to n queries lead: to m distinct mean rewards.

    Attributes
    ----------
    chances : (n, answers)
        Zero for an answer too unlikely to matter.
    leads_to : (n, answers)
        Each answer's row in `coefficients` and `shares`.
    coefficients : (m, d)
    shares : (m, g)
        The posterior probabilities of a chosen few hypotheses.
    information : (n,)
    """

    chances: Floats
    leads_to: Ints
    coefficients: Floats
    shares: Floats
    information: Floats

    def expected(self, values: Floats) -> Floats:
        """Average `values` (m,) over each query's answers."""
        return np.einsum("qa,qa->q", self.chances, values[self.leads_to])

    def reached_by(self, queries: Ints) -> Ints:
        """The rows that some of the queries can lead to."""
        return np.unique(self.leads_to[queries][self.chances[queries] > 0])


def find_posteriors(
    mixture: Mixture, queries: Sequence[Query], negligible: float, chosen: Ints
) -> Posteriors:
    """Work out one of the runs that `batches` gives, with the shares of the `chosen` hypotheses.

    Dropping unlikely answers and merging like posteriors each move up to `negligible` probability.
    """
    hypotheses = mixture.hypotheses
    shape = len(queries), len(queries[0].answers(hypotheses.mdp))
    chances, leads_to, information = np.empty(shape), np.zeros(shape, np.intp), np.empty(shape[0])
    coefficients, chosen_shares, count = [], [], 0
    seen: dict[bytes, int] = {}
    for positions, log_likelihood in hypotheses.tables(queries):
        joint = np.exp(log_likelihood)
        joint *= mixture.weights
        information[positions] = information_gain(log_likelihood, joint)
        mass = joint.sum(axis=2)
        chances[positions] = mass = mass * (mass > negligible / shape[1])
        asked, answers = np.nonzero(mass)
        shares = hypotheses.by_reward(joint[asked, answers])
        shares /= mass[asked, answers, None]
        numbers = count + np.arange(len(shares))
        if len(hypotheses.rewards) <= _FEW_HYPOTHESES:
            keys = np.rint(shares / max(negligible / shares.shape[1], 1e-17))
            numbers = np.array([seen.setdefault(key.tobytes(), len(seen)) for key in keys])
            distinct, first = np.unique(numbers, return_index=True)
            shares = shares[first[distinct >= count]]
        leads_to[positions[asked], answers] = numbers
        if mixture.drift:
            shares = mixture.drift.forwards(shares)
        coefficients.append(hypotheses.planned.coefficients(shares))
        chosen_shares.append(shares[:, chosen])
        count += len(shares)
    return Posteriors(
        chances, leads_to, np.concatenate(coefficients), np.concatenate(chosen_shares), information
    )
