"""A table means what its author meant, or is refused."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import askwise as aw
from askwise.files.typos import typos

TOWN = """state,action,next_state,probability
home,walk,park,1
home,bus,stop,1
park,walk,work,1
stop,bus,work,1
stop,walk,park,1
"""
COSTS = "hypothesis,state,action,reward\nlazy,home,walk,-1\nlazy,park,walk,-1\nlazy,stop,walk,-1\n"
IN_TOWN = 'start = "home"\nterminal = "work"\nrestrict_actions = true\n'
STEP, LISTED = "weights = { step = -1 }\n", 'rewards = "r.csv"\n'
COIN = "state,action,next_state,probability\na,go,a,0.9\na,go,b,0.1\nb,go,a,1\n"
# From a, v = 1 + 0.9 (0.9 v + 0.1 w) and w = 0.9 v.
COIN_VALUE = 1 / (1 - 0.81 - 0.081)


@pytest.fixture
def load(tmp_path):
    def load(text, **tables):
        for name, contents in tables.items():
            (tmp_path / f"{name}.csv").write_text(contents, "utf-8")
        (tmp_path / "problem.toml").write_text(f'discount = 0.9\ntransitions = "t.csv"\n{text}')
        return aw.load_problem(tmp_path)

    return load


@pytest.mark.parametrize("slip", ["wlak", "wakl", "wallk", "wlk", "walj", "wal"])
def test_a_mistyped_action_is_not_a_new_one(load, slip):
    with pytest.raises(ValueError, match=rf"t\.csv, line 6: is '{slip}' the same action as 'walk'"):
        load(IN_TOWN + STEP, t=TOWN.replace("stop,walk", f"stop,{slip}"))


def test_a_cost_for_an_action_that_a_state_lacks_shows_a_slip_of_any_kind(load):
    with pytest.raises(ValueError, match=r"r\.csv, line 4: .*no action 'walk', but .* 'wolk'"):
        load(IN_TOWN + LISTED, t=TOWN.replace("stop,walk", "stop,wolk"), r=COSTS)


def test_a_value_for_every_action_does_not_vouch_for_a_slip(load):
    rewards = "[rewards]\nlazy = { stop = -2, home = { walk = -1 } }"
    with pytest.raises(ValueError, match="'wlak' the same action"):
        load(IN_TOWN + rewards, t=TOWN.replace("stop,walk", "stop,wlak"))


@pytest.mark.parametrize(
    ("action", "text", "rewards"),
    [
        ("talk", STEP, ""),
        ("wait", LISTED, COSTS),
        ("walk 2", STEP, ""),
        ("wall", STEP + 'wording.actions.wall = "climb"', ""),
        ("wall", LISTED, COSTS.replace("stop,walk", "stop,wall")),
    ],
)
def test_an_action_that_is_meant_still_loads(load, action, text, rewards):
    problem = load(IN_TOWN + text, t=TOWN.replace("stop,walk", f"stop,{action}"), r=rewards)
    assert problem.mdp.actions == ("walk", "bus", action)


def test_a_mistyped_state_does_not_take_an_action_away(load):
    with pytest.raises(ValueError, match="line 6: is 'sotp' the same state as 'stop'"):
        load(IN_TOWN + STEP, t=TOWN.replace("stop,walk", "sotp,walk"))


@pytest.mark.parametrize(
    ("text", "table", "message"),
    [
        (LISTED, COSTS.replace("lazy,stop", "lzay,stop"), "'lzay' the same hypothesis as 'lazy'"),
        (
            'features = "r.csv"\nweights = { noise = -1 }',
            "feature,state,value\nnoise,home,1\nnosie,stop,1\n",
            "'nosie' the same feature as 'noise'",
        ),
        (
            'features.fun = { park = 1 }\nhypotheses = "r.csv"',
            "hypothesis,feature,weight\nlazy,step,-1\nlzay,fun,1\n",
            "'lzay' the same hypothesis as 'lazy'",
        ),
        (
            'hypotheses = "r.csv"',
            "hypothesis,feature,weight,proir\nlazy,step,-1,3\nkeen,step,1,1\n",
            "'proir' meant to be 'prior'",
        ),
        (
            'features = "r.csv"\nweights = { fun = 1 }',
            "state,actoin,fun\nhome,walk,1\n",
            "'actoin' meant to be 'action'",
        ),
        (LISTED, "hypothesis,state,to,reward\nh,home,park,1\n", "'to' meant to be 'next_state'"),
        (
            'features.fun = { park = 1 }\nhypotheses = "r.csv"',
            "hypothesis,step,fun\na,-1,high\nb,-1,low\n",
            "line 2: 'fun' must be a finite number",
        ),
        ("hypotheses.a = { step = 1, Step = 2 }", "", "'step' is used more than once"),
    ],
)
def test_no_other_slip_changes_the_rewards(load, text, table, message):
    with pytest.raises(ValueError, match=message):
        load(IN_TOWN + text, t=TOWN, r=table)


def test_words_that_only_look_alike_are_no_slips():
    words = "left lift east west walk talk rain train bus buy pick pack s1 s2 s12 s21 toA toB"
    assert not list(typos([*words.split(), "go to a", "go to s", "move AB", "move BA"]))


@given(st.text("abcdefg", min_size=3, max_size=9), st.data())
def test_any_two_letters_that_change_places_are_found(word, data):
    at = data.draw(st.integers(0, len(word) - 2))
    swapped = word[:at] + word[at + 1] + word[at] + word[at + 2 :]
    found = list(typos([f"go {word}", "stay", f"go {swapped}"]))
    assert found == ([] if swapped == word else [(0, 2)])


@pytest.mark.parametrize(
    ("text", "table"),
    [
        (LISTED, "hypothesis,state,action,next_state,reward\nh,a,go,b,10\nh,b,go,b,7\n"),
        (LISTED + 'paid = "entering"', "hypothesis,state,Next State,reward\nh,a,b,10\nh,a,a,0\n"),
        (LISTED, "hypothesis,state,next_state,reward\nh,a,,1\n"),
        ('features = "r.csv"\nweights = { x = 5 }', "state,next_state,x\na,b,2\n"),
        ('features = "r.csv"\nweights = { x = 5 }', "feature,state,next_state,value\nx,a,b,2\n"),
    ],
)
def test_a_value_on_a_move_is_paid_with_the_chance_of_that_move(load, text, table):
    assert load(text, t=COIN, r=table).belief().value("a") == pytest.approx(COIN_VALUE)


def test_ten_on_a_move_of_chance_one_tenth(load):
    moves = "state,action,next_state,probability\na,go,a,0.9\na,go,b,0.1\n"
    rewards = "hypothesis,state,action,next_state,reward\nh,a,go,b,10\n"
    problem = load(LISTED + 'terminal = "b"', t=moves, r=rewards)
    assert problem.belief().value() == pytest.approx(5.263, abs=5e-4)


def test_two_slips_to_one_state_are_added(load):
    split = COIN.replace("a,go,b,0.1", "a,go,b,0.05\na,go,b,0.05")
    rewards = "hypothesis,state,next_state,reward\nh,a,b,10\n"
    problem = load(LISTED, t=split, r=rewards)
    np.testing.assert_allclose(problem.mdp.transitions.toarray(), [[0.9, 0.1], [1, 0]])
    assert problem.belief().value("a") == pytest.approx(COIN_VALUE)


@pytest.mark.parametrize("rows", ["a,go,a,0.99", "a,go,a,0.8\na,go,b,0.19", "a,go,b,99%"])
def test_a_forgotten_outcome_is_not_taken_for_rounding(load, rows):
    with pytest.raises(ValueError, match=r"t\.csv, line 2: .*sum to 0\.99, not 1"):
        load(STEP + 'terminal = "b"', t=f"state,action,next_state,probability\n{rows}\nc,go,b,1")


def test_thirds_are_rounding_even_if_all_lead_to_one_state(load):
    problem = load(STEP, t="state,action,next_state,probability\n" + "a,go,a,0.33\n" * 3)
    assert problem.belief().value() == pytest.approx(-10)


def test_a_tally_of_choices_is_not_read_as_one_of_each(load, tmp_path):
    mdp, path = load(IN_TOWN + STEP, t=TOWN).mdp, tmp_path / "choices.csv"
    path.write_text("state,action,count\nhome,walk,40\nhome,bus,2\n")
    with pytest.raises(ValueError, match="'count' seems to say how often"):
        aw.read_choices(path, mdp)
    path.write_text("state,action,count\nhome,walk,1\nhome,walk,2\n")
    assert len(aw.read_choices(path, mdp)) == 2
