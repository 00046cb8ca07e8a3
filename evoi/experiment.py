"""Comparing strategies on simulated people."""

import contextlib
import os
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from askwise.evoi.candidates import candidates
from askwise.evoi.checkpoint import Checkpoint
from askwise.evoi.person import SimulatedPerson
from askwise.evoi.progress import progress
from askwise.evoi.strategies import Strategy, Turn, resolve
from askwise.evoi.workers import Workers, run_tasks
from askwise.inference.arrays import Floats, Seed
from askwise.models.beliefs.belief import Belief
from askwise.models.inputs import checks
from askwise.models.people.boltzmann import Boltzmann
from askwise.models.queries.base import Query

type Path = tuple[tuple[Query, Any], ...]


def simulate(
    belief: Belief,
    strategies: Iterable[str | Strategy] | Mapping[str, str | Strategy] = (
        "emg-aqs",
        "active-sampling",
        "random",
    ),
    questions: int = 5,
    *,
    queries: Iterable[Query] | None = None,
    state: Any = None,
    person: Boltzmann | Belief | None = None,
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
    offered, named = list(dict.fromkeys(candidates(belief, queries))), _labelled(strategies)
    checks.whole_number("questions", questions, 0)
    checks.whole_number("trials", trials, 2)
    belief.mdp.distribution(state)
    if method not in ("auto", "exact", "trials"):
        raise ValueError(f"method must be 'auto', 'exact' or 'trials', not {method!r}")
    if method == "auto":
        n_answers = max((len(query.answers(belief.mdp)) for query in offered), default=1)
        small = sum(n_answers**depth for depth in range(questions)) <= trials * questions
        method = "exact" if small and not belief.sampled else "trials"
    truth = _population(belief, person)

    settings = [belief, truth, offered, belief.mdp.distribution(state), named, questions, method]
    with Checkpoint(checkpoint, settings, random_seed) as done:
        experiment = _Experiment(
            belief, truth, offered, state, named, questions, method == "exact", done.seed
        )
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
    belief: Belief
    truth: Belief
    queries: list[Query]
    state: Any
    strategies: dict[str, Strategy]
    questions: int
    exact: bool
    seed: int
    # Trials that have had the same answers so far get the same next question.
    _chosen: dict[tuple[str, Path], tuple[Query, float]] = field(default_factory=dict)

    def run(self, task: tuple[str, int]) -> Floats:
        """The loss, and the seconds spent choosing, at each number of questions: (2, n + 1)."""
        name, trial = task
        rng, result = (
            np.random.default_rng([self.seed, trial, 0]),
            np.zeros((2, self.questions + 1)),
        )
        person = SimulatedPerson(
            self.truth, random_seed=np.random.default_rng([self.seed, trial, 1])
        )
        waiting: list[tuple[Path, float, Belief, Belief]] = [((), 1.0, self.belief, self.truth)]
        while waiting:
            path, chance, belief, truth = waiting.pop()
            depth = len(path)
            if not self.exact:
                loss = person.loss(belief, self.state)
            elif self.truth is self.belief:
                loss = belief.regret(self.state)
            else:
                loss = truth.losses(self.state, belief.solution) @ truth.probabilities
            result[0, depth:] += chance * loss
            if depth in (self.questions, len(self.queries)) or (
                self.exact and self.truth is self.belief and not loss
            ):
                continue
            result[0, depth + 1 :] -= chance * loss
            query, seconds = self._choose(name, path, belief, rng)
            result[1, depth + 1] += chance * seconds
            expected = {answer: after for answer, _, after in belief.branches(query)}
            if self.exact:
                waiting += [
                    (
                        (*path, (query, answer)),
                        chance * p,
                        expected.get(answer, belief).compact(),
                        after,
                    )
                    for answer, p, after in truth.branches(query)
                ]
            else:
                answer = person.answer(query)
                after = belief.observe(query, answer) if answer in expected else belief
                waiting.append(((*path, (query, answer)), chance, after, truth))
        result[0, result[0] < self.belief.rounding] = 0
        return result

    def _choose(
        self, name: str, path: Path, belief: Belief, rng: np.random.Generator
    ) -> tuple[Query, float]:
        strategy, asked = self.strategies[name], {query for query, _ in path}
        if (name, path) in self._chosen:
            return self._chosen[name, path]
        offered, began = (
            [query for query in self.queries if query not in asked],
            time.perf_counter(),
        )
        query = strategy.choose(
            Turn(belief, offered, self.state, self.questions - len(path), rng=rng)
        )
        chosen = query, time.perf_counter() - began
        if strategy.deterministic:
            self._chosen[name, path] = chosen
        return chosen


def _labelled(strategies: Any) -> dict[str, Strategy]:
    if isinstance(strategies, Mapping):
        named = {str(name): resolve(strategy) for name, strategy in strategies.items()}
    else:
        listed = [strategies] if isinstance(strategies, str | Strategy) else strategies
        named = {s if isinstance(s, str) else repr(s): resolve(s) for s in listed}
    if not named:
        raise ValueError("there is no strategy to simulate")
    return named


def _population(belief: Belief, person: Boltzmann | Belief | None) -> Belief:
    if not isinstance(person, Belief):
        rewards = belief.hypotheses.rewards
        return (
            belief if person is None else Belief(belief.mdp, rewards, person, belief.probabilities)
        )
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
