"""Every kind of belief, with every kind of query and every strategy.

A new kind of belief goes in `BELIEFS`, and a new kind of query in `QUERIES`. A pair either works
throughout, or is refused at the outset.
"""

import functools
import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import askwise as aw
from askwise.models.beliefs.base import Outcome
from oracles import random_world

WORLD = random_world(5, states=6, hypotheses=5, lapse=0.05)
MDP = WORLD.mdp()
STRATEGIES = sorted(aw.strategies.available())


@dataclass(frozen=True)
class FirstAction(aw.Query):
    """A user's own kind: is the first action better than the state's average?"""

    state: int

    def answers(self, mdp):
        return ["yes", "no"]

    @classmethod
    def log_likelihood(cls, queries, person):
        q = person.q(person.mdp.live_positions([query.state for query in queries]))[:, :1]
        return person.choose(q * np.array([1, 0])[:, None])


class Wrapped(aw.BaseBelief):
    """A user's own kind, with the abstract methods alone, and so without the fast path."""

    def __init__(self, inner):
        self.inner, self.mdp = inner, inner.mdp

    probabilities = property(lambda self: self.inner.probabilities)
    best_plans = property(lambda self: self.inner.best_plans)
    solution = property(lambda self: self.inner.solution)

    def default_queries(self):
        return self.inner.default_queries()

    def observe(self, query, answer):
        return Wrapped(self.inner.observe(query, answer))

    def outcomes(self, query):
        return [Outcome(a, p, Wrapped(after)) for a, p, after in self.inner.outcomes(query)]

    def information_gain(self, queries):
        return self.inner.information_gain(queries)

    def losses(self, state=None, plan=None):
        return self.inner.losses(state, plan)

    def draw_truth(self, rng, name=None):
        return self.inner.draw_truth(rng, name)

    def fingerprint(self):
        return self.inner.fingerprint()


def drawn():
    rewards = np.random.default_rng(0).normal(size=(2, 100, 6)) * WORLD.allowed.any(axis=1)
    draws = xr.Dataset({"reward": (["chain", "draw", "x"], rewards)})
    return aw.Belief.from_draws(MDP, draws, user=aw.Boltzmann(0.7))


def dirichlet():
    rewards = {state: {-2: 0.5, 2: 0.5} for state in (1, 2, 3)}
    moves = {(state, 0): {state: 0.5, (state + 2) % 4: 0.5} for state in (0, 1, 2)}
    return aw.DirichletBelief(MDP, {0: 0.3, 4: 0.2}, rewards, moves, draws=256)


CHAIN = np.random.default_rng(0).dirichlet(np.full(5, 0.5), 5)
BELIEFS = {
    "finite": WORLD.belief,
    "grid": lambda: aw.Belief(MDP, WORLD.rewards, aw.Boltzmann(aw.Grid([0.5, 4]), "soft")),
    "drawn": drawn,
    "switching": lambda: aw.ChangingBelief(WORLD.belief(), 0.3),
    "chain": lambda: aw.ChangingBelief(WORLD.belief(), transition=CHAIN),
    "drawn, switching": lambda: aw.ChangingBelief(drawn(), 0.3),
    "dirichlet": dirichlet,
    "own": lambda: Wrapped(WORLD.belief()),
}
QUERIES = {
    "action": [aw.ActionQuery(state) for state in range(3)],
    "rating": [aw.RatingQuery(state) for state in range(3)],
    "comparison": [aw.TrajectoryQuery([[(s, 0)], [(s + 1, 0), (0, 0)]]) for s in range(3)],
    "own": [FirstAction(state) for state in range(3)],
    "reward": [aw.RewardQuery(state) for state in (1, 2, 3)],
    "transition": [aw.TransitionQuery(state, 0) for state in range(3)],
}
PAIRS = list(itertools.product(BELIEFS, QUERIES))
WORKING = [(b, q) for b, q in PAIRS if (b == "dirichlet") == (q in ("reward", "transition"))]


@functools.cache
def belief_of(kind):
    return BELIEFS[kind]()


@pytest.mark.parametrize(("kind", "asking"), [pair for pair in PAIRS if pair not in WORKING])
def test_a_pair_that_cannot_work_is_refused_at_the_outset(kind, asking):
    belief, queries = belief_of(kind), QUERIES[asking]
    for use in aw.rank_queries, aw.best_query, aw.Interview, aw.simulate:
        with pytest.raises(TypeError, match=r"DirichletBelief|TransitionQuery"):
            use(belief, queries=queries)


def answer_chances(belief, query):
    """The answers and their probabilities, found without `outcomes`."""
    if not isinstance(belief, aw.DirichletBelief):
        return [pair for pair in getattr(belief, "inner", belief).predict(query).items() if pair[1]]
    first, second = counts = belief.counts(query)
    midpoints = stats.beta(*counts.values()).ppf((np.arange(24) + 0.5) / 24)
    return [({first: p, second: 1 - p}, 1 / 24) for p in midpoints]


