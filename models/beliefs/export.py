"""An exact posterior as draws, for ArviZ."""

from typing import Any

import numpy as np
import xarray as xr

from askwise.inference.arrays import Floats, Seed
from askwise.models.beliefs.draws import note_user
from askwise.models.beliefs.mixture import Mixture
from askwise.models.inputs import checks
from askwise.models.queries.record import Record

_CHAINS = 4
_LARGEST_EXPORT = 20_000_000  # Numbers in one variable.


def to_datatree(
    mixture: Mixture,
    log_prior: Floats,
    history: Record,
    log_evidence: float,
    draws: int,
    random_seed: Seed,
) -> xr.DataTree:
    """Implement `Belief.to_datatree`."""
    hypotheses, rewards = mixture.hypotheses, mixture.hypotheses.rewards
    shape, sample = (_CHAINS, checks.whole_number("draws", draws)), ("chain", "draw")
    cases = np.random.default_rng(random_seed).choice(len(hypotheses), shape, p=mixture.weights)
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
        posterior.coords.update({axis: hypotheses.mdp.coords[axis] for axis in axes})
    person: dict[str, Any] = {}
    for name, values in ("rationality", hypotheses.rationality), ("lapse", hypotheses.lapse):
        person[name] = values[0]
        if len(set(values)) > 1:
            person[name], posterior[name] = name, (sample, values[cases])
    note_user(posterior, backup=hypotheses.user.backup, **person)

    exact = xr.Dataset(
        {
            "probability": ("hypothesis", mixture.shares),
            "prior": ("hypothesis", hypotheses.by_reward(np.exp(log_prior))),
            "log_evidence": log_evidence,
        },
        {"hypothesis": rewards.labels.coords},
    )
    if hypotheses.grid:
        chances = mixture.weights.reshape(hypotheses.shape).sum(axis=1)
        exact["rationality_probability"] = "rationality", chances
        exact = exact.assign_coords(rationality=hypotheses.grid.values).sortby("rationality")

    groups = {"posterior": posterior, "exact": exact}
    if len(history):
        steps = {"step": np.arange(len(history))}
        groups["observed_data"] = xr.Dataset({"answer": ("step", history.given.copy())}, steps)
        if drawn.size * len(history) <= _LARGEST_EXPORT:
            rows, terms = hypotheses.term_table(history)
            pointwise = (*sample, "step"), terms.T[cases][..., rows]
            groups["log_likelihood"] = xr.Dataset({"answer": pointwise}, coords | steps)
    return xr.DataTree.from_dict(groups)
