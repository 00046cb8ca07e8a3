"""Feature weights with continuous priors, as a PyMC model."""

import math
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from askwise.files.schema import Distribution
from askwise.inference.arrays import Floats
from askwise.models.worlds.mdp import MDP

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, eq=False)
class ContinuousWeights:
    """A linear reward in which some weights have distributions.

    Attributes
    ----------
    basis : (S, 1, d) or (S, A, d)
    weights
        The fixed weight or the prior of each feature, in the order of `basis`.
    draws
        How many draws stand for the prior in a belief.
    """

    basis: Floats
    weights: dict[str, float | Distribution]
    rationality: float | Distribution
    draws: int

    def model(self, mdp: MDP) -> "pm.Model":
        """The prior, with the variables ``weight``, ``reward`` and perhaps ``rationality``."""
        import pymc as pm
        import pytensor.tensor as pt

        uncertain = [name for name, x in self.weights.items() if isinstance(x, Distribution)]
        with pm.Model(coords={**mdp.coords, "feature": uncertain}) as model:
            weights = {
                name: _variable(_free_name(name, model), weight)
                for name, weight in self.weights.items()
            }
            _variable("rationality", self.rationality)
            pm.Deterministic(
                "weight", pt.stack([weights[name] for name in uncertain]), dims="feature"
            )
            by_state = self.basis.shape[1] == 1
            basis = pt.as_tensor(self.basis[:, 0] if by_state else self.basis)
            vector = pt.stack([pt.as_tensor(x, dtype="float64") for x in weights.values()])
            dims = ("state",) if by_state else ("state", "action")
            pm.Deterministic("reward", (basis * vector).sum(axis=-1), dims=dims)
        return model


def _free_name(feature: str, model: "pm.Model") -> str:
    """A name that netCDF can store and that no other variable has."""
    name = "weight_" + re.sub(r"\W+", "_", feature)
    while name in model.named_vars:
        name += "_"
    return name


def _variable(name: str, prior: float | Distribution) -> Any:
    import pymc as pm

    if not isinstance(prior, Distribution):
        return prior
    given = prior.parameters
    match prior.distribution:
        case "normal" if prior.low is None and prior.high is None:
            return pm.Normal(name, given["mean"], given["sd"])
        case "normal":
            return pm.TruncatedNormal(
                name, given["mean"], given["sd"], lower=prior.low, upper=prior.high
            )
        case "uniform":
            return pm.Uniform(name, given["low"], given["high"])
        case "laplace":
            return pm.Laplace(name, given["mean"], given["scale"])
        case "lognormal":
            return pm.LogNormal(name, math.log(given["median"]), given["sigma"])
