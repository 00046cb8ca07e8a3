"""The chain by itself, without evidence."""

import numpy as np
from numpy.typing import ArrayLike

from askwise.inference.arrays import Floats, Ints, Seed
from askwise.inference.chains import paths
from askwise.inference.chains.edges import Transition, list_edges
from askwise.inference.chains.shapes import checked_chain, sequence_spans


def predict_states(current: Floats, transition: Transition, steps: int, now: int = 0) -> Floats:
    """Move distributions (..., K) that hold at step `now` on by 1 to `steps`: (..., steps, K)."""
    varies = transition.ndim == 3
    if varies and transition.shape[0] < now + steps:
        raise ValueError(
            f"transition varies with time and holds {transition.shape[0]} moves, "
            f"but reaching step {now + steps} needs {now + steps}"
        )
    predicted = np.empty((*current.shape[:-1], steps, current.shape[-1]))
    for step in range(steps):
        current = current @ (transition[now + step] if varies else transition)
        predicted[..., step, :] = current
    return predicted


def simulate_states(
    initial: Floats, transition: Transition, lengths: ArrayLike, random_seed: Seed = None
) -> Ints:
    """Run the chain once for each of `lengths`, and return the paths end to end."""
    spans = sequence_spans(lengths)
    initial, transition = checked_chain(initial, transition, spans)
    uniforms = np.random.default_rng(random_seed).random(spans[-1, 1])
    return paths.walk(initial, list_edges(transition, incoming=False), spans, uniforms)
