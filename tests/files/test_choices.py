import numpy as np
import pytest
from scipy.special import expit

import askwise as aw
from fixtures import errands


@pytest.fixture
def read(tmp_path):
    mdp = aw.load_problem(errands.FOLDER).mdp

    def read(contents, mdp=mdp):
        (tmp_path / "choices.csv").write_text(contents, "utf-8")
        return aw.read_choices(tmp_path / "choices.csv", mdp)

    return read


def test_cells_of_a_map_and_numbered_states_get_their_own_labels_back(read):
    cells = read('state,action\n"(0, 1)",up\n"0,2",up\n0 0,left\n', aw.domains.gridworld("S.."))
    assert cells["state"].tolist() == [(0, 1), (0, 2), (0, 0)]
    numbered = read("state,action\n1,0\n", aw.MDP(np.full((2, 1, 2), 0.5), 0.9))
    assert numbered.to_numpy().tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,home,walk\na,cafe,walk", "line 3: unknown state 'cafe'; did you mean 'café'"),
        ("a,7,walk", "line 2: unknown state '7'"),
        ("a,home,Walk", "line 2: unknown action 'Walk'; did you mean 'walk'"),
        ("a,NA,ride", "line 2: .*'ride'.*'NA'"),
        ("a,done,walk", "line 2: .*terminal"),
        ("ada,home,walk\n,home,walk", "line 3: 'subject' is empty"),
        ("ada,home,walk\nAda,home,walk", "line 3: is 'Ada' the same subject as 'ada' on line 2"),
        ("", "a header but no rows"),
    ],
)
def test_a_bad_row_is_named(read, rows, message):
    with pytest.raises(ValueError, match=rf"choices\.csv.*{message}"):
        read(f"subject,state,action\n{rows}\n")


def test_a_subject_column_that_nobody_filled_in_is_left_out(read):
    assert list(read("subject,state,action\n,home,walk\n")) == ["state", "action"]


def test_a_million_choices_load_and_update(read):
    choices = read("state,action\n" + "home,walk\n007,ride\n" * 500_000)
    belief = aw.load_problem(errands.FOLDER).belief()
    belief = belief.observe_actions(choices["state"], choices["action"])
    terms = np.log(errands.chances([("home", "walk"), ("007", "ride")]))
    expected = np.logaddexp.reduce(np.log(errands.WORLD.weights) + 500_000 * terms.sum(axis=0))
    assert belief.log_evidence == pytest.approx(expected, rel=1e-9)


def test_a_hundred_thousand_states_load_and_update(tmp_path, read):
    states = range(100_000)
    (tmp_path / "ring.csv").write_text(
        "state,action,next_state,probability\n"
        + "".join(f"{s},stay,{s},1\n{s},go,{(s + 1) % len(states)},1\n" for s in states)
    )
    (tmp_path / "rest.csv").write_text(
        "state,action,rest\n" + "".join(f"{s},stay,1\n" for s in states)
    )
    (tmp_path / "problem.toml").write_text(
        'discount = 0.5\ntransitions = "ring.csv"\nfeatures = "rest.csv"\n'
        "weights = { rest = [-1, 0, 2] }"
    )
    problem = aw.load_problem(tmp_path)
    choices = read("state,action\n99999,stay\n7,stay\n", problem.mdp)
    belief = problem.belief().observe_actions(choices["state"], choices["action"])
    # All states are alike, so staying is better than going by just the weight.
    likelihood = expit([-1, 0, 2]) ** 2
    np.testing.assert_allclose(belief.probabilities, likelihood / likelihood.sum())
