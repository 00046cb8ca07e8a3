import re
import shutil
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import askwise as aw
from fixtures import errands
from fixtures.errands import WORLD, edit

TABLES = (
    'discount = 0.9\ntransitions = "transitions.csv"\nrestrict_actions = true\n'
    'start = "home"\nterminal = "done"\n'
)
MAP = 'discount = 0.5\nmap = "S m G"\nlegend = { m = "mud", G = "gate" }\nterminal = "gate"\n'


def load(folder, text, **tables):
    for name, contents in tables.items():
        (folder / f"{name}.csv").write_text(contents, "utf-8")
    (folder / "other.toml").write_text(text, "utf-8")
    return aw.load_problem(folder / "other.toml")


def best_values(problem):
    """The optimal value of each state under each hypothesis: (K, S)."""
    return problem.belief().hypotheses.plans.values.T


def test_the_saved_problem_keeps_its_meaning():
    problem = aw.load_problem(errands.FOLDER / "problem.toml")
    belief = problem.belief()
    assert (list(problem.mdp.states), list(problem.mdp.actions)) == (
        errands.STATES,
        errands.ACTIONS,
    )
    assert belief.probabilities.to_dict() == pytest.approx(
        dict(zip(errands.HYPOTHESES, WORLD.weights, strict=True))
    )
    assert belief.regret() == pytest.approx(WORLD.regret())
    assert (problem.wording.state("007"), problem.wording.action("ride")) == (
        "the cinema",
        "take the tram",
    )
    queries = problem.queries(belief)
    assert [(query.state, query.cost) for query in queries[:6]] == [
        *((state, 0.001) for state in errands.STATES[:4]),
        ("café", 0),
        ("007", 0),
    ]
    assert {type(query) for query in queries[6:]} == {aw.TrajectoryQuery}


def test_the_smallest_form_loads_as_windows_saves_it(tmp_path):
    text = '\ufeffdiscount = 0.5\r\ntransitions = "t.csv"\r\nrewards = "r.csv"\r\n'
    transitions = "state,action,next_state,probability\n" + "".join(
        f"{a},go,{b},0.333\n" for a in "abc" for b in "abc"
    )
    problem = load(tmp_path, text, t=transitions, r="hypothesis,state,reward\nh,a,3\n")
    np.testing.assert_allclose(best_values(problem), [[4, 1, 1]])


WIDE = "State,Coffee,film,wait,notes\ncafé,1,0,0,12\n007,0,1,0,loud\nNA,0,0,1,\n"
LONG = "feature,state,value\ncoffee,café,1\nfilm,007,1\nwait,NA,1\n"
FROM_FILES = 'features = "features.csv"\nhypotheses = "hypotheses.csv"\n'
WIDE_WEIGHTS = "hypothesis,coffee,film,wait,notes\na,2,-3,0,x\nb,-1,2,0,\nc,-2,-1,-0.5,y\n"
LONG_WEIGHTS = (
    "hypothesis,feature,weight\na,coffee,2\na,film,-3\nb,coffee,-1\nb,film,2\n"
    "c,coffee,-2\nc,film,-1\nc,wait,-0.5\n"
)


@pytest.mark.parametrize(
    ("text", "features", "hypotheses"),
    [
        (FROM_FILES, WIDE, WIDE_WEIGHTS),
        (FROM_FILES, LONG, LONG_WEIGHTS),
        (
            '[features]\nx = { "café" = 1 }\ny = { 007 = 1 }\nz = { NA = 1 }\n[hypotheses]\n'
            "a = { x = 2, y = -3 }\nb = { x = -1, y = 2 }\nc = { x = -2, y = -1, z = -0.5 }",
            "",
            "",
        ),
        (
            '[rewards]\na = { "café" = 2, 007 = -3 }\nb = { "café" = -1, 007 = 2 }\n'
            'c = { "café" = { walk = -2, ride = -2 }, 007 = -1, NA = -0.5 }',
            "",
            "",
        ),
    ],
    ids=["wide", "long", "inline features", "inline rewards"],
)
def test_each_way_to_write_the_hypotheses_gives_the_same_values(study, text, features, hypotheses):
    problem = load(study, TABLES + text, features=features, hypotheses=hypotheses)
    expected = [WORLD.optimal_values(reward) for reward in WORLD.rewards]
    np.testing.assert_allclose(best_values(problem), expected, atol=1e-9)


