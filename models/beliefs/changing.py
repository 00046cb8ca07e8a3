"""Preferences that change: the hypothesis follows a Markov chain, and answers are its emissions."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.linalg import block_diag
from scipy.special import logsumexp

from askwise.inference.arrays import Floats, Ints, frozen
from askwise.inference.chains import passes
from askwise.inference.chains.edges import list_edges
from askwise.inference.chains.shapes import sequence_spans
from askwise.inference.chains.tracking import track
from askwise.models.beliefs.base import CARELESSNESS
from askwise.models.beliefs.belief import Belief
from askwise.models.beliefs.draws import Draws
from askwise.models.beliefs.mixture import Drift, Mixture
from askwise.models.inputs import checks, limits
from askwise.models.inputs.arranging import arrange
from askwise.models.queries.record import Record
from askwise.models.scores.answered import Answered
from askwise.models.scores.observations import Folds, require_whole_sequences

if TYPE_CHECKING:
    import pymc as pm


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

    is_time_series = True

    def __init__(
        self, belief: Belief, switch_rate: float | None = None, transition: ArrayLike | None = None
    ) -> None:
        if (switch_rate is None) == (transition is None):
            raise ValueError("give either switch_rate or transition")
        if not isinstance(belief, Belief):
            raise TypeError(f"only a Belief about rewards can change, not {type(belief).__name__}")
        if belief.sampled and len(belief.history):
            raise ValueError("start from draws that have seen no answers, then observe them")
        if belief.is_time_series and len(belief.history):
            raise ValueError("the belief is changing already: start from the one that it began as")
        hypotheses, count = belief.hypotheses, len(belief.hypotheses.rewards)
        limits.check_size("the chain", rows=len(hypotheses), columns=len(hypotheses), copies=4)
        if transition is None:
            rate = checks.number("switch_rate", switch_rate, 0, 1)
            fresh = hypotheses.by_reward(np.exp(belief.log_prior))
            drift = Drift(frozen((1 - rate) * np.eye(count) + rate * fresh), rate, fresh)
        else:
            transition = arrange("transition", transition, [hypotheses.rewards.labels] * 2, 0.0)
            drift = Drift(frozen(checks.distributions("transition", transition)))
        if (shape := drift.transition.shape) != (count, count):
            raise ValueError(f"transition must have shape {(count, count)}, not {shape}")
        self._begin(Mixture(hypotheses, belief.log_prior, drift), belief.sample)
        self.__dict__ = vars(self.observe_record(belief.history))

    def _begin(self, prior: Mixture, sample: Draws | None = None) -> None:
        super()._begin(prior, sample)
        self.times, self.now = np.empty(0, np.intp), 0
        self.starts: tuple[int, ...] = (0,)
        self._edges = list_edges(self._moves, incoming=True)

    @property
    def transition(self) -> Floats:
        """The chain over the hypotheses, (K, K)."""
        assert self.mixture.drift is not None
        return self.mixture.drift.transition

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
        mixture, _ = self._run(silence, rows, np.empty(0, np.intp))
        return self._replace(mixture=mixture, now=self.now + steps)

    def settled(self) -> set[Hashable]:
        """The questions since whose answer the reward has more likely than not stayed the same."""
        staying = self.mixture.shares @ np.diag(self.transition)
        recent = (staying ** (self.now - self.times) > 0.5) & (self.times >= self.starts[-1])
        return {self.history.queries[n].identity for n in np.unique(self.history.asked[recent])}

    def fingerprint(self) -> list[Any]:
        return [*super().fingerprint(), self.transition]

    def misfit(self) -> float:
        if not len(self.history):
            return 0.0
        # How much likelier each answer is from a person who guesses than it was forecast to be.
        odds = np.log(self.history.guessing()) - self.one_step_terms()
        rivals = [np.logaddexp(np.log1p(-x), np.log(x) + odds).sum() for x in CARELESSNESS]
        return float(logsumexp(rivals, b=1 / len(rivals)))

    @property
    def collapsed(self) -> bool:
        return False

    def widened(self) -> Self:
        return self.before_answers()

    def refresh(self) -> NoReturn:
        raise ValueError("a changing belief draws afresh from its prior, and needs no renewal")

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
        return passes.one_step_terms(*self._chain())[self.times]

    def fitted_terms(self) -> Floats:
        return self.one_step_terms()

    def answered(self) -> Answered:
        """Each answer beside its forecast from the answers before it."""
        history, (initial, moves, terms, lengths) = self.history, self._chain()
        expected = np.roll(passes.filter_states(initial, moves, terms, lengths) @ moves, 1, axis=0)
        expected[[start for start in self.starts if start < self.now]] = initial
        expected, by_answer = expected[self.times], self._answer_table().swapaxes(0, 1)
        chances = [np.einsum("nk,nk->n", one[history.asked], expected) for one in by_answer]
        with np.errstate(divide="ignore"):
            table = np.log(np.column_stack(chances))[..., None]
        return Answered.of_draws(np.arange(len(history)), history.given, table, np.ones(1), history)

    def to_datatree(self, draws: int = 1000, random_seed: Any = None) -> NoReturn:
        raise ValueError(
            "a changing belief has a posterior at every step: use its smooth() or to_pymc()"
        )

    def to_pymc(self, switch_rate: Any = None) -> "pm.Model":
        """The same model in PyMC, with the hypotheses summed out of the observed ``"answer"``.

        To learn the rate of switching, pass a prior for it, such as ``pm.Beta.dist(1, 9)``.
        """
        from askwise.models.distributions.changing import changing_model

        self._require_answers()
        # A step without an answer is missing, so any question can stand in for it.
        asked, given = np.zeros(self.now, np.intp), np.full(self.now, np.nan)
        asked[self.times], given[self.times] = self.history.asked, self.history.given
        prior = np.exp(self.log_prior).reshape(self.hypotheses.shape)
        emission = self._answer_table().transpose(0, 2, 1)[asked]
        return changing_model(prior, self.transition, switch_rate, emission, given, self.lengths)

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
        mixture, terms = self._run(table, rows, restarts)
        if (impossible := terms == -np.inf).any():
            raise record.impossible(int(impossible.argmax()))
        return self._replace(
            mixture=mixture,
            log_evidence=self.log_evidence + float(terms.sum()),
            history=self.history + record,
            times=np.concatenate([self.times, self.now + np.arange(len(record))]),
            now=self.now + len(record),
            starts=tuple(sorted({*self.starts, *(self.now + restarts).tolist()})),
        )

    def _run(self, table: Floats, rows: Ints, restarts: Ints) -> tuple[Mixture, Floats]:
        fresh, current = np.isin(np.arange(len(rows)), restarts), frozen(self.mixture.log_weights)
        log_weights, terms = track(current, self.log_prior, self._edges, table, rows, fresh)
        return replace(self.mixture, log_weights=log_weights), terms

    def _held_out(self, folds: Folds | None) -> Floats:
        require_whole_sequences(folds, lambda: np.searchsorted(self.starts, self.times, "right"))
        assert folds is not None
        # Each sequence begins from the prior, so the others say nothing about it.
        return np.tile(np.bincount(folds.numbers, self.one_step_terms()), (2, 1))

    def _answer_table(self) -> Floats:
        return np.exp(self.hypotheses.answer_table(self.history.queries))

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
