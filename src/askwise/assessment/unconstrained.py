"""A PyMC model at single unconstrained points, and NUTS that compiles once."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from arviz_base import dict_to_dataset

from askwise.inference.arrays import Floats
from askwise.models.distributions.coordinates import Coordinates
from askwise.models.distributions.graphs import INTERPRETED


class Unconstrained(Coordinates):
    """A model to be scored point by point, and fitted again."""

    @property
    def names(self) -> list[str]:
        """A name for each of the D coordinates."""
        return [
            f"{value.name.removesuffix('__')}{list(index) or ''}"
            for value, shape in zip(self._values, self._shapes, strict=True)
            for index in np.ndindex(shape)
        ]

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

    def sample(
        self, starts: Floats, draws: int, tune: int, rng: np.random.Generator
    ) -> tuple[Floats, float]:
        """Run a chain from each of `starts` (chains, D), on the data that the model holds now.

        It gives the points (chains, draws, D), and the share of them that diverged.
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
        return points, divergences / (len(starts) * draws)

    @functools.cached_property
    def _nuts(self) -> Any:
        self.require_continuous("fitting again")
        with self.model:
            start = self._named(self.points(self._example)[0])
            return pm.NUTS(target_accept=0.9, initial_point=start)

    def _named(self, point: Floats) -> dict[str, np.ndarray]:
        return {
            x.name: column for x, column in zip(self._values, self._columns(point), strict=True)
        }


def forward_draws(
    variables: Sequence[Any], draws: int, rng: np.random.Generator, like: Any = ()
) -> xr.Dataset:
    """Draw named variables from the prior as one chain, labelled as in the draws `like`."""
    with np.errstate(all="ignore"):
        drawn = pm.draw(list(variables), draws, random_seed=rng, mode=INTERPRETED)
    named = {rv.name: values[None] for rv, values in zip(variables, drawn, strict=True)}
    dims = {name: list(like[name].dims[2:]) for name in named if name in like}
    coords = {dim: like[dim] for own in dims.values() for dim in own}
    return dict_to_dataset(named, dims=dims, coords=coords, sample_dims=["chain", "draw"])
