"""Filtering one observation at a time."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from askwise.inference.arrays import Floats, frozen
from askwise.inference.chains import logspace
from askwise.inference.chains.markov import predict_states
from askwise.inference.chains.passes import ImpossibleEvidenceError
from askwise.inference.chains.shapes import check_moves, sequence_spans
from askwise.models.chains.emissions import Emission
from askwise.models.chains.orders import Histories
from askwise.models.chains.sequences import Sequences, as_array, check_forecast
from askwise.models.inputs.arranging import arrange
from askwise.models.inputs.checks import whole_number
from askwise.models.inputs.labels import Labels


@dataclass(frozen=True, eq=False, repr=False)
class OnlineFilter:
    """What is known about the current state. Its size does not grow with the observations.

    Get one from `HMM.online`.

    Attributes
    ----------
    steps : int
        How many observations it has seen, missing ones included.
    log_likelihood : float
        Their log-probability.
    """

    _chain: Histories
    _emission: Emission
    _states: Labels
    _logs: Floats
    steps: int = 0
    log_likelihood: float = 0.0

    def __repr__(self) -> str:
        likeliest = self.probabilities.nlargest(3)
        shown = ", ".join(f"{state!r}: {share:.3g}" for state, share in likeliest.items())
        return f"OnlineFilter(steps={self.steps}, most likely {{{shown}}})"

    @property
    def probabilities(self) -> pd.Series:
        """The distribution of the state at the latest observation, or `initial` before any."""
        shares = self._chain.collapse(np.exp(self._logs))
        return pd.Series(shares, self._states.index, name="probability")

    def observe(self, observation: Any) -> "OnlineFilter":
        """Return the filter one step later. Pass NaN or None to let a step go by unobserved."""
        chain, shape = self._chain, self._emission.shape
        value = as_array(arrange("observation", observation, [self._emission.components]))
        if value.ndim == 0 and pd.isna(value):
            value = np.full(shape, np.nan)
        evidence = self._emission.evidence(Sequences.read(value[None], None, shape).values)

        predicted, logs = self._logs.copy(), np.empty(len(self._logs))
        if self.steps:
            if chain.transition.ndim == 3:
                check_moves(len(chain.transition), sequence_spans([self.steps + 1]))
            logspace.propagate(self._logs.copy(), chain.incoming, self.steps - 1, predicted, logs)
        term = logspace.condition(predicted, frozen(chain.spread(evidence).matrix()[0]), logs)
        if term == -np.inf:
            raise ImpossibleEvidenceError.at(self.steps)
        return replace(
            self,
            _logs=frozen(logs),
            steps=self.steps + 1,
            log_likelihood=self.log_likelihood + term,
        )

    def predict(self, steps: int = 1) -> xr.DataArray:
        """The distribution of the state at each of the next `steps` observations, (step, state)."""
        steps, current = whole_number("steps", steps), np.exp(self._logs)
        check_forecast(steps, states=len(current))
        if self.steps:
            ahead = predict_states(current, self._chain.transition, steps, self.steps - 1)
        else:
            ahead = np.vstack([current, predict_states(current, self._chain.transition, steps - 1)])
        coords = {"step": np.arange(1, steps + 1), "state": self._states.index}
        return xr.DataArray(self._chain.collapse(ahead), coords, list(coords), name="probability")
