"""A PyMC model as plain functions of unconstrained points, and NUTS that compiles once."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import xarray as xr

from askwise.inference.arrays import Floats
from askwise.models.distributions.graphs import INTERPRETED, stacked
from askwise.models.distributions.sampling import MOST_RHAT, worst_rhat


class Run(NamedTuple):
    """Draws (chains, draws, D), and how many of them diverged."""

    points: Floats
    divergences: int

    @property
    def mixed(self) -> bool:
        """Whether the chains agree, and hardly any draws diverged."""
        few = self.divergences <= self.points[..., 0].size / 100
        return few and worst_rhat(self.points) <= MOST_RHAT


class Compiled:
    """A model's free variables as one unconstrained vector of length D.

    Parameters
    ----------
    example
        Any draws of those variables, to tell their shapes.
    """

    def __init__(self, model: pm.Model, example: xr.Dataset) -> None:
        if absent := [rv.name for rv in model.free_RVs if rv.name not in example]:
            raise ValueError(f"the draws lack the model's variables {absent}: is it their model?")
        self.model, self._example = model, example.isel(chain=[0], draw=[0])
        self._values = [model.rvs_to_values[rv] for rv in model.free_RVs]
        self._shapes = [column.shape[1:] for column in self._unconstrained(self._example)]
        self._cuts = np.cumsum([np.prod(shape, dtype=int) for shape in self._shapes])[:-1]

    @property
    def names(self) -> list[str]:
        """A name for each of the D coordinates."""
        return [
            f"{value.name.removesuffix('__')}{list(index) or ''}"
            for value, shape in zip(self._values, self._shapes, strict=True)
            for index in np.ndindex(shape)
        ]

    def points(self, draws: xr.Dataset) -> Floats:
        """Transform draws over ``chain`` and ``draw`` to (chains * draws, D)."""
        columns = self._unconstrained(draws)
        return np.hstack([column.reshape(len(column), -1) for column in columns], dtype=float)

    def function(self, output: Any) -> Callable[[Floats], Floats]:
        """Turn an expression in the value variables into a function of points (n, D)."""
        compiled = pm.compile(self._values, output, mode=INTERPRETED, on_unused_input="ignore")

        def at(points: Floats) -> Floats:
            with np.errstate(all="ignore"):
                return np.array([compiled(**self._named(point)) for point in points])

        return at

    def require_continuous(self, purpose: str) -> None:
        """Refuse discrete free variables."""
        if discrete := [value.name for value in self.model.discrete_value_vars]:
            raise ValueError(f"{purpose} needs continuous parameters, but {discrete} are discrete")

    def sample(self, starts: Floats, draws: int, tune: int, rng: np.random.Generator) -> Run:
        """Run a chain from each of `starts` (chains, D), on the data that the model holds now.

        ``pm.sample`` would compile again for every fit, and that takes longer than the fit.
        """
        step, divergences = self._nuts, 0
        points = np.empty((len(starts), draws, starts.shape[1]))
        for chain, start in enumerate(starts):
            step.setup_chain(rng.spawn(1)[0], tune, draws)
            step.reset_tuning()
            point = self._named(start)
            with np.errstate(all="ignore"):
                for _ in range(tune):
                    point, _ = step.step(point)
                step.stop_tuning()
                for draw in range(draws):
                    point, [stats] = step.step(point)
                    points[chain, draw] = np.hstack([point[v.name].ravel() for v in self._values])
                    divergences += bool(stats["diverging"])
        return Run(points, divergences)

    @functools.cached_property
    def _nuts(self) -> Any:
        self.require_continuous("fitting again")
        with self.model:
            start = self._named(self.points(self._example)[0])
            return pm.NUTS(target_accept=0.9, initial_point=start)

    def _unconstrained(self, draws: xr.Dataset) -> list[np.ndarray]:
        columns = [stacked(draws[rv.name]).astype(rv.dtype) for rv in self.model.free_RVs]
        if not any(self.model.rvs_to_transforms[rv] for rv in self.model.free_RVs):
            return columns
        with np.errstate(all="ignore"):
            rows = [self._forward(*draw) for draw in zip(*columns, strict=True)]
        return [np.array(column) for column in zip(*rows, strict=True)]

    @functools.cached_property
    def _forward(self) -> Callable[..., Sequence[np.ndarray]]:
        model = self.model
        outputs = [
            transform.forward(rv, *rv.owner.inputs)
            if (transform := model.rvs_to_transforms[rv])
            else rv
            for rv in model.free_RVs
        ]
        return pm.compile(model.free_RVs, outputs, mode=INTERPRETED, on_unused_input="ignore")

    def _named(self, point: Floats) -> dict[str, np.ndarray]:
        parts = np.split(point, self._cuts)
        return {
            value.name: part.reshape(shape).astype(value.dtype)
            for value, part, shape in zip(self._values, parts, self._shapes, strict=True)
        }


def forward_draws(variables: Sequence[Any], draws: int, rng: np.random.Generator) -> xr.Dataset:
    """Draw named variables from the prior, as one chain."""
    with np.errstate(all="ignore"):
        drawn = pm.draw(list(variables), draws, random_seed=rng, mode=INTERPRETED)
    return xr.Dataset(
        {
            rv.name: (("chain", "draw", *(f"{rv.name}_{k}" for k in range(rv.ndim))), values[None])
            for rv, values in zip(variables, drawn, strict=True)
        }
    )
