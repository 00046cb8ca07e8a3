"""Hypotheses made by combining the weights that features might have."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd


def combine_weights(
    options: Mapping[str, Sequence[float]], named: pd.DataFrame | None = None
) -> pd.DataFrame:
    """A hypothesis for each way to pick from all `options`, under each `named` one if given."""
    named = pd.DataFrame(index=[""]) if named is None else named
    picks = list(itertools.product(*options.values()))
    varied = [(place, name) for place, name in enumerate(options) if len(options[name]) > 1]
    endings = [[f"{name} {pick[place]:.12g}" for place, name in varied] for pick in picks]
    names = [
        ", ".join(filter(None, [name, *ending])) or "the only hypothesis"
        for name in named.index
        for ending in endings
    ]
    weights = np.hstack(
        [np.repeat(named.to_numpy(float), len(picks), axis=0), np.tile(picks, (len(named), 1))]
    )
    return pd.DataFrame(weights, names, [*named, *options])
