"""A changing belief as a PyMC model."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from askwise.models.beliefs.changing import ChangingBelief
from askwise.models.distributions.hidden_markov import HiddenMarkov


def changing_model(belief: ChangingBelief, switch_rate: Any) -> pm.Model:
    """Build the model behind `ChangingBelief.to_pymc`."""
    hypotheses, history = belief.hypotheses, belief.history
    table = np.exp(hypotheses.answer_table(history.queries)).transpose(0, 2, 1)
    # A step without an answer is missing, so which question stands in for it makes no difference.
    asked, given = np.zeros(belief.now, np.intp), np.full(belief.now, np.nan)
    asked[belief.times], given[belief.times] = history.asked, history.given
    with pm.Model() as model:
        if switch_rate is None:
            transition = pt.as_tensor(belief.transition)
        elif getattr(switch_rate, "owner", None) is None or switch_rate.ndim:
            raise TypeError("switch_rate must be a prior, such as pm.Beta.dist(1, 9)")
        else:
            transition = belief.switching(
                model.register_rv(switch_rate.owner.clone().outputs[-1], "switch_rate")
            )
        if hypotheses.grid:
            transition = pt.linalg.block_diag(*[transition] * hypotheses.shape[0])
        HiddenMarkov(
            "answer",
            np.exp(belief.log_prior),
            transition,
            pm.Categorical.dist(table[asked]),
            observed=given if np.isnan(given).any() else history.given,
            lengths=belief.lengths,
        )
    return model
