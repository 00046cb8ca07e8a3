"""The log evidence of a fit, and its standard error, by bridge sampling."""

import warnings

import numpy as np
import pymc as pm
from scipy.stats import multivariate_normal

from askwise.assessment.fit import Fit
from askwise.inference.bayes.bridge import log_ratio
from askwise.models.distributions.graphs import constrained
from askwise.models.distributions.sampling import MOST_RHAT, worst_rhat

_ROUGH = 0.5  # Past this, the standard error is itself unreliable.


def log_evidence(fit: Fit, rng: np.random.Generator) -> tuple[float, float]:
    """Bridge from the later half of each chain to a normal that is fitted to the earlier half."""
    model = fit.require_model("the evidence")
    fit.unconstrained.require_continuous("bridge sampling")
    _check_priors(model)
    width = fit.points.shape[1]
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

    density = fit.unconstrained.function(model.logp())
    gaps = [
        np.nan_to_num(density(points), nan=-np.inf, neginf=-np.inf)
        - normal.logpdf((points - centre) / spread)
        + np.log(spread).sum()
        for points in (late, proposals)
    ]
    estimate, se = log_ratio(*gaps)
    if worst_rhat(chains) > MOST_RHAT:
        warnings.warn("the chains disagree, so the evidence is unreliable", stacklevel=3)
    elif se > _ROUGH:
        warnings.warn(
            f"the log evidence is rough (± {se:.2g}), because the posterior is far from normal: "
            "take more draws, or compare by cross-validation",
            stacklevel=3,
        )
    return estimate, se


def _check_priors(model: pm.Model) -> None:
    """The evidence is only as well normalised as the prior."""
    for rv in model.free_RVs:
        if isinstance(rv.owner.op, pm.Flat | pm.HalfFlat):
            raise ValueError(f"{rv.name!r} has an improper prior, so the evidence is not defined")
    if doubtful := constrained(model):
        warnings.warn(
            f"the potentials or transforms of {doubtful} may leave the prior unnormalised, and the "
            "evidence off by a constant; HiddenMarkov.ordered gives a normalised ordered prior",
            stacklevel=4,
        )
