"""Whatever carries labels is matched by label, in whichever order it comes."""

import itertools

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import askwise as aw

RNG = np.random.default_rng(0)
MOVES, TABLE = RNG.dirichlet(np.ones(3), (3, 2)), RNG.normal(size=(3, 2))
ACTIONS = ["x", "y"]


@pytest.fixture(params=[["a", "b", "c"], [2, 0, 1], [(0, 1), (1, 0), (0, 0)]], ids=str)
def mdp(request):
    return aw.MDP(MOVES, 0.9, states=request.param, actions=ACTIONS)


def backwards(mdp, array):
    """An (S,) or (S, A) array in each labelled form, with every axis reversed."""
    index = mdp.state_labels.index
    table = pd.Series(array, index) if array.ndim == 1 else pd.DataFrame(array, index, ACTIONS)
    table = table.iloc[*[slice(None, None, -1)] * array.ndim]
    coords = [(name, mdp.coords[name][::-1]) for name in ("state", "action")[: array.ndim]]
    nested = table.to_dict() if array.ndim == 1 else table.to_dict("index")
    return table, nested, xr.DataArray(table.to_numpy(), coords)


@pytest.mark.parametrize("array", [TABLE, TABLE[:, 0]], ids=["by action", "by state"])
def test_rewards(mdp, array):
    expected = aw.solve(mdp, array).q
    for reward in backwards(mdp, array):
        assert_allclose(aw.solve(mdp, reward).q, expected)
        assert_allclose(aw.Belief(mdp, {"only": reward}).solution.q, expected)
    assert_allclose(aw.Belief(mdp, reward.expand_dims("hypothesis")).solution.q, expected)


def test_the_parts_of_a_world(mdp):
    mask, start = np.array([[1, 0], [1, 1], [1, 1]]) > 0, np.array([0.1, 0.2, 0.7])
    for allowed in backwards(mdp, mask):
        assert_array_equal(mdp.replace(allowed=allowed).allowed, mask)
    for vector in backwards(mdp, start):
        assert_allclose(mdp.on_entering(vector), MOVES @ start)
        assert_allclose(mdp.replace(start=vector).start, start)
    for terminal in backwards(mdp, start > 0.5)[0], [0, 0, 1]:
        assert_array_equal(mdp.replace(terminal=terminal).is_terminal, [False, False, True])
    coords = [*mdp.coords.items(), ("next", mdp.coords["state"])]
    shuffled = xr.DataArray(MOVES, coords)[::-1, ::-1, ::-1]
    assert_allclose(mdp.replace(transitions=shuffled).transitions.toarray(), MOVES.reshape(6, 3))


def test_draws_follow_their_coordinates_unless_those_only_count(mdp):
    named = backwards(mdp, TABLE)[2].T.expand_dims(["chain", "draw"])
    counted = xr.DataArray(TABLE, [("reward_dim_0", range(3)), ("reward_dim_1", range(2))])
    for reward in named, counted.expand_dims(["chain", "draw"]):
        belief = aw.Belief.from_draws(mdp, xr.Dataset({"reward": reward}))
        assert_allclose(belief.mean_reward(), TABLE)


def test_weights_by_feature_name(mdp):
    features = backwards(mdp, TABLE)[0]
    belief = aw.Belief(mdp, aw.Linear(features, {"one": {"x": 2}, "other": {"y": 4}}))
    assert_allclose(belief.mean_reward(), TABLE @ [1, 2])


def test_the_parts_of_a_chain():
    states, symbols, days = ["rain", "dry"], ["no", "yes"], ["yes", "no", "no"]
    initial = pd.Series([0.9, 0.1], states)
    transition = pd.DataFrame([[0.6, 0.4], [0.1, 0.9]], states, states)
    emission = pd.DataFrame([[0.1, 0.9], [0.7, 0.3]], states, symbols)
    plain = aw.HMM(initial.to_numpy(), transition.to_numpy(), emission.to_numpy())
    shuffled = initial[::-1].to_dict(), transition.iloc[:, ::-1], emission.iloc[::-1, ::-1]
    for hmm in aw.HMM(*shuffled, states, symbols=symbols), aw.HMM(*shuffled):
        assert_allclose(hmm.smooth(days), plain.smooth([1, 0, 0]))


def test_the_start_may_list_states_and_by_default_avoids_new_terminal_ones():
    mdp = aw.MDP(MOVES, 0.9, states="abc")
    assert_allclose(mdp.replace(start=["a", "c"]).start, [0.5, 0, 0.5])
    assert_allclose(mdp.replace(terminal="c").start, [0.5, 0.5, 0])


def test_the_advice_for_a_matrix_per_action_works():
    matrices = [sparse.csr_array(MOVES[:, action]) for action in range(2)]
    with pytest.raises(ValueError, match=r"hstack\(matrices\).reshape\(\(-1, S\)\)"):
        aw.MDP(matrices)
    mdp = aw.MDP(sparse.hstack(matrices).reshape((-1, 3)))
    assert_allclose(mdp.transitions.toarray(), MOVES.reshape(6, 3))


def test_data_that_could_be_labels_or_positions_is_refused():
    with pm.Model(), pytest.raises(ValueError, match="could be taken for"):
        aw.Choices("answer", aw.MDP(MOVES, states=[1, 2, 3]), TABLE, pm.Data("states", [1, 2]))


def test_draws_take_their_response_model_from_their_pymc_model():
    mdp, draws = aw.MDP(MOVES), xr.Dataset({"reward": (["chain", "draw", "x"], TABLE.T[None])})
    with pm.Model() as model:
        reward = pm.Normal("reward", shape=3)
        aw.Choices("answer", mdp, reward, [0], aw.Boltzmann(7.0, "soft"), observed=[1])
    user = aw.Belief.from_draws(mdp, draws, model=model).user
    assert (user.rationality, user.backup) == (7, "soft")


@pytest.mark.parametrize(
    "dims",
    [
        ("previous", "action", "state"),
        ("prev_state", "action", "state"),
        ("from", "action", "to"),
        ("state", "action", "next_state"),
    ],
)
def test_the_names_of_two_axes_of_states_say_which_way_a_move_goes(dims):
    moves = np.random.default_rng(0).dirichlet(np.ones(3), (3, 2))
    table = xr.DataArray(moves, dims=dims)
    for order in itertools.permutations(dims):
        read = aw.MDP(table.transpose(*order), 0.9).transitions.toarray()
        np.testing.assert_allclose(read, moves.reshape(6, 3))


def test_a_stacked_series_is_told_how_to_be_a_table():
    mdp = aw.MDP(np.ones((2, 2, 2)) / 2, 0.9, states=["a", "b"], actions=["x", "y"])
    reward = pd.DataFrame([[1.0, 0.0], [0.0, 2.0]], index=["a", "b"], columns=["x", "y"])
    with pytest.raises(ValueError, match="unstack"):
        aw.solve(mdp, reward.stack())
