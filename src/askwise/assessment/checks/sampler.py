"""Whether the sampler did its job.

``az.diagnose`` keeps R-hat and effective sizes only where they fail, and misses nutpie's tree
depth, a lone chain that drifts, and chains that never move.
"""

from typing import Any

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats

from askwise.assessment.checks.verdict import Verdict
from askwise.models.distributions.sampling import worst_rhat

_MOST_RHAT = 1.01
_FEWEST_EFFECTIVE = 400
_LEAST_BFMI = 0.3
_MOST_SATURATED = 0.05
_MOST_ENTRIES = 1000
_AXES = {"chain_axis": 0, "draw_axis": 1}


@np.errstate(all="ignore")
def sampler_health(posterior: xr.Dataset, stats: Any) -> Verdict:
    """Judge mixing, effective sample size, divergences, energy and tree depth."""
    chains, draws = posterior.sizes["chain"], posterior.sizes["draw"]
    details: dict[str, Any] = {"chains": chains, "draws": draws}
    moving, short = _moving(posterior), draws < 4
    tests = {"short": short, "stuck": not short and not moving and len(stats)}
    if moving and not short:
        rhat, unmixed = max((worst_rhat(values), name) for name, values in moving.items())
        size, scarce = min((_effective(values), name) for name, values in moving.items())
        details.update(r_hat=rhat, least_mixed=unmixed, effective_draws=size, scarcest=scarce)
        tests.update(unmixed=rhat > _MOST_RHAT, scarce=size < _FEWEST_EFFECTIVE, lone=chains == 1)
    if "diverging" in stats:
        tests["divergent"] = details["divergences"] = int(stats["diverging"].sum())
    if "energy" in stats and not short:
        energy = stats["energy"].transpose("chain", "draw", ...).to_numpy()
        details["bfmi"] = float(array_stats.bfmi(energy, **_AXES).min())
        tests["tails"] = details["bfmi"] < _LEAST_BFMI
    for name in {"reached_max_treedepth", "maxdepth_reached"} & set(stats):  # PyMC's and nutpie's.
        details["at_max_depth"] = float(stats[name].mean())
        tests["deep"] = details["at_max_depth"] > _MOST_SATURATED
    return Verdict.of("sampler", tests, **details)


def _moving(posterior: xr.Dataset) -> dict[Any, np.ndarray]:
    """The entries (chains, draws, n) that vary. A constant, such as a fixed reward, has no R-hat.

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
                moving[name] = values[..., kept]
    return moving


def _effective(values: np.ndarray) -> float:
    tail = array_stats.ess(values, method="tail", prob=0.05, **_AXES)
    return float(np.fmin(array_stats.ess(values, **_AXES), tail).min())
