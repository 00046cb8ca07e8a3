"""Whether a model still holds the data that some draws were fitted to."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from askwise.models.distributions.graphs import INTERPRETED, now, unconstrained_draws

TIME_SERIES = "_is_time_series"
_REMEDY = "set the data back with pm.set_data, or predict on a model.copy()"


def require_fitted_data(model: pm.Model, groups: Mapping[str, Any]) -> None:
    """Refuse a model whose data have changed since the fit, as they do for a prediction.

    `groups` are those that ``pm.sample`` returned, with the posterior as a Dataset.
    """
    observed = {rv.name: model.rvs_to_values[rv] for rv in model.observed_RVs}
    given = {data.name: data for data in model.data_vars if not data.name.endswith(TIME_SERIES)}
    if not groups.get("observed_data"):
        if observed and given and was_sampled(groups["posterior"]):
            raise ValueError(
                "these draws do not say which data they were fit to, and the model's may have "
                "changed: pass all that pm.sample returned"
            )
        return
    if (names := sorted(groups["observed_data"].data_vars)) != sorted(observed):
        raise ValueError(
            f"the draws were fit to {names}, but the model observes {sorted(observed)}: pass the "
            "model that gave them"
        )
    stored = {**groups["observed_data"].data_vars, **groups.get("constant_data", {})}
    for name, held in {**given, **observed}.items():
        if name in stored and not _same(stored[name].to_numpy(), now(held)):
            raise ValueError(
                f"the model holds other data for {name!r} than the draws were fit to: {_REMEDY}"
            )
    # Predictive draws bring the data of their own moment, which overwrite those of the fit.
    overwritten = {"prior_predictive", "posterior_predictive"} & set(groups)
    if overwritten and given and not _has_sampled_density(model, groups):
        raise ValueError(f"the model holds other data than the draws were fit to: {_REMEDY}")


def note_time_series(variable: Any) -> None:
    """Say in a fit's ``constant_data`` that this variable's terms depend on the earlier ones."""
    pm.modelcontext(None).register_data_var(pt.constant(1, name=variable.name + TIME_SERIES))


def was_sampled(posterior: Any) -> bool:
    """Whether draws come from ``pm.sample``, and were not put together by hand."""
    return "sampling_time" in posterior.attrs


def _same(stored: np.ndarray, held: np.ndarray) -> bool:
    """ArviZ may give a lone number an axis."""
    return np.array_equal(np.atleast_1d(stored), np.atleast_1d(held), equal_nan=True)


def _has_sampled_density(model: pm.Model, groups: Any) -> bool:
    """Whether the log-density is what NUTS noted, if NUTS alone moved the chain."""
    stats, draws = groups.get("sample_stats", {}), groups["posterior"]
    noted = [name for name in ("lp", "logp") if name in stats]  # PyMC's and nutpie's.
    if not noted or model.discrete_value_vars or {"accept", "nstep_in"} & set(stats):
        return True
    draws = draws.isel(chain=[0], draw=slice(-3, None))
    logp = model.compile_logp(mode=INTERPRETED)
    names = [value.name for value in model.value_vars]
    points = zip(*unconstrained_draws(model, draws), strict=True)
    found = [logp(dict(zip(names, point, strict=True))) for point in points]
    expected = stats[noted[0]].sel(chain=draws["chain"][0], draw=draws["draw"])
    return np.allclose(found, expected, rtol=1e-7, atol=1e-5)
