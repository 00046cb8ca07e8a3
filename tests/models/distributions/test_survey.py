import subprocess
import sys

import arviz as az
import cloudpickle
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pymc.model.transform.optimization import freeze_dims_and_data
from pytensor.link.numba.dispatch.basic import numba_funcify_and_cache_key

import askwise as aw
from askwise.models.distributions.graphs import at_draws
from askwise.models.distributions.survey import modelled_user, surveys

MDP = aw.MDP(np.random.default_rng(0).dirichlet(np.ones(4), (4, 2)), 0.8, terminal=[1])
REWRITES = {
    "none": lambda model: model,
    "copy": lambda model: model.copy(),
    "pickle": lambda model: cloudpickle.loads(cloudpickle.dumps(model)),
    "freeze": freeze_dims_and_data,
    "do": lambda model: pm.do(model, {"other": 1.0}),
    "observe": lambda model: pm.observe(model, {"other": 1.0}),
}


@pytest.fixture
def model():
    with pm.Model() as model:
        pm.Normal("other")
        rationality = pt.exp(pm.Normal("log_rationality"))
        user = aw.Boltzmann(rationality, "soft", pm.Deterministic("lapse", pm.Beta("b", 1, 1) / 2))
        states, actions = pm.Data("states", [0, 0]), pm.Data("actions", [0, 0])
        aw.Choices("answer", MDP, pm.Normal("reward", shape=4), states, user, observed=actions)
        pm.set_data({"states": [3, 0, 3], "actions": [0, 1, 1]})
    return model


@pytest.fixture
def draws(rng):
    scalars = {name: rng.random((2, 3)) for name in ("other", "log_rationality", "b")}
    return az.from_dict({"posterior": {**scalars, "reward": rng.normal(size=(2, 3, 4))}})


@pytest.mark.parametrize("rewrite", REWRITES)
def test_the_questions_and_the_person_survive_a_rewrite(model, draws, rewrite):
    changed = REWRITES[rewrite](model)
    if changed is not model:
        model.set_data("states", [2, 2, 2])
    for survey in surveys(changed)["answer"], surveys(changed["answer"])["answer"]:
        assert [query.state for query, _ in survey.record(np.zeros(3, int))] == [3, 0, 3]
    user, posterior = aw.Belief.from_draws(MDP, draws, model=changed).user, draws["posterior"]
    assert user.backup == "soft"
    np.testing.assert_allclose(user.rationality, np.exp(posterior["log_rationality"].values.flat))
    np.testing.assert_allclose(user.lapse, posterior["b"].values.ravel() / 2)


@pytest.mark.parametrize("fix", [pm.do, pm.observe])
def test_a_rationality_that_was_fixed_is_read_as_a_number(model, fix):
    assert modelled_user(fix(model, {"log_rationality": 2.0})).rationality == np.exp(2)


def test_draws_that_lack_a_variable_of_the_person_are_refused(model, draws):
    with pytest.raises(ValueError, match="no variable 'b'"):
        at_draws(modelled_user(model).lapse, draws["posterior"].to_dataset().drop_vars("b"))


def test_mixed_questions_and_subjects_keep_their_order_and_two_people_are_told_apart():
    asked = [aw.ActionQuery(3), aw.RatingQuery(0), aw.ActionQuery(0), aw.RatingQuery(0)]
    with pm.Model() as model:
        rewards = pm.Normal("rewards", shape=(2, 4))
        for name, levels in ("first", [1, 2]), ("second", [1, 3]):
            aw.Answers(name, MDP, rewards, asked, aw.Boltzmann(levels), subject=[1, 0, 0, 1])
    found = surveys(model.copy())
    assert [query for query, _ in found["first"].record(np.zeros(4, int))] == asked
    assert [found[name].user.rationality[1] for name in ("first", "second")] == [2, 3]
    with pytest.raises(ValueError, match="several response models"):
        modelled_user(model)


def test_worlds_of_one_size_share_their_compiled_code(rng):
    keys = set()
    for _ in range(2):
        mdp = aw.MDP(rng.dirichlet(np.ones(4), (4, 2)), 0.8)
        with pm.Model() as model:
            answer = aw.Choices("answer", mdp, pm.Normal("reward", shape=4), [0, 1])
        functions = pm.compile([], answer), model.compile_logp().f
        keys.add(tuple(numba_funcify_and_cache_key(f.maker.fgraph)[1] for f in functions))
    [found] = keys
    assert None not in found


def test_importing_changes_nothing_that_other_models_can_see():
    script = """
import importlib, pkgutil, pymc as pm, pytensor

def state():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("x", shape=2)[[0, 0, 1]].sum(), observed=[1.0, 1.0])
    mode = pytensor.compile.Mode("py", "fast_run")
    graph = pytensor.dprint(model.compile_logp(mode=mode).f, file="str")
    return list(pm.step_methods.STEP_METHODS), graph, pytensor.config.get_config_hash()

before = state()
from askwise.models import distributions
for module in pkgutil.iter_modules(distributions.__path__, distributions.__name__ + "."):
    importlib.import_module(module.name)
assert state() == before
"""
    subprocess.run([sys.executable, "-c", script], check=True)
