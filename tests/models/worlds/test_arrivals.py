"""A transferred belief is the one that would be built in the new world, or there is an error."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import askwise as aw

DRY, ICY = (aw.domains.gridworld(["S.m.G"], 0.9, slip, "G") for slip in (0, 0.4))
FILE = 'transitions = "moves.csv"\ndiscount = 0.9\nstart = "a"\nterminal = ["c", "d"]\n'


def bus(chance):
    moves = np.zeros((4, 2, 4))
    moves[0, 0, 1] = moves[1, 1, 0] = moves[0, 1, 2] = 1
    moves[1, 0, [3, 1]] = chance, 1 - chance
    return aw.MDP(moves, 0.9, start=0, terminal=[2, 3])


def gamble(chance):
    moves = np.zeros((4, 2, 4))
    moves[0] = [0, chance, 1 - chance, 0], [0, 0, 0, 1]
    return aw.MDP(moves, 0.9, start=0, terminal=[1, 2, 3])


@pytest.mark.parametrize(
    ("old", "new", "prizes", "value"),
    [
        (gamble(0.9), gamble(0.3), [0, 10, 0, 5], 5),
        (gamble(0.5), gamble(0.9), [0, 10, 0, 5], 9),
        (gamble(0.5), gamble(0.9), [0, 1, -1, 0], 0.8),
    ],
)
def test_a_world_too_small_to_tell_asks_for_the_rewards(old, new, prizes, value):
    belief = aw.Belief(old, [old.on_entering(prizes)])
    with pytest.raises(ValueError, match="pass rewards="):
        belief.transfer(new)
    assert belief.transfer(new, [new.on_entering(prizes)]).value() == pytest.approx(value)


def test_a_prize_that_one_move_reaches_is_paid_on_entering():
    old = bus(0.8)
    belief = aw.Belief(old, [old.on_entering([0, 0, 0, 5])])
    assert belief.transfer(bus(0.3)).value() == pytest.approx(0.9 * 1.5 / 0.37)

    dry = aw.domains.gridworld(["S.m.G"], 0.9, 0, "G")
    before, after = (np.array([2 * mdp.on_entering({(0, 4): 5}) - 0.1]) for mdp in (dry, ICY))
    assert aw.Belief(dry, before).transfer(ICY).value() == pytest.approx(
        aw.Belief(ICY, after).value()
    )


def test_costs_of_wear_and_replacement_stay_as_they_were():
    def engine(wear):
        moves, ages = np.zeros((20, 2, 20)), np.arange(20)
        for step, chance in enumerate([1 - wear, wear]):
            moves[ages, 0, np.minimum(ages + step, 19)] += chance
            moves[:, 1, step] += chance
        return aw.MDP(moves, 0.95)

    costs = np.array([[(-upkeep * age, -10) for age in range(20)] for upkeep in (0.1, 0.3)])
    moved = aw.Belief(engine(0.3), costs).transfer(engine(0.8))
    assert moved.value() == pytest.approx(aw.Belief(engine(0.8), costs).value())


def test_what_was_written_by_label_stays_as_it_was():
    table = np.zeros((5, 4))
    table[3, DRY.actions.index("right")] = 5
    labelled = {(0, 3): {"right": 5}}
    for rewards in (
        [labelled],
        [pd.DataFrame(table, DRY.state_labels.index, DRY.actions)],
        [table.astype(int)],
        aw.Parametric(lambda _: labelled, [0]),
    ):
        moved = aw.Belief(DRY, rewards).transfer(ICY)
        assert moved.value() == pytest.approx(aw.solve(ICY, table).values[0, 0])
    with pytest.raises(ValueError, match="pass rewards="):
        aw.Belief(DRY, [table]).transfer(ICY)  # `on_entering` gives the very same numbers.


@pytest.mark.parametrize(
    ("text", "chance_counts"),
    [
        ('paid = "entering"\n[rewards]\nswim = {d = 5}', True),
        ('rewards = "by_move.csv"', True),
        ('paid = "entering"\nfeatures = "wide.csv"\n[weights]\nswim = 5', True),
        ('paid = "entering"\n[features]\nswim = {d = 1}\n[weights]\nswim = 5', True),
        (
            'paid = "entering"\ndraws = 100\n[features]\nswim = {d = 1}\n[weights]\n'
            'swim = {distribution = "normal", mean = 5, sd = 1e-9}',
            True,
        ),
        ("[rewards]\nswim = {b = {east = 5}}", False),
    ],
)
def test_a_problem_file_says_when_its_rewards_are_paid(tmp_path, text, chance_counts):
    def load(chance):
        (tmp_path / "moves.csv").write_text(
            "state,action,next_state,probability\na,east,b,1\na,west,c,1\nb,west,a,1\n"
            f"b,east,d,{chance}\nb,east,b,{1 - chance}\n"
        )
        return aw.load_problem(tmp_path)

    (tmp_path / "problem.toml").write_text(FILE + text)
    (tmp_path / "by_move.csv").write_text("hypothesis,state,next_state,reward\nswim,b,d,5\n")
    (tmp_path / "wide.csv").write_text("state,swim\nd,1\n")
    belief = pickle.loads(pickle.dumps(load(0.8).belief()))
    moved = belief.transfer(load(0.5).mdp).transfer(load(0.3).mdp)
    assert moved.value() == pytest.approx(0.9 * 5 * (0.3 if chance_counts else 1) / 0.37)


def test_a_step_cost_may_lie_on_a_state_that_becomes_terminal():
    moved = aw.Belief(DRY, [[-1, -1, -1, -1, 0]]).transfer(DRY.replace(terminal=[(0, 2), (0, 4)]))
    assert moved.value() == pytest.approx(-1.9)


def test_tables_of_arbitrary_numbers_are_kept(rng):
    old, new = (aw.MDP(rng.dirichlet(np.ones(3), (3, 3)), 0.9) for _ in range(2))
    tables = rng.normal(size=(200, 3, 3))
    assert_allclose(aw.Belief(old, tables).transfer(new).value(), aw.Belief(new, tables).value())


def test_small_random_worlds_give_the_right_belief_or_an_error():
    right = 0
    for seed in range(300):
        rng = np.random.default_rng(seed)
        size, width = rng.integers(3, 9), rng.integers(2, 5)
        links = rng.random((size, width, size)) < rng.choice([0.1, 0.4, 1])
        links |= np.eye(size, dtype=bool)[rng.integers(size, size=(size, width))]
        terminal = np.arange(size) >= size - rng.integers(3)
        chances = links * rng.uniform(0.1, 1, (2, *links.shape))
        old, new = (aw.MDP(x / x.sum(-1, keepdims=True), 0.9, terminal=terminal) for x in chances)
        prizes = rng.normal(size=(2, size)) * (rng.random((2, size)) < 0.6)
        own = rng.normal(size=[(1,), (width,), (size, 1), (2, size, width)][seed % 4])
        own = own * rng.integers(2) * ~terminal[:, None]
        before, after = ((own.ndim < 3) * mdp.on_entering(prizes) + own for mdp in (old, new))
        belief, refusal = aw.Belief(old, before), None
        try:
            moved = belief.transfer(new)
        except ValueError as error:
            refusal = str(error)
        if refusal:
            assert "pass rewards=" in refusal
        else:
            expected = aw.Belief(new, after).solution.values
            assert_allclose(moved.solution.values, expected, atol=1e-5, err_msg=f"seed {seed}")
            right += 1
    assert right > 200  # To refuse them all would be no answer.
