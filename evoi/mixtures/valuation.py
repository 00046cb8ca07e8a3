"""EVOI from the bounds of the batched planner.

After an answer, the agent follows the best policy for the posterior mean reward. So

    EVOI = Σ P(answer) · V*(posterior mean reward) − V*(prior mean reward),

which takes one planning problem per answer, all on the same dynamics.
"""

import functools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from askwise.evoi.mixtures.pool import Pool, promising
from askwise.evoi.mixtures.posteriors import Posteriors, find_posteriors
from askwise.evoi.mixtures.race import Race
from askwise.evoi.progress import progress
from askwise.evoi.valuation import TOLERANCE, Scores, Valuation, costs_of
from askwise.evoi.workers import Workers, run_tasks
from askwise.inference.arrays import Floats, Ints
from askwise.inference.bayes.weights import standard_error
from askwise.inference.kernels.threads import thread_map
from askwise.inference.planning.bracket import Bracket
from askwise.inference.planning.screen import Screen
from askwise.models.beliefs.base import BaseBelief
from askwise.models.queries.base import Query, batches
from askwise.models.worlds.solution import first_best

_MOST_GUESSES = 64
_ROUGH = 1e-3  # The error of a lower bound, as a share of the regret.


class MixtureValuation(Valuation):
    """Solves the mean rewards that all the answers lead to side by side, or races them."""

    def __init__(self, belief: BaseBelief, state: Any = None, tolerance: float = TOLERANCE) -> None:
        super().__init__(belief, state, tolerance)
        assert self.belief.mixture is not None
        assert self.idle.mixture is not None
        self.mixture, self.hypotheses = self.belief.mixture, self.belief.mixture.hypotheses
        belief, promised, self._idle = self.idle, self.slack, self.idle.mixture
        self.value, scale = self._idle.value(self.start), belief.value_scale
        if 2 * belief.rounding > promised:
            raise ValueError(
                f"a tolerance of {tolerance:g} cannot be guaranteed at discount "
                f"{belief.mdp.discount}; ask for at least {4 * belief.rounding / scale:.1e}"
            )
        # Late in an interview the regret, which caps every value, is the scale that matters.
        self.slack = max(min(promised, tolerance * self.regret), 2 * belief.rounding, 1e-300)
        self._reach = self.hypotheses.planned.bound * (1 + belief.mdp.planner.method.horizon)
        # Moving this much probability changes a value by at most a sixteenth of the slack.
        self._negligible = self.slack / (16 * max(self._reach, self.slack))
        # The numbers that one planning problem holds.
        self._rows = sum(self.hypotheses.planned.flat_basis.shape) + belief.mdp.n_states

    def score(
        self,
        queries: Sequence[Query],
        prune: bool = False,
        executor: Workers | None = None,
        progressbar: bool = False,
    ) -> Scores:
        runs, costs = self._runs(queries, prune), costs_of(queries)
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
                    for number, found in run_tasks(
                        MixtureValuation._score_run, self, tasks, executor
                    ):
                        results[:, wave[number][0]] = found
                        advance()
                bar = (lower - costs).max()
        evoi = np.where(lower > self.idle.rounding, (lower + upper) / 2, 0.0)
        error = np.maximum(upper - evoi, evoi - lower) + self.idle.rounding
        return Scores(evoi, error, information)

    def monte_carlo_error(self, queries: Sequence[Query]) -> Floats:
        """With the policies held fixed, EVOI is a weighted mean over draws of what the policy
        after the answer gains on the present one.
        """
        mixture, errors = self.mixture, np.zeros(len(queries))
        hypotheses, planner = self.hypotheses, self.belief.mdp.planner

        def earned(policies: Ints) -> Floats:
            return hypotheses.planned.earned(planner.visits(policies, self.start))

        present = earned(self._idle.solution.choices[:, None])

        def estimate(run: tuple[Ints, list[Query]]) -> None:
            _, leads_to, coefficients, *_ = self._posteriors(run[1])
            plans = planner.solve(
                lambda some: hypotheses.planned.build(coefficients[some]), len(coefficients)
            )
            gains = mixture.expected_by_case(earned(first_best(plans.q, plans.error)) - present)
            for positions, log_likelihood in hypotheses.tables(run[1]):
                terms = (np.exp(log_likelihood) * gains[leads_to[positions]]).sum(axis=1)
                errors[run[0][positions]] = standard_error(terms, mixture.weights)

        thread_map(estimate, self._runs(queries))
        return errors

    def lower_bounds(self, queries: Sequence[Query]) -> tuple[Floats, Floats]:
        precision = _ROUGH * self.regret / max(self.idle.value_scale, self.slack)
        return promising(Pool(self._idle, self.start, precision), self.mixture, queries)

    def signature(self, query: Query) -> Hashable:
        joint = np.exp(self.hypotheses.log_likelihood([query])[0]) * self.mixture.weights
        return frozenset(row.round(12).tobytes() for row in joint)

    def _runs(
        self, queries: Sequence[Query], prune: bool = False
    ) -> list[tuple[Ints, list[Query]]]:
        mdp, basis = self.belief.mdp, self.hypotheses.planned.flat_basis

        def most_answers(total: int) -> int:
            if not prune:
                return mdp.planner.batch_size(total, self._rows)
            # A race gains from a long run, and stores rewards only for the few that it finishes.
            parts = 2 ** int(np.clip(np.log2(total / 2000), 1, 4))
            return mdp.planner.batch_size(total, basis.shape[1] + _MOST_GUESSES, parts)

        return list(batches(queries, mdp, most_answers))

    def _score_run(self, task: tuple[list[Query], float | None]) -> tuple[Floats, Floats, Floats]:
        queries, bar = task
        posteriors = self._posteriors(queries, guessing=bar is not None)
        if not self.regret:
            return np.zeros(len(queries)), np.zeros(len(queries)), posteriors.information
        bracket, count = self._bracket(posteriors), len(posteriors.coefficients)
        if bar is None:
            bracket.close(np.arange(count))
        else:
            costs = costs_of(queries)
            race = Race(posteriors, bracket, self.value, costs, bar, self.slack)
            race.run(self._screen, bracket.planner.batch_size(count, self._rows, parts=1))
        # Allow for the answers that were dropped and the posteriors that were merged.
        lower = posteriors.expected(bracket.lower) - self.value - self.slack / 8
        upper = posteriors.expected(bracket.upper) - self.value + self.slack / 8
        return (
            np.clip(lower, 0, self.regret),
            np.clip(upper, 0, self.regret),
            posteriors.information,
        )

    def _posteriors(self, queries: Sequence[Query], guessing: bool = False) -> Posteriors:
        chosen = self._likeliest if guessing else np.empty(0, np.intp)
        return find_posteriors(self.mixture, queries, self._negligible, chosen)

    def _bracket(self, posteriors: Posteriors) -> Bracket:
        # An unlikely answer may be solved loosely: half of the budget is shared out evenly.
        chance = np.zeros(len(posteriors.coefficients))
        np.maximum.at(chance, posteriors.leads_to, posteriors.chances)
        return Bracket(
            self.belief.mdp.planner,
            lambda columns: self.hypotheses.planned.build(posteriors.coefficients[columns]),
            self.start,
            self._idle.solution.plans.values[:, 0],
            self.slack / 8 * (1 + 1 / (posteriors.chances.shape[1] * chance)),
            self._reach,
        )

    @functools.cached_property
    def _likeliest(self) -> Ints:
        """The few hypotheses that hold most of the belief, if there are such."""
        shares = self._idle.shares
        likeliest = np.argsort(-shares, kind="stable")[:_MOST_GUESSES]
        return likeliest[(shares[likeliest] > 1e-7) & (shares[likeliest].sum() > 0.9)]

    @functools.cached_property
    def _screen(self) -> Screen:
        """Once few hypotheses are left, their own optimal values are a good guess."""
        hypotheses = self.hypotheses
        guesses = hypotheses.plans.values[:, self._likeliest]
        return Screen(self.belief.mdp.planner, hypotheses.planned.flat_basis, guesses, self.start)