def test_a_map_pays_for_terrain_on_entering_and_lists_combine(tmp_path):
    problem = load(tmp_path, MAP + "[weights]\nstep = -1\ngate = 8\nmud = [0, -2]")
    assert list(problem.belief().probabilities.index) == ["mud 0", "mud -2"]
    np.testing.assert_allclose(best_values(problem)[:, 0], [-1 + 0.5 * 7, -3 + 0.5 * 7])


def test_a_prior_on_named_hypotheses_is_shared_among_their_combinations(tmp_path):
    text = MAP + 'hypotheses = "h.csv"\nweights = { mud = [0, -2] }\n'
    beside = load(tmp_path, text, h="hypothesis,gate,Prior\na,1,3\nb,2,1\n")
    np.testing.assert_allclose(beside.belief().probabilities, np.array([3, 3, 1, 1]) / 8)
    for key in "{ b = 4, a = 1 }", '"p.csv"':
        problem = load(tmp_path, f"{text}prior = {key}", p="hypothesis,prior\nb,80%\na,20%\n")
        np.testing.assert_allclose(problem.belief().probabilities, [0.1, 0.1, 0.4, 0.4])


@pytest.mark.parametrize(
    ("key", "table"),
    [
        ("hypotheses", "hypothesis,feature,weight,prior\nb,gate,1,3\na,gate,2,1\nb,mud,1,{}"),
        ("rewards", 'hypothesis,state,reward,prior\nb,"0,0",1,3\na,"0,0",2,1\nb,"0,1",1,{}'),
    ],
)
def test_a_prior_column_counts_in_a_table_with_a_row_per_entry(tmp_path, key, table):
    text = f'{MAP}{key} = "h.csv"'
    belief = load(tmp_path, text, h=table.format(3)).belief()
    assert belief.probabilities.to_dict() == pytest.approx({"b": 0.75, "a": 0.25})
    with pytest.raises(ValueError, match=r"line 4.*'b' has the prior 3 in an earlier row"):
        load(tmp_path, text, h=table.format(2))


def test_a_misspelt_optional_column_is_not_passed_over(tmp_path):
    text, table = MAP + 'rewards = "r.csv"', 'hypothesis,state,{},reward\na,"0,0",left,1'
    for header in "Actions", "fraction":
        load(tmp_path, text, r=table.format(header))
    with pytest.raises(ValueError, match="'actoin' meant to be 'action'"):
        load(tmp_path, text, r=table.format("actoin"))


def test_a_gymnasium_world_comes_with_its_own_reward(tmp_path):
    text = 'discount = 0.9\ngymnasium = "FrozenLake-v1"\nweights = { gymnasium = 1 }\n'
    problem = load(tmp_path, text + "gymnasium_options = { is_slippery = false }")
    assert problem.belief().value() == pytest.approx(0.9**5)  # The goal is six moves away.


