import numpy as np
import pymc as pm
import pytensor
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import askwise as aw
from chain_oracles import UNCOMPILED

PRIORS = [
    (lambda: pm.Normal.dist(1, 2), stats.norm(1, 2)),
    (lambda: pm.Gamma.dist(3, 1), stats.gamma(3)),
    (lambda: pm.Uniform.dist(2, 5), stats.uniform(2, 3)),
]


@pytest.fixture(autouse=True)
def uncompiled():
    with pytensor.config.change_flags(mode=UNCOMPILED):
        yield


@pytest.mark.parametrize(("prior", "exact"), PRIORS)
def test_draws_are_order_statistics(prior, exact):
    with pm.Model(coords={"state": list("abc")}):
        aw.HiddenMarkov.ordered("level", prior(), dims="state")
        draws = pm.sample_prior_predictive(500, random_seed=0).prior["level"].values[0]
    for rank in range(3):
        assert stats.kstest(exact.cdf(draws[:, rank]), stats.beta(rank + 1, 3 - rank).cdf)[1] > 1e-4


@pytest.mark.parametrize(("prior", "exact"), PRIORS)
def test_the_density_is_normalised_in_the_space_that_is_sampled(prior, exact):
    with pm.Model() as model:
        level = aw.HiddenMarkov.ordered("level", prior(), shape=2)
    transform, inputs = model.rvs_to_transforms[level], level.owner.inputs
    grid = np.stack(np.meshgrid(*[np.arange(-14, 14, 0.1)] * 2), axis=-1)
    grid = pm.math.as_tensor(grid[grid[..., 1] < 4])
    logp = pm.logp(level, transform.backward(grid, *inputs)) + transform.log_jac_det(grid, *inputs)
    assert np.exp(logp.eval()).sum() * 0.1**2 == pytest.approx(1, abs=1e-4)
    assert pm.logp(level, [4.0, 3.0]).eval() == -np.inf

    [start] = model.initial_point(random_seed=0).values()
    levels = transform.backward(pm.math.as_tensor(start), *inputs).eval()
    assert_allclose(exact.cdf(levels), [1 / 3, 2 / 3], atol=0.1)


@pytest.mark.parametrize(
    ("prior", "shape", "message"),
    [
        (lambda: pm.Normal.dist([0, 1]), 2, "scalar"),
        (lambda: pm.Poisson.dist(1), 2, "continuous"),
        (lambda: pm.Normal.dist(), None, "number of states"),
    ],
)
def test_a_prior_that_cannot_be_sorted_is_refused(prior, shape, message):
    with pm.Model(), pytest.raises(ValueError, match=message):
        aw.HiddenMarkov.ordered("level", prior(), shape=shape)
