import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import log_softmax

import askwise as aw

STATES, ACTIONS, PEOPLE = ["hall", "yard", "shed"], ["stay", "go", "run"], ["ann", "bob", "cy"]
RNG = np.random.default_rng(0)
MDP = aw.MDP(RNG.dirichlet(np.ones(3), (3, 3)), 0.8, states=STATES, actions=ACTIONS)
AXES = {"subject": PEOPLE, "state": STATES, "action": ACTIONS}
REWARDS = xr.DataArray(RNG.normal(size=(3, 3, 3)), AXES)
RATIONALITY, LAPSE = pd.Series([0.5, 1, 3], PEOPLE), pd.Series([0.0, 0.1, 0.3], PEOPLE)
ROWS = pd.DataFrame({axis: RNG.choice(labels, 12) for axis, labels in AXES.items()})


def expected(rewards, rows=ROWS):
    total = 0
    for who, state, action in rows.itertuples(index=False):
        q = aw.solve(MDP, rewards.sel(subject=who).values).q.loc[state].to_numpy()
        chance = np.exp(log_softmax(RATIONALITY[who] * q)[ACTIONS.index(action)])
        total += np.log((1 - LAPSE[who]) * chance + LAPSE[who] / 3)
    return total


def shuffled(table, rng):
    if isinstance(table, pd.Series):
        return table.sample(frac=1, random_state=rng)
    table = table.isel({dim: rng.permutation(3) for dim in table.dims})
    return table.transpose(*rng.permutation(table.dims).tolist())


def as_dicts(table):
    if not table.ndim:
        return table.item()
    dim = next(dim for dim in AXES if dim in table.dims)
    return {label: as_dicts(table.sel({dim: label})) for label in table[dim].values.tolist()}


def as_variable(table):
    pm.modelcontext(None).add_coords({dim: table[dim].values for dim in table.dims})
    return pm.Data("reward", table.values, dims=table.dims)


def as_pandas(table):
    if table.ndim < 3:
        return table.to_pandas()
    return {who: table.sel(subject=who).to_pandas() for who in table["subject"].values}


def logp(model):
    return model.logp().eval(mode="FAST_COMPILE")


@pytest.mark.parametrize("form", [lambda table: table, as_dicts, as_pandas, as_variable])
@settings(max_examples=4)
@given(seed=st.integers(0, 10**6), by_action=st.booleans(), shared=st.booleans())
def test_the_order_of_labelled_input_changes_nothing(form, seed, by_action, shared):
    rng = np.random.default_rng(seed)
    rewards = REWARDS if by_action and not shared else REWARDS.isel(action=0, drop=True)
    given = rewards.isel(subject=0, drop=True) if shared else rewards
    who, states, actions = (shuffled(ROWS[column], rng) for column in AXES)
    user = aw.Boltzmann(shuffled(RATIONALITY, rng), lapse=shuffled(LAPSE, rng))
    with pm.Model() as model:
        reward = form(shuffled(given, rng))
        if seed % 2:
            aw.Choices("answer", MDP, reward, states, user, subject=who, observed=actions)
        else:
            asked = states.map(aw.ActionQuery)
            aw.Answers("answer", MDP, reward, asked, user, subject=who, observed=actions)
    assert logp(model) == pytest.approx(expected(given.broadcast_like(rewards)))


def test_subjects_are_positions_in_a_models_coords_and_labels_of_a_table():
    ids, rewards = [2, 0, 1], REWARDS.isel(action=0, drop=True)
    user = aw.Boltzmann(RATIONALITY.set_axis(ids), lapse=LAPSE.set_axis(ids).iloc[::-1])
    places = ROWS["subject"].map(PEOPLE.index).to_numpy()
    numbered = rewards.assign_coords(subject=ids)
    for form, who in (as_variable, places), (as_pandas, np.take(ids, places)):
        with pm.Model() as model:
            reward = form(numbered)
            aw.Choices("a", MDP, reward, ROWS["state"], user, subject=who, observed=ROWS["action"])
        assert logp(model) == pytest.approx(expected(rewards))


def test_an_expression_of_variables_in_another_order_is_refused_until_it_has_dims():
    with pm.Model(coords={"place": STATES[::-1], "cell": ["x", "y", "z"]}):
        reward = 2 * pm.Normal("r", dims="place")
        with pytest.raises(ValueError, match=r"made from 'r'.*pm\.Deterministic"):
            aw.Choices("answer", MDP, reward, STATES)
        aw.Choices("named", MDP, pm.Deterministic("reward", reward, dims="place"), STATES)
        aw.Choices("own names", MDP, pm.Normal("by position", dims="cell"), STATES)


def test_labels_that_match_nothing_are_refused():
    with pm.Model(coords={"state": ["hall", "yard", "shad"]}):
        with pytest.raises(ValueError, match="did you mean 'shed'"):
            aw.Choices("answer", MDP, pm.Normal("reward", dims="state"), STATES)
        with pytest.raises(ValueError, match="unknown subject 'ann'"):
            aw.Choices("a", MDP, np.eye(3), STATES, aw.Boltzmann(RATIONALITY), subject=[0, 1, 2])
