"""Markov moves that are fitted to a cloud of points."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from askwise.inference.arrays import Floats, Ints, Mask
from askwise.inference.bayes.weights import normalise
from askwise.inference.kernels.product import product

_FREEDOM = 8.0  # Degrees of freedom: tails heavy enough to reach what the cloud has missed.
_MOST_PARTS = 8
_EM_STEPS = 6


@dataclass(frozen=True)
class Student:
    """A multivariate Student t, with the log of its weight in a mixture."""

    log_share: float
    mean: Floats
    factor: Floats

    @classmethod
    def fitted(cls, points: Floats, weights: Floats, floor: Floats) -> Self:
        """Fit weighted points (n, D). The fewer they are, the less it trusts their correlations."""
        total, width = weights.sum(), points.shape[1]
        mean = np.einsum("n,nd->d", weights, points) / total
        covariance = product((points - mean).T * weights, points - mean) / total
        doubt = min(width / total, 1) ** 3
        covariance = (1 - doubt) * covariance + np.diag(doubt * covariance.diagonal() + floor)
        # A fit hugs its own points, so new ones lie further out.
        return cls(float(np.log(total)), mean, np.linalg.cholesky(covariance * (1 + width / total)))

    def distances(self, points: Floats) -> Floats:
        """Squared Mahalanobis distances."""
        whitened = product(np.linalg.inv(self.factor), (points - self.mean).T)
        return np.square(whitened).sum(axis=0)

    def log_density(self, points: Floats) -> Floats:
        """Up to a constant that depends only on the dimension."""
        tail = (_FREEDOM + len(self.mean)) / 2 * np.log1p(self.distances(points) / _FREEDOM)
        return self.log_share - np.log(self.factor.diagonal()).sum() - tail

    def moved(self, points: Floats, step: float, rng: np.random.Generator) -> Floats:
        """A Crank-Nicolson move, which leaves this distribution as it is. At 1 it draws afresh."""
        freedom, known = _FREEDOM, np.zeros(len(points))
        if step < 1:
            freedom, known = _FREEDOM + len(self.mean), self.distances(points)
        scales = np.sqrt((_FREEDOM + known) / rng.chisquare(freedom, len(points)))
        noise = product(self.factor, rng.standard_normal(points.shape).T).T * scales[:, None]
        return self.mean + np.sqrt(1 - step**2) * (points - self.mean) + step * noise


class Proposal:
    """A mixture of Student t's over the continuous coordinates, times frequencies for the others.

    Its moves are reversible under its own density, which Metropolis-Hastings then divides out.
    """

    def __init__(self, points: Floats, discrete: Mask) -> None:
        self._continuous = ~discrete
        self._levels = {
            int(axis): np.unique(points[:, axis], return_counts=True)
            for axis in np.flatnonzero(discrete)
        }
        self._parts = _mixture(points[:, ~discrete]) if self._continuous.any() else []

    def log_density(self, points: Floats) -> Floats:
        total = np.zeros(len(points))
        if self._parts:
            total += _responsibilities(self._parts, points[:, self._continuous])[1]
        for axis, (levels, counts) in self._levels.items():
            with np.errstate(divide="ignore"):  # A level that it never proposes is never left.
                total += np.log((points[:, axis, None] == levels) @ counts)
        return total

    def moved(self, points: Floats, step: float, rng: np.random.Generator) -> Floats:
        moved, own = points.copy(), points[:, self._continuous]
        if self._parts:
            shares = np.tile([part.log_share for part in self._parts], (len(own), 1))
            logs = _responsibilities(self._parts, own)[0] if step < 1 else shares
            members = (logs + rng.gumbel(size=logs.shape)).argmax(axis=1)
            for number, part in enumerate(self._parts):
                own[members == number] = part.moved(own[members == number], step, rng)
            moved[:, self._continuous] = own
        for axis, (levels, counts) in self._levels.items():
            fresh = rng.choice(levels, len(points), p=counts / counts.sum())
            moved[:, axis] = np.where(rng.random(len(points)) < step**2, fresh, points[:, axis])
        return moved


def _mixture(points: Floats) -> list[Student]:
    """Split the widest part in two, for as long as that pays for its parameters."""
    count, width = points.shape
    distinct = len(np.unique(points[:, 0]))
    weight, floor = distinct / count, 1e-10 * points.var(axis=0) + 1e-300
    best = [Student.fitted(points, np.full(count, weight), floor)]
    while len(best) < min(_MOST_PARTS, distinct // (4 * width + 4)):
        logs, before = _responsibilities(best, points)
        shares = _split(points, logs.argmax(axis=1))
        for _ in range(_EM_STEPS):
            kept = shares[:, weight * shares.sum(axis=0) > width + 2]
            parts = [Student.fitted(points, weight * own, floor) for own in kept.T]
            logs, after = _responsibilities(parts, points)
            shares = np.exp(logs)
        if (
            len(parts) <= len(best)
            or weight * (after - before).sum() < (width + 1) * (width + 2) / 2
        ):
            break
        best = parts
    return best


def _split(points: Floats, members: Ints) -> Floats:
    """Memberships (n, parts + 1), with the part that spreads most cut across its longest axis."""
    scaled = points / np.maximum(points.std(axis=0), 1e-300)
    own = members == max(
        set(members), key=lambda k: scaled[members == k].var(axis=0).sum() * (members == k).sum()
    )
    deviations = scaled[own] - scaled[own].mean(axis=0)
    axis = np.linalg.eigh(product(deviations.T, deviations))[1][:, -1]
    beyond = np.flatnonzero(own)[np.einsum("nd,d->n", deviations, axis) > 0]
    members[beyond] = count = members.max() + 1
    return np.eye(count + 1)[members]


def _responsibilities(parts: list[Student], points: Floats) -> tuple[Floats, Floats]:
    """The log-probability (n, parts) that each point is each part's, and its log-density."""
    return normalise(np.column_stack([part.log_density(points) for part in parts]))
