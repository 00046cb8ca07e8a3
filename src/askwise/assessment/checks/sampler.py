"""Whether the sampler did its job."""

from typing import Any

import arviz_stats
import numpy as np
import xarray as xr
from arviz_stats.base import array_stats

from askwise.assessment.report import Finding
from askwise.models.inputs.words import counted

_MOST_RHAT = 1.01
_FEWEST_EFFECTIVE = 400
_LEAST_BFMI = 0.3
_MOST_SATURATED = 0.05
_MOST_ENTRIES = 1000


def sampler_health(posterior: xr.Dataset, stats: xr.Dataset | None = None) -> Finding:
    """Judge mixing, effective sample size, divergences, energy and tree depth."""
    chains, draws = posterior.sizes["chain"], posterior.sizes["draw"]
    details: dict[str, Any] = {"chains": chains, "draws": draws}
    faults, summary = [], f"{counted(chains, 'chain')} of {counted(draws, 'draw')}"
    moving = _moving(posterior)
    if draws < 4:
        faults.append("That is too few draws to judge.")
    elif not moving and stats is not None:
        faults.append("The sampler never moved.")
    elif moving:
        with np.errstate(all="ignore"):
            bulk, tail = arviz_stats.ess(moving), arviz_stats.ess(moving, method="tail", prob=0.05)
            rhats = arviz_stats.rhat(moving if chains > 1 else _halves(moving))
        rhat, unmixed = max((float(rhats[name].fillna(1).max()), name) for name in moving)
        ess, scarce = min((float(np.fmin(bulk[name], tail[name]).min()), name) for name in moving)
        details.update(r_hat=rhat, effective_draws=ess)
        summary += f", R-hat at most {rhat:.3f}, at least {ess:,.0f} effective draws"
        if rhat > _MOST_RHAT:
            faults.append(f"The chains disagree about {unmixed!r}: run longer, or look for modes.")
        if ess < _FEWEST_EFFECTIVE:
            faults.append(f"{scarce!r} has under {_FEWEST_EFFECTIVE} effective draws: take more.")
        if chains == 1:
            faults.append("One chain cannot show that it found every mode: run several.")

    stats = xr.Dataset() if stats is None else stats
    if "diverging" in stats:
        details["divergences"] = divergences = int(stats["diverging"].sum())
        summary += f", {counted(divergences or 'no', 'divergence')}"
        if divergences:
            faults.append("Divergences bias the draws: raise target_accept, or reparameterise.")
    if "energy" in stats and draws >= 4:
        with np.errstate(all="ignore"):
            energy = stats["energy"].transpose("chain", "draw", ...).to_numpy()
            details["bfmi"] = float(array_stats.bfmi(energy, chain_axis=0, draw_axis=1).min())
        if details["bfmi"] < _LEAST_BFMI:
            faults.append(f"The tails were poorly explored (BFMI {details['bfmi']:.2f}).")
    for name in {"reached_max_treedepth", "maxdepth_reached"} & set(stats):  # PyMC's and nutpie's.
        details["at_max_depth"] = share = float(stats[name].mean())
        if share > _MOST_SATURATED:
            faults.append(f"{share:.0%} of the draws hit the tree depth limit: reparameterise.")
    return Finding.of("sampler", faults, " ".join([f"{summary}.", *faults]), **details)


def _moving(posterior: xr.Dataset) -> xr.Dataset:
    """The entries that vary, flattened. A constant, such as a fixed reward, has no R-hat.

    Each entry costs milliseconds, so of a very large variable only an even spread is kept.
    """
    moving = {}
    for name, variable in posterior.data_vars.items():
        if variable.dtype.kind in "biuf" and {"chain", "draw"} <= set(variable.dims):
            values = variable.transpose("chain", "draw", ...).to_numpy().astype(float)
            values = values.reshape(*values.shape[:2], -1)
            values = values[..., np.isfinite(values).all(axis=(0, 1))]
            if count := len(varying := np.flatnonzero(np.ptp(values, axis=(0, 1)))):
                kept = varying[np.linspace(0, count - 1, min(count, _MOST_ENTRIES)).astype(int)]
                moving[name] = ("chain", "draw", f"{name}_entry"), values[..., kept]
    return xr.Dataset(moving)


def _halves(single: xr.Dataset) -> xr.Dataset:
    half = single.sizes["draw"] // 2
    return xr.concat([single.isel(draw=slice(at, at + half)) for at in (0, half)], "chain")
