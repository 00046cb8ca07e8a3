"""The arguments of a pass, checked and put in the one form that the kernels are compiled for."""

import functools
from collections.abc import Callable
from typing import NoReturn, cast

import numba
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from askwise.inference.arrays import Floats, Ints
from askwise.inference.chains.blocks import width_for
from askwise.inference.chains.edges import Edges, Transition, list_edges
from askwise.inference.chains.evidence import Evidence
from askwise.inference.kernels.threads import thread_map

_WORTH_A_THREAD = 5e6  # multiplications


class ImpossibleEvidenceError(ValueError):
    """The evidence has probability zero, so there is no posterior."""


def refuse_step(step: int, sequence: int | None = None) -> NoReturn:
    """Raise the error for the first step that no path can explain."""
    where = f"step {step}" if sequence is None else f"step {step} of sequence {sequence}"
    raise ImpossibleEvidenceError(
        f"the observation at {where} (counting from 0) is impossible: "
        "no state that the chain can be in by then gives it any probability"
    )


def sequence_spans(lengths: ArrayLike | None, steps: int | None = None) -> Ints:
    """Turn lengths into (sequences, 2) first steps and ends. They must add up to `steps`."""
    if steps == 0:
        raise ValueError("a sequence needs at least one step")
    counts = np.asarray([steps] if lengths is None else lengths)
    if counts.ndim != 1 or counts.dtype.kind not in "iu" or not len(counts) or counts.min() < 1:
        raise ValueError(f"lengths must be a list of whole numbers of at least 1, not {lengths!r}")
    counts = counts.astype(np.intp)
    ends = counts.cumsum()
    if steps is not None and ends[-1] != steps:
        raise ValueError(f"lengths add up to {ends[-1]}, but there are {steps} observations")
    return np.column_stack([ends - counts, ends])


def check_chain(initial: Floats, transition: Transition, spans: Ints) -> None:
    """Refuse a transition that has the wrong size, or too few moves for these sequences."""
    shape, states, needed = transition.shape, len(initial), spans[-1, 1] - 1
    if initial.ndim != 1 or len(shape) not in (2, 3) or shape[-2:] != (states, states):
        raise ValueError(f"initial has shape {initial.shape}, but transition has shape {shape}")
    if len(shape) == 3 and (shape[0] < needed or (len(spans) > 1 and shape[0] > needed + 1)):
        raise ValueError(
            f"transition varies with time and holds {shape[0]} moves, but {needed + 1} steps need "
            f"{needed}" + (": sequences are counted end to end" if len(spans) > 1 else "")
        )


def as_transition(transition: Transition) -> Transition:
    """Leave a sparse matrix alone, and make anything else a float array."""
    return transition if sparse.issparse(transition) else np.asarray(transition, dtype=float)


class Problem:
    """A chain and its evidence. The kernels do not check bounds, so this does."""

    def __init__(
        self,
        initial: Floats,
        transition: Transition,
        log_likelihoods: Floats | Evidence,
        lengths: ArrayLike | None,
    ) -> None:
        self.initial = np.array(initial, dtype=float)
        self.transition = as_transition(transition)
        ready = isinstance(log_likelihoods, Evidence)
        self.evidence = cast(Evidence, log_likelihoods) if ready else Evidence.of(log_likelihoods)
        self.states, self.steps = len(self.initial), self.evidence.steps
        self.spans = sequence_spans(lengths, self.steps)
        self.dense = isinstance(self.transition, np.ndarray)
        self.width = width_for(self.states)
        check_chain(self.initial, self.transition, self.spans)
        if (scored := self.evidence.table.shape[1]) != self.states:
            raise ValueError(f"the chain has {self.states} states, but the evidence has {scored}")

    @functools.cached_property
    def tabulated(self) -> Evidence:
        """The evidence as the passes over edges need it."""
        return self.evidence.tabulated()

    @functools.cached_property
    def incoming(self) -> Edges:
        """The moves into each state."""
        return list_edges(self.transition, incoming=True)

    def share_out[R](self, run: Callable[[Ints], R], spans: Ints) -> list[R]:
        """Call `run` on batches of sequences, on several threads if there is enough to do."""
        worthwhile = int(self.steps * self.states * max(self.states, 16) / _WORTH_A_THREAD)
        batches = min(len(spans), worthwhile, numba.config.NUMBA_NUM_THREADS)
        return thread_map(run, np.array_split(spans, batches)) if batches > 1 else [run(spans)]

    def refuse_impossible(self, logs: Floats) -> None:
        """Raise an error at the first step whose entry in `logs` (T,) is −inf."""
        for step in np.flatnonzero(logs == -np.inf)[:1]:
            sequence = int(np.searchsorted(self.spans[:, 1], step, side="right"))
            refuse_step(step - self.spans[sequence, 0], sequence if len(self.spans) > 1 else None)
