"""Cross-validation results in ArviZ's form, which also remember what they scored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import xarray as xr
from arviz_stats.utils import ELPDDataLFO, ELPDDataLOO

from askwise.inference.arrays import Floats
from askwise.models.scores.observations import Folds, Observations


@dataclass(frozen=True)
class Sampling:
    """How a score that is not exact was estimated.

    Attributes
    ----------
    pareto_k
        For each term, how heavy-tailed its importance weights were; 0 where a refit replaced them.
    refits
        The terms for which the model was fitted again.
    mixed
        Whether the chains of every refit agreed.
    """

    draws: int
    pareto_k: Floats
    refits: Sequence[int] = ()
    mixed: bool = True


def good_k(draws: int) -> float:
    """The largest Pareto k at which so many draws give a reliable estimate."""
    return float(min(1 - 1 / np.log10(draws), 0.7))


@dataclass(kw_only=True, repr=False)
class LeaveOut(ELPDDataLOO):
    """The result of `loo`. ``elpd_i`` has an entry per observation, or per group."""

    observations: Observations
    folds: Folds | None
    refits: Sequence[int]

    @classmethod
    def of(
        cls,
        held_out: Floats,
        fitted: Floats,
        observations: Observations,
        folds: Folds | None = None,
        sampling: Sampling | None = None,
    ) -> Self:
        """Sum up the log predictive densities without, and with, each part in the fit."""
        axis = {"group": folds.labels.coords} if folds else {"step": np.arange(len(held_out))}
        fields = _summary(held_out, fitted, axis, sampling)
        return cls(observations=observations, folds=folds, **fields)

    def _header(self) -> str:
        return _header(self, "groups left out" if self.folds else "observations left out")


@dataclass(kw_only=True, repr=False)
class LeaveFutureOut(ELPDDataLFO):
    """The result of `lfo`. ``elpd_i`` has an entry per observation from the start on."""

    observations: Observations

    @classmethod
    def of(
        cls,
        ahead: Floats,
        fitted: Floats,
        observations: Observations,
        sampling: Sampling | None = None,
    ) -> Self:
        """Sum up the log predictive densities of the last observations."""
        start = len(observations) - len(ahead)
        fields = _summary(ahead, fitted, {"step": np.arange(start, len(observations))}, sampling)
        return cls(
            observations=observations,
            forecast_horizon=1,
            min_observations=start,
            n_refits=len(fields["refits"]),
            **fields,
        )

    def _header(self) -> str:
        return _header(self, "observations predicted from their past")


def _summary(
    scores: Floats, fitted: Floats, axis: dict[str, Any], sampling: Sampling | None
) -> dict[str, Any]:
    fields = {
        "elpd": float(scores.sum()),
        "se": float(np.sqrt(len(scores) * scores.var(ddof=1))) if len(scores) > 1 else np.nan,
        "p": float((fitted - scores).sum()),
        "n_data_points": len(scores),
        "scale": "log",
        "elpd_i": xr.DataArray(scores, axis, list(axis), name="elpd_i"),
    }
    if sampling is None:
        return fields | {"n_samples": 0, "warning": False, "good_k": None, "refits": np.array([])}
    return fields | {
        "n_samples": sampling.draws,
        "warning": bool((sampling.pareto_k > good_k(sampling.draws)).any()) or not sampling.mixed,
        "good_k": good_k(sampling.draws),
        "pareto_k": xr.DataArray(sampling.pareto_k, axis, list(axis), name="pareto_k"),
        "refits": np.array(sampling.refits, int),
    }


def _header(score: Any, what: str) -> str:
    how = f"{score.n_samples} draws and {len(score.refits)} refits" if score.n_samples else "exact"
    return f"{score.n_data_points} {what}: {how}."
