"""Carrying a belief along a chain, in logs and in constant memory."""

import numpy as np

from askwise.inference.arrays import Floats, Ints, Mask
from askwise.inference.chains.edges import Edges
from askwise.inference.chains.logspace import condition, propagate
from askwise.inference.kernels.compiled import kernel


@kernel
def track(
    current: Floats, prior: Floats, incoming: Edges, table: Floats, rows: Ints, restart: Mask
) -> tuple[Floats, Floats]:
    """Condition on ``table[row]`` and then move on a step, for each of `rows`.

    At a step marked in `restart`, `prior` first takes the place of the belief. Returns the final
    log-probabilities and each step's log evidence, and stops at the first that is impossible.
    """
    predicted, terms = current.copy(), np.zeros(len(rows))
    filtered, scratch = np.empty(len(current)), np.empty(len(current))
    for step in range(len(rows)):
        if restart[step]:
            predicted = prior.copy()
        terms[step] = condition(predicted, table[rows[step]], filtered)
        if terms[step] == -np.inf:
            break
        propagate(filtered, incoming, 0, predicted, scratch)
    return predicted, terms
