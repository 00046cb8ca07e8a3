"""Exact inference in a hidden Markov chain, on plain arrays.

Every function here takes the same arguments, and changes none of them.

initial : (K,)
    The distribution of the state at the first step of each sequence.
transition : (K, K), dense or sparse, or (T − 1, K, K)
    Rows are the states moved from. With three axes, entry t leads from step t to step t + 1.
log_likelihoods : (T, K), or `Evidence`
    Of each step's evidence under each state. A row of zeros is a step without evidence.
lengths : (sequences,), optional
    Cuts the T steps into independent sequences.

Those that return a posterior raise `ImpossibleEvidenceError` when there is none.
"""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from askwise.inference.arrays import Floats, Ints, Mask, Seed
from askwise.inference.chains import logspace, paths, scaled
from askwise.inference.chains.edges import Transition, list_edges, stacked
from askwise.inference.chains.evidence import Evidence
from askwise.inference.chains.problem import Problem


class _Forward:
    """A forward pass: scaled for each sequence where that is safe, and on logs for the rest.

    At the steps `in_logs`, `filtered` and `normalisers` hold logarithms.
    """

    def __init__(self, problem: Problem, *, keep: bool = True, terms: bool = False) -> None:
        self.problem = problem
        self.filtered = np.empty((problem.steps if keep else 0, problem.states))
        self.normalisers = np.empty(len(self.filtered))
        self.offsets = np.empty(problem.steps if terms else 0)
        self.totals = self._scaled() if problem.dense else np.full(len(problem.spans), np.nan)
        self.unsafe = np.isnan(self.totals)
        if self.unsafe.any():
            self.totals[self.unsafe] = self._on_logs(problem.spans[self.unsafe])

    def _scaled(self) -> Floats:
        problem = self.problem
        inputs = problem.initial, stacked(problem.transition), problem.evidence

        def run(spans: Ints) -> Floats:
            outputs = self.filtered, self.normalisers, self.offsets, self.filtered[:0]
            return scaled.forward(*inputs, spans, *outputs, problem.width)

        return np.concatenate(problem.share_out(run, problem.spans))

    def _on_logs(self, spans: Ints) -> Floats:
        problem = self.problem
        inputs = problem.initial, problem.incoming, problem.tabulated
        outputs = self.filtered, self.normalisers
        run = problem.share_out(lambda spans: logspace.forward(*inputs, spans, *outputs), spans)
        return np.concatenate(run)

    @property
    def in_logs(self) -> Mask:
        return np.repeat(self.unsafe, np.diff(self.problem.spans)[:, 0])

    def possible(self) -> "_Forward":
        if self.totals.min() == -np.inf:
            self.problem.refuse_impossible(np.where(self.in_logs, self.normalisers, 0.0))
        return self


def log_likelihood(
    initial: Floats,
    transition: Transition,
    log_likelihoods: Floats | Evidence,
    lengths: ArrayLike | None = None,
) -> float:
    """The log-probability of all the evidence, −inf if it is impossible."""
    problem = Problem(initial, transition, log_likelihoods, lengths)
    return float(_Forward(problem, keep=False).totals.sum())


def one_step_terms(
    initial: Floats,
    transition: Transition,
    log_likelihoods: Floats | Evidence,
    lengths: ArrayLike | None = None,
) -> Floats:
    """The log-probability of each step's evidence given the earlier steps, (T,).

    The terms are −inf from an impossible step to the end of its sequence.
    """
    run = _Forward(Problem(initial, transition, log_likelihoods, lengths), terms=True)
    terms, plain = run.normalisers, ~run.in_logs
    terms[plain] = np.log(terms[plain]) + run.offsets[plain]
    return terms


def filter_states(
    initial: Floats,
    transition: Transition,
    log_likelihoods: Floats | Evidence,
    lengths: ArrayLike | None = None,
) -> Floats:
    """The distribution of the state at each step given the evidence up to it, (T, K)."""
    run = _Forward(Problem(initial, transition, log_likelihoods, lengths)).possible()
    if run.unsafe.any():
        with np.errstate(under="ignore"):
            np.exp(run.filtered, out=run.filtered, where=run.in_logs[:, None])
    return run.filtered


def smooth_states(
    initial: Floats,
    transition: Transition,
    log_likelihoods: Floats | Evidence,
    lengths: ArrayLike | None = None,
) -> Floats:
    """The distribution of the state at each step given its whole sequence, (T, K)."""
    problem = Problem(initial, transition, log_likelihoods, lengths)
    run = _Forward(problem).possible()
    no_weights, no_gradients = np.empty(0), (np.empty(0), np.empty((0, 0, 0)))
    trace, rest = (run.filtered, run.normalisers), (no_weights, run.filtered, *no_gradients)
    if not run.unsafe.all():
        fast = stacked(problem.transition), problem.evidence
        problem.share_out(
            lambda spans: scaled.backward(
                *fast, spans, *trace, run.filtered[:0], *rest, problem.width
            ),
            problem.spans[~run.unsafe],
        )
    if run.unsafe.any():
        slow = list_edges(problem.transition, incoming=False), problem.tabulated
        problem.share_out(
            lambda spans: logspace.backward(*slow, spans, *trace, *rest), problem.spans[run.unsafe]
        )
    return run.filtered


def viterbi(
    initial: Floats,
    transition: Transition,
    log_likelihoods: Floats | Evidence,
    lengths: ArrayLike | None = None,
) -> Ints:
    """The most likely path, (T,). Ties go to the first state, starting from the last step."""
    problem = Problem(initial, transition, log_likelihoods, lengths)
    origins = np.empty((problem.steps, problem.states), np.int32)
    path = np.empty(problem.steps, np.intp)
    with np.errstate(divide="ignore"):
        start = np.log(problem.initial)
        if problem.dense:
            inputs = start, np.log(stacked(problem.transition)), problem.evidence
            decode = partial(paths.viterbi_dense, *inputs, width=problem.width)
        else:
            decode = partial(paths.viterbi_sparse, start, problem.incoming, problem.tabulated)
    scores = problem.share_out(lambda spans: decode(spans, origins, path), problem.spans)
    if np.concatenate(scores).min() == -np.inf:
        _Forward(problem).possible()
    return path


def sample_paths(
    initial: Floats,
    transition: Transition,
    log_likelihoods: Floats | Evidence,
    lengths: ArrayLike | None = None,
    *,
    draws: int = 1,
    random_seed: Seed = None,
) -> Ints:
    """Independent draws of the whole path from its posterior, (draws, T)."""
    problem = Problem(initial, transition, log_likelihoods, lengths)
    run = _Forward(problem).possible()
    with np.errstate(divide="ignore"):
        np.log(run.filtered, out=run.filtered, where=~run.in_logs[:, None])
    uniforms = np.random.default_rng(random_seed).random((draws, problem.steps))
    return paths.draw_back(problem.incoming, problem.spans, run.filtered, uniforms)
