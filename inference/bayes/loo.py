"""Exact cross-validation over finitely many hypotheses, which lie along the last axis."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from askwise.inference.arrays import Floats, Ints
from askwise.inference.bayes.weights import normalise

_BLOCK_ENTRIES = 1_000_000


class Tally(NamedTuple):
    """A sum of log-probabilities from which terms can be taken back, minus infinity included.

    Attributes
    ----------
    finite
        The sum of the finite terms.
    vetoes
        The number of the others.
    """

    finite: Floats
    vetoes: Floats

    @classmethod
    def of(cls, terms: Floats) -> Self:
        """Tally each term by itself."""
        impossible = terms == -np.inf
        return cls(np.where(impossible, 0.0, terms), impossible.astype(float))

    def combined(self, counts: Floats | sparse.csr_array) -> "Tally":
        """Add up rows (n, J), each as often as `counts` (..., n) says."""
        return Tally(counts @ self.finite, counts @ self.vetoes)

    def plus(self, other: "Tally", sign: int = 1) -> "Tally":
        return Tally(self.finite + sign * other.finite, self.vetoes + sign * other.vetoes)

    @property
    def total(self) -> Floats:
        return np.where(self.vetoes > 0, -np.inf, self.finite)


def held_out(joint: Tally, left_out: Tally) -> Floats:
    """Predict each of n parts of the data from the rest of it, and from all of it.

    Parameters
    ----------
    joint : (J,)
        The log-prior plus the log-likelihood of everything.
    left_out : (n, J)
        The log-likelihood of each part.

    Returns
    -------
    (2, n)
        The two log predictive probabilities.
    """
    without, _ = normalise(joint.plus(left_out, -1).total)
    posterior, _ = normalise(joint.total)
    return np.array([normalise(weights + left_out.total)[1] for weights in (without, posterior)])


def held_out_groups(joint: Tally, table: Floats, rows: Ints, groups: Ints) -> Floats:
    """`held_out` for groups 0, 1, ... of observations, whose log-likelihoods are `table[rows]`."""
    counts, terms = group_counts(rows, groups, len(table)), Tally.of(table)
    blocks = _blocks(counts.shape[0], table.shape[1])
    return np.hstack([held_out(joint, terms.combined(counts[block])) for block in blocks])


def group_counts(rows: Ints, groups: Ints, n_rows: int) -> sparse.csr_array:
    """How often each group holds each row of a table: (groups, rows)."""
    return sparse.csr_array((np.ones(len(rows)), (groups, rows)), (groups.max() + 1, n_rows))


def one_step_ahead(log_prior: Floats, table: Floats, rows: Ints) -> Floats:
    """The log-probability (n,) of each observation `table[rows]` given the earlier ones."""
    log_weights, terms = log_prior, np.empty(len(rows))
    for block in _blocks(len(rows), len(log_prior)):
        after, log_evidence = normalise(log_weights + table[rows[block]].cumsum(axis=0))
        log_weights, terms[block] = after[-1], np.diff(log_evidence, prepend=0.0)
    return terms


def _blocks(count: int, width: int) -> Iterator[slice]:
    size = max(_BLOCK_ENTRIES // width, 1)
    return (slice(first, first + size) for first in range(0, count, size))
