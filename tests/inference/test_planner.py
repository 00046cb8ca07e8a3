import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import askwise as aw
from askwise.inference.kernels.product import product
from askwise.inference.planning.bracket import Bracket
from askwise.inference.planning.screen import Screen
from oracles import optimal_q, worlds


def scattered(states, successors, discount, hub=False):
    rng = np.random.default_rng(1)
    transitions = np.zeros((states, 3, states))
    for state, action in np.ndindex(states, 3):
        targets = rng.choice(states, successors, replace=False)
        transitions[state, action, targets] = rng.dirichlet(np.ones(successors))
    if hub:
        transitions[:, 0] = np.eye(states)[0]
    return aw.MDP(transitions, discount)


def lattice(side, discount):
    """Three dimensions mix slowly and fill in badly."""
    step = 0.7 * sparse.eye_array(side, k=1) + 0.3 * sparse.eye_array(side, k=-1)
    step = step + sparse.diags_array(1 - step.sum(axis=1))
    moves = [
        np.kron(np.kron(np.eye(side**a), step.toarray()), np.eye(side ** (2 - a))) for a in range(3)
    ]
    return aw.MDP(np.stack(moves, axis=1), discount)


WORLDS = {
    "grid": lambda: aw.domains.gridworld(["." * 12] * 12, 0.9999, slip=0.2),
    "maze": lambda: aw.domains.gridworld(
        ["S" + "." * 39, "#" * 39 + ".", "G" + "." * 39], 0.99, terminal="G"
    ),
    "mixing": lambda: scattered(300, 6, 0.9999),
    "lattice": lambda: lattice(9, 0.9),
    "deterministic": lambda: scattered(400, 1, 0.999),
    "hub": lambda: scattered(300, 2, 0.99, hub=True),
}


@pytest.fixture(scope="module", params=WORLDS)
def mdp(request):
    return WORLDS[request.param]()


def dense(mdp):
    return mdp.transitions.toarray().reshape(*mdp.allowed.shape, -1)


def test_the_worlds_between_them_use_every_method():
    methods = [make().planner.method for make in WORLDS.values()]
    kinds = {(len(m.pattern.order) > 0, m.doubling, m.relaxations > 0) for m in methods}
    assert kinds == {(1, 0, 1), (0, 1, 1), (0, 0, 0)}


def test_a_soft_policy_is_evaluated_directly_where_a_hard_one_follows_paths():
    planner = scattered(400, 1, 0.9999).planner
    assert planner.method_for(soft=False).doubling
    assert len(planner.method_for(soft=True).pattern.order)


def test_a_chain_that_is_slow_to_start_mixing_is_still_swept():
    successors = np.random.default_rng(0).integers(800, size=800 * 4 * 3)
    rows = sparse.csr_array((np.tile([0.8, 0.1, 0.1], 3200), successors, np.arange(3201) * 3))
    planner = aw.MDP(rows, 0.9999).planner
    assert planner.only_sweeps


@pytest.mark.parametrize("count", [1, 19])
@pytest.mark.parametrize("soft", [None, 2.0])
def test_values_are_within_the_stated_error(mdp, count, soft, rng):
    rewards = rng.normal(size=(mdp.allowed.size, count))
    rationality = soft and np.full(count, soft)
    plans = mdp.planner.solve(lambda some: rewards[:, some], count, rationality)
    for column in {0, count - 1}:
        expected = optimal_q(dense(mdp), rewards[:, column], mdp.discount, mdp.allowed, soft)
        np.testing.assert_allclose(
            plans.q[..., column], expected, rtol=0, atol=2 * plans.error[column]
        )
        assert plans.error[column] < 1e-9 * abs(expected[mdp.allowed]).max()


def bracket_of(mdp, rewards, tolerance, guess):
    tolerances, reach = np.full(rewards.shape[1], tolerance), 10 / (1 - mdp.discount)
    return Bracket(
        mdp.planner, lambda some: rewards.take(some, 1), mdp.start, guess, tolerances, reach
    )


def assert_bounded(mdp, rewards, lower, upper):
    plans = mdp.planner.solve(lambda some: rewards[:, some], rewards.shape[1])
    exact = mdp.start @ plans.values
    assert (lower <= exact + plans.error).all()
    assert (exact - plans.error <= upper).all()
    return exact


@pytest.mark.parametrize("tolerance", [1.0, 1e-6])
def test_brackets_hold_the_true_value(mdp, tolerance, rng):
    rewards = rng.normal(size=(mdp.n_states, 40))
    bracket = bracket_of(mdp, rewards, tolerance, rng.normal(size=mdp.n_states) * ~mdp.is_terminal)
    bracket.close(np.arange(40))
    assert_bounded(mdp, rewards, bracket.lower, bracket.upper)
    assert (bracket.upper - bracket.lower <= tolerance).all()


