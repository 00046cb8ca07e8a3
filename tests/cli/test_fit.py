import contextlib
import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import askwise as aw
from fixtures import errands
from fixtures.errands import WORLD


def test_finite_hypotheses_are_fitted_exactly(askwise):
    result = askwise("fit . choices.csv --answers answers.jsonl --json").json
    terms = np.vstack([errands.chances(errands.CHOICES), errands.saved_chances()])
    expected = dict(zip(errands.HYPOTHESES, errands.after(terms).weights, strict=True))
    assert result["probabilities"] == pytest.approx(expected)
    assert result["log_evidence"] == pytest.approx(np.log(terms.prod(axis=0) @ WORLD.weights))
    assert result["diagnosis"]

    folder = Path(result["folder"])
    summary = pd.read_csv(folder / "summary.csv", index_col="hypothesis")
    assert summary["probability"].to_dict() == pytest.approx(expected)
    with xr.open_datatree(folder / "posterior.nc") as tree:
        assert tree["posterior"].sizes["draw"] == 1000
    assert len(list(folder.glob("*.png"))) == 3


@pytest.fixture
def continuous():
    """Write a problem with one unknown weight. Returns its posterior mean and sd by quadrature."""
    world = Path("problem.toml").read_text("utf-8").partition("rewards =")[0]
    Path("problem.toml").write_text(
        f"{world}rationality = 1.5\nlapse = 0.05\n"
        'features = { coffee = { "café" = 1 }, film = { 007 = 1 } }\n'
        'weights = { coffee = { distribution = "normal", mean = -1, sd = 1 }, film = 0.5 }\n',
        "utf-8",
    )
    grid = np.linspace(-7, 5, 241)
    rewards = np.outer(grid, [0, 1, 0, 0, 0]) + np.array([0, 0, 0.5, 0, 0])
    world = replace(WORLD, rewards=rewards, weights=np.exp(-((grid + 1) ** 2) / 2))
    weights = errands.after(errands.chances(errands.CHOICES, world), world).weights
    mean = weights @ grid
    return mean, np.sqrt(weights @ (grid - mean) ** 2)


def test_continuous_weights_match_quadrature(askwise, continuous):
    result = askwise("fit . choices.csv --draws 250 --json").json
    (mean, sd), found = continuous, result["summary"]["weight[coffee]"]
    assert found["mean"] == pytest.approx(mean, abs=4 * found["mcse_mean"])
    assert found["sd"] == pytest.approx(sd, abs=4 * found["mcse_sd"])
    with xr.open_datatree("askwise-fit/posterior.nc") as tree:
        assert tree["posterior"]["weight"].mean() == pytest.approx(found["mean"])
        assert tree["log_likelihood"]["answer"].shape == (4, 250, 5)
        user = aw.Belief.from_draws(aw.load_problem("problem.toml").mdp, tree).user
        assert (user.rationality, user.lapse) == (1.5, 0.05)


def test_continuous_weights_that_never_switch_are_tracked_to_the_same_mean(askwise, continuous):
    pd.read_csv("choices.csv").drop(columns="subject").to_csv("pooled.csv")
    errands.edit(Path("problem.toml"), "lapse", "draws = 500\nlapse")
    periods = askwise("track . pooled.csv --switch-rate 0 --json").json["periods"]
    mean, sd = continuous
    # Reweighting leaves well over 100 of the draws effective.
    assert [x["weights"]["coffee"] for x in periods] == pytest.approx([mean] * 5, abs=4 * sd / 10)


@pytest.mark.usefixtures("continuous")
def test_an_interrupted_sampler_is_not_reported_as_a_fit(askwise, monkeypatch):
    def sample(*_, **__):
        with contextlib.suppress(KeyboardInterrupt):  # As PyMC does.
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr("pymc.sample", sample)
    result = askwise("fit . choices.csv")
    assert (result.code, result.out) == (130, "")
    assert not Path("askwise-fit").exists()


@pytest.mark.usefixtures("continuous")
def test_an_interview_on_continuous_weights_resumes_and_feeds_rank(askwise):
    command = "ask . --answers new.jsonl --questions 1 --json"
    first = askwise(command, typed="walk\n").json
    assert first["weights"]["coffee"]["mean"] > -1  # Walking leads to the café.
    assert askwise(command).json == first
    [best, *_] = askwise("rank . --answers new.jsonl --json").json
    assert 0 < best["mcse"] < best["evoi"] <= first["regret"]
