"""Preferences that change: the hypothesis follows a Markov chain, and answers are its emissions."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.linalg import block_diag

from askwise.inference.arrays import Floats, Ints, frozen
from askwise.inference.chains import passes
from askwise.inference.chains.edges import Edges, list_edges
from askwise.inference.chains.shapes import sequence_spans
from askwise.inference.chains.tracking import track
from askwise.models.beliefs.belief import Belief
from askwise.models.beliefs.hypotheses import Hypotheses
from askwise.models.inputs import checks, limits
from askwise.models.inputs.arranging import arrange
from askwise.models.queries.base import Query
from askwise.models.queries.record import Record

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, init=False, eq=False, repr=False)
class ChangingBelief(Belief):
    """A belief about a person whose reward may change from one step to the next.

    Each answer takes one step, and `wait` lets steps pass. The probabilities are always those of
    the step at which the next answer would be given. The agent plans for the mean reward at that
    step as if it would last, and plans again when the belief moves.

    Parameters
    ----------
    belief
        The hypotheses, the response model and the prior at the first step. Any answers that it
        holds are replayed, one to a step.
    switch_rate
        The chance at each step that the reward is drawn afresh from the prior.
    transition : (K, K)
        Any chain over the hypotheses, in place of `switch_rate`.

    Attributes
    ----------
    times
        The step of each answer in `history`.
    now
        The number of steps so far.
    starts
        The steps at which a sequence began from the prior.
    """

    transition: Floats
    edges: Edges
    times: Ints
    now: int
    starts: tuple[int, ...]

    def __init__(
        self, belief: Belief, switch_rate: float | None = None, transition: ArrayLike | None = None
    ) -> None:
        if (switch_rate is None) == (transition is None):
            raise ValueError("give either switch_rate or transition")
        if belief.sampled and len(belief.history):
            raise ValueError("start from draws that have seen no answers, then observe them")
        hypotheses, count = belief.hypotheses, len(belief.hypotheses.rewards)
        limits.check_size("the chain", rows=len(hypotheses), columns=len(hypotheses), copies=4)
        self._begin(hypotheses, belief.log_prior)
        if transition is None:
            transition = self.switching(checks.number("switch_rate", switch_rate, 0, 1))
        transition = arrange("transition", transition, [hypotheses.rewards.labels] * 2, 0.0)
        chain = checks.distributions("transition", transition)
        if chain.shape != (count, count):
            raise ValueError(f"transition must have shape {(count, count)}, not {chain.shape}")
        vars(self)["transition"] = frozen(chain)
        vars(self)["edges"] = list_edges(self._moves, incoming=True)
        vars(self).update(vars(self.observe_record(belief.history)))

    def _begin(self, hypotheses: Hypotheses, log_prior: Floats) -> None:
        super()._begin(hypotheses, log_prior)
        vars(self).update(times=np.empty(0, np.intp), now=0, starts=(0,))

    def switching(self, rate: Any) -> Any:
        """The chain (K, K) that draws afresh from the prior at `rate`, a number or a variable."""
        prior = self.hypotheses.by_reward(np.exp(self.log_prior))
        return (1 - rate) * np.eye(len(prior)) + rate * prior[None]

    def observe_actions(
        self, states: Iterable[Any], actions: Iterable[Any], lengths: ArrayLike | None = None
    ) -> Self:
        """Learn from choices in the order in which they were made.

        `lengths` cuts them into sequences that each begin from the prior, such as one per person.
        The result then speaks of the last.
        """
        record = Record.of_actions(self.mdp, states, actions)
        if lengths is None:
            return self.observe_record(record)
        return self._observe(record, sequence_spans(lengths, len(record))[:, 0])

    def observe_record(self, record: Record) -> Self:
        return self._observe(record, np.empty(0, np.intp))

    def wait(self, steps: int = 1) -> Self:
        """Let time pass without an answer."""
        limits.check_count("steps", checks.whole_number("steps", steps, 0), limits.MAX_ROWS)
        silence, rows = np.zeros((1, len(self.hypotheses))), np.zeros(steps, np.intp)
        log_weights, _ = self._run(silence, rows, np.empty(0, np.intp))
        return self._replace(log_weights=log_weights, now=self.now + steps)

    def settled_queries(self) -> set[Query]:
        """The questions since whose answer the reward has more likely than not stayed the same."""
        staying = self.hypotheses.by_reward(self.weights) @ np.diag(self.transition)
        recent = (staying ** (self.now - self.times) > 0.5) & (self.times >= self.starts[-1])
        return {self.history.queries[asked] for asked in np.unique(self.history.asked[recent])}

    def filter(self) -> xr.DataArray:
        """The hypothesis at each step so far, given the answers up to then: (time, hypothesis)."""
        return self._by_time(passes.filter_states(*self._chain()))

    def smooth(self) -> xr.DataArray:
        """The hypothesis at each step so far, given all the answers: (time, hypothesis)."""
        return self._by_time(passes.smooth_states(*self._chain()))

    def viterbi(self) -> xr.DataArray:
        """The most likely sequence of hypotheses: (time,)."""
        labels = self.hypotheses.rewards.labels
        path = labels.index.to_numpy()[passes.viterbi(*self._chain()) % len(labels)]
        return xr.DataArray(path, {"time": np.arange(self.now)}, ["time"], name="hypothesis")

    def one_step_terms(self) -> Floats:
        """The log-probability of each answer given the earlier ones. They sum to the evidence."""
        return passes.one_step_terms(*self._chain())[self.times]

    def to_pymc(self, switch_rate: Any = None) -> "pm.Model":
        """The same model in PyMC, with the hypotheses summed out of the observed ``"answer"``.

        To learn the rate of switching, pass a prior for it, such as ``pm.Beta.dist(1, 9)``.
        """
        from askwise.models.distributions.changing import changing_model

        self._require_answers()
        return changing_model(self, switch_rate)

    @property
    def lengths(self) -> Ints:
        """The number of steps in each sequence."""
        return np.diff([*self.starts, self.now])

    @property
    def _moves(self) -> Floats:
        """The chain over cases: the reward changes, and the rationality does not."""
        return block_diag(*[self.transition] * self.hypotheses.shape[0])

    def _observe(self, record: Record, restarts: Ints) -> Self:
        rows, table = self.hypotheses.term_table(record)
        log_weights, terms = self._run(table, rows, restarts)
        for step in np.flatnonzero(terms == -np.inf)[:1]:
            raise record.impossible(int(step))
        return self._replace(
            log_weights=log_weights,
            log_evidence=self.log_evidence + float(terms.sum()),
            history=self.history + record,
            times=np.concatenate([self.times, self.now + np.arange(len(record))]),
            now=self.now + len(record),
            starts=tuple(sorted({*self.starts, *(self.now + restarts).tolist()})),
        )

    def _run(self, table: Floats, rows: Ints, restarts: Ints) -> tuple[Floats, Floats]:
        fresh = np.isin(np.arange(len(rows)), restarts)
        log_weights, terms = track(self.log_weights, self.log_prior, self.edges, table, rows, fresh)
        return frozen(log_weights), terms

    def _chain(self) -> tuple[Floats, Floats, Floats, Ints]:
        self._require_answers()
        limits.check_size("the history", steps=self.now, hypotheses=len(self.hypotheses))
        rows, table = self.hypotheses.term_table(self.history)
        log_likelihoods = np.zeros((self.now, len(self.hypotheses)))
        log_likelihoods[self.times] = table[rows]
        return np.exp(self.log_prior), self._moves, log_likelihoods, self.lengths

    def _require_answers(self) -> None:
        if not len(self.history):
            raise ValueError("there is no history yet: observe some answers first")

    def _by_time(self, probabilities: Floats) -> xr.DataArray:
        coords = {"time": np.arange(self.now), "hypothesis": self.hypotheses.rewards.labels.index}
        table = self.hypotheses.by_reward(probabilities)
        return xr.DataArray(table, coords, list(coords), name="probability")