def test_only_the_wanted_columns_are_finished_and_every_bound_holds(mdp, rng):
    rewards = rng.normal(size=(mdp.n_states, 150)) * rng.random(150)
    bracket = bracket_of(mdp, rewards, 1e-6, np.zeros(mdp.n_states))
    bracket.close(np.arange(150), lambda: bracket.upper >= bracket.lower.max())
    exact = assert_bounded(mdp, rewards, bracket.lower, bracket.upper)
    gaps = bracket.upper - bracket.lower
    assert gaps[exact.argmax()] <= 1e-6 < np.median(gaps)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-100, 0), (1e100, 0), (1, -1e7)])
@pytest.mark.parametrize("by_action", [False, True])
def test_every_stage_of_the_screen_bounds_the_true_value(mdp, scale, offset, by_action, rng):
    basis = offset + scale * rng.normal(size=(mdp.allowed.size if by_action else mdp.n_states, 5))
    # The pure hypotheses are guessed perfectly, so only the allowance for rounding covers them.
    shares = np.vstack([np.eye(5), np.zeros(5), rng.dirichlet(np.full(5, 0.1), 30)])
    guesses = mdp.planner.solve(lambda some: basis[:, some], 5).values
    screen = Screen(mdp.planner, basis, guesses, mdp.start)
    bounds = [screen.bounds(stage, shares, shares) for stage in islice(screen.stages(), 14)]
    lower, upper = np.stack(bounds, axis=1)
    exact = assert_bounded(mdp, basis @ shares.T, lower, upper)
    assert (upper - lower)[-1, :5].max() < 0.01 * abs(exact).max()


@given(worlds)
def test_the_screen_bounds_the_brute_force_value(world):
    belief = world.belief()
    mdp, hypotheses, shares = belief.mdp, belief.hypotheses, belief.weights[None]
    screen = Screen(mdp.planner, hypotheses.rewards.flat_basis, hypotheses.plans.values, mdp.start)
    exact = mdp.start @ world.optimal_values(np.tensordot(world.weights, world.rewards, 1))
    for stage in islice(screen.stages(), 8):
        [lower], [upper] = screen.bounds(stage, shares, shares)
        assert lower - belief.rounding <= exact <= upper + belief.rounding


def test_the_screen_sees_through_going_to_and_fro():
    ring = aw.MDP(np.roll(np.eye(10), 1, axis=1)[:, None], 0.99, start=0)
    screen = Screen(ring.planner, np.arange(10.0)[:, None] % 2, np.empty((10, 0)), ring.start)
    _, [upper] = screen.bounds(next(screen.stages()), np.ones((1, 1)), np.empty((1, 0)))
    assert 0.99 / (1 - 0.99**2) <= upper < 50.5


def test_visits_are_the_discounted_occupancy(mdp, rng):
    policies = rng.integers(mdp.n_actions, size=(mdp.n_states, 5))
    visits = mdp.planner.visits(policies, mdp.start)
    chain = dense(mdp)[np.arange(mdp.n_states), policies[:, 4]]
    expected = np.linalg.solve(np.eye(mdp.n_states) - mdp.discount * chain.T, mdp.start)
    np.testing.assert_allclose(
        visits[..., 4].sum(axis=1), expected * ~mdp.is_terminal, atol=1e-9 * expected.sum()
    )


@given(st.integers(1, 9), st.integers(1, 9), st.integers(1, 40))
def test_product_matches_numpy(rows, inner, columns):
    rng = np.random.default_rng(0)
    left, right = rng.normal(size=(rows, inner)), rng.normal(size=(inner, columns))
    np.testing.assert_allclose(product(left, right), left @ right, atol=1e-13)


def everything(_=None):
    belief = aw.domains.random_sparse(300, hypotheses=40)
    return aw.rank_queries(belief).to_dict("list"), aw.best_query(belief)


def test_results_do_not_depend_on_the_thread_count(monkeypatch):
    results = []
    for threads in 1, 2, 5:
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        results.append(everything())
    assert results[0] == results[1] == results[2]


def test_several_threads_may_call_at_once():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(everything, range(4))) == [everything()] * 4


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
def test_a_forked_child_can_plan_after_its_parent_has(monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 2)
    expected, context = everything(), multiprocessing.get_context("fork")
    child = context.Process(target=lambda: exit(everything() != expected))
    child.start()
    child.join(120)
    assert child.exitcode == 0
