"""A changing belief as a PyMC model."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from askwise.inference.arrays import Floats, Ints
from askwise.models.distributions.hidden_markov import HiddenMarkov


def changing_model(
    prior: Floats, chain: Floats, switch_rate: Any, emission: Floats, given: Floats, lengths: Ints
) -> pm.Model:
    """Build the model behind `ChangingBelief.to_pymc`.

    The shapes are `prior` (G, K), `chain` (K, K), `emission` (time, G * K, answers) and `given`
    (time,), which is NaN at a step without an answer.
    """
    with pm.Model() as model:
        if switch_rate is None:
            transition = pt.as_tensor(chain)
        elif getattr(switch_rate, "owner", None) is None or switch_rate.ndim:
            raise TypeError("switch_rate must be a prior, such as pm.Beta.dist(1, 9)")
        else:
            rate = model.register_rv(switch_rate.owner.clone().outputs[-1], "switch_rate")
            transition = (1 - rate) * np.eye(len(chain)) + rate * prior.sum(axis=0)[None]
        if len(prior) > 1:
            transition = pt.linalg.block_diag(*[transition] * len(prior))
        answers = pm.Categorical.dist(emission)
        HiddenMarkov("answer", prior.ravel(), transition, answers, observed=given, lengths=lengths)
    return model
