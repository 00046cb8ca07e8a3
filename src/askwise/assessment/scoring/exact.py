"""Exact cross-validation of a finite belief, and its export to ArviZ."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from askwise.inference.arrays import Floats, Seed
from askwise.inference.bayes.loo import Tally, held_out, held_out_groups, one_step_ahead
from askwise.models.beliefs.belief import Belief
from askwise.models.beliefs.changing import ChangingBelief
from askwise.models.inputs import checks
from askwise.models.scores.observations import Observations, require_whole_sequences

if TYPE_CHECKING:
    from askwise.models.scores.predictive import LeaveFutureOut, LeaveOut

_CHAINS = 4
_LARGEST_EXPORT = 20_000_000  # Numbers in one variable.


def loo(belief: Belief, groups: Iterable[Any] | None = None) -> "LeaveOut":
    """Implement `Belief.loo`."""
    from askwise.models.scores.predictive import LeaveOut

    observations = answers_of(belief)
    folds = None if groups is None else observations.folds(groups)
    if isinstance(belief, ChangingBelief):
        starts, times = belief.starts, belief.times
        require_whole_sequences(folds, lambda: np.searchsorted(starts, times, "right"))
    if folds is None:
        without, within = held_out_answers(belief)
    elif isinstance(belief, ChangingBelief):
        # Each sequence begins from the prior, so the others say nothing about it.
        without = within = np.bincount(folds.numbers, belief.one_step_terms())
    else:
        steps, table = belief.hypotheses.term_table(belief.history)
        without, within = held_out_groups(_joint(belief), table, steps, folds.numbers)
    return LeaveOut.of(without, within, observations, folds)


def lfo(belief: Belief, start: int) -> "LeaveFutureOut":
    """Predict each answer from `start` on from those before it."""
    from askwise.models.scores.predictive import LeaveFutureOut

    observations = answers_of(belief)
    if isinstance(belief, ChangingBelief):
        ahead = fitted = belief.one_step_terms()
    else:
        steps, table = belief.hypotheses.term_table(belief.history)
        ahead, fitted = one_step_ahead(belief.log_prior, table, steps), held_out_answers(belief)[1]
    return LeaveFutureOut.of(ahead[start:], fitted[start:], observations)


def answers_of(belief: Belief) -> Observations:
    """The answers of a belief that can be scored exactly."""
    if belief.sampled:
        raise ValueError(
            "a belief made of draws cannot be scored exactly; fit its answers with aw.Answers, "
            "and score that fit"
        )
    if not len(belief.history):
        raise ValueError("the belief has no answers to score: observe some first")
    return Observations.of(belief.history)


def held_out_answers(belief: Belief) -> Floats:
    """Each answer's log-probability given all the others, and given all of them: (2, n)."""
    joint, (steps, pieces) = _joint(belief), belief.hypotheses.terms(belief.history)
    scores = np.empty((2, steps.max() + 1))
    for numbers, rows in pieces:
        scores[:, numbers] = held_out(joint, Tally.of(rows))
    return scores[:, steps]


def _joint(belief: Belief) -> Tally:
    steps, pieces = belief.hypotheses.terms(belief.history)
    joint, counts = Tally.of(belief.log_prior), np.bincount(steps).astype(float)
    for numbers, rows in pieces:
        joint = joint.plus(Tally.of(rows).combined(counts[numbers]))
    return joint


def to_datatree(belief: Belief, draws: int = 1000, random_seed: Seed = None) -> xr.DataTree:
    """Implement `Belief.to_datatree`.

    The groups are ``posterior``, ``exact``, ``observed_data`` and ``log_likelihood``. Draws of the
    reward, and the log-likelihood, are left out if they would pass 20 million numbers.
    """
    if belief.sampled:
        raise ValueError("this belief is already made of draws: see its .draws and .weights")
    if isinstance(belief, ChangingBelief):
        raise ValueError(
            "a changing belief has a posterior at every step: use its smooth() or to_pymc()"
        )
    hypotheses, rewards, history = belief.hypotheses, belief.hypotheses.rewards, belief.history
    shape, sample = (_CHAINS, checks.whole_number("draws", draws)), ("chain", "draw")
    cases = np.random.default_rng(random_seed).choice(len(hypotheses), shape, p=belief.weights)
    drawn = cases % len(rewards)
    coords: dict[str, Any] = {"chain": np.arange(_CHAINS), "draw": np.arange(draws)}

    posterior = xr.Dataset({"hypothesis": (sample, drawn)}, coords)
    if rewards.weights is not None and rewards.features is not None:
        posterior["weights"] = (*sample, "feature"), rewards.weights[drawn]
        posterior.coords["feature"] = rewards.features.coords
    if drawn.size * len(rewards.flat_basis) <= _LARGEST_EXPORT:
        axes = ("state", "action") if rewards.basis.shape[1] > 1 else ("state",)
        table = rewards.columns(drawn.ravel()).T.reshape(*shape, *rewards.basis.shape[: len(axes)])
        posterior["reward"] = (*sample, *axes), table
        posterior.coords.update({axis: belief.mdp.coords[axis] for axis in axes})
    if len(set(hypotheses.rationality)) > 1:
        posterior["rationality"] = sample, hypotheses.rationality[cases]

    exact = xr.Dataset(
        {
            "probability": ("hypothesis", belief.probabilities.to_numpy()),
            "prior": ("hypothesis", hypotheses.by_reward(np.exp(belief.log_prior))),
            "log_evidence": belief.log_evidence,
        },
        {"hypothesis": rewards.labels.coords},
    )
    if hypotheses.grid:
        levels = belief.rationality_probabilities
        exact["rationality_probability"] = "rationality", levels.to_numpy()
        exact.coords["rationality"] = levels.index.to_numpy()

    groups = {"posterior": posterior, "exact": exact}
    if len(history):
        steps = {"step": np.arange(len(history))}
        groups["observed_data"] = xr.Dataset({"answer": ("step", history.given.copy())}, steps)
        if drawn.size * len(history) <= _LARGEST_EXPORT:
            rows, terms = hypotheses.term_table(history)
            pointwise = (*sample, "step"), terms.T[cases][..., rows]
            groups["log_likelihood"] = xr.Dataset({"answer": pointwise}, coords | steps)
    return xr.DataTree.from_dict(groups)
