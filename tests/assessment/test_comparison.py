import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import askwise as aw


@pytest.mark.parametrize("contest", ["features", "nested features", "backup", "change"])
def test_comparison_picks_the_model_that_generated_the_data(benchmark, contest):
    script, seeds = benchmark("recovery"), 30
    rivals = script.contests()[contest]
    for truth in rivals:
        assert (script.recovery(rivals, truth, 300, seeds) > 0.5).all(), truth


@pytest.mark.parametrize("method", ["loo", "evidence"])
def test_beliefs_and_fits_are_ranked_together(world, fit, method):
    wrong = aw.Belief(world[0], [world[1] @ [-1, 1]]).observe_record(fit.exact.history)
    table = aw.compare({"wrong": wrong, ("nuts", 1): fit.pair, 3: fit.exact}, method, random_seed=0)
    assert table["rank"].to_dict()["wrong"] == 2
    scores = table["elpd" if method == "loo" else "log_evidence"].to_dict()
    assert scores["wrong"] == pytest.approx(wrong.log_evidence)
    assert scores[3] == pytest.approx(scores["nuts", 1], abs=0.5)
    assert table["weight" if method == "loo" else "probability"].sum() == pytest.approx(1)


def test_the_table_is_that_of_arviz(world, fit):
    other = aw.Belief(world[0], [world[1] @ [2, 0]]).observe_record(fit.exact.history)
    scores = {"exact": fit.exact.loo(), "nuts": aw.loo(fit.pair), "other": other.loo()}
    columns = ["rank", "elpd", "se", "p", "elpd_diff", "dse"]
    theirs = az.compare(scores, round_to="none")
    pd.testing.assert_frame_equal(aw.compare(scores)[columns], theirs[columns])


def test_subjects_with_thousands_of_answers_do_not_underflow(world, act):
    mdp, features = world
    data = act(mdp, features @ [1, -1], 6000)
    models = {w: aw.Belief(mdp, [features @ [w, -1]]).observe_actions(*data) for w in (-9, 1)}
    table = aw.compare(models, groups=(step // 2000 for step in range(6000)))
    assert table["weight"].to_dict() == pytest.approx({1: 1, -9: 0}, abs=1e-3)


@pytest.mark.parametrize("method", ["loo", "lfo", "evidence"])
@pytest.mark.parametrize("change", ["fewer", "action", "state", "order"])
def test_different_observations_are_refused(fit, method, change):
    states, actions = list(fit.states), list(fit.actions)
    if change == "fewer":
        del states[-1], actions[-1]
    elif change == "action":
        actions[7] = "up" if actions[7] != "up" else "down"
    elif change == "state":
        states[7] = (0, 0) if states[7] != (0, 0) else (1, 1)
    else:
        states, actions = states[::-1], actions[::-1]
    other = aw.Belief(fit.grid.mdp, np.eye(9)).observe_actions(states, actions)
    for one in fit.exact, fit.pair:
        with pytest.raises(ValueError, match="'one' and 'other' were fitted to different obs"):
            aw.compare({"one": one, "other": other}, method)
    with pytest.raises(ValueError, match="different observations"):
        aw.bayes_factor(fit.exact, other)


def test_fits_without_their_models_are_told_apart_by_their_data(fit):
    other = fit.idata.copy(deep=True)
    other["observed_data"]["answer"][3] += 1
    with pytest.raises(ValueError, match="value 3 is"):
        aw.compare({"one": fit.idata, "other": other})


def test_rivals_do_not_borrow_the_model_in_context(fit):
    with fit.model, pytest.raises(ValueError, match="needs the model"):
        aw.compare({"one": fit.idata, "other": fit.exact}, "evidence")


def test_the_same_answers_match_however_the_actions_are_ordered():
    def belief(actions):
        mdp = aw.MDP(np.ones((1, 2, 1)), actions=actions)
        return aw.Belief(mdp, [[[1, 0]]]).observe_actions([0, 0, 0], ["go", "go", "stay"])

    table = aw.compare({"stay": belief(["stay", "go"]), "go": belief(["go", "stay"])})
    assert table.index[0] == "go"


def test_unlike_scores_and_misplaced_options_are_refused(fit):
    belief, halves = fit.exact, np.arange(160) % 2
    for models, options, complaint in [
        ([belief.loo(), aw.lfo(belief)], {}, "different methods"),
        ([belief.loo(), belief], {"method": "evidence"}, "different methods"),
        ([belief.loo(halves), belief.loo(np.sort(halves))], {}, "different groups"),
        ([aw.lfo(belief, 1), aw.lfo(belief, 2)], {}, "different groups or starts"),
        ([belief, belief], {"method": "lfo", "groups": halves}, "groups is for"),
        ([belief, belief], {"method": "waic"}, "method must be"),
        ([belief], {}, "two or more"),
        ([belief, "model"], {}, "expected a Belief"),
    ]:
        with pytest.raises((ValueError, TypeError), match=complaint):
            aw.compare(dict(enumerate(models)), **options)


def test_on_the_earthquakes_two_and_three_states_both_beat_one(public_data, benchmark):
    counts = pd.read_csv(public_data / "earthquakes.csv").iloc[:, -1].to_numpy()
    fits = benchmark("recovery").count_fits(counts, draws=400)
    table = aw.compare(fits, "evidence", random_seed=0)
    exact = stats.nbinom(4, 0.2 / (0.2 + len(counts))).logpmf(counts.sum())
    exact += stats.multinomial(counts.sum(), np.ones(107) / 107).logpmf(counts)
    assert abs(table["log_evidence"][1] - exact) < 4 * table["se"][1]
    assert (table["log_evidence"][[2, 3]] > exact + np.log(150)).all()
