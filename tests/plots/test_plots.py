import matplotlib as mpl
import numpy as np
import pytest
import xarray as xr
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.quiver import Quiver
from matplotlib.text import Text
from numpy.testing import assert_allclose

import askwise as aw

AWKWARD = ["$x^2$", "$\\nonsense{$", "5 $", "a\\$b", "_hidden", "bell\x07\n"]
SPELT = [*AWKWARD[:-1], "bell\\x07\\n"]


@pytest.fixture
def ax():
    """Axes that pyplot knows nothing of. They must be drawable at the end of the test."""
    figure = Figure()
    yield figure.subplots()
    FigureCanvasAgg(figure).draw()


@pytest.fixture(scope="module")
def park():
    return aw.domains.park()


@pytest.fixture(scope="module")
def awkward():
    rng = np.random.default_rng(0)
    mdp = aw.MDP(rng.dirichlet(np.ones(6), (6, 6)), states=AWKWARD, actions=AWKWARD)
    return aw.Belief(mdp, dict(zip(AWKWARD, rng.normal(size=(6, 6)), strict=True)))


def texts(ax):
    return {text.get_text(): text for text in ax.findobj(Text)}


def heights(ax, x):
    """The top of each stacked layer at `x`, found by probing the drawn shapes."""
    levels = np.linspace(0, 1, 1001)
    points = np.column_stack([np.full(len(levels), x), levels])
    return [layer.get_paths()[0].contains_points(points).mean() for layer in ax.collections]


def interviewed(belief):
    interview, person = aw.Interview(belief, max_questions=3), aw.SimulatedPerson(belief, None, 0)
    for query in interview:
        interview.answer(person.answer(query))
    return interview


@pytest.mark.parametrize(
    ("statistic", "expected"), [("mean", 20 / 3 - 0.5), ("sd", 200**0.5 / 1.5)]
)
def test_a_reward_for_entering_colours_the_cell_entered(park, ax, statistic, expected):
    assert aw.plots.reward(park, statistic, ax=ax) is ax
    image = ax.images[-1].get_array()
    assert image[0, 6] == pytest.approx(expected)
    assert image.mask[1, 1]


def test_a_reward_for_entering_is_found_on_slippery_ground(ax):
    mdp, entering = aw.domains.gridworld(["...", "..."], slip=0.3), np.arange(6.0) ** 2
    aw.plots.reward(aw.Belief(mdp, [mdp.on_entering(entering)]), ax=ax)
    assert_allclose(ax.images[-1].get_array().ravel(), entering, atol=1e-8)


def test_a_route_that_goes_nowhere_is_not_in_the_legend(park, ax):
    assert "likeliest route" in texts(aw.plots.policy(park, ax=ax))
    ax.clear()
    aw.plots.policy(aw.solve(aw.domains.gridworld("S."), [1, 0]), ax=ax)
    assert "likeliest route" not in texts(ax)


def test_a_reward_by_move_colours_the_side_that_the_move_leaves_by(ax):
    reward = np.zeros((4, 4))
    reward[1, 2] = 7  # Down, from the top right.
    aw.plots.reward(
        aw.Belief(aw.domains.gridworld(["..", ".."]), [reward + 1e-3 * np.eye(4)]), ax=ax
    )
    [wedges] = ax.collections
    assert wedges.get_paths()[wedges.get_array().argmax()].contains_point((1, 0.4))


def test_states_that_share_a_cell_are_averaged_or_picked(ax):
    layout = aw.Layout(("..",), np.array([[0, 0], [0, 0], [0, 1]]))
    belief = aw.Belief(aw.MDP(np.full((3, 2, 3), 1 / 3), layout=layout), [[1, 3, 8]])
    assert_allclose(aw.plots.reward(belief, ax=ax).images[-1].get_array(), [[2, 8]])
    assert "mean of each cell" in ax.get_title()
    assert_allclose(aw.plots.reward(belief, states=[1, 2], ax=ax).images[-1].get_array(), [[3, 8]])


def test_arrows_point_the_way_of_the_policy(park, ax):
    aw.plots.policy(park, ax=ax)
    drawn = {
        (y, x): (np.sign(v), np.sign(u))
        for arrows in ax.findobj(Quiver)
        for x, y, u, v in zip(arrows.X, arrows.Y, arrows.U, arrows.V, strict=True)
    }
    policy = park.policy()[~park.mdp.is_terminal]
    assert drawn == {state: park.mdp.layout.moves[action] for state, action in policy.items()}
    assert ax.yaxis_inverted()


def test_the_map_holds_each_evoi_and_stars_the_best(park, ax):
    ranking = aw.rank_queries(park)
    image = aw.plots.evoi(park, ax=ax).images[-1].get_array()
    assert_allclose([image[query.state] for query in ranking["query"]], ranking["evoi"])
    assert tuple(ax.lines[0].get_xydata()[0, ::-1]) == ranking["query"][0].state


def test_questions_of_other_kinds_get_bars(park, ax):
    ranking = aw.rank_queries(park, [aw.RatingQuery((0, 1)), aw.ActionQuery((2, 3))])
    aw.plots.evoi(park, ranking, ax=ax)
    assert_allclose([bar.get_width() for bar in ax.patches], ranking["evoi"])


@pytest.mark.parametrize("plot", ["reward", "policy", "evoi"])
@pytest.mark.parametrize(
    "build",
    [
        aw.domains.taxi,
        aw.domains.frozen_lake,
        lambda: aw.domains.random_sparse(60, hypotheses=4),
        lambda: aw.Belief(aw.domains.gridworld("S"), [[0.0]]),
        lambda: aw.Belief(aw.MDP(np.ones((1, 1, 1))), [[[0.0]]]),
    ],
)
def test_shared_cells_no_map_and_degenerate_worlds_are_drawn(plot, build, ax):
    assert getattr(aw.plots, plot)(build(), ax=ax).has_data()
    assert len(ax.get_yticks()) <= 25


