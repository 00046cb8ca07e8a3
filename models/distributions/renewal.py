"""The model behind a belief made of draws, kept so that it can be sampled again."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import cloudpickle
import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from pytensor.graph.replace import graph_replace
from pytensor.graph.traversal import ancestors

from askwise.inference.arrays import Floats, Mask
from askwise.models.distributions.choices import Answers
from askwise.models.distributions.coordinates import Coordinates
from askwise.models.distributions.graphs import constrained, stacked, thawed
from askwise.models.distributions.sampling import CHAINS, MOST_RHAT, sample, worst_rhat
from askwise.models.distributions.survey import variables_of
from askwise.models.people.boltzmann import Boltzmann, Grid
from askwise.models.queries.record import Record


@dataclass(frozen=True, eq=False)
class ModelSource:
    """A `Source` that is a frozen copy of a model, so that later changes to it do not leak in."""

    snapshot: bytes
    var_name: str
    user: Boltzmann
    example: xr.Dataset | None = None

    @classmethod
    def frozen(
        cls, model: pm.Model, var_name: str, user: Boltzmann, draws: xr.Dataset | None = None
    ) -> Self:
        """Check that the model could have given these draws, and freeze it."""
        if var_name not in model.named_vars:
            raise ValueError(f"the model has no variable {var_name!r}")
        if missing := [rv.name for rv in model.free_RVs if draws and rv.name not in draws]:
            raise ValueError(f"the draws lack the model's variables {missing}")
        if any(isinstance(x, Grid | np.ndarray | pd.Series) for x in vars(user).values()):
            raise ValueError(
                "with a model, rationality and lapse must each be one number or a variable of it"
            )
        example = None if draws is None else draws.isel(chain=[0], draw=[0])
        return cls(cloudpickle.dumps(thawed(model)), var_name, user, example)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.snapshot, self.var_name, self.user, self.example)

    def model(self) -> pm.Model:
        """A copy of the model as it was, without the later answers."""
        return cloudpickle.loads(self.snapshot)

    def in_pymc(self) -> Self:
        return self

    @property
    def discrete(self) -> Mask:
        return self._coordinates.discrete

    def points(self, values: xr.Dataset) -> Floats:
        return self._coordinates.points(values)

    def at(self, points: Floats) -> tuple[Floats, xr.Dataset, Boltzmann]:
        names, function = self._evaluation
        log_density, *columns = function(points)
        assert self.example is not None
        like = self.example.transpose("chain", "draw", ...).drop_vars(
            ["chain", "draw"], errors="ignore"
        )
        variables = {
            name: (like[name].dims, x[None]) for name, x in zip(names, columns, strict=False)
        }
        numbers = dict(zip(variables_of(self.user), columns[len(names) :], strict=True))
        # Far out in a tail a number may be no number. Its point is ruled out in any case.
        usable = {
            n: np.nan_to_num(x, nan=1.0).clip(1e-300, 1 if n == "lapse" else 1e300)
            for n, x in numbers.items()
        }
        return log_density, xr.Dataset(variables, like.coords), replace(self.user, **usable)

    @functools.cached_property
    def _coordinates(self) -> Coordinates:
        assert self.example is not None
        return Coordinates(self.model(), self.example)

    @functools.cached_property
    def _evaluation(self) -> tuple[list[str], Callable[[Floats], list[np.ndarray]]]:
        """The variables that the draws hold, and a function for the density, them and the user."""
        model = self._coordinates.model
        named = [
            x for x in (*model.free_RVs, *model.deterministics) if x.name in (self.example or ())
        ]
        own = [_within(model, value) for value in variables_of(self.user).values()]
        outputs = [model.logp(), *model.replace_rvs_by_values([*named, *own])]
        return [variable.name for variable in named], self._coordinates.batched(outputs)

    def sample(
        self, records: Sequence[Record], old: xr.Dataset, weights: Floats, rng: np.random.Generator
    ) -> xr.Dataset:
        """Run MCMC with all answers added, starting each chain at a weighted old draw."""
        with self.model() as model:
            own = {name: _within(model, value) for name, value in variables_of(self.user).items()}
            reward, user = model[self.var_name], replace(self.user, **own)
            for number, some in enumerate(filter(len, records)):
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
