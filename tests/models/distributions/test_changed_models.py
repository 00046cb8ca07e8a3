"""PyMC's ordinary workflows give the right answer or an error."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
import xarray as xr
from pymc.model.transform.optimization import freeze_dims_and_data, freeze_model
from scipy import sparse
from scipy.special import softmax

import askwise as aw

RNG = np.random.default_rng(0)
MDP = aw.MDP(
    RNG.dirichlet(np.ones(4), (4, 2)), 0.8, terminal=[1], allowed=[[1, 1], [1, 1], [1, 0], [1, 1]]
)
REWARDS = RNG.normal(size=(2, 4, 2)) * ~MDP.is_terminal[:, None]
DATA = {"states": [0.0, 3.0, 2.0], "subject": [0.0, 1.0, 1.0], "actions": [1.0, 0.0, 0.0]}


@pytest.fixture(scope="module")
def compiled():
    with pm.Model() as model:
        states, subject, actions = (pm.Data(name, values) for name, values in DATA.items())
        rewards, user = pm.Normal("scale", 1, 1e-9) * REWARDS, aw.Boltzmann(pm.Data("a", [1, 1.0]))
        answer = aw.Choices("answer", MDP, rewards, states, user, subject=subject, observed=actions)
    logp, gradient = model.compile_logp(answer), model.compile_dlogp()
    point = {"scale": 1.0}
    return model, (lambda: logp(point), lambda: gradient(point), pm.compile([], answer, 0))


@pytest.fixture
def functions(compiled):
    with compiled[0]:
        yield compiled[1]
        pm.set_data({**DATA, "a": [1, 1.0]})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        *(({"states": [0, 0, x]}, "states is out of range") for x in (4, 1e9, -1, 0.5, np.inf)),
        *(({"subject": [0, 0, x]}, "subject is out of range") for x in (2, -1, 0.5)),
        ({"states": [0, 0, 1]}, "terminal"),
        ({"subject": [0]}, "same length|not broadcast"),
        ({"states": [0, 0]}, "same length|not broadcast"),
        ({"a": [1.0]}, "SpecifyShape"),
    ],
)
def test_bad_questions_are_refused_by_the_density_its_gradient_and_the_draws(
    functions, changes, message
):
    pm.set_data(changes)
    for function in functions:
        with pytest.raises((IndexError, ValueError, AssertionError), match=message):
            function()


@pytest.mark.parametrize("actions", [[0, 0, 2], [0, 0, -1], [0, 0, 0.5], [0], [0, 0, 0, 0]])
def test_bad_answers_are_refused(functions, actions):
    pm.set_data({"actions": actions})
    for function in functions[:2]:
        with pytest.raises((IndexError, ValueError), match=r"out of range|same length"):
            function()


def test_impossible_answers_have_no_probability_and_touch_no_memory(functions):
    pm.set_data({"actions": [0, 0, 1]})
    assert functions[0]() == -np.inf
    model = pm.observe(pm.modelcontext(None), {"answer": np.array([0, 10**12, -(10**12)])})
    assert model.compile_logp(mode="FAST_COMPILE")({"scale": 1.0}) == -np.inf
    assert np.isfinite(model.compile_dlogp(mode="FAST_COMPILE")({"scale": 1.0})).all()


def test_predictions_follow_new_states_of_any_length(functions):
    pm.set_data({"states": np.full(4000, 3), "subject": np.ones(4000)})
    chance = softmax(aw.solve(MDP, REWARDS[1]).q.loc[3])[1]
    assert functions[2]().mean() == pytest.approx(chance, abs=4 * 0.5 / np.sqrt(4000))
    pm.set_data({"a": [1, -1]})
    with pytest.raises(ValueError, match="cannot be drawn"):
        functions[2]()


def test_a_hypothesis_that_does_not_exist_reads_no_memory():
    model = aw.Belief(MDP, REWARDS).observe_actions([0], [1]).to_pymc()
    for wrong in -1, 2:
        with pytest.raises(ValueError, match="cannot be drawn"):
            pm.draw(pm.do(model, {"hypothesis": wrong})["answer"], mode="FAST_COMPILE")


@pytest.fixture(scope="module")
def fitted():
    with pm.Model() as model:
        features, states = pm.Data("features", REWARDS[0]), pm.Data("states", [0, 3, 3] * 4)
        reward = pm.Deterministic("reward", features * pm.HalfNormal("scale", 0.3))
        aw.Choices("answer", MDP, reward, states, aw.Boltzmann(8), observed=[0, 1, 0] * 4)
        options = {"chains": 2, "cores": 1, "nuts_sampler": "pymc", "quiet": True}
        return model, pm.sample(100, tune=100, random_seed=0, **options)


@pytest.mark.filterwarnings("ignore:invalid value:RuntimeWarning:pytensor")
@pytest.mark.parametrize("overwritten", [False, True])
@pytest.mark.parametrize("changes", [{"states": [3, 0, 0] * 4}, {"features": REWARDS[1]}])
def test_data_that_changed_after_the_fit_are_refused(fitted, changes, overwritten):
    model, idata = fitted[0].copy(), fitted[1].copy()
    pm.set_data(changes, model)
    if overwritten:
        options = {"progressbar": False, "backend": "FAST_COMPILE", "extend_inferencedata": True}
        pm.sample_posterior_predictive(idata, model, **options)
    for use in aw.loo, aw.lfo, aw.evidence, aw.diagnose:
        with pytest.raises(ValueError, match="holds other data"):
            use(idata, model=model)
    for draws in idata, idata["posterior"], idata["posterior"].to_dataset():
        with pytest.raises(ValueError, match=r"other data|which data"):
            aw.Belief.from_draws(MDP, draws, model=model)


def test_the_fitted_data_are_recognised_after_predictive_draws_and_freezing(fitted):
    model, idata = fitted[0], fitted[1].isel(draw=slice(None, None, 7), missing_dims="ignore")
    options = {"progressbar": False, "backend": "FAST_COMPILE", "extend_inferencedata": True}
    pm.sample_posterior_predictive(idata, model, **options)
    for same in model, freeze_dims_and_data(model), freeze_model(model):
        belief = aw.Belief.from_draws(MDP, idata, model=same)
        assert belief.user.rationality == 8
        assert aw.diagnose(belief)["fit"].details["answers"] == 12
        assert aw.diagnose(idata, model=same)["fit"].details["answers"] == 12
    with model.copy() as more:
        aw.Choices("later", MDP, more["reward"], [0], aw.Boltzmann(8), observed=[0])
        with pytest.raises(ValueError, match="pass the model that gave them"):
            aw.Belief.from_draws(MDP, idata)


def test_a_fit_without_its_model_needs_its_person(fitted):
    idata = fitted[1]
    for draws in idata, idata["posterior"], idata["posterior"].to_dataset():
        with pytest.raises(ValueError, match="user=Boltzmann"):
            aw.Belief.from_draws(MDP, draws)
        assert aw.Belief.from_draws(MDP, draws, user=aw.Boltzmann(8)).user.rationality == 8


@pytest.mark.parametrize(
    "user",
    [aw.Boltzmann(8, "soft", 0.1), aw.Boltzmann(np.inf), aw.Boltzmann([1, 2], lapse=[0, 0.5])],
)
def test_a_saved_belief_records_its_person(user, tmp_path):
    belief = aw.Belief(MDP, REWARDS, user).observe_actions([2], [0])
    belief.to_datatree(5, random_seed=0).to_netcdf(tmp_path / "belief.nc")
    tree = xr.load_datatree(tmp_path / "belief.nc")
    again, drawn = aw.Belief.from_draws(MDP, tree), tree["posterior"]["hypothesis"].values.ravel()
    asked = [aw.ActionQuery(0)]
    np.testing.assert_allclose(
        again.hypotheses.answer_table(asked), belief.hypotheses.answer_table(asked)[..., drawn]
    )


def test_a_model_of_several_people_does_not_stand_for_one(rng):
    with pm.Model():
        user, reward = aw.Boltzmann(pm.HalfNormal("a", shape=2)), pm.Normal("reward", shape=4)
        aw.Choices("answer", MDP, reward, [0, 0], user, subject=[0, 1], observed=[0, 0])
        draws = {"a": rng.random((1, 2, 2)), "reward": rng.random((1, 2, 4))}
        with pytest.raises(ValueError, match="several people"):
            aw.Belief.from_draws(MDP, az.from_dict({"posterior": draws}))


def terms(mdp, reward, states, actions, user=None, **options):
    with pm.Model():
        answer = aw.Choices("answer", mdp, reward, states, user, **options)
    return np.exp(pm.logp(answer, actions).eval(mode="FAST_COMPILE"))


@pytest.mark.parametrize("offset", [0, 1e6, -1e6])
def test_a_constant_makes_no_ties_for_an_optimal_person_and_breaks_none(offset):
    mdp = aw.MDP(np.full((2, 3, 2), 0.5), 0.9999)
    reward = np.array([[0.1, 0, 0], [0.1 + 0.2, 0.3, 0]]) + offset
    found = terms(mdp, reward, [0, 0, 1, 1], [0, 1, 0, 1], aw.Boltzmann(np.inf))
    np.testing.assert_allclose(found, [1, 0, 0.5, 0.5])


def test_an_optimal_person_is_refused_by_nuts_and_fitted_by_from_model():
    # Only weights strictly between two rays allow both answers, and no axis lies between them.
    features = np.array([[[2, -1], [0, 0]], [[-1, 2], [0, 0]]])
    mdp = aw.MDP(np.full((2, 2, 2), 0.5))
    with pm.Model() as model:
        reward = pm.Deterministic("reward", features @ pm.Normal("w", shape=2))
        aw.Choices("answer", mdp, reward, [0, 1], aw.Boltzmann(np.inf), observed=[0, 0])
    with model.copy():
        for start in pm.sample, pm.NUTS:
            with pytest.raises(ValueError, match="no gradient for NUTS"):
                start()
    drawn = aw.Belief.from_model(mdp, model, draws=1000, random_seed=0).draws["w"]
    radius = np.sqrt((drawn**2).sum(drawn.dims[-1])).to_dataset(name="r")
    summary = az.summary(radius, round_to="none").loc["r"]
    assert summary["mean"] == pytest.approx(np.sqrt(np.pi / 2), abs=4 * summary["mcse_mean"])


def test_columns_may_be_dicts_or_iterators():
    expected = terms(MDP, REWARDS, [3, 0], [1, 1], subject=[0, 1])
    assert (terms(MDP, REWARDS, {0: 3, 2: 0}, [1, 1], subject={2: 1, 0: 0}) == expected).all()
    assert (terms(MDP, REWARDS, iter([3, 0]), [1, 1], subject=iter([0, 1])) == expected).all()


def test_constant_rewards_may_be_sparse_or_minus_infinity_where_there_is_no_action():
    forbidding = np.where(MDP.allowed | MDP.is_terminal[:, None], REWARDS[0], -np.inf)
    expected = softmax(aw.solve(MDP, REWARDS[0]).q.loc[[0, 3]].to_numpy(), axis=1)[:, 1]
    for reward in forbidding, sparse.csr_array(REWARDS[0]):
        np.testing.assert_allclose(terms(MDP, reward, [0, 3], [1, 1]), expected)
        each = terms(MDP, [reward, reward], [0, 3], [1, 1], subject=[0, 1])
        np.testing.assert_allclose(each, expected)


def test_a_reward_that_would_never_be_paid_is_refused_and_a_free_one_is_not():
    goal = MDP.is_terminal.astype(float)
    with pm.Model():
        step, prize = pm.Flat("step"), pm.Normal("prize", shape=2)
        for reward in goal, step + prize[0] * goal:
            with pytest.raises(ValueError, match="on_entering"):
                aw.Choices("answer", MDP, reward, [0])
        with pytest.raises(ValueError, match="on_entering"):
            aw.Choices("answer", MDP, prize[:, None] * goal, [0], subject=[1])
        noise = pm.Normal("noise", 0, 0.1, shape=4)
        with pytest.raises(ValueError, match=r"share of prize.*on_entering"):
            aw.Choices("answer", MDP, prize[0] * goal + noise, [0])
        aw.Choices("free", MDP, pm.Normal("reward", shape=4), [0])
        aw.Choices("arriving", MDP, step + prize[0] * MDP.on_entering(goal), [0])
