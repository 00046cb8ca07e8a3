"""Comparing strategies on simulated people."""

import contextlib
import os
import time
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from askwise.evoi.candidates import candidates, distinct
from askwise.evoi.checkpoint import Checkpoint, ForeignCheckpointError
from askwise.evoi.interview import Interview, Offer
from askwise.evoi.person import SimulatedPerson
from askwise.evoi.progress import progress
from askwise.evoi.strategies import Strategy, resolve
from askwise.evoi.workers import Workers, run_tasks
from askwise.inference.arrays import Floats, Seed
from askwise.models.beliefs.base import BaseBelief
from askwise.models.inputs import checks
from askwise.models.people.boltzmann import Boltzmann
from askwise.models.queries.base import Query


def simulate(
    belief: BaseBelief,
    strategies: Iterable[str | Strategy] | Mapping[str, str | Strategy] = (
        "emg-aqs",
        "active-sampling",
        "random",
    ),
    questions: int = 5,
    *,
    queries: Offer | None = None,
    state: Any = None,
    person: Boltzmann | BaseBelief | None = None,
    method: Literal["auto", "exact", "trials"] = "auto",
    trials: int = 100,
    random_seed: Seed = None,
    executor: Workers | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progressbar: bool = False,
) -> pd.DataFrame:
    """Measure the loss of the agent's policy against the number of questions asked.

    No question is put twice, and an answer that the agent holds impossible is ignored.

    Parameters
    ----------
    strategies
        Names or `Strategy` objects. A dict gives them labels.
    queries
        As for an `Interview`.
    person
        How people really answer, or a belief to draw them from. By default, as the agent expects.
    method
        ``"exact"`` walks the tree of answers; a strategy that is itself random is walked `trials`
        times. ``"trials"`` interviews `trials` people, the same ones for every strategy.
        ``"auto"`` is exact when the tree has no more questions in it than the trials would.
    executor
        A `concurrent.futures.Executor`, a Dask client or a scheduler's address.
    checkpoint
        A file that keeps finished work, so that the same call resumes after an interruption.

    Returns
    -------
    DataFrame
        A row per ``strategy`` and number of ``questions``: the mean ``loss`` with a 95% interval
        (``lower``, ``upper``); its ``excess`` over the first strategy's, with the half-width of a
        paired interval (``excess_margin``); mean ``seconds`` to choose that question; ``method``.
    """
    listed = candidates(belief, queries(belief, state) if callable(queries) else queries)
    offer, named = queries if callable(queries) else distinct(listed), _labelled(strategies)
    checks.whole_number("questions", questions, 0)
    checks.whole_number("trials", trials, 2)
    if method not in ("auto", "exact", "trials"):
        raise ValueError(f"method must be 'auto', 'exact' or 'trials', not {method!r}")
    truth = _population(belief, person)
    if method == "auto":
        n_answers = max(map(belief.branching, listed), default=1)
        small = sum(n_answers**depth for depth in range(questions)) <= trials * questions
        method = "exact" if small and not belief.sampled and truth.enumerable else "trials"
    if method == "exact" and not truth.enumerable:
        raise ValueError(f"a {type(truth).__name__} has too many possible answers: use trials")

    def opened(belief: BaseBelief, truth: BaseBelief) -> Checkpoint:
        first = dict.fromkeys(offer(belief, state) if callable(offer) else listed)
        settings = [*belief.fingerprint(), *truth.fingerprint(), *((q, q.cost) for q in first)]
        settings += [belief.mdp.distribution(state), named, questions, method]
        return Checkpoint(checkpoint, settings, random_seed)

    try:
        done = opened(belief, truth)
    except ForeignCheckpointError:
        if (earlier := belief.predecessor()) is None:
            raise
        done = opened(belief := earlier, truth := _population(earlier, person))
    with done:
        exact = method == "exact"
        experiment = _Experiment(belief, truth, offer, state, named, questions, exact, done.seed)
        repeats = {
            name: 1 if experiment.exact and named[name].deterministic else trials for name in named
        }
        tasks = [
            (name, trial) for trial in range(trials) for name in named if trial < repeats[name]
        ]
        tasks = [task for task in tasks if task not in done]
        with (
            progress("Simulating", len(tasks), progressbar) as advance,
            contextlib.closing(run_tasks(_Experiment.run, experiment, tasks, executor)) as results,
        ):
            for position, result in results:
                done[tasks[position]] = result
                advance()
        return _summary(
            {name: np.array([done[name, t] for t in range(repeats[name])]) for name in named},
            method,
        )


