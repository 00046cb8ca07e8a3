"""The evidence for a model: the probability of its data, with the parameters integrated out."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from askwise.inference.arrays import Seed
from askwise.models.beliefs.belief import Belief
from askwise.models.scores.observations import Observations, require_same

if TYPE_CHECKING:
    import pymc as pm

_STRENGTHS = ((150, "very strong"), (20, "strong"), (3, "positive"), (1, "slight"))


@dataclass(frozen=True, repr=False)
class Evidence:
    """The log marginal likelihood, and its Monte Carlo standard error: 0 if it is exact."""

    log_evidence: float
    se: float
    observations: Observations = field(compare=False)

    def __repr__(self) -> str:
        error = f" ± {self.se:.2g}" if self.se else ", exact"
        return f"Evidence(log {self.log_evidence:.3f}{error})"


@dataclass(frozen=True, repr=False)
class BayesFactor:
    """How much better the first model predicted the data than the second, in logs."""

    log: float
    se: float

    @property
    def value(self) -> float:
        """The factor itself, which may overflow to infinity."""
        with np.errstate(over="ignore"):
            return float(np.exp(self.log))

    def __repr__(self) -> str:
        verdict = "no evidence either way"
        if abs(self.log) > 2 * self.se + 1e-9:
            strength = next(word for least, word in _STRENGTHS if abs(self.log) > np.log(least))
            verdict = f"{strength} evidence for the {'first' if self.log > 0 else 'second'} model"
        error = f" ± {self.se:.2g}" if self.se else ""
        return f"BayesFactor(log {self.log:.3f}{error}: {verdict})"


def evidence(result: Any, *, model: "pm.Model | None" = None, random_seed: Seed = None) -> Evidence:
    """The evidence for a finite belief, exactly, or for a fit, by bridge sampling.

    Unlike cross-validation, it depends on the width of the priors however much data there is.

    Parameters
    ----------
    result
        A `Belief`, what ``pm.sample`` returned, or a pair ``(idata, model)``.
    model
        For a fit, the model behind it; by default the one in context. Its parameters must be
        continuous, with proper priors.
    """
    if isinstance(result, Evidence):
        return result
    if isinstance(result, Belief):
        return Evidence(result.log_evidence, 0.0, result.observations)
    from askwise.assessment.fit import Fit
    from askwise.assessment.scoring.bridging import log_evidence

    fit = Fit.of(result, model)
    return Evidence(*log_evidence(fit, np.random.default_rng(random_seed)), fit.observations)


def bayes_factor(first: Any, second: Any, *, random_seed: Seed = None) -> BayesFactor:
    """The ratio of the evidence for two models of the same observations.

    Each is a `Belief`, a pair ``(idata, model)``, or what `evidence` returned.
    """
    rng = np.random.default_rng(random_seed)
    one, other = (evidence(by_itself(result), random_seed=rng) for result in (first, second))
    require_same({"first": one.observations, "second": other.observations})
    return BayesFactor(one.log_evidence - other.log_evidence, float(np.hypot(one.se, other.se)))


def by_itself(result: Any) -> Any:
    """Keep bare draws from taking the model in context, which among rivals may be another's."""
    return (result, None) if isinstance(result, xr.DataTree) else result
