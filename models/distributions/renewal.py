"""The model behind a belief made of draws, kept so that it can be sampled again."""

from dataclasses import dataclass, replace
from typing import Any, Self

import arviz_stats
import cloudpickle
import numpy as np
import pymc as pm
import xarray as xr
from pymc.distributions.transforms import _default_transform

from askwise.inference.arrays import Floats, Seed
from askwise.models.distributions.choices import Answers
from askwise.models.people.boltzmann import Boltzmann, Grid, is_symbolic
from askwise.models.queries.record import Record

_CHAINS = 4
_MIXED = 1.05  # The largest R-hat to accept.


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
        return cls(cloudpickle.dumps(model), var_name, user, seed)

    def after(self, record: Record) -> Self:
        return replace(self, earlier=(*self.earlier, record))

    def sample(self, record: Record, old: xr.Dataset, weights: Floats) -> xr.Dataset:
        """Fit the model with all answers added, starting each chain at a weighted old draw."""
        records = [some for some in (*self.earlier, record) if len(some)]
        rng = np.random.default_rng([self.seed, sum(map(len, records))])
        with cloudpickle.loads(self.snapshot) as model:
            reward, user = model[self.var_name], self.user
            own = {
                n: model[x.name]
                for n in ("rationality", "lapse")
                if is_symbolic(x := getattr(user, n))
            }
            for number, some in enumerate(records):
                queries, answers = zip(*some, strict=True)
                name = f"interview_answer_{number}"
                Answers(name, some.mdp, reward, queries, replace(user, **own), observed=answers)
            starts = []
            for index in rng.choice(len(weights), _CHAINS, p=weights):
                chain, draw = divmod(index, old.sizes["draw"])
                starts.append(
                    {
                        rv.name: old[rv.name].isel(chain=chain, draw=draw).values
                        for rv in model.free_RVs
                    }
                )
            # An optimal person leaves a flat likelihood with cliffs, where gradients are no guide.
            optimal = not is_symbolic(user.rationality) and np.isinf(user.rationality)
            step = pm.Slice(model.continuous_value_vars) if optimal else None
            return _sample_until_mixed(self.var_name, len(weights), rng, initvals=starts, step=step)


def first_draws(model: pm.Model, var_name: str, count: int, rng: np.random.Generator) -> Any:
    """Sample a model: forwards if it is a plain prior, and otherwise by MCMC."""
    if var_name not in model.named_vars:
        raise ValueError(f"the model has no variable {var_name!r}")
    # Forward draws ignore potentials, and constraints that are imposed by a transform.
    constrained = any(
        type(model.rvs_to_transforms[rv])
        not in (type(None), type(_default_transform(rv.owner.op, rv)))
        for rv in model.free_RVs
    )
    with model:
        if constrained or model.observed_RVs or model.potentials:
            return _sample_until_mixed(var_name, count, rng)
        return pm.sample_prior_predictive(count, random_seed=rng)


def _sample_until_mixed(
    var_name: str, count: int, rng: np.random.Generator, **options: Any
) -> xr.Dataset:
    """Take about `count` draws from the model in context, thinning a longer run if need be."""
    for thinning in 1, 4:
        posterior = pm.sample(
            thinning * max(-(-count // _CHAINS), 250),
            tune=500 * thinning,
            chains=_CHAINS,
            cores=1,
            nuts_sampler="pymc",  # It compiles several times faster than nutpie.
            init="adapt_diag",
            random_seed=rng,
            compute_convergence_checks=False,
            quiet=True,
            **options,
        ).posterior.to_dataset()
        with np.errstate(all="ignore"):  # A reward that is the same in every draw has no R-hat.
            worst = float(arviz_stats.rhat(posterior[[var_name]])[var_name].max())
        if not worst > _MIXED:
            return posterior.isel(draw=slice(None, None, thinning))
    raise RuntimeError(
        f"the chains did not mix (R-hat {worst:.2f}); fit the answers with aw.Answers to see why"
    )
