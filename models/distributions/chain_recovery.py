"""What a fit says about the hidden states: the exact passes, run once per posterior draw."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable
from pytensor.tensor.sharedvar import TensorSharedVariable

from askwise.inference.arrays import Ints, Seed
from askwise.inference.chains import markov, passes
from askwise.models.chains.sequences import as_array, check_forecast
from askwise.models.distributions.chain_variable import Chain, HiddenMarkovRV, end_to_end
from askwise.models.distributions.graphs import known_shape, now
from askwise.models.inputs import limits
from askwise.models.inputs.arranging import arrange
from askwise.models.inputs.checks import whole_number
from askwise.models.inputs.labels import labels_of


class Recovery:
    """The hidden states of an observed `HiddenMarkov`, under each draw of its parameters.

    Get one from `HiddenMarkov.recover`. Every result has leading ``chain`` and ``draw`` axes, so
    ``.mean(["chain", "draw"])`` of a probability integrates over the parameters. States are
    positions along the ``state`` axis. A later ``pm.set_data`` changes nothing here.
    """

    def __init__(
        self, idata: Any, var_name: str | None, model: Any, group: str, new_data: bool
    ) -> None:
        self._model = model = pm.modelcontext(model)
        self._variable = _find(model, var_name)
        if group not in idata:
            raise ValueError(f"the results have no {group!r} group")
        self._draws, self._coords = idata[group], dict(model.coords)
        self._chain = Chain.of(self._variable.owner.inputs)
        self._steps, self._lengths = len(self._chain.size), now(self._chain.lengths)
        self._observed = as_array(now(model.rvs_to_values[self._variable])).copy()
        # The data as they stand. Other observed variables keep theirs, and are not drawn afresh.
        others = [rv for rv in model.observed_RVs if rv is not self._variable]
        self._data = {
            source: np.array(now(model.rvs_to_values.get(source, source)))
            for source in ancestors([self._variable], blockers=[*model.free_RVs, *others])
            if source in others or isinstance(source, TensorSharedVariable)
        }
        if not new_data:
            self._check_fitted(idata)

    def __repr__(self) -> str:
        sizes = self._draws.sizes
        return f"Recovery({self._variable.name!r}, {sizes['chain']} chains × {sizes['draw']} draws)"

    def filter(self) -> xr.DataArray:
        """The distribution of each state given the observations up to it, (time, state)."""
        return self._by_step(passes.filter_states, "probability", "state")

    def smooth(self) -> xr.DataArray:
        """The distribution of each state given its whole sequence, (time, state)."""
        return self._by_step(passes.smooth_states, "probability", "state")

    def viterbi(self) -> xr.DataArray:
        """The most likely path under each draw, (time,)."""
        return self._by_step(passes.viterbi, "state")

    def sample_paths(self, *, random_seed: Seed = None) -> xr.DataArray:
        """One path per draw, (time,). Together they are draws from the joint posterior."""
        rng = np.random.default_rng(random_seed)
        return self._by_step(lambda *given: _one_path(given, rng), "state")

    def one_step_terms(self) -> xr.DataArray:
        """The log-probability of each observation given the earlier ones, (time,); NaN if missing.

        ``pm.compute_log_likelihood`` finds the same terms, with 0 for a missing observation.
        """
        terms = self._by_step(passes.one_step_terms, self._variable.name)
        return terms.copy(data=np.where(self._missing(), np.nan, terms.values))

    def impute(self, *, random_seed: Seed = None) -> xr.DataArray:
        """The observations, (time,), with each missing one drawn given all the others."""
        rng = np.random.default_rng(random_seed)
        observed, filled = self._observed, []
        limits.check_size("the imputations", values=observed.size, **self._sides(by_state=False))
        for *given, options in self._each_draw(self._chain.stack(self._chain.emissions), rng=rng):
            drawn = self._emitted(options, _one_path(given, rng)).reshape(observed.shape)
            filled.append(np.where(np.isnan(observed), drawn, observed))
        return self._label(filled, self._variable.name, self._dims())

    def forecast(self, steps: int = 1, *, random_seed: Seed = None) -> xr.Dataset:
        """Continue each sequence for `steps` steps past its last observation.

        Returns
        -------
        xarray.Dataset
            ``probability`` (step, state) is the exact distribution of the state. ``path`` (step,)
            is one draw of the states, and a variable named after the observations holds what they
            emitted. With several sequences there is also a ``sequence`` axis, or the model's own.
        """
        steps, chain = whole_number("steps", steps), self._chain
        if chain.transition.ndim > 2 or now(chain.emission_varies):
            raise ValueError(
                "the parameters vary with time, so their future is unknown: extend the data with "
                "NaN, and use smooth, sample_paths and impute"
            )
        rng, dims = np.random.default_rng(random_seed), self._dims()
        batch, cuts = self._observed.shape[: self._steps - 1], len(self._lengths)
        check_forecast(steps, sequences=math.prod(batch) * cuts, **self._sides(by_state=True))
        shape = (*batch, *([cuts] if cuts > 1 else []), steps)
        future = chain.resized((*batch, cuts * steps))

        probabilities, paths, values = [], [], []
        for *given, options in self._each_draw(future.stack(future.emissions), rng=rng):
            ahead, transition = passes.forecast_states(*given, steps=steps), given[1]
            path = np.concatenate(
                [markov.simulate_states(start, transition, [steps], rng) for start in ahead[:, 0]]
            )
            emitted = self._emitted(options, path)
            probabilities.append(ahead.reshape(*shape, -1))
            paths.append(path.reshape(shape))
            values.append(emitted.reshape(*shape, *emitted.shape[1:]))

        axes = [*dims[: len(batch)], *(["sequence"] if cuts > 1 else []), "step"]
        results = [
            self._label(probabilities, "probability", [*axes, "state"]),
            self._label(paths, "path", axes),
            self._label(values, self._variable.name, [*axes, *dims[self._steps :]]),
        ]
        return xr.merge(results).assign_coords(step=np.arange(1, steps + 1))

    def _emitted(self, options: np.ndarray, path: Ints) -> np.ndarray:
        """Of one draw for every step and state, those on the path: (T, *event)."""
        return options.reshape(len(path), *options.shape[self._steps :])[np.arange(len(path)), path]

    def _missing(self) -> np.ndarray:
        gaps = np.isnan(self._observed)
        return gaps.all(axis=tuple(range(self._steps, gaps.ndim)))

    def _by_step(self, run: Callable[..., np.ndarray], name: str, *extra: str) -> xr.DataArray:
        size = self._missing().shape
        limits.check_size(f"the {name}", steps=math.prod(size), **self._sides(by_state=bool(extra)))
        results = [run(*given) for given in self._each_draw()]
        shaped = [result.reshape(*size, *result.shape[1:]) for result in results]
        labelled = self._label(shaped, name, [*self._dims()[: self._steps], *extra])
        if len(lengths := self._lengths) > 1:
            time = self._dims()[self._steps - 1]
            labelled.coords["sequence"] = time, np.repeat(np.arange(len(lengths)), lengths)
        return labelled

    def _each_draw(
        self, *extra: TensorVariable, rng: np.random.Generator | None = None
    ) -> Iterator[list[Any]]:
        """Yield the arguments of a pass, and then the values of `extra`, for each draw."""
        chain, free = self._chain, self._model.free_RVs
        value, size = pt.constant(self._observed), self._observed.shape[: self._steps]
        transition, lengths = end_to_end(chain.transition, chain.lengths, size)
        outputs = [chain.initial, transition, chain.log_likelihoods(value), lengths, *extra]
        needed = set(ancestors(outputs, blockers=free))
        inputs = [variable for variable in free if variable in needed]
        if absent := [variable.name for variable in inputs if variable.name not in self._draws]:
            raise ValueError(f"the results hold no draws of {', '.join(absent)}")
        data = {
            source: pt.constant(held.astype(source.dtype)) for source, held in self._data.items()
        }
        seed = None if rng is None else int(rng.integers(2**63))
        function = pm.compile(
            inputs, outputs, givens=data, random_seed=seed, on_unused_input="ignore"
        )
        columns = [self._column(variable) for variable in inputs]
        for index in np.ndindex(self._draws.sizes["chain"], self._draws.sizes["draw"]):
            yield function(*(column[index] for column in columns))

    def _column(self, variable: TensorVariable) -> np.ndarray:
        """The draws of a variable, in the order of the model's coordinates."""
        dims = self._model.named_vars_to_dims.get(variable.name, ())
        axes = [labels_of(dim, self._coords.get(dim)) or dim for dim in dims]
        draws = self._draws[variable.name].transpose("chain", "draw", ...)
        return arrange(variable.name, draws, ["chain", "draw", *axes]).values.astype(variable.dtype)

    def _sides(self, *, by_state: bool) -> dict[str, int]:
        """The sides that a result has besides time."""
        draws = {"draws": self._draws.sizes["chain"] * self._draws.sizes["draw"]}
        return draws | ({"states": known_shape(self._chain.initial)[0]} if by_state else {})

    def _check_fitted(self, idata: Any) -> None:
        """Refuse data other than the fit's, such as the placeholders left by a prediction."""
        fitted = {
            name: values.to_numpy()
            for group in ("constant_data", "observed_data")
            if group in idata
            for name, values in idata[group].data_vars.items()
        }
        before, after = fitted.get(self._variable.name, self._observed), self._observed
        same = np.array_equal(before[~np.isnan(before)], after[~np.isnan(after)])
        extended = same and before.size < after.size  # Missing steps were added, to forecast.
        for source, held in {self._variable: after, **self._data}.items():
            known = np.squeeze(fitted.get(source.name, held))  # ArviZ gives a number an axis.
            if extended and known.shape != np.squeeze(held).shape:
                continue
            if not np.array_equal(known, np.squeeze(held), equal_nan=True):
                raise ValueError(
                    f"the model holds other data for {source.name!r} than the draws were fit to: "
                    "set the data back, or pass new_data=True to decode the new ones"
                )

    def _dims(self) -> list[str]:
        """Names for the axes of the observations."""
        events = self._observed.ndim - self._steps
        batch = ["sequence", *(f"sequence_{axis}" for axis in range(1, self._steps))]
        default = [*batch[: self._steps - 1], "time", *(f"component_{k}" for k in range(events))]
        return list(self._model.named_vars_to_dims.get(self._variable.name, default))

    def _label(self, per_draw: list[np.ndarray], name: str, dims: list[str]) -> xr.DataArray:
        sizes = self._draws.sizes
        values = np.reshape(per_draw, (sizes["chain"], sizes["draw"], *per_draw[0].shape))
        coords = {dim: self._draws[dim].values for dim in ("chain", "draw")}
        for dim, size in zip(dims, values.shape[2:], strict=True):
            labels = self._coords.get(dim) or ()
            coords[dim] = list(labels) if len(labels) == size else np.arange(size)
        return xr.DataArray(values, coords, list(coords), name=name)


def _find(model: Any, var_name: str | None) -> TensorVariable:
    found = {rv.name: rv for rv in model.observed_RVs if isinstance(rv.owner.op, HiddenMarkovRV)}
    if var_name is None and len(found) == 1:
        [var_name] = found
    if not found:
        raise ValueError("the model has no observed HiddenMarkov variable")
    if var_name not in found:
        raise ValueError(f"var_name must be one of {list(found)}, but is {var_name!r}")
    return found[var_name]


def _one_path(given: Any, rng: np.random.Generator) -> Ints:
    return passes.sample_paths(*given, random_seed=rng)[0]