@pytest.mark.parametrize(("kind", "asking"), WORKING)
def test_the_reported_evoi_is_what_observing_gains(kind, asking):
    belief = belief_of(kind)
    table = aw.rank_queries(belief, QUERIES[asking])
    assert ("mcse" in table) == belief.sampled == ("drawn" in kind or kind == "dirichlet")
    assert aw.best_query(belief, QUERIES[asking]).query == table["query"][0]
    for row in table.itertuples():
        answers = answer_chances(belief, row.query)
        found = np.array([(p, belief.observe(row.query, a).value()) for a, p in answers])
        gain, error = found.prod(axis=1).sum() - belief.wait().value(), 1e-7
        if belief.enumerable:
            listed = [(p, after.value()) for _, p, after in belief.outcomes(row.query)]
            np.testing.assert_allclose(listed, found)
        else:  # The midpoint rule errs by at most half of one step's rise.
            error += 4 * row.mcse + abs(np.diff(found[:, 1])).max() / 2
        assert row.evoi == pytest.approx(gain, abs=error)


@pytest.mark.parametrize(("kind", "asking"), WORKING)
def test_every_strategy_gets_through_an_interview(kind, asking):
    belief = belief_of(kind)
    for strategy in STRATEGIES:
        person = aw.SimulatedPerson(belief, random_seed=0)
        interview = aw.Interview(
            belief, QUERIES[asking], strategy=strategy, regret=0, max_questions=2, random_seed=0
        )
        for query in interview:
            interview.answer(person.answer(query))
        assert interview.steps
        assert {step.query for step in interview.steps} <= set(QUERIES[asking])
        replayed = functools.reduce(
            lambda b, s: b.observe(s.query, s.answer), interview.steps, belief
        )
        assert interview.history.regret.iloc[-1] == pytest.approx(replayed.regret())


@pytest.mark.parametrize(("kind", "asking"), WORKING)
def test_exact_losses_agree_with_trials(kind, asking, tmp_path):
    belief = belief_of(kind)
    run = functools.partial(aw.simulate, belief, queries=QUERIES[asking], random_seed=0)
    if not belief.enumerable:
        with pytest.raises(ValueError, match="use trials"):
            run(method="exact")
        trials = run(STRATEGIES, 1, trials=30, checkpoint=tmp_path / "done.db")
        # With one question, the loss that is left is the regret less what the question was worth.
        best = trials.query("strategy == 'emg-aqs'")
        exact = belief.regret() - np.array([0, aw.best_query(belief, QUERIES[asking]).evoi])
        assert (abs(best.loss - exact) <= 2 * (best.upper - best.loss)).all()
        again = run(STRATEGIES, 1, trials=30, checkpoint=tmp_path / "done.db")
        pd.testing.assert_frame_equal(again, trials)
        return
    exact = run(STRATEGIES, 2, method="exact", trials=10)
    trials = run(STRATEGIES, 2, method="trials", trials=100)
    # Twice a 95% interval is four standard errors.
    margin = 2 * np.hypot(trials.upper - trials.loss, exact.upper - exact.loss)
    assert (abs(trials.loss - exact.loss) <= margin).all()
    assert exact.loss[0] == pytest.approx(belief.regret())


@pytest.mark.parametrize("kind", BELIEFS)
def test_looking_further_never_finds_less(kind):
    belief = belief_of(kind)
    queries = QUERIES["reward" if kind == "dirichlet" else "action"]
    plan, form = (
        aw.best_query(belief, queries, lookahead=2),
        aw.best_questionnaire(belief, 2, queries),
    )
    if belief.enumerable:

        def onward(after):
            return after.wait().value() + aw.best_query(after, queries).evoi

        best = max(sum(p * onward(after) for _, p, after in belief.outcomes(q)) for q in queries)
        assert plan.evoi == pytest.approx(best - belief.wait(2).value(), abs=1e-7)
        assert plan.evoi >= form.evoi - 1e-7
    else:
        assert 0 < plan.evoi <= belief.regret()
        assert form.sampled


def test_each_kind_has_its_own_fingerprint(tmp_path):
    path, kinds = tmp_path / "done.db", [kind for kind in BELIEFS if kind != "own"]
    for number, kind in enumerate(kinds):
        options = {"trials": 2, "method": "trials", "checkpoint": f"{path}{number}"}
        aw.simulate(belief_of(kind), "random", 0, **options)
        for other in set(kinds) - {kind}:
            with pytest.raises(ValueError, match="another problem"):
                aw.simulate(belief_of(other), "random", 0, **options)
