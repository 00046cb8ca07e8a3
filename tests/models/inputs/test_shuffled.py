"""Every labelled input of every public function gives the same result in any form and order.

Those of chains and of PyMC variables are shuffled beside their own tests.
"""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import askwise as aw

NAMES = {
    "state": ["a", "b", "c", "d"],
    "action": ["x", "y", "z"],
    "hypothesis": ["h", "i", "j", "k"],
    "feature": ["f", "g", "e"],
}
NAMES |= {"next": NAMES["state"], "later": NAMES["hypothesis"]}
RNG = np.random.default_rng(0)
MOVES, REWARDS = RNG.dirichlet(np.ones(4), (4, 3)), RNG.normal(size=(4, 4, 3))
FEATURES, WEIGHTS = RNG.normal(size=(4, 3, 3)), RNG.normal(size=(4, 3))
SHARES, CHAIN = RNG.dirichlet(np.ones(4)), RNG.dirichlet(np.ones(4), 4)
ALLOWED = np.array([[1, 0, 1], [1, 1, 1], [0, 1, 1], [1, 1, 1]]) > 0
MDP = aw.MDP(MOVES, 0.9, states=NAMES["state"], actions=NAMES["action"])
BELIEF = aw.Belief(MDP, dict(zip(NAMES["hypothesis"], REWARDS, strict=True)))


def shuffled(rng, array, *dims):
    """An array in a random labelled form: a table, or a dict of such, with each axis shuffled."""
    table = xr.DataArray(array, [(dim, NAMES[dim]) for dim in dims])
    table = table.isel({dim: rng.permutation(table.sizes[dim]) for dim in dims})
    form = rng.choice(["dict", "xarray", "pandas"][: 2 + (len(dims) < 3)])
    if form == "dict":
        rows = zip(
            table[dims[0]].values.tolist(),
            table.sel({d: NAMES[d] for d in dims[1:]}).values,
            strict=True,
        )
        return {name: shuffled(rng, row, *dims[1:]) if row.ndim else row for name, row in rows}
    table = table.transpose(*rng.permutation(dims))
    return table if form == "xarray" else table.to_pandas()


def summary(belief):
    """What a belief makes of an answer, by label."""
    after = belief.observe(aw.ActionQuery("a"), "x")
    return [*after.probabilities[NAMES["hypothesis"]], after.regret(), aw.best_query(after).evoi]


def world(mdp):
    return [*mdp.transitions.toarray().flat, *mdp.start, *mdp.allowed.flat]


def plain(array, *dims):
    """The same numbers by position. Hypotheses keep their names, for results to be matched by."""
    naming = dims[0] == "hypothesis" and len(dims) > 1 and "later" not in dims
    return dict(zip(NAMES["hypothesis"], array, strict=True)) if naming else array


def choices(form):
    states, actions = (pd.Series(list(x), NAMES["hypothesis"]) for x in ("abca", "xyzz"))
    return BELIEF.observe_actions(states, actions if form is plain else actions.iloc[[2, 0, 3, 1]])


def drawn(form):
    reward = xr.DataArray(REWARDS[None], dims=["chain", "draw", "state", "action"])
    if form is not plain:
        reward = reward.assign_coords(MDP.coords)[:, :, ::-1, [1, 2, 0]].T
    return aw.Belief.from_draws(MDP, xr.Dataset({"reward": reward}), user=aw.Boltzmann())


H, S, A, D = "hypothesis", "state", "action", "feature"
CALLS = {
    "MDP": lambda f: world(
        aw.MDP(f(MOVES, S, A, "next"), 0.9, f(SHARES, S), NAMES[S], NAMES[A],
               f(np.arange(4) == 2, S), f(ALLOWED, S, A))
    ),
    "on_entering": lambda f: MDP.on_entering(f(SHARES, S)),
    "solve": lambda f: [aw.solve(MDP, f(REWARDS[0], S, A)).q, aw.solve(MDP, f(SHARES, S)).q],
    "Belief": lambda f: summary(
        aw.Belief(MDP, f(REWARDS, H, S, A), aw.Boltzmann(f(4 * SHARES, H), lapse=f(SHARES, H)))
    ),
    "prior": lambda f: summary(aw.Belief(MDP, f(REWARDS[..., 0], H, S), prior=f(SHARES, H))),
    "Linear": lambda f: summary(aw.Belief(MDP, aw.Linear(f(FEATURES, S, A, D), f(WEIGHTS, H, D)))),
    "Linear by state": lambda f: summary(
        aw.Belief(MDP, aw.Linear(f(FEATURES[:, 0], S, D), f(WEIGHTS, H, D)))
    ),
    "Parametric": lambda f: summary(
        aw.Belief(MDP, aw.Parametric(lambda k: f(REWARDS[k], S, A), pd.Series(range(4), NAMES[H])))
    ),
    "transfer": lambda f: summary(
        aw.Belief(MDP, plain(REWARDS, H, S, A), prior=SHARES).transfer(MDP, f(-REWARDS, H, S, A))
    ),
    "ChangingBelief": lambda f: summary(aw.ChangingBelief(BELIEF, transition=f(CHAIN, H, "later"))),
    "observe_actions": lambda f: summary(choices(f)),
    "from_draws": lambda f: drawn(f).mean_reward(),
    "DirichletBelief": lambda f: aw.rank_queries(
        aw.DirichletBelief(MDP, f(REWARDS[0], S, A), {"a": {0: 1, 3: 1}}, draws=20)
    ).evoi,
    "state": lambda f: [
        *(method(f(SHARES, S)) for method in (BELIEF.value, BELIEF.regret)),
        *BELIEF.losses(f(SHARES, S)),
        *BELIEF.value_interval(0.5, f(SHARES, S)),
        *aw.rank_queries(BELIEF, state=f(SHARES, S)).evoi,
        aw.best_query(BELIEF, state=f(SHARES, S), lookahead=2).evoi,
        aw.best_questionnaire(BELIEF, 2, state=f(SHARES, S)).evoi,
        aw.Interview(BELIEF, state=f(SHARES, S)).regret,
        *aw.simulate(BELIEF, "emg-aqs", 1, state=f(SHARES, S)).loss,
        len(aw.trajectory_queries(BELIEF, state=f(SHARES, S))),
        aw.diagnose(BELIEF, state=f(SHARES, S))["decision"].details["regret"],
    ],
}  # fmt: skip


