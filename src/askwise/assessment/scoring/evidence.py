"""The evidence for a model: the probability of its data, with the parameters integrated out."""

import warnings
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from askwise.inference.arrays import Seed
from askwise.inference.bayes.bridge import log_ratio
from askwise.models.beliefs.belief import Belief
from askwise.models.scores.observations import Observations, require_same

if TYPE_CHECKING:
    import pymc as pm

    from askwise.assessment.fit import Fit

_ROUGH = 0.5  # Past this, the standard error is itself unreliable.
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
        return f"BayesFactor(log {self.log:.3f}{f' ± {self.se:.2g}' * bool(self.se)}: {verdict})"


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

    return _bridge(Fit.of(result, model), np.random.default_rng(random_seed))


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


def _bridge(fit: "Fit", rng: np.random.Generator) -> Evidence:
    """Bridge from the later half of each chain to a normal that is fitted to the earlier half."""
    from scipy.stats import multivariate_normal

    from askwise.assessment.unconstrained import Run

    model = fit.require_model("the evidence")
    fit.compiled.require_continuous("bridge sampling")
    _check_priors(model)
    observations, width = fit.observations, fit.points.shape[1]
    chains = fit.points.reshape(fit.draws.sizes["chain"], -1, width)
    early, late = (half.reshape(-1, width) for half in np.array_split(chains, 2, axis=1))
    if len(late) < max(50, 2 * width):
        raise ValueError(f"{len(fit.points)} draws are too few to integrate {width} parameters")
    # Standardised, since parameters on unlike scales would make the covariance look singular.
    centre, spread = early.mean(axis=0), early.std(axis=0)
    if not spread.all():
        raise ValueError("a parameter never moved, so the draws cannot give the evidence")
    normal = multivariate_normal(np.zeros(width), np.cov(((early - centre) / spread).T))
    proposals = centre + spread * normal.rvs(len(late), random_state=rng).reshape(-1, width)

    density = fit.compiled.function(model.logp())
    gaps = [
        np.nan_to_num(density(points), nan=-np.inf, neginf=-np.inf)
        - normal.logpdf((points - centre) / spread)
        + np.log(spread).sum()
        for points in (late, proposals)
    ]
    estimate, se = log_ratio(*gaps)
    if len(chains) > 1 and not Run(chains, 0).mixed:
        warnings.warn("the chains disagree, so the evidence is unreliable", stacklevel=3)
    elif se > _ROUGH:
        warnings.warn(
            f"the log evidence is rough (± {se:.2g}), because the posterior is far from normal: "
            "take more draws, or compare by cross-validation",
            stacklevel=3,
        )
    return Evidence(estimate, se, observations)


def _check_priors(model: "pm.Model") -> None:
    """The evidence is only as well normalised as the prior."""
    import pymc as pm

    from askwise.models.distributions.graphs import constrained

    for rv in model.free_RVs:
        if isinstance(rv.owner.op, pm.Flat | pm.HalfFlat):
            raise ValueError(f"{rv.name!r} has an improper prior, so the evidence is not defined")
    if doubtful := constrained(model):
        warnings.warn(
            f"the potentials or transforms of {doubtful} may leave the prior unnormalised, and the "
            "evidence off by a constant; HiddenMarkov.ordered gives a normalised ordered prior",
            stacklevel=4,
        )
