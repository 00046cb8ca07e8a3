"""The expected value of information (EVOI) of queries.

After an answer, the agent follows the best policy for the posterior mean reward. So

    EVOI = Σ P(answer) · V*(posterior mean reward) − V*(prior mean reward),

which takes one planning problem per answer, all on the same dynamics.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from askwise.evoi.outcomes import Outcomes, find_outcomes
from askwise.evoi.progress import progress
from askwise.evoi.race import Race
from askwise.evoi.workers import Workers, run_tasks
from askwise.inference.arrays import Floats, Ints
from askwise.inference.bayes.weights import standard_error
from askwise.inference.kernels.threads import thread_map
from askwise.inference.planning.bracket import Bracket
from askwise.inference.planning.screen import Screen
from askwise.models.beliefs.belief import Belief
from askwise.models.inputs import checks
from askwise.models.queries.base import Query, batches
from askwise.models.worlds.solution import first_best

#: The default error of a value, relative to the belief's value scale.
TOLERANCE = 1e-8
_MOST_GUESSES = 64


class Scores(NamedTuple):
    """For each query: its EVOI, a bound on the error of that, and its information gain."""

    evoi: Floats
    error: Floats
    information: Floats


class Valuation:
    """Values queries for one belief, with the agent at one state or distribution.

    Attributes
    ----------
    slack
        No error is larger than this, and values this close count as tied.
    """

    def __init__(self, belief: Belief, state: Any = None, tolerance: float = TOLERANCE) -> None:
        self.belief = belief = belief.compact()
        self.start = belief.mdp.distribution(state)
        self.value, self.regret = belief.value(state), belief.regret(state)
        scale = belief.value_scale
        promised = checks.number("tolerance", tolerance, 0, 1) * scale
        if 2 * belief.rounding > promised:
            raise ValueError(
                f"a tolerance of {tolerance:g} cannot be guaranteed at discount "
                f"{belief.mdp.discount}; ask for at least {4 * belief.rounding / scale:.1e}"
            )
        # Late in an interview the regret, which caps every value, is the scale that matters.
        self.slack = max(min(promised, tolerance * self.regret), 2 * belief.rounding, 1e-300)
        self._reach = belief.hypotheses.rewards.bound * (1 + belief.mdp.planner.method.horizon)
        # Moving this much probability changes a value by at most a sixteenth of the slack.
        self._negligible = self.slack / (16 * max(self._reach, self.slack))
        # The numbers that one planning problem holds.
        self._rows = sum(belief.hypotheses.rewards.flat_basis.shape) + belief.mdp.n_states

    def score(
        self,
        queries: Sequence[Query],
        prune: bool = False,
        executor: Workers | None = None,
        progressbar: bool = False,
    ) -> Scores:
        """Value the queries.

        With `prune`, work stops on a query once it cannot have the highest value net of cost, or
        tie for it. Its error is then larger than `slack`.
        """
        runs, costs = self._runs(queries, prune), np.array([query.cost for query in queries])
        lower, upper, information = results = np.full((3, len(queries)), -np.inf)
        # The bar rises only between waves, so that the timing of workers cannot change a result.
        size, bar = (2, -np.inf) if prune else (len(runs), None)
        with progress("Valuing questions", len(runs), progressbar) as advance:

            def score_here(run: tuple[Ints, list[Query]]) -> None:
                results[:, run[0]] = self._score_run((run[1], bar))
                advance()

            while runs:
                wave, runs, size = runs[:size], runs[size:], 2 * size
                if executor is None:
                    thread_map(score_here, wave)
                else:
                    tasks = [(some, bar) for _, some in wave]
                    for number, found in run_tasks(Valuation._score_run, self, tasks, executor):
                        results[:, wave[number][0]] = found
                        advance()
                bar = (lower - costs).max()
        evoi = np.where(lower > self.belief.rounding, (lower + upper) / 2, 0.0)
        error = np.maximum(upper - evoi, evoi - lower) + self.belief.rounding
        return Scores(evoi, error, information)

    def monte_carlo_error(self, queries: Sequence[Query]) -> Floats:
        """The standard error of each EVOI, when the hypotheses are draws.

        With the policies held fixed, EVOI is a weighted mean over draws of what the policy after
        the answer gains on the present one.
        """
        belief, errors = self.belief, np.zeros(len(queries))
        hypotheses, planner = belief.hypotheses, belief.mdp.planner

        def earned(policies: Ints) -> Floats:
            return hypotheses.rewards.earned(planner.visits(policies, self.start))

        present = earned(belief.solution.choices[:, None])

        def estimate(run: tuple[Ints, list[Query]]) -> None:
            _, leads_to, coefficients, *_ = self._outcomes(run[1])
            plans = planner.solve(
                lambda some: hypotheses.rewards.build(coefficients[some]), len(coefficients)
            )
            gains = np.tile(earned(first_best(plans.q, plans.error)) - present, hypotheses.shape[0])
            for positions, log_likelihood in hypotheses.tables(run[1]):
                terms = (np.exp(log_likelihood) * gains[leads_to[positions]]).sum(axis=1)
                errors[run[0][positions]] = standard_error(terms, belief.weights)

        thread_map(estimate, self._runs(queries))
        return errors

    def _runs(
        self, queries: Sequence[Query], prune: bool = False
    ) -> list[tuple[Ints, list[Query]]]:
        mdp, basis = self.belief.mdp, self.belief.hypotheses.rewards.flat_basis

        def most_answers(total: int) -> int:
            if not prune:
                return mdp.planner.batch_size(total, self._rows)
            # A race gains from a long run, and stores rewards only for the few that it finishes.
            parts = 2 ** int(np.clip(np.log2(total / 2000), 1, 4))
            return mdp.planner.batch_size(total, basis.shape[1] + _MOST_GUESSES, parts)

        return list(batches(queries, mdp, most_answers))

    def _score_run(self, task: tuple[list[Query], float | None]) -> tuple[Floats, Floats, Floats]:
        queries, bar = task
        outcomes = self._outcomes(queries, guessing=bar is not None)
        if not self.regret:
            return np.zeros(len(queries)), np.zeros(len(queries)), outcomes.information
        bracket, count = self._bracket(outcomes), len(outcomes.coefficients)
        if bar is None:
            bracket.close(np.arange(count))
        else:
            costs = np.array([query.cost for query in queries])
            race = Race(outcomes, bracket, self.value, costs, bar, self.slack)
            race.run(self._screen, bracket.planner.batch_size(count, self._rows, parts=1))
        # Allow for the answers that were dropped and the posteriors that were merged.
        lower = outcomes.expected(bracket.lower) - self.value - self.slack / 8
        upper = outcomes.expected(bracket.upper) - self.value + self.slack / 8
        return np.clip(lower, 0, self.regret), np.clip(upper, 0, self.regret), outcomes.information

    def _outcomes(self, queries: Sequence[Query], guessing: bool = False) -> Outcomes:
        chosen = self._likeliest if guessing else np.empty(0, np.intp)
        return find_outcomes(self.belief, queries, self._negligible, chosen)

    def _bracket(self, outcomes: Outcomes) -> Bracket:
        # An unlikely answer may be solved loosely: half of the budget is shared out evenly.
        chance = np.zeros(len(outcomes.coefficients))
        np.maximum.at(chance, outcomes.leads_to, outcomes.chances)
        return Bracket(
            self.belief.mdp.planner,
            lambda columns: self.belief.hypotheses.rewards.build(outcomes.coefficients[columns]),
            self.start,
            self.belief.solution.plans.values[:, 0],
            self.slack / 8 * (1 + 1 / (outcomes.chances.shape[1] * chance)),
            self._reach,
        )

    @functools.cached_property
    def _likeliest(self) -> Ints:
        """The few hypotheses that hold most of the belief, if there are such."""
        shares = self.belief.hypotheses.by_reward(self.belief.weights)
        likeliest = np.argsort(-shares, kind="stable")[:_MOST_GUESSES]
        return likeliest[(shares[likeliest] > 1e-7) & (shares[likeliest].sum() > 0.9)]

    @functools.cached_property
    def _screen(self) -> Screen:
        """Once few hypotheses are left, their own optimal values are a good guess."""
        hypotheses = self.belief.hypotheses
        guesses = hypotheses.plans.values[:, self._likeliest]
        return Screen(self.belief.mdp.planner, hypotheses.rewards.flat_basis, guesses, self.start)
