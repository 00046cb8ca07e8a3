"""The sampler that askwise runs when it fits a model itself."""

from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from arviz_stats.base import array_stats

from askwise.inference.arrays import Floats
from askwise.models.distributions.survey import surveys

CHAINS = 4
MOST_RHAT = 1.05  # Past this, draws are not used without a word.


def sample(model: pm.Model, draws: int, **options: Any) -> xr.DataTree:
    """Run ``pm.sample`` with a step that suits the people in the model."""
    # An optimal person leaves a flat likelihood with cliffs, where gradients are no guide.
    if any(survey.optimal for survey in surveys(model).values()):
        options["step"] = pm.Slice(model.continuous_value_vars, model=model)
        options.pop("target_accept", None)
    return pm.sample(
        draws,
        chains=CHAINS,
        nuts_sampler="pymc",  # Always installed, and several times quicker to compile than nutpie.
        compute_convergence_checks=False,
        model=model,
        **options,
    )


def worst_rhat(chains: Floats) -> float:
    """The largest R-hat of draws (chains, draws, ...). It is NaN if nothing varies."""
    if len(chains) == 1:  # Its halves stand for two.
        chains = np.stack(np.split(chains[0, len(chains[0]) % 2 :], 2))
    with np.errstate(all="ignore"):
        rhats = array_stats.rhat(chains, chain_axis=0, draw_axis=1)
    return float(np.fmax.reduce(rhats, axis=None))
