"""The expected value of information (EVOI) of queries.

After an answer, the agent follows the best policy for the posterior mean reward. So

    EVOI = Σ P(answer) · V*(posterior mean reward) − V*(prior mean reward),

which takes one planning problem per answer, all on the same dynamics.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from askwise.evoi.workers import Workers, run_tasks
from askwise.inference.arrays import Floats, Ints
from askwise.inference.bayes import information_gain, standard_error
from askwise.inference.planning.bracket import Bracket
from askwise.inference.threads import thread_map
from askwise.models import checks
from askwise.models.belief import Belief
from askwise.models.progress import progress
from askwise.models.queries.base import Query, batches
from askwise.models.solution import first_best

#: The default error of a value, relative to the belief's value scale.
TOLERANCE = 1e-8
_FEW_HYPOTHESES = 256  # With more, two answers seldom lead to the same posterior.


class Scores(NamedTuple):
    """For each query: its EVOI, a bound on the error of that, and its information gain."""

    evoi: Floats
    error: Floats
    information: Floats


class Outcomes(NamedTuple):
    """Where the answers to n queries lead: to m distinct mean rewards.

    Attributes
    ----------
    chances : (n, answers)
        Zero for an answer too unlikely to matter.
    leads_to : (n, answers)
        Each answer's row in `coefficients`.
    coefficients : (m, d)
    information : (n,)
    """

    chances: Floats
    leads_to: Ints
    coefficients: Floats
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
        reach = belief.hypotheses.rewards.bound * (1 + belief.mdp.planner.method.horizon)
        # Moving this much probability changes a value by at most a sixteenth of the slack.
        self._negligible = self.slack / (16 * max(reach, self.slack))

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
            _, leads_to, coefficients, _ = self._outcomes(run[1])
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
        mdp = self.belief.mdp
        rows = sum(self.belief.hypotheses.rewards.flat_basis.shape) + mdp.n_states
        return list(batches(queries, mdp, lambda total: mdp.planner.batch_size(total, rows, prune)))

    def _score_run(self, task: tuple[list[Query], float | None]) -> tuple[Floats, Floats, Floats]:
        queries, bar = task
        outcomes, costs = self._outcomes(queries), np.array([query.cost for query in queries])
        return *self._bound(outcomes, costs, bar), outcomes.information

    def _outcomes(self, queries: Sequence[Query]) -> Outcomes:
        """Find the posteriors for one of the runs that `batches` gives."""
        hypotheses, shape = (
            self.belief.hypotheses,
            (len(queries), len(queries[0].answers(self.belief.mdp))),
        )
        chances, leads_to, information = (
            np.empty(shape),
            np.zeros(shape, np.intp),
            np.empty(shape[0]),
        )
        coefficients: list[Floats] = []
        seen: dict[bytes, int] = {}
        count = 0
        for positions, log_likelihood in hypotheses.tables(queries):
            joint = np.exp(log_likelihood)
            joint *= self.belief.weights
            information[positions] = information_gain(log_likelihood, joint)
            mass = joint.sum(axis=2)
            chances[positions] = mass = mass * (mass > self._negligible / shape[1])
            asked, answers = np.nonzero(mass)
            shares = hypotheses.by_reward(joint[asked, answers])
            if len(hypotheses.rewards) > _FEW_HYPOTHESES:
                numbers, fresh = count + np.arange(len(shares)), np.arange(len(shares))
            else:
                step = max(self._negligible / shares.shape[1], 1e-17)
                keys = np.rint(shares / (step * mass[asked, answers, None]))
                numbers = np.array([seen.setdefault(key.tobytes(), len(seen)) for key in keys])
                distinct, first = np.unique(numbers, return_index=True)
                fresh = first[distinct >= count]
            leads_to[positions[asked], answers] = numbers
            sums = hypotheses.rewards.coefficients(shares[fresh])
            coefficients.append(sums / mass[asked, answers, None][fresh])
            count += len(sums)
        return Outcomes(chances, leads_to, np.concatenate(coefficients), information)

    def _bound(self, outcomes: Outcomes, costs: Floats, bar: float | None) -> tuple[Floats, Floats]:
        chances, leads_to, coefficients, _ = outcomes
        if not self.regret:
            return np.zeros(len(chances)), np.zeros(len(chances))

        def gains(values: Floats) -> Floats:
            return (chances * values[leads_to]).sum(axis=1) - self.value

        def promise(bar: float, lower: Floats, upper: Floats) -> Floats:
            mark = max((np.maximum(gains(lower), 0) - costs).max(), bar) - self.slack
            return largest(np.maximum(gains(upper), 0) - costs - mark)

        def largest(by_query: Floats) -> Floats:
            """For each posterior, the most among the queries that can lead to it."""
            result = np.full(len(coefficients), -np.inf)
            np.maximum.at(result, leads_to, by_query[:, None])
            return result

        # An unlikely answer may be solved loosely: half of the budget is shared out evenly.
        likeliest = np.zeros(len(coefficients))
        np.maximum.at(likeliest, leads_to, chances)
        tolerance = self.slack / 8 * (1 + 1 / (chances.shape[1] * likeliest))
        bracket = Bracket(
            self.belief.mdp.planner,
            self.belief.hypotheses.rewards.build(coefficients),
            self.start,
            self.belief.solution.plans.values[:, 0],
            tolerance,
        )
        if bar is None:
            bracket.close()
        else:
            bracket.close_promising(functools.partial(promise, bar), scout=bar == -np.inf)
        # Allow for the answers that were dropped and the posteriors that were merged.
        lower, upper = gains(bracket.lower) - self.slack / 8, gains(bracket.upper) + self.slack / 8
        return np.clip(lower, 0, self.regret), np.clip(upper, 0, self.regret)
