"""Bayes' rule and its relatives, on weights held in logs. Hypotheses lie along the last axis."""

import numpy as np

from askwise.inference.arrays import Floats, Ints


def normalise(log_weights: Floats) -> tuple[Floats, Floats]:
    """Scale weights to sum to 1, and return the log of what they summed to."""
    top = log_weights.max(axis=-1, keepdims=True)
    # Shift first: adding a small log to a huge one would round the small one away.
    shifted = log_weights - top
    log_total = np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return shifted - log_total, (top + log_total)[..., 0]


def entropy_terms(probabilities: Floats) -> Floats:
    """``-p log p``, which is 0 at 0."""
    return -probabilities * np.log(np.maximum(probabilities, 1e-300))


def information_gain(log_likelihood: Floats, joint: Floats) -> Floats:
    """The mutual information, in nats, between each query's answer and the hypothesis.

    Both arguments are (queries, answers, J): ``log P(answer | j)`` and ``P(answer, j)``.
    """
    noise = -np.einsum("qaj,qaj->q", joint, np.maximum(log_likelihood, -1e300))
    return np.maximum(entropy_terms(joint.sum(axis=2)).sum(axis=1) - noise, 0)


def effective_size(weights: Floats) -> float:
    """How many equally weighted draws these normalised weights are worth."""
    return float(1 / np.square(weights).sum())


def standard_error(terms: Floats, weights: Floats) -> Floats:
    """The Monte Carlo error of the weighted mean of `terms` (..., J).

    Sums over runs of consecutive draws stand in for independent ones, as MCMC draws are not.
    """
    deviations = weights * (terms - (terms * weights).sum(axis=-1, keepdims=True))
    sums = np.add.reduceat(deviations, starts := run_starts(len(weights)), axis=-1)
    return np.sqrt(np.square(sums).sum(axis=-1) * len(starts) / (len(starts) - 1))


def run_starts(count: int) -> Ints:
    """Cut `count` draws into about √count runs."""
    runs = max(2, round(count**0.5))
    return np.arange(runs) * count // runs


def stratified(count: int, rng: np.random.Generator) -> Floats:
    """Uniform draws that are spread evenly within each run, so that `standard_error` holds."""
    sizes = np.diff(run_starts(count), append=count)
    return np.concatenate([(rng.permutation(size) + rng.random(size)) / size for size in sizes])


def systematic(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Resample `count` positions, in order, each within one of its expected number of times."""
    edges = np.cumsum(weights)
    return np.searchsorted(edges, (rng.random() + np.arange(count)) / count * edges[-1])