def test_a_solution_without_a_map_marks_its_choices(awkward, ax):
    aw.plots.policy(awkward.solution, ax=ax)
    assert ax.lines[0].get_xdata().tolist() == awkward.solution.choices.tolist()


def test_the_history_stacks_the_probabilities_after_each_answer(park, ax):
    interview = interviewed(park)
    aw.plots.belief_history(interview, ax=ax)
    assert_allclose(heights(ax, 0), [1 / 12] * 9 + [3 / 12], atol=0.003)
    last = len(interview.steps)
    assert max(heights(ax, last)) == pytest.approx(interview.belief.probabilities.max(), abs=0.003)
    assert_allclose(ax.lines[0].get_ydata(), interview.history["regret"] / park.regret())


def test_an_interview_that_has_not_begun(park, ax):
    assert aw.plots.belief_history(aw.Interview(park), ax=ax).has_data()


def test_loss_curves_follow_the_table(park, ax):
    table = aw.simulate(park, ["random", "emg-aqs"], 2, trials=3, random_seed=0)
    aw.plots.loss_curves(table, ax=ax)
    assert_allclose(np.concatenate([line.get_ydata() for line in ax.lines]), table["loss"])


@pytest.mark.parametrize("form", ["plain", "transposed", "draws"])
def test_hidden_states_are_stacked_at_their_times(form, ax):
    table = xr.DataArray([[0.2, 0.8], [0.9, 0.1]], {"year": [1900, 1901]}, ["year", "state"])
    forms = {"plain": table, "transposed": table.T, "draws": table.expand_dims(chain=2, draw=3)}
    aw.plots.hidden_states(forms[form], ax=ax)
    assert_allclose([heights(ax, 1900), heights(ax, 1901)], table, atol=0.003)


def test_long_dated_series_with_many_states_are_condensed(ax, rng):
    days = np.datetime64("2000-01-01", "s") + np.arange(9000) * 86400
    table = xr.DataArray(rng.dirichlet(np.ones(30), 9000), {"time": days}, ["time", "state"])
    aw.plots.hidden_states(table, ax=ax)
    assert "21 others" in texts(ax)
    assert len(ax.collections[0].get_paths()[0]) < 9000


def draw_with_labels(plot, belief, ax):
    if plot == "belief_history":
        return aw.plots.belief_history(interviewed(belief), ax=ax)
    if plot == "loss_curves":
        table = aw.simulate(belief, dict.fromkeys(AWKWARD, "emg-aqs"), 0)
        return aw.plots.loss_curves(table, ax=ax)
    if plot == "hidden_states":
        changing = aw.ChangingBelief(belief, 0.1).observe_actions(AWKWARD, AWKWARD)
        return aw.plots.hidden_states(changing.smooth(), ax=ax)
    return getattr(aw.plots, plot)(belief, ax=ax)


@pytest.mark.parametrize("plot", aw.plots.__all__)
def test_labels_stay_text_and_no_setting_changes(plot, awkward, ax):
    before = dict.copy(mpl.rcParams)
    draw_with_labels(plot, awkward, ax)
    FigureCanvasAgg(ax.figure).draw()
    assert not any(texts(ax)[label].get_parse_math() for label in SPELT)
    assert dict.copy(mpl.rcParams) == before


def test_a_map_and_its_legend_stay_text(ax):
    mdp = aw.domains.gridworld("$_S", legend={"$": "$\\bad{$", "_": "floor"})
    aw.plots.reward(aw.Belief(mdp, [[1, 2, 3]]), ax=ax)
    assert not any(texts(ax)[label].get_parse_math() for label in ("$", "$: $\\bad{$", "_: floor"))


def test_without_axes_each_call_makes_its_own_figure(park):
    import matplotlib.pyplot as plt

    figures = {aw.plots.reward(park).figure for _ in range(2)}
    for figure in figures:
        plt.close(figure)
    assert len(figures) == 2


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda belief: aw.plots.reward(belief, "median"), "'mean' or 'sd'"),
        (lambda belief: aw.plots.reward(belief, states=[]), "no states"),
        (lambda belief: aw.plots.policy(belief.mdp), "Belief or a Solution"),
        (lambda belief: aw.plots.evoi(belief, belief.probabilities), "rank_queries"),
        (lambda belief: aw.plots.belief_history(belief), "Interview"),
        (lambda belief: aw.plots.loss_curves(belief), "simulate"),
        (lambda belief: aw.plots.hidden_states(xr.DataArray([1, 0])), "time, state"),
    ],
)
def test_bad_input_is_refused(park, call, complaint):
    with pytest.raises((TypeError, ValueError), match=complaint):
        call(park)


def test_a_route_that_stalls_is_ringed_and_explained():
    ax = aw.plots.policy(aw.domains.frozen_lake(), ax=Figure().subplots())
    assert "stays here until chance moves it on" in [x.get_text() for x in ax.get_legend().texts]
    assert [line.get_xydata().tolist() for line in ax.lines] == [[[0, 0]]]


def test_time_is_not_stacked_as_if_it_were_the_states():
    probabilities = xr.DataArray([[0.9, 0.8, 0.7], [0.1, 0.2, 0.3]], dims=["regime", "day"])
    with pytest.raises(ValueError, match="more than 1 over 'day'; transpose"):
        aw.plots.hidden_states(probabilities, ax=Figure().subplots())
