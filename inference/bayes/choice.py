"""The Boltzmann choice rule, written once for NumPy and for symbolic arrays."""

from typing import Any

import numpy as np

from askwise.inference.arrays import Mask


def log_choice(
    utilities: Any,
    rationality: Any,
    lapse: Any = None,
    available: Mask | None = None,
    tie: Any = None,
    xp: Any = np,
) -> Any:
    """The log-probability of picking each option.

    Parameters
    ----------
    utilities : (questions, options, people)
    rationality : (people,)
    lapse : (people,), optional
        The chance of picking uniformly at random instead.
    available : (questions, options), optional
        The options on offer.
    tie : (people,), optional
        Options this close to the best count as best. Infinite rationality needs it.
    xp
        The array library.
    """
    offered = True if available is None else available[:, :, None]

    def masked(array: Any, fill: float) -> Any:
        return array if available is None else xp.where(offered, array, fill)

    # Unavailable options pass through as zeros: an infinity would turn gradients into NaN.
    gaps = masked(utilities - xp.max(masked(utilities, -np.inf), axis=1, keepdims=True), 0.0)
    logits = rationality * gaps
    if tie is not None:
        logits = xp.where(gaps >= -tie, 0.0, logits)
    result = logits - xp.log(xp.sum(masked(xp.exp(logits), 0.0), axis=1, keepdims=True))
    if lapse is not None:
        count = utilities.shape[1] if available is None else available.sum(axis=1)[:, None, None]
        result = xp.logaddexp(xp.log1p(-lapse) + result, xp.log(lapse / count))
    return masked(result, -np.inf)