@dataclass(frozen=True)
class _Experiment:
    belief: BaseBelief
    truth: BaseBelief
    queries: Offer
    state: Any
    strategies: dict[str, Strategy]
    questions: int
    exact: bool
    seed: int
    # Trials that have had the same answers so far get the same next question.
    chosen: dict[Hashable, tuple[Query, float]] = field(default_factory=dict)

    def run(self, task: tuple[str, int]) -> Floats:
        """The loss, and the seconds spent choosing, at each number of questions: (2, n + 1)."""
        name, trial = task
        result, interview = np.zeros((2, self.questions + 1)), _Rehearsal(self, name, trial)
        person = SimulatedPerson(self.truth, None, np.random.default_rng([self.seed, trial, 1]))
        waiting = [(1.0, interview, self.truth)]
        while waiting:
            chance, interview, people = waiting.pop()
            depth, belief = len(interview.steps), interview.belief
            if not self.exact:
                loss = person.loss(belief, self.state)
            elif self.truth is self.belief:
                loss = belief.regret(self.state)
            else:
                loss = people.losses(self.state, belief.solution) @ people.probabilities
            lasting = self.exact and self.truth is self.belief and belief.wait() is belief
            if (lasting and not loss) or (query := interview.ask()) is None:
                result[0, depth:] += chance * loss
                continue
            result[0, depth] += chance * loss
            result[1, depth + 1] += chance * interview.seconds
            outcomes = people.outcomes(query) if self.exact else [(person.answer(query), 1, people)]
            for answer, share, after in outcomes:
                branch = interview.fork()
                if belief.allows(query, answer):
                    branch.answer(answer)
                else:
                    branch.skip()
                waiting.append((chance * share, branch, after))
        result[0, result[0] < self.belief.rounding] = 0
        return result


class _Rehearsal(Interview):
    """An interview that puts a fixed number of questions, whatever they are worth."""

    def __init__(self, experiment: _Experiment, name: str, trial: int) -> None:
        super().__init__(
            experiment.belief,
            experiment.queries,
            experiment.state,
            strategy=experiment.strategies[name],
            regret=0,
            random_seed=np.random.default_rng([experiment.seed, trial, 0]),
        )
        self._experiment, self._name, self.seconds = experiment, name, 0.0

    def _decide(self) -> Query | str:
        asked, chosen = {step.query.identity for step in self.steps}, self._experiment.chosen
        if not (remaining := self._experiment.questions - len(self.steps)):
            return "the limit on questions was reached"
        key = self._name, *((step.query, repr(step.answer)) for step in self.steps)
        if key in chosen:
            query, self.seconds = chosen[key]
            return query
        if not (turn := self._turn(remaining, asked & self.belief.settled())).queries:
            return "every question has been put"
        began = time.perf_counter()
        query, self.seconds = self.strategy.choose(turn), time.perf_counter() - began
        if self.strategy.deterministic:
            chosen[key] = query, self.seconds
        return query


def _labelled(strategies: Any) -> dict[str, Strategy]:
    if isinstance(strategies, Mapping):
        named = {str(name): resolve(strategy) for name, strategy in strategies.items()}
    else:
        listed = [strategies] if isinstance(strategies, str | Strategy) else strategies
        named = {s if isinstance(s, str) else repr(s): resolve(s) for s in listed}
    if not named:
        raise ValueError("there is no strategy to simulate")
    return named


def _population(belief: BaseBelief, person: Boltzmann | BaseBelief | None) -> BaseBelief:
    if not isinstance(person, BaseBelief):
        return belief if person is None else belief.answering_as(person)
    if (person.mdp.states, person.mdp.actions) != (belief.mdp.states, belief.mdp.actions):
        raise ValueError(
            "the simulated people must live in an MDP with the same states and actions"
        )
    return person


def _summary(results: dict[str, Floats], method: str) -> pd.DataFrame:
    from scipy.special import stdtrit

    def margin(samples: Floats) -> Floats:
        count = len(samples)
        if count == 1:
            return np.zeros(samples.shape[1])
        return stdtrit(count - 1, 0.975) * samples.std(axis=0, ddof=1) / np.sqrt(count)

    reference, tables = next(iter(results.values()))[:, 0], []
    for name, samples in results.items():
        losses, seconds = samples[:, 0], samples[:, 1]
        mean = losses.mean(axis=0)
        columns = {
            "strategy": name,
            "questions": range(len(mean)),
            "loss": mean,
            "lower": np.maximum(mean - margin(losses), 0),
            "upper": mean + margin(losses),
            "excess": (losses - reference).mean(axis=0),
            "excess_margin": margin(losses - reference),
            "seconds": seconds.mean(axis=0),
            "method": method,
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)
