"""The model behind a belief made of draws, kept so that it can be sampled again."""

from dataclasses import dataclass, replace
from typing import Any, Self

import cloudpickle
import numpy as np
import pymc as pm
import xarray as xr
from pytensor.graph.replace import graph_replace
from pytensor.graph.traversal import ancestors

from askwise.inference.arrays import Floats, Seed
from askwise.models.distributions.choices import Answers
from askwise.models.distributions.graphs import constrained, stacked, thawed
from askwise.models.distributions.sampling import CHAINS, MOST_RHAT, sample, worst_rhat
from askwise.models.distributions.survey import variables_of
from askwise.models.people.boltzmann import Boltzmann, Grid
from askwise.models.queries.record import Record


@dataclass(frozen=True, eq=False)
class Source:
    """A frozen copy of a model, so that later changes to the user's own do not leak in.

    Attributes
    ----------
    earlier
        Answers given in other worlds, before the belief was transferred.
    """

    snapshot: bytes
    var_name: str
    user: Boltzmann
    seed: int
    earlier: tuple[Record, ...] = ()

    @classmethod
    def of(
        cls,
        model: pm.Model,
        var_name: str,
        user: Boltzmann,
        draws: xr.Dataset,
        is_prior: bool,
        random_seed: Seed,
    ) -> Self:
        """Check that the model could have given these draws, and freeze it."""
        if is_prior and (model.observed_RVs or model.potentials):
            raise ValueError("these are prior draws, but the model holds data; pass its posterior")
        if var_name not in model.named_vars:
            raise ValueError(f"the model has no variable {var_name!r}")
        if missing := [rv.name for rv in model.free_RVs if rv.name not in draws]:
            raise ValueError(f"the draws lack the model's variables {missing}")
        if any(isinstance(x, Grid | np.ndarray) for x in (user.rationality, user.lapse)):
            raise ValueError(
                "with a model, rationality and lapse must each be one number or a variable of it"
            )
        seed = int(np.random.default_rng(random_seed).integers(2**63))
        return cls(cloudpickle.dumps(thawed(model)), var_name, user, seed)

    def model(self) -> pm.Model:
        """A copy of the model as it was, without the later answers."""
        return cloudpickle.loads(self.snapshot)

    def after(self, record: Record) -> Self:
        return replace(self, earlier=(*self.earlier, record))

    def sample(self, record: Record, old: xr.Dataset, weights: Floats) -> xr.Dataset:
        """Fit the model with all answers added, starting each chain at a weighted old draw."""
        records = [some for some in (*self.earlier, record) if len(some)]
        rng = np.random.default_rng([self.seed, sum(map(len, records))])
        with self.model() as model:
            own = {name: _within(model, value) for name, value in variables_of(self.user).items()}
            reward, user = model[self.var_name], replace(self.user, **own)
            for number, some in enumerate(records):
                queries, answers = zip(*some, strict=True)
                name = f"interview_answer_{number}"
                Answers(name, some.mdp, reward, queries, user, observed=answers)
        starts = [
            {rv.name: stacked(old[rv.name])[index] for rv in model.free_RVs}
            for index in rng.choice(len(weights), CHAINS, p=weights)
        ]
        return _sample_until_mixed(model, self.var_name, len(weights), rng, initvals=starts)


def first_draws(model: pm.Model, var_name: str, count: int, rng: np.random.Generator) -> Any:
    """Sample a model: forwards if it is a plain prior, and otherwise by MCMC."""
    if var_name not in model.named_vars:
        raise ValueError(f"the model has no variable {var_name!r}")
    if model.observed_RVs or constrained(model):
        return _sample_until_mixed(model, var_name, count, rng)
    return pm.sample_prior_predictive(count, model, random_seed=rng)


def _within(model: pm.Model, expression: Any) -> Any:
    """The same expression in a copy of its model, whose variables are known by their names."""
    own = {one: model[one.name] for one in ancestors([expression]) if one.name in model.named_vars}
    return own[expression] if expression in own else graph_replace(expression, own, strict=False)


def _sample_until_mixed(
    model: pm.Model, var_name: str, count: int, rng: np.random.Generator, **options: Any
) -> xr.Dataset:
    """Take about `count` draws, thinning a longer run if need be."""
    options |= {"cores": 1, "init": "adapt_diag", "random_seed": rng, "quiet": True}
    for thinning in 1, 4:
        draws = thinning * max(-(-count // CHAINS), 250)
        posterior = sample(model, draws, tune=500 * thinning, **options)["posterior"].to_dataset()
        worst = worst_rhat(posterior[var_name].to_numpy())
        if np.isnan(worst) or worst <= MOST_RHAT:  # The reward may be the same in every draw.
            return posterior.isel(draw=slice(None, None, thinning)).drop_attrs(deep=False)
    raise RuntimeError(
        f"the chains did not mix (R-hat {worst:.2f}); fit the answers with aw.Answers to see why"
    )
