import numpy as np
import pandas as pd
import pymc as pm
import pytest

import askwise as aw
from askwise.assessment.calibration import Calibration

QUICK = {"simulations": 25, "draws": 60, "tune": 60, "random_seed": 0}


@pytest.fixture(scope="module")
def script(benchmark):
    return benchmark("calibration")


@pytest.mark.parametrize("case", ["hard", "chain"])
def test_the_distributions_are_calibrated(script, case):
    model, _ = script.CASES[case]()
    data = [model.rvs_to_values[rv] for rv in model.observed_RVs]
    result = aw.calibrate(model, **QUICK)
    assert result.ok, result
    assert len(result.ranks) == 25
    assert [model.rvs_to_values[rv] for rv in model.observed_RVs] == data


@pytest.mark.parametrize("case", ["wrong-rationality", "wrong-memory"])
def test_calibration_fails_when_the_likelihood_is_wrong(script, case, terminal):
    model, simulator = script.CASES[case]()
    result = aw.calibrate(model, simulator=simulator, progressbar=True, **QUICK)
    assert not result.ok
    assert "FAILED" in str(result)
    assert "Calibrating" in terminal()


@pytest.mark.parametrize(
    ("shape", "ok"), [((1, 1), True), ((1, 2), False), ((0.4, 0.4), False), ((3, 3), False)]
)
def test_ranks_that_are_off_centre_too_wide_or_too_narrow_fail(shape, ok, rng):
    assert Calibration(pd.DataFrame(rng.beta(*shape, (200, 3))), 0.0).ok == ok


def test_models_that_cannot_be_simulated_are_refused():
    with pytest.raises(TypeError, match="Model, not Belief"):
        aw.calibrate(aw.domains.park())
    with pm.Model() as model:
        x = pm.Normal("x", shape=3, transform=pm.distributions.transforms.ordered)
        with pytest.raises(ValueError, match="free and observed"):
            aw.calibrate(model)
        pm.Normal("y", x, observed=np.zeros(3))
        with pytest.raises(ValueError, match="break a constraint"):
            aw.calibrate(model, 20, random_seed=0)
        pm.Potential("extra", x.sum())
        with pytest.raises(ValueError, match="potentials"):
            aw.calibrate(model)
