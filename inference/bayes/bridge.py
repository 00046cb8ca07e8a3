"""The ratio of two normalising constants from draws of both, by bridge sampling."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from askwise.inference.arrays import Floats
from askwise.inference.bayes.weights import standard_error


def log_ratio(at_first: Floats, at_second: Floats) -> tuple[float, float]:
    """Estimate ``log(Z1 / Z2)``, and its standard error, with Meng and Wong's optimal bridge.

    Parameters
    ----------
    at_first, at_second
        ``log q1 − log q2`` for two unnormalised densities, at draws from the first and from the
        second. Draws from a Markov chain must be in order.
    """
    both = np.concatenate([at_first, at_second])
    if np.isnan(both).any() or (at_first == -np.inf).any() or (at_second == -np.inf).all():
        raise ValueError("the two sets of draws do not overlap, or a density is not a number")
    odds = np.log(len(at_first) / len(at_second))

    def crossings(estimate: float) -> tuple[Floats, Floats]:
        """The chance of each draw having come from the other density."""
        return expit(estimate - odds - at_first), expit(at_second + odds - estimate)

    def imbalance(estimate: float) -> float:
        first, second = crossings(estimate)
        return first.sum() - second.sum()

    finite, margin = both[np.isfinite(both)], 50 + abs(odds)
    estimate = brentq(imbalance, finite.min() - margin, finite.max() + margin)
    if min(terms.sum() for terms in crossings(estimate)) < 1:
        return estimate, np.inf  # Less than one draw's worth of overlap says nothing of the error.
    relative = [
        standard_error(terms / terms.mean(), np.full(len(terms), 1 / len(terms)))
        for terms in crossings(estimate)
    ]
    return estimate, float(np.hypot(*relative))
