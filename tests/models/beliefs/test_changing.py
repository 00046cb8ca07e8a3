import itertools

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

import askwise as aw
from oracles import random_world


@given(st.integers(0, 999))
def test_everything_equals_enumeration_of_the_paths(seed):
    world, rng = random_world(seed, hypotheses=3), np.random.default_rng(seed)
    chain, states = rng.dirichlet(np.ones(3), 3), rng.choice(world.live, 3)
    belief = aw.ChangingBelief(world.belief(), transition=chain)
    belief = belief.observe_actions(states[:2], [0, 0]).wait().observe(aw.ActionQuery(states[2]), 0)

    emitted = np.insert(world.likelihood()[:, states, 0], 2, 1, axis=1)
    paths = np.array(list(itertools.product(range(3), repeat=4)))
    prior = world.weights[paths[:, 0]] * chain[paths[:, :-1], paths[:, 1:]].prod(axis=1)
    joint = prior[:, None] * emitted[paths, range(4)].cumprod(axis=1)

    def marginal(step, seen):
        return np.bincount(paths[:, step], joint[:, seen]) / joint[:, seen].sum()

    np.testing.assert_allclose(belief.filter(), [marginal(t, t) for t in range(4)])
    np.testing.assert_allclose(belief.smooth(), [marginal(t, 3) for t in range(4)])
    np.testing.assert_allclose(belief.probabilities, marginal(3, 3) @ chain)
    np.testing.assert_array_equal(belief.viterbi(), paths[joint[:, 3].argmax()])
    assert belief.log_evidence == pytest.approx(np.log(joint[:, 3].sum()))
    assert belief.one_step_terms().sum() == pytest.approx(belief.log_evidence)


@pytest.mark.parametrize("rationality", [5.0, aw.Grid([1.0, 5.0])])
def test_with_an_identity_chain_it_is_the_static_belief_even_past_underflow(rationality):
    static = aw.Belief(aw.MDP(np.ones((1, 2, 1))), [[[1, 0]], [[0, 1]]], aw.Boltzmann(rationality))
    changing = aw.ChangingBelief(static, transition=np.eye(2))
    for action, count in (0, 1000), (1, 1001):
        static, changing = (
            b.observe_actions([0] * count, [action] * count) for b in (static, changing)
        )
    np.testing.assert_allclose(changing.probabilities, static.probabilities)
    assert changing.log_evidence == pytest.approx(static.log_evidence)
    assert aw.best_query(changing).evoi == pytest.approx(aw.best_query(static).evoi)


@pytest.fixture
def two_minds():
    belief = aw.Belief(aw.MDP(np.ones((1, 2, 1))), [[[1, 0]], [[0, 1]]], aw.Boltzmann(3.0))
    return aw.ChangingBelief(belief, switch_rate=0.05)


def test_the_agent_asks_again_once_the_answer_is_stale(two_minds):
    query = aw.ActionQuery(0)
    fresh = two_minds.observe(query, 0).observe(query, 0)
    assert aw.best_query(fresh).evoi == 0 < aw.best_query(fresh.wait(30)).evoi
    assert aw.Interview(fresh).ask() is None
    assert aw.Interview(fresh.wait(30)).ask() == query


def test_sequences_start_afresh(two_minds):
    both = two_minds.observe_actions([0] * 5, [0, 0, 0, 1, 1], lengths=[3, 2])
    first, second = (
        two_minds.observe_actions([0] * 3, [0] * 3),
        two_minds.observe_actions([0] * 2, [1] * 2),
    )
    assert both.log_evidence == pytest.approx(first.log_evidence + second.log_evidence)
    np.testing.assert_allclose(both.smooth(), np.vstack([first.smooth(), second.smooth()]))


def test_an_impossible_answer_names_its_step():
    belief = aw.Belief(aw.MDP(np.ones((1, 2, 1))), [[[1, 0]], [[0, 1]]], aw.Boltzmann(np.inf))
    with pytest.raises(ValueError, match="step 2"):
        aw.ChangingBelief(belief, switch_rate=0).observe_actions([0] * 3, [0, 0, 1])