@pytest.mark.parametrize("call", CALLS)
@settings(max_examples=15)
@given(seed=st.integers(0, 10**6))
def test_the_form_and_order_of_labelled_input_make_no_difference(call, seed):
    rng = np.random.default_rng(seed)
    found = CALLS[call](lambda array, *dims: shuffled(rng, array, *dims))
    assert_allclose(found, CALLS[call](plain), atol=1e-7)


def test_a_grids_prior_is_matched_by_value():
    for prior in {4: 3, 1: 1}, pd.Series([3, 1], [4.0, 1.0]):
        assert_allclose(aw.Grid([1, 4], prior).prior, [0.25, 0.75])


def test_another_worlds_plan_is_matched_by_label():
    turned = aw.MDP(
        MOVES[::-1, ::-1, ::-1], 0.9, states=MDP.states[::-1], actions=MDP.actions[::-1]
    )
    assert_allclose(BELIEF.losses(plan=aw.solve(turned, BELIEF.mean_reward())), BELIEF.losses())


def test_a_misspelt_or_missing_name_is_an_error():
    rewards = dict(zip(["h", "i", "j", "kk"], REWARDS, strict=True))
    with pytest.raises(ValueError, match="unknown hypothesis 'kk'; did you mean 'k'"):
        BELIEF.transfer(MDP, rewards)
    with pytest.raises(ValueError, match="no entry for hypothesis 'i'"):
        aw.Belief(MDP, plain(REWARDS, H, S, A), aw.Boltzmann(pd.Series({"h": 1.0})))
    with pytest.raises(ValueError, match="unknown state 'p'"):
        aw.solve(MDP, xr.DataArray(SHARES, [("place", list("pqrs"))]))
    with pytest.raises(ValueError, match="features have no names"):
        aw.Belief(MDP, aw.Linear(np.eye(4, 2), {"h": {"f": 1, "g": 2}, "i": {"g": 1, "f": 2}}))


@pytest.mark.parametrize(
    "terminal",
    [
        np.array([0.0, 0, 1]),
        [0, 0, 1],
        [2],
        2,
        {2: True, 0: False},
        pd.Series([1, 0, 0], [2, 0, 1]),
    ],
    ids=repr,
)
def test_terminal_states_as_labels_or_as_a_mask(terminal):
    assert aw.MDP(np.ones((3, 1, 3)) / 3, terminal=terminal).terminal == (2,)


def test_a_list_that_could_be_labels_or_numbers_is_an_error_that_shows_both():
    two = np.ones((2, 1, 2)) / 2
    with pytest.raises(ValueError, match=r"write \{0: 0.5, 1: 0.5\} for the first, or \{1: 1\}"):
        aw.MDP(two, start=[0, 1])
    with pytest.raises(ValueError, match=r"\[False, True\] for the second"):
        aw.MDP(two, terminal=[0, 1])
    assert_allclose(aw.MDP(two, start=[0.0, 1.0]).start, [0, 1])
    assert_allclose(aw.MDP(np.ones((3, 1, 3)) / 3, start=[0, 2]).start, [0.5, 0, 0.5])


@pytest.mark.parametrize("unit", ["D", "s", "ns"])
def test_dates_stay_dates(unit):
    days = np.arange("2020-01-01", "2020-01-05", dtype="datetime64[D]")
    mdp = aw.MDP(MOVES, 0.9, states=days.astype(f"datetime64[{unit}]"), start=days[1])
    assert pd.DatetimeIndex(mdp.states).equals(pd.DatetimeIndex(days))
    assert mdp.start[1] == 1
    by_day = pd.Series(SHARES, days)[::-1]
    assert_allclose(aw.solve(mdp, by_day).values, aw.solve(MDP, SHARES).values)
