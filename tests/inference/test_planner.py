import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import askwise as aw
from askwise.inference.planning.bracket import Bracket
from askwise.inference.product import product
from oracles import optimal_q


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


def test_a_chain_that_is_slow_to_start_mixing_is_still_swept():
    successors = np.random.default_rng(0).integers(800, size=800 * 4 * 3)
    rows = sparse.csr_array((np.tile([0.8, 0.1, 0.1], 3200), successors, np.arange(3201) * 3))
    planner = aw.MDP(rows, 0.9999).planner
    assert planner.method is planner.plain_method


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


@pytest.mark.parametrize("tolerance", [1.0, 1e-6])
def test_brackets_hold_the_true_value(mdp, tolerance, rng):
    rewards, guess = (
        rng.normal(size=(mdp.n_states, 40)),
        rng.normal(size=mdp.n_states) * ~mdp.is_terminal,
    )
    bracket = Bracket(mdp.planner, rewards, mdp.start, guess, tolerance)
    bracket.close()
    lower, upper = bracket.lower, bracket.upper
    plans = mdp.planner.solve(lambda some: rewards[:, some], 40)
    exact = mdp.start @ plans.values
    assert (lower <= exact + plans.error).all()
    assert (exact - plans.error <= upper).all()
    assert (upper - lower <= tolerance).all()


@pytest.mark.parametrize("scout", [False, True])
def test_only_the_best_columns_are_finished_and_every_bound_holds(mdp, scout, rng):
    rewards = rng.normal(size=(mdp.n_states, 150)) * rng.random(150)
    bracket = Bracket(mdp.planner, rewards, mdp.start, np.zeros(mdp.n_states), 1e-6)
    bracket.close_promising(lambda lower, upper: upper - lower.max(), scout)
    plans = mdp.planner.solve(lambda some: rewards[:, some], 150)
    exact, gaps = mdp.start @ plans.values, bracket.upper - bracket.lower
    assert (bracket.lower <= exact + plans.error).all()
    assert (exact - plans.error <= bracket.upper).all()
    assert gaps[exact.argmax()] <= 1e-6 < np.median(gaps)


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
