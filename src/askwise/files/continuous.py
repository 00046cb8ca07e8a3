"""Feature weights with continuous priors: as a PyMC model, and as draws that need no PyMC."""

import functools
import math
import re
import warnings
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from askwise.files.schema import Distribution
from askwise.inference.arrays import Floats, Mask, Seed
from askwise.inference.kernels.product import product
from askwise.models.beliefs.belief import Belief
from askwise.models.beliefs.draws import Draws
from askwise.models.inputs.labels import Labels
from askwise.models.people.boltzmann import Boltzmann
from askwise.models.worlds.arrivals import Arrival
from askwise.models.worlds.mdp import MDP
from askwise.models.worlds.rewards import RewardSet

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

    from askwise.models.distributions.renewal import ModelSource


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
    arrivals
        What each feature pays on arrival, where that is known.
    """

    basis: Floats
    weights: dict[str, float | Distribution]
    rationality: float | Distribution
    draws: int
    arrivals: tuple[Arrival | None, ...]


@dataclass(frozen=True, eq=False)
class WeightPrior:
    """The `Source` of a problem's draws: standard normals, each bent to one prior."""

    rewards: ContinuousWeights
    mdp: MDP
    user: Boltzmann

    def model(self) -> tuple["pm.Model", Boltzmann]:
        """The prior, with the variables ``weight``, ``reward`` and perhaps ``rationality``."""
        import pymc as pm
        import pytensor.tensor as pt

        with pm.Model(coords=self._coords) as model:
            free = {name: _variable(name, prior) for name, prior in self._priors.items()}
            weights = self._weights(free)
            pm.Deterministic(
                "weight", pt.stack([free[n] for n in self._names.values()]), dims="feature"
            )
            vector = pt.stack([pt.as_tensor(x, dtype="float64") for x in weights])
            reward = (pt.as_tensor(self._basis) * vector).sum(axis=-1)
            pm.Deterministic("reward", reward, dims=self._dims)
        return model, replace(self.user, rationality=free.get("rationality", self.user.rationality))

    def first_draws(self, random_seed: Seed) -> Draws:
        rng = np.random.default_rng(random_seed)
        _, values, user = self.at(rng.standard_normal((self.rewards.draws, len(self._priors))))
        earlier = functools.partial(self._drawn_by_pymc, random_seed)
        seed = int(rng.integers(2**63))
        return Draws(
            values, "reward", user, self, seed, predecessor=earlier, as_linear=self._linear
        )

    @property
    def discrete(self) -> Mask:
        return np.zeros(len(self._priors), bool)

    def points(self, values: "xr.Dataset") -> Floats:
        columns = {name: values[name].to_numpy().ravel() for name in self._laws}
        tails = [
            (law.cdf(columns[name]), law.sf(columns[name])) for name, law in self._laws.items()
        ]
        below, above = np.clip(np.transpose(tails, (1, 2, 0)), 1e-300, 1)
        return np.where(below < above, ndtri(below), -ndtri(above))

    def at(self, points: Floats) -> tuple[Floats, "xr.Dataset", Boltzmann]:
        import xarray as xr

        free = {
            name: np.where(z < 0, law.ppf(ndtr(z)), law.isf(ndtr(-z)))
            for (name, law), z in zip(self._laws.items(), points.T, strict=True)
        }
        weights = self._weights(free)
        basis, sample = self._basis, ("chain", "draw")
        # The draws lie side by side in memory, as the planner wants them.
        flat = basis.reshape(-1, basis.shape[-1])
        reward = product(flat, np.array(np.broadcast_arrays(*weights))).T
        variables = {
            **{name: (sample, column[None]) for name, column in free.items()},
            "weight": (
                (*sample, "feature"),
                np.transpose([free[n] for n in self._names.values()])[None],
            ),
            "reward": ((*sample, *self._dims), reward.reshape(1, -1, *basis.shape[:-1])),
        }
        user = replace(self.user, rationality=free.get("rationality", self.user.rationality))
        return -np.square(points).sum(axis=1) / 2, xr.Dataset(variables, self._coords), user

    def in_pymc(self) -> "ModelSource":
        from askwise.models.distributions.renewal import ModelSource

        model, user = self.model()
        return ModelSource.frozen(model, "reward", user)

    def _linear(self, values: "xr.Dataset") -> RewardSet:
        free = {name: values[name].to_numpy().ravel() for name in self._laws}
        count = values.sizes["chain"] * values.sizes["draw"]
        weights = np.column_stack([np.broadcast_to(x, count) for x in self._weights(free)])
        labels, rewards = Labels("hypothesis", count), self.rewards
        return RewardSet(labels, rewards.basis, weights.astype(float), arrivals=rewards.arrivals)

    def _drawn_by_pymc(self, seed: Seed) -> Belief:
        (model, user), count = self.model(), self.rewards.draws
        with warnings.catch_warnings():
            # PyTensor draws a truncated normal through SciPy, and warns of a slowness nobody feels.
            warnings.filterwarnings("ignore", "Numba will use object mode")
            return Belief.from_model(self.mdp, model, user=user, draws=count, random_seed=seed)

    def _weights(self, free: dict[str, Any]) -> list[Any]:
        """Each feature's weight, given the free variables."""
        names, fixed = self._names, self.rewards.weights
        return [free[names[feature]] if feature in names else fixed[feature] for feature in fixed]

    @functools.cached_property
    def _names(self) -> dict[str, str]:
        """For each uncertain feature, a name that netCDF can store and no other variable has."""
        names: dict[str, str] = {}
        for feature, weight in self.rewards.weights.items():
            name = "weight_" + re.sub(r"\W+", "_", feature)
            while name in names.values():
                name += "_"
            if isinstance(weight, Distribution):
                names[feature] = name
        return names

    @property
    def _priors(self) -> dict[str, Distribution]:
        priors = {name: self.rewards.weights[feature] for feature, name in self._names.items()}
        priors["rationality"] = self.rewards.rationality
        return {name: prior for name, prior in priors.items() if isinstance(prior, Distribution)}

    @functools.cached_property
    def _laws(self) -> dict[str, Any]:
        return {name: _law(prior) for name, prior in self._priors.items()}

    @property
    def _dims(self) -> tuple[str, ...]:
        return ("state", "action")[: self._basis.ndim - 1]

    @property
    def _basis(self) -> Floats:
        return self.rewards.basis[:, 0] if self.rewards.basis.shape[1] == 1 else self.rewards.basis

    @functools.cached_property
    def _coords(self) -> dict[str, list[Any]]:
        return {**self.mdp.coords, "feature": list(self._names)}


