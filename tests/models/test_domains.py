import numpy as np
import pytest

import askwise as aw


def test_a_map_gives_walls_slips_starts_and_ends():
    mdp = aw.domains.gridworld("\n  S . m\n  # . G\n", slip=0.2, terminal="G", legend={"m": "mud"})
    assert (mdp.states, mdp.terminal) == (((0, 0), (0, 1), (0, 2), (1, 1), (1, 2)), ((1, 2),))
    np.testing.assert_array_equal(mdp.start, [1, 0, 0, 0, 0])
    right_from_middle = mdp.transitions.toarray().reshape(5, 4, 5)[1, mdp.actions.index("right")]
    np.testing.assert_allclose(right_from_middle, [0, 0.1, 0.8, 0.1, 0])
    assert aw.domains.terrain_features(mdp)["mud"].tolist() == [0, 0, 1, 0, 0]


@pytest.mark.parametrize(("text", "message"), [("..\n.", "row 2"), ("", "empty"), ("##", "walls")])
def test_a_bad_map_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        aw.domains.gridworld(text)


@pytest.mark.parametrize("name", sorted(set(aw.domains.BUILT_IN) - {"grid-50", "driving"}))
def test_each_domain_has_a_question_worth_asking(name):
    belief = aw.domains.BUILT_IN[name]()
    assert 0.1 * belief.regret() < aw.best_query(belief).evoi <= belief.regret()


def test_the_driver_steers_round_a_car_only_if_collisions_matter():
    belief = aw.domains.driving(hypotheses=2)
    rewards, state = belief.hypotheses.rewards, "middle lane, gaps - 1 1"
    assert belief.mdp.n_states >= 5000
    for collision, action in (-10, "left"), (0, "straight"):
        taste = {"collision": collision, "off road": -1, "changing lanes": -1}
        weights = [taste.get(name, 0) for name in rewards.features]
        assert aw.solve(belief.mdp, rewards.basis @ weights).policy[state] == action


def test_characters_with_one_name_are_one_terrain():
    mdp = aw.domains.gridworld("a S b", legend={"a": "mud", "b": "mud"})
    assert aw.domains.terrain_features(mdp).to_dict("list") == {"mud": [1, 0, 1]}


def test_an_invisible_mark_does_not_become_a_cell():
    with pytest.raises(ValueError, match="takes no room"):
        aw.domains.gridworld("S \u26f0\ufe0f G")