def test_a_list_of_rationalities_is_summed_out(study):
    edit(study / "problem.toml", "rationality = 1.5", "rationality = [0, 1.5]")
    belief = aw.load_problem(study).belief().observe_actions(["home"], ["ride"])
    attentive = errands.chances([("home", "ride")])[0] @ WORLD.weights
    assert np.exp(belief.log_evidence) == pytest.approx((0.5 + attentive) / 2)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("problem.toml", "version = 1", "version = 2\nnew = 1", "version 2.*upgrade askwise"),
        ("problem.toml", "discount", "discont", "unknown key 'discont'; did you mean 'discount'"),
        ("problem.toml", "0.9", "1.5", "discount should be less than or equal to 1"),
        ("problem.toml", "0.9", "0,9", "not valid TOML.*'discount = 0,9'"),
        ("problem.toml", "0.9", '"0.9"', "discount should be a number"),
        ("problem.toml", "count = 2", "lapse = 0", r"move it above the first \[section]"),
        ("problem.toml", '"home"', '"hone"', "start: unknown state 'hone'; did you mean 'home'"),
        ("problem.toml", '"home"', '"done"', "start is a terminal state"),
        ("problem.toml", ", hurried = 1", "", "no entry for hypothesis 'hurried'"),
        ("problem.toml", "paid =", 'map = "S."\npaid =', "exactly one of"),
        ("problem.toml", "{state}", "home", "wording.action must contain"),
        ("transitions.csv", "0.25", "0.1", "line 3: .*'home', action 'ride' sum to 0.85"),
        ("transitions.csv", "0.25", "-0.25", "line 4: the probability -0.25 is negative"),
        ("transitions.csv", "NA,0.25", "007,0.75", "line 4: .* is a duplicate of line 3"),
        ("transitions.csv", "walk,café,1", "walk,cafe,1", "line 2: .*did you mean 'café'"),
        ("transitions.csv", "NA,walk", "NA,Walk", "line 10: is 'Walk' the same action as 'walk'"),
        ("transitions.csv", "home,walk", "Home.,walk", "line 3: is 'home' the same state as"),
        ("rewards.csv", "hurried,NA", "hurried,007", "line 8: .* is a duplicate of line 7"),
        ("rewards.csv", "hurried,NA", "Hurried,NA", "line 8: is 'Hurried' the same hypothesis"),
        ("rewards.csv", "hurried,NA", "hurried,done", 'line 8: .*paid = "entering"'),
    ],
)
def test_a_fault_names_its_file_and_cause(study, name, old, new, message):
    edit(study / name, old, new)
    with pytest.raises(ValueError, match=f"{re.escape(name)}.*{message}"):
        aw.load_problem(study)


def test_a_missing_action_is_an_error_unless_actions_are_restricted(study):
    edit(study / "problem.toml", "restrict_actions = true", "")
    with pytest.raises(ValueError, match="line 10: state 'NA' has no row for action 'ride'"):
        aw.load_problem(study)


def test_labels_that_differ_only_in_case_may_both_be_meant(study):
    for name in "transitions.csv", "rewards.csv":
        edit(study / name, "NA", "Home")
    assert aw.load_problem(study).belief().regret() == pytest.approx(WORLD.regret())


@pytest.mark.parametrize(
    ("features", "hypotheses", "message"),
    [
        ("state,fare\nhome,2 €\n", "hypothesis,fare\na,1\n", "features.csv, line 2: 'fare' must"),
        (WIDE, "hypothesis,film,wait\na,1,2 €\n", "hypotheses.csv, line 2: 'wait' must"),
        (WIDE, "hypothesis,flim\na,1\n", "unknown feature 'flim'; did you mean 'film'"),
        (WIDE, "hypothesis,film\na,1\nTotal,1\n", "line 3: this looks like a row of totals"),
    ],
)
def test_a_column_that_matters_is_never_passed_over(study, features, hypotheses, message):
    with pytest.raises(ValueError, match=message):
        load(study, TABLES + FROM_FILES, features=features, hypotheses=hypotheses)


