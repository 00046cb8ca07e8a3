"""The sampler that askwise runs when it fits a model itself."""

from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from arviz_stats.base import array_stats

from askwise.inference.arrays import Floats, Seed
from askwise.models.distributions.graphs import INTERPRETED, constrained
from askwise.models.distributions.survey import surveys

CHAINS = 4
MOST_RHAT = 1.05  # Past this, draws are not used without a word.
_TRIED = 2000


def sample(model: pm.Model, draws: int, **options: Any) -> xr.DataTree:
    """Run ``pm.sample`` with a step that suits the people in the model."""
    # An optimal person leaves a flat likelihood with cliffs, where gradients are no guide.
    if optimal := is_optimal(model):
        options["step"] = pm.Slice(model.continuous_value_vars, model=model)
        options.pop("target_accept", None)
        if "initvals" not in options:
            options["initvals"] = _likely_starts(model, options.get("random_seed"))
    idata = pm.sample(
        draws,
        chains=CHAINS,
        nuts_sampler="pymc",  # Always installed, and several times quicker to compile than nutpie.
        compute_convergence_checks=False,
        model=model,
        **options,
    )
    posterior = idata["posterior"]
    if optimal and all(np.ptp(posterior[rv.name].to_numpy()) < 1e-100 for rv in model.free_RVs):
        raise pm.exceptions.SamplingError(
            "only a reward under which all actions tie allows these answers; a finite rationality "
            "or a lapse rate allows for mistakes"
        )
    return idata


def is_optimal(model: pm.Model) -> bool:
    """Whether anyone in the model has an infinite rationality."""
    return any(survey.optimal for survey in surveys(model).values())


def _likely_starts(model: pm.Model, seed: Seed) -> list[dict[str, Any]] | None:
    """Prior draws that allow the answers. PyMC's own start is often a tie of all actions."""
    if constrained(model):
        return None
    terms = [pm.logp(rv, model.rvs_to_values[rv]).sum() for rv in model.observed_RVs]
    try:
        with np.errstate(all="ignore"):
            outputs = [*model.free_RVs, pm.math.sum(terms)]
            *drawn, fit = pm.draw(outputs, _TRIED, random_seed=seed, mode=INTERPRETED)
    except NotImplementedError:  # A flat prior.
        return None
    best = [k for k in np.argsort(-fit)[:CHAINS] if np.isfinite(fit[k])]
    named = list(zip(model.free_RVs, drawn, strict=True))
    starts = [{rv.name: values[k] for rv, values in named} for k in best]
    return (starts * CHAINS)[:CHAINS] or None


def worst_rhat(chains: Floats) -> float:
    """The largest R-hat of draws (chains, draws, ...). It is NaN if nothing varies."""
    if len(chains) == 1:  # Its halves stand for two.
        chains = np.stack(np.split(chains[0, len(chains[0]) % 2 :], 2))
    with np.errstate(all="ignore"):
        rhats = array_stats.rhat(chains, chain_axis=0, draw_axis=1)
    return float(np.fmax.reduce(rhats, axis=None))
