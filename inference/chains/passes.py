"""Exact inference in a hidden Markov chain, on plain arrays.

Every function here takes the same arguments, and changes none of them.

initial : (K,)
    The distribution of the state at the first step of each sequence.
transition : (K, K), dense or sparse, or (T − 1, K, K)
    Rows are the states moved from. With three axes, entry t leads from step t to step t + 1.
log_likelihoods : (T, K), or `LogLikelihoods`
    Of each step's evidence under each state. A row of zeros is a step without evidence.
lengths : (sequences,), optional
    Cuts the T steps into independent sequences.

Those that return a posterior raise `ImpossibleEvidenceError` when there is none.
"""

from collections.abc import Callable
from functools import partial

import numba
import numpy as np
from numpy.typing import ArrayLike

from askwise.inference.arrays import Floats, Ints, Seed
from askwise.inference.chains import fallback, paths
from askwise.inference.chains.blocks import width_for
from askwise.inference.chains.edges import Edges, Transition, list_edges, stacked
from askwise.inference.chains.likelihoods import LogLikelihoods
from askwise.inference.chains.markov import predict_states
from askwise.inference.chains.scaled import Trace
from askwise.inference.chains.shapes import check_chances, checked_chain, sequence_spans
from askwise.inference.kernels.threads import thread_map

type Table = Floats | LogLikelihoods
type Lengths = ArrayLike | None

_WORTH_A_THREAD = 5e6  # multiplications


class ImpossibleEvidenceError(ValueError):
    """The evidence has probability zero, so there is no posterior."""

    @classmethod
    def at(cls, step: int, sequence: int | None = None) -> "ImpossibleEvidenceError":
        """The error for the first step that no path can explain."""
        where = f"step {step}" if sequence is None else f"step {step} of sequence {sequence}"
        return cls(
            f"the observation at {where} (counting from 0) is impossible: "
            "no state that the chain can be in by then gives it any probability"
        )


class _ObservedChain:
    """The arguments of a pass, checked and in the one form that the kernels are compiled for."""

    def __init__(
        self, initial: Floats, transition: Transition, table: Table, lengths: Lengths
    ) -> None:
        self.evidence = table if isinstance(table, LogLikelihoods) else LogLikelihoods.of(table)
        self.steps, self.states = self.evidence.steps, self.evidence.table.shape[1]
        self.spans, self.width = sequence_spans(lengths, self.steps), width_for(self.states)
        self.initial, self.transition = checked_chain(initial, transition, self.spans)
        if (count := len(self.initial)) != self.states:
            raise ValueError(f"the chain has {count} states, but the evidence has {self.states}")
        if table is not self.evidence:  # A model that builds its own has checked its chain, once.
            check_chances(self.initial, self.transition)

    def moves(self, *, incoming: bool) -> tuple[Floats, Edges | None]:
        """The transitions of a dense chain, or the edges of a sparse one."""
        if isinstance(self.transition, np.ndarray):
            return stacked(self.transition), None
        return np.empty(0), list_edges(self.transition, incoming=incoming)

    def share_out[R](self, run: Callable[[Ints], R]) -> list[R]:
        """Call `run` on batches of spans, on several threads if there is enough to do."""
        worthwhile = int(self.steps * self.states * max(self.states, 16) / _WORTH_A_THREAD)
        batches = min(len(self.spans), worthwhile, numba.config.NUMBA_NUM_THREADS)
        return thread_map(run, np.array_split(self.spans, batches) if batches > 1 else [self.spans])

    def forward(self, *, keep: bool, terms: bool = False) -> tuple[float, Trace]:
        """The log-likelihood, and the trace if asked to `keep` it."""
        steps, states = self.steps if keep else 0, self.states
        by_step = np.empty(steps if terms else 0), np.empty((steps, states)), np.empty(steps)
        trace = Trace(*by_step, np.zeros(steps, bool), np.empty((0, states)))
        inputs = self.initial, *self.moves(incoming=True), self.evidence
        totals = self.share_out(lambda spans: fallback.forward(*inputs, spans, trace, self.width))
        return float(np.concatenate(totals).sum()), trace

    def posterior(self) -> Trace:
        """The trace of a forward pass, or an error at the first step that is impossible."""
        total, trace = self.forward(keep=True)
        if total == -np.inf:
            step = np.argmax(trace.normalisers == -np.inf)
            sequence = int(np.searchsorted(self.spans[:, 1], step, side="right"))
            named = sequence if len(self.spans) > 1 else None
            raise ImpossibleEvidenceError.at(step - self.spans[sequence, 0], named)
        return trace