@pytest.mark.parametrize(
    ("world", "message"),
    [
        ('"trap:Env-v0"', "unknown Gymnasium id"),
        ('"CartPole-v1"', "no transition table"),
        ('"FrozenLake-v1"\ngymnasium_options = { map_name = "9x9" }', "could not make.*9x9"),
    ],
)
def test_a_gymnasium_id_is_only_looked_up(tmp_path, monkeypatch, world, message):
    (tmp_path / "trap.py").write_text("raise SystemExit('a problem file ran code')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ValueError, match=message):
        load(tmp_path, f"discount = 0.9\nweights = {{ step = 1 }}\ngymnasium = {world}")


@pytest.mark.parametrize(
    ("side", "weights", "message"),
    [
        (100, f"step = {[*range(200)]}\na = {[*range(200)]}", r"would need 12\.8 GB .*40,000 hyp"),
        (2, f"step = {[*range(2000)]}\na = {[*range(2000)]}", "4,000,000 hypotheses is more than"),
        (1500, "step = 1", "2,250,000 states is more than the limit of 2,000,000"),
    ],
    ids=["bytes", "hypotheses", "states"],
)
def test_a_problem_past_a_limit_is_refused_before_it_is_built(tmp_path, side, weights, message):
    chart = ("a" * side + "\n") * side
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            load(tmp_path, f"discount = 0.9\nmap = '''\n{chart}'''\n[weights]\n{weights}")
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()


def test_a_misspelt_built_in_gets_a_suggestion():
    with pytest.raises(FileNotFoundError, match="did you mean 'park'"):
        aw.load_problem("prak")


def loads_or_names_the_file(folder):
    try:
        outcome = aw.load_problem(folder)
    except (ValueError, OSError) as error:
        outcome = str(error)
    if isinstance(outcome, str):
        assert str(folder) in outcome
    elif not outcome.continuous:
        assert outcome.belief().probabilities.sum() == pytest.approx(1)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("scratch")


KEYS = (
    "version title transitions restrict_actions map slip legend gymnasium_options discount start "
    "terminal rewards features paid hypotheses weights prior draws rationality backup lapse "
    "questions wording"
)
TEXTS = (
    "home done café walk mud gate step m S.G 0,0 rewards.csv . soft entering action rating levels "
    "states cost distribution normal mean sd"
)
WORDS = st.sampled_from(TEXTS.split()).map('"{}"'.format)
VALUES = st.recursive(
    WORDS | st.sampled_from(["0", "1", "-1", "0.5", "inf", "nan", "true", '""', "2020-01-01"]),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda xs: f"[{', '.join(xs)}]")
        | st.dictionaries(WORDS, inner, max_size=3).map(
            lambda xs: "{" + ", ".join(f"{key} = {x}" for key, x in xs.items()) + "}"
        )
    ),
    max_leaves=4,
)


@settings(max_examples=300)
@given(
    st.sampled_from([TABLES + 'rewards = "rewards.csv"', MAP + "weights = { mud = [0, 1] }"]),
    st.dictionaries(st.sampled_from(KEYS.split()), VALUES, min_size=1, max_size=2),
)
def test_any_settings_give_a_problem_or_a_clear_error(scratch, base, changes):
    shutil.copytree(errands.FOLDER, scratch, dirs_exist_ok=True)
    keys = dict(line.split(" = ", 1) for line in base.splitlines()) | changes
    text = "\n".join(f"{key} = {value}" for key, value in keys.items())
    (scratch / "problem.toml").write_text(text, "utf-8")
    loads_or_names_the_file(scratch)


@settings(max_examples=300)
@given(
    st.sampled_from(["problem.toml", "transitions.csv", "rewards.csv"]),
    st.integers(0, 1000),
    st.integers(0, 20),
    st.binary(max_size=4) | st.text('",;\n\r\t 0.-e[]={}\\\0', max_size=4).map(str.encode),
)
def test_any_damage_gives_a_problem_or_a_clear_error(scratch, name, place, cut, inserted):
    shutil.copytree(errands.FOLDER, scratch, dirs_exist_ok=True)
    data = (scratch / name).read_bytes()
    place %= len(data)
    (scratch / name).write_bytes(data[:place] + inserted + data[place + cut :])
    loads_or_names_the_file(scratch)
