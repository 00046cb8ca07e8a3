from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import askwise as aw
from askwise.inference.kernels.lanes import NARROW, WIDE
from askwise.inference.planning.elimination import NO_ELIMINATION
from askwise.inference.planning.for_samplers import kernels
from askwise.inference.planning.packing import pack
from oracles import optimal_q, random_world, worlds


def planner(mdp, width=NARROW, **changes):
    """A function from rewards (S, A, n) to Q-values, the gradient of their sum, and factors."""
    packed = pack(mdp.planner.dynamics, mdp.planner.method._replace(**changes), soft=False)
    forward, backward = kernels(width)

    def plan(rewards, reuse=True):
        ones = np.ones((1, rewards.shape[-1]))
        q, shelf = forward(rewards, ones, packed)
        gradient, _ = backward(q, ones, np.isfinite(q) * 1.0, shelf if reuse else shelf[:0], packed)
        return q, gradient, shelf

    return plan


def from_cold(plan, rewards):
    with ThreadPoolExecutor(1) as new_thread:
        return new_thread.submit(plan, rewards).result()


@given(
    worlds,
    st.sampled_from([(NARROW, 1), (WIDE, 19)]),
    st.sampled_from([0, 1e-15, 1e-13, 1e-11, 1e-8, 0.1, 100]),
    st.booleans(),
)
def test_no_bit_depends_on_the_start(world, columns, nudge, doubling):
    """Tied worlds, nudged by about the size of rounding, are where it could."""
    (width, count), rng, mdp = columns, np.random.default_rng(0), world.mdp()
    follows = doubling and mdp.planner.dynamics.deterministic
    plan = planner(mdp, width, **({"pattern": NO_ELIMINATION, "doubling": True} if follows else {}))
    shape = (*world.allowed.shape, count)
    for _ in range(4):
        rewards = world.rewards[0].reshape(shape[0], -1, 1) + nudge * rng.normal(size=shape)
        plan(rng.normal(size=shape))
        elsewhere, same, cold = plan(rewards), plan(rewards, reuse=False), from_cold(plan, rewards)
        for found in elsewhere, same:
            np.testing.assert_array_equal(found[:2], cold[:2])
    right = optimal_q(world.transitions, rewards[..., -1], world.discount, world.allowed)
    scale = abs(rewards).max() / (1 - world.discount)
    np.testing.assert_allclose(cold[0][..., -1], right, rtol=0, atol=1e-9 * scale + 1e-300)


def test_a_warm_start_needs_no_iteration_and_stays_on_its_own_thread(rng):
    """With patience for one round, a cold start leaves most rewards unsolved."""
    mdp = aw.domains.gridworld(["." * 9] * 9, slip=0.2)
    plan = planner(mdp, patience=1, relaxations=0)
    shape = (mdp.n_states, mdp.n_actions, 1)
    easy, rewards = np.zeros(shape), rng.normal(size=shape)
    easy[:, 0] = 1
    plan(easy)
    np.testing.assert_array_equal(plan(rewards)[0], planner(mdp)(rewards)[0])
    assert np.isnan(from_cold(plan, rewards)[0]).all()


def test_the_gradient_uses_the_factors_of_the_value(rng):
    mdp = random_world(6, states=6).mdp()
    packed, ones = pack(mdp.planner.dynamics, mdp.planner.method, soft=False), np.ones((1, 1))
    forward, backward = kernels(NARROW)
    q, shelf = forward(rng.normal(size=(6, 3, 1)), ones, packed)
    right, spoilt = (backward(q, ones, np.ones(q.shape), k * shelf, packed)[0] for k in (1, 2))
    assert not np.allclose(right, spoilt)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_bad_reward_spoils_neither_its_neighbours_nor_the_next_call(bad, rng):
    world = random_world(6, states=6)
    plan, rewards = planner(world.mdp(), WIDE), rng.normal(size=(6, 3, 4))
    before, broken = plan(rewards)[0], rewards.copy()
    broken[0, 0, 1] = bad
    q = plan(broken)[0]
    assert np.isnan(q[..., 1]).all()
    np.testing.assert_allclose(q[..., [0, 2, 3]], before[..., [0, 2, 3]], atol=1e-12)
    np.testing.assert_array_equal(plan(rewards)[0], before)
