"""Renewing weighted draws by sequential Monte Carlo: temper, resample and move.

Every move leaves its target unchanged, so the result is exact in the limit of many draws.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from askwise.inference.arrays import Floats, Mask
from askwise.inference.bayes.proposals import Proposal
from askwise.inference.bayes.weights import effective_size, normalise, systematic

#: Gives, for points (n, D), the log-density that the draws follow and the new log-likelihood.
type Score = Callable[[Floats], Floats]

_FEWEST = 0.1  # Of the draws: with more than this left, the likelihood is taken in one step.
_KEPT = 0.5  # Of the effective draws, at each step on the way.
_SCOUTS = 500  # The least draws to carry on the way.
_MEMORY, _MEMORY_ON_THE_WAY = 0.3, 0.4  # The correlation with where they began, once mixed.
_ROUNDS = 5  # After so many, more in many dimensions, draws need only be under way.
_STUCK, _MOST_ROUNDS = 0.8, 40


class CannotMixError(Exception):
    """The moves are refused too often, or go nowhere."""


@dataclass
class Mover:
    """Carries draws to the posterior.

    Attributes
    ----------
    discrete : (D,)
        The coordinates that take only some values.
    step
        From small moves near 0 to fresh draws at 1. It is tuned as they go.
    """

    score: Score
    discrete: Mask
    rng: np.random.Generator
    step: float = 1.0

    def renew(self, points: Floats, scores: Floats) -> tuple[Floats, float]:
        """Equally weighted posterior draws, and the log evidence of the new likelihood.

        `points` (n, D) follow the first row of their `scores` (2, n).
        """
        count, heat, log_evidence = len(points), 0.0, 0.0
        scouts = min(count, max(_SCOUTS, 40 * points.shape[1]))
        while heat < 1:
            rise = 1 - heat
            if _worth(rise * scores[1]) < min(_FEWEST * count, _KEPT * len(points)):
                while _worth(rise * scores[1]) < _KEPT * min(scouts, np.isfinite(scores[1]).sum()):
                    rise *= 0.85
            log_weights, gained = normalise(rise * scores[1])
            heat = 1.0 if rise == 1 - heat else heat + rise
            log_evidence += float(gained) - np.log(len(points))
            kept = systematic(np.exp(log_weights), scouts if heat < 1 else count, self.rng)
            points, scores = points[kept], scores[:, kept]
            parents, family = np.unique(kept, return_inverse=True)
            if len(parents) < 4:
                raise CannotMixError
            self._mix(points, scores, family % 2 == 0, heat)
        return points, log_evidence

    def _mix(self, points: Floats, scores: Floats, sides: Mask, heat: float) -> None:
        """Move the draws, in place, until they forget where they began or their time is up."""
        goal = _MEMORY if heat == 1 else _MEMORY_ON_THE_WAY
        began, patience = points.copy(), max(_ROUNDS, points.shape[1] // 2)
        for rounds in range(1, _MOST_ROUNDS + patience):
            accepted = self._move(points, scores, sides, heat)
            if accepted < 0.15:
                self.step *= 0.6
            elif accepted > 0.4:
                self.step = min(1.5 * self.step, 1.0)
            if _memory(began, points) <= (goal if rounds < patience else _STUCK):
                return
        raise CannotMixError

    def _move(self, points: Floats, scores: Floats, sides: Mask, heat: float) -> float:
        """One Metropolis-Hastings step for each draw. It gives the share that was accepted."""
        moved, favour = np.empty_like(points), np.empty(len(points))
        # A proposal that had seen a draw would favour it, so each side takes the other's.
        # The copies of one draw are all on one side.
        for own, other in (sides, ~sides), (~sides, sides):
            proposal = Proposal(points[other], self.discrete)
            moved[own] = proposal.moved(points[own], self.step, self.rng)
            favour[own] = proposal.log_density(points[own]) - proposal.log_density(moved[own])
        found = self.score(moved)
        with np.errstate(invalid="ignore"):
            ratio = found[0] - scores[0] + heat * (found[1] - scores[1]) + favour
        accepted = ratio > -self.rng.standard_exponential(len(points))
        points[accepted], scores[:, accepted] = moved[accepted], found[:, accepted]
        return float(accepted.mean())


def _worth(log_weights: Floats) -> float:
    return effective_size(np.exp(normalise(log_weights)[0]))


def _memory(before: Floats, after: Floats) -> float:
    """The largest correlation of a coordinate with where it began."""
    varying = np.ptp(before, axis=0) * np.ptp(after, axis=0) > 0
    one, other = ((x - x.mean(axis=0))[:, varying] for x in (before, after))
    correlations = (one * other).mean(axis=0) / (one.std(axis=0) * other.std(axis=0))
    # The largest of many estimates is too large by about this much.
    noise = np.sqrt(2 * np.log(max(len(correlations), 1)) / len(before))
    return float(correlations.max(initial=0) - noise)
