"""A known HMM as a PyMC model in which every hidden state is a variable."""

from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pytensor.raise_op import Assert

from askwise.inference.arrays import Floats, Ints
from askwise.inference.chains.edges import Transition
from askwise.inference.chains.shapes import sequence_spans
from askwise.models.chains import families
from askwise.models.chains.emissions import Batched, Categorical, Emission, Precomputed, as_numbers
from askwise.models.chains.orders import opening
from askwise.models.chains.sequences import Sequences


def explicit_model(
    initial: Floats, transition: Transition, emission: Emission, data: Sequences, start: Ints
) -> pm.Model:
    """Build the model that `HMM.to_pymc` describes. `start` is a path that explains the data."""
    if not isinstance(transition, np.ndarray):
        raise ValueError("a model with explicit states needs a dense transition")
    order, steps = initial.ndim, len(data.values)
    seen = np.flatnonzero(~pd.isna(data.values).reshape(steps, -1).all(axis=1))
    # PyMC cannot transform a model that has initial values, so set them only if its own may fail.
    constrained = np.isneginf(emission.evidence(data.values).matrix()).any()
    # `pm.do` can make a state any number, and compiled indexing is unchecked.
    in_range = Assert(f"a state must be a position from 0 to {len(initial) - 1}")

    with pm.Model(coords={"time": np.arange(steps), "observed_time": seen}) as model:
        states: list[Any] = []
        for first, stop in sequence_spans(data.lengths, steps):
            for step in range(first, stop):
                past = states[max(first, step - order) :]
                if len(past) < order:
                    table = opening(initial, len(past))
                else:
                    table = transition[step - 1] if transition.ndim > order + 1 else transition
                odds = pt.constant(table)[tuple(past)]
                initval = start[step] if constrained else None
                state = pm.Categorical(f"state_{step}", p=odds, initval=initval)
                states.append(in_range(state, state >= 0, state < len(initial)))
        path = pm.Deterministic("state", pt.stack(states), dims="time")
        if len(seen):
            _observe(emission, path[seen], data.values[seen])
    return model


def _observe(emission: Emission, path: Any, values: np.ndarray) -> None:
    """Add the observations, as one of PyMC's own distributions where there is a match."""
    scalar = emission.distribution if isinstance(emission, Batched) and not emission.shape else None
    if isinstance(emission, Categorical):
        odds, symbols = pt.constant(emission.matrix)[path], emission.evidence(values).rows.copy()
        pm.Categorical("y", p=odds, observed=symbols, dims="observed_time")
    elif (normal := families.normal_parameters(scalar)) is not None:
        means, deviations = (pt.constant(parameter)[path] for parameter in normal)
        pm.Normal("y", means, deviations, observed=as_numbers(values), dims="observed_time")
    elif (rates := families.poisson_rates(scalar)) is not None:
        pm.Poisson("y", pt.constant(rates)[path], observed=as_numbers(values), dims="observed_time")
    else:
        _observe_tabulated(emission, path, values)


def _observe_tabulated(emission: Emission, path: Any, values: np.ndarray) -> None:
    """PyTensor cannot run SciPy's densities, so work them out for these observations."""
    table = pt.constant(emission.evidence(values).matrix().copy())

    def scores(path: Any) -> Any:
        return table[np.arange(len(values)), path]

    if isinstance(emission, Precomputed):
        pm.Potential("y", scores(path))
        return

    observed = as_numbers(values).copy()
    unchanged = Assert("this model is tabulated for its observations: call to_pymc for others")
    event = "({})".format(",".join(f"axis{k}" for k in range(len(emission.shape))))
    pm.CustomDist(
        "y",
        path,
        np.zeros(emission.shape),  # PyMC reads the shape of one observation from a parameter.
        logp=lambda value, path, _: unchanged(
            scores(path), pt.allclose(value, observed, 0, 0, True)
        ),
        random=lambda path, _, rng, size: emission.sample(path, rng),
        signature=f"(),{event}->{event}",
        observed=pt.constant(observed),
    )