def test_the_switching_rate_is_learned_as_by_quadrature(two_minds, rng):
    actions = np.cumsum(rng.random(300) < 0.08) % 2
    belief = (
        two_minds.observe_actions([0] * 200, actions[:200])
        .wait(3)
        .observe_actions([0] * 100, actions[200:])
    )
    assert belief.to_pymc().compile_logp()({}) == pytest.approx(belief.log_evidence, abs=1e-10)

    rates = np.linspace(0.001, 0.6, 200)
    evidence = [
        aw.ChangingBelief(two_minds, rate)
        .observe_actions([0] * 200, actions[:200])
        .wait(3)
        .observe_actions([0] * 100, actions[200:])
        .log_evidence
        for rate in rates
    ]
    posterior = np.exp(evidence - logsumexp(evidence))
    with belief.to_pymc(switch_rate=pm.Beta.dist(1, 1)):
        idata = pm.sample(
            500, tune=300, chains=2, cores=1, nuts_sampler="pymc", random_seed=0, quiet=True
        )
    summary = pm.stats.summary(idata, round_to="none").loc["switch_rate"]
    assert abs(summary["mean"] - rates @ posterior) < 4 * summary["mcse_mean"]


def test_mice_in_a_maze_change_what_they_want(public_data):
    steps = pd.read_csv(public_data / "rosenberg_nodes.csv")
    steps["next"] = steps.groupby(["recording", "bout"]).node.shift(-1)
    nodes = np.arange(128)
    targets = np.column_stack(
        [np.where(nodes, (nodes - 1) // 2, 127), 2 * nodes + 1, 2 * nodes + 2]
    )
    allowed = np.column_stack([nodes < 127, nodes < 63, nodes < 63])
    mdp = aw.MDP(np.eye(128)[targets * allowed], 0.9, terminal=[127], allowed=allowed)
    steps = steps.dropna().query("node < 127")
    moves = targets[steps.node] == steps.next.to_numpy()[:, None]
    moves &= allowed[steps.node]
    steps, actions = steps[moves.any(axis=1)], moves[moves.any(axis=1)].argmax(axis=1)
    assert len(steps) > 0.99 * len(moves)

    water, home = mdp.on_entering(np.eye(128)[[116, 127]]) * [[[1]], [[10]]]
    static = aw.Belief(
        mdp, {"water": water, "home": home, "explore": 0 * home}, aw.Boltzmann(2, lapse=0.05)
    )
    lengths = steps.groupby(["recording", "bout"], sort=False).size()
    fits = [
        aw.ChangingBelief(static, rate).observe_actions(steps.node, actions, lengths)
        for rate in (0, 0.05)
    ]
    assert fits[1].log_evidence > fits[0].log_evidence + 10
    homing = fits[1].smooth().sel(hypothesis="home").to_numpy()
    assert homing[steps.next == 127].mean() > 2 * homing.mean()


@pytest.mark.parametrize(("rate", "worth"), [(0, 9.68), (0.05, 9.17), (0.3, 6.68), (1, 0)])
def test_an_answer_is_worth_less_the_sooner_it_goes_stale(rate, worth):
    assert aw.best_query(aw.ChangingBelief(aw.domains.park(), rate)).evoi == pytest.approx(
        worth, abs=0.005
    )


def test_a_simulated_person_switches_at_the_rate(two_minds):
    person, held = aw.SimulatedPerson(two_minds, random_seed=0), []
    for _ in range(2000):
        person.answer(aw.ActionQuery(0))
        held.append(person.hypothesis)
    # Half of the fresh draws give the same reward again.
    assert abs(np.count_nonzero(np.diff(held)) - 50) < 4 * np.sqrt(50)


def test_a_checkpoint_belongs_to_one_rate(tmp_path):
    park, options = aw.domains.park(), {"questions": 1, "checkpoint": tmp_path / "park.db"}
    aw.simulate(aw.ChangingBelief(park, 0), "emg-aqs", **options)
    with pytest.raises(ValueError, match="another problem"):
        aw.simulate(aw.ChangingBelief(park, 0.9), "emg-aqs", **options)


def test_the_evidence_of_changing_draws_is_not_called_exact(rng):
    draws = xr.Dataset({"reward": (["chain", "draw", "s", "a"], rng.normal(size=(1, 50, 1, 2)))})
    drawn = aw.Belief.from_draws(aw.MDP(np.ones((1, 2, 1))), draws, user=aw.Boltzmann(1))
    with pytest.raises(ValueError, match="made of draws"):
        aw.evidence(aw.ChangingBelief(drawn, 0.1).observe_actions([0], [1]))