def log_likelihood(
    initial: Floats, transition: Transition, log_likelihoods: Table, lengths: Lengths = None
) -> float:
    """The log-probability of all the evidence, −inf if it is impossible."""
    return _ObservedChain(initial, transition, log_likelihoods, lengths).forward(keep=False)[0]


def one_step_terms(
    initial: Floats, transition: Transition, log_likelihoods: Table, lengths: Lengths = None
) -> Floats:
    """The log-probability of each step's evidence given the earlier steps, (T,).

    The terms are −inf from an impossible step to the end of its sequence.
    """
    chain = _ObservedChain(initial, transition, log_likelihoods, lengths)
    return chain.forward(keep=True, terms=True)[1].terms


def filter_states(
    initial: Floats, transition: Transition, log_likelihoods: Table, lengths: Lengths = None
) -> Floats:
    """The distribution of the state at each step given the evidence up to it, (T, K)."""
    trace = _ObservedChain(initial, transition, log_likelihoods, lengths).posterior()
    if trace.in_logs.any():
        with np.errstate(under="ignore"):
            np.exp(trace.filtered, out=trace.filtered, where=trace.in_logs[:, None])
    return trace.filtered


def forecast_states(
    initial: Floats, transition: Transition, table: Table, lengths: Lengths, *, steps: int
) -> Floats:
    """The distribution 1 to `steps` steps after each sequence ends, (sequences, steps, K)."""
    filtered = filter_states(initial, transition, table, lengths)
    ends = sequence_spans(lengths, len(filtered))[:, 1] - 1
    if len(ends) > 1 and transition.ndim == 3:
        raise ValueError("with a transition that varies, predict one sequence at a time")
    return predict_states(filtered[ends], transition, steps, ends[0])


def smooth_states(
    initial: Floats, transition: Transition, log_likelihoods: Table, lengths: Lengths = None
) -> Floats:
    """The distribution of the state at each step given its whole sequence, (T, K)."""
    chain = _ObservedChain(initial, transition, log_likelihoods, lengths)
    trace, inputs = chain.posterior(), (*chain.moves(incoming=False), chain.evidence)
    outputs = trace, np.empty(0), (np.empty(0), np.empty((0, 0, 0)), trace.filtered)
    chain.share_out(lambda spans: fallback.backward(*inputs, spans, *outputs, chain.width))
    return trace.filtered


def viterbi(
    initial: Floats, transition: Transition, log_likelihoods: Table, lengths: Lengths = None
) -> Ints:
    """The most likely path, (T,). Ties go to the first state, starting from the last step."""
    chain = _ObservedChain(initial, transition, log_likelihoods, lengths)
    origins, path = np.empty((chain.steps, chain.states), np.int32), np.empty(chain.steps, np.intp)
    transitions, edges = chain.moves(incoming=True)
    with np.errstate(divide="ignore"):
        start, logs = np.log(chain.initial), np.log(transitions)
    if edges is None:
        decode = partial(paths.viterbi_dense, start, logs, width=chain.width)
    else:
        decode = partial(paths.viterbi_sparse, start, edges)
    scores = chain.share_out(lambda spans: decode(chain.evidence, spans, origins, path))
    if np.concatenate(scores).min() == -np.inf:
        chain.posterior()
    return path


def sample_paths(
    initial: Floats,
    transition: Transition,
    log_likelihoods: Table,
    lengths: Lengths = None,
    *,
    draws: int = 1,
    random_seed: Seed = None,
) -> Ints:
    """Independent draws of the whole path from its posterior, (draws, T)."""
    chain = _ObservedChain(initial, transition, log_likelihoods, lengths)
    trace, incoming = chain.posterior(), list_edges(chain.transition, incoming=True)
    with np.errstate(divide="ignore"):
        np.log(trace.filtered, out=trace.filtered, where=~trace.in_logs[:, None])
    uniforms = np.random.default_rng(random_seed).random((draws, chain.steps))
    return paths.draw_back(incoming, chain.spans, trace.filtered, uniforms)
