"""What release 0.1.0 wrote, with the results that it found there. Never write these files again."""

import json

import numpy as np
import pytest
import xarray as xr

import askwise as aw
from fixtures.errands import FOLDER

RESULTS = json.loads((FOLDER / "kept.json").read_text())


def load(name):
    return aw.load_problem(FOLDER / name if name.endswith(".toml") else name)


@pytest.mark.parametrize("name", sorted(set(RESULTS) - {"continuous"}))
def test_saved_answers_give_the_belief_that_they_gave(name):
    then = RESULTS[name]
    problem = load(then["problem"])
    answers = aw.read_answers(FOLDER / f"kept-{name}.jsonl", problem.mdp)
    belief = problem.belief().observe_all(answers)
    assert len(answers) == then["answers"]
    assert belief.log_evidence == pytest.approx(then["log_evidence"])
    assert belief.regret() == pytest.approx(then["regret"])


def test_a_finite_posterior_opens():
    problem, tree = load("problem.toml"), xr.load_datatree(FOLDER / "kept-table.nc")
    belief = problem.belief().observe_all(aw.read_answers(FOLDER / "kept-table.jsonl", problem.mdp))
    np.testing.assert_allclose(tree["exact"]["probability"], belief.probabilities)
    drawn = aw.Belief.from_draws(problem.mdp, tree, "reward", problem.user)
    np.testing.assert_allclose(
        drawn.mean_reward(), tree["posterior"]["reward"].mean(["chain", "draw"])
    )


def test_a_sampled_posterior_gives_the_plan_that_it_gave():
    problem, tree = load("kept-continuous.toml"), xr.load_datatree(FOLDER / "kept-continuous.nc")
    belief = aw.Belief.from_draws(problem.mdp, tree, "reward", problem.user)
    assert {"regret": belief.regret(), "value": belief.value()} == pytest.approx(
        RESULTS["continuous"]
    )