class _Normal(NamedTuple):
    """The usual prior, without the wait for `scipy.stats` to load."""

    mean: float
    sd: float

    def cdf(self, x: Floats) -> Floats:
        return ndtr((x - self.mean) / self.sd)

    def sf(self, x: Floats) -> Floats:
        return ndtr((self.mean - x) / self.sd)

    def ppf(self, chance: Floats) -> Floats:
        return self.mean + self.sd * ndtri(chance)

    def isf(self, chance: Floats) -> Floats:
        return self.mean - self.sd * ndtri(chance)


def _law(prior: Distribution) -> Any:
    given = prior.parameters
    if prior.distribution == "normal" and prior.low is None and prior.high is None:
        return _Normal(given["mean"], given["sd"])
    from scipy import stats

    match prior.distribution:
        case "normal":
            bounds = np.array([given.get("low", -np.inf), given.get("high", np.inf)])
            return stats.truncnorm(
                *(bounds - given["mean"]) / given["sd"], given["mean"], given["sd"]
            )
        case "uniform":
            return stats.uniform(given["low"], given["high"] - given["low"])
        case "laplace":
            return stats.laplace(given["mean"], given["scale"])
        case "lognormal":
            return stats.lognorm(given["sigma"], scale=given["median"])


def _variable(name: str, prior: Distribution) -> Any:
    import pymc as pm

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
