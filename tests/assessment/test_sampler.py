import arviz as az
import numpy as np
import pytest

import askwise as aw

SHAPE = (4, 500)


def noise():
    return np.random.default_rng(0).normal(size=SHAPE)


def diagnose(x, **stats):
    posterior = {"x": x, "fixed": np.zeros((*x.shape, 2))}
    groups = {"posterior": posterior, "sample_stats": {"lp": np.zeros(x.shape), **stats}}
    return aw.diagnose(az.from_dict(groups))


def test_independent_draws_are_healthy_even_beside_a_constant():
    report = diagnose(noise(), diverging=np.zeros(SHAPE, bool), energy=noise())
    assert report.ok
    assert report["sampler"].details["r_hat"] == pytest.approx(
        az.rhat(noise(), chain_axis=0, draw_axis=1)
    )


@pytest.mark.parametrize(
    ("x", "stats", "words"),
    [
        (noise() + np.arange(4)[:, None], {}, "disagree about 'x'"),
        (np.arange(4.0)[:, None] + np.zeros(SHAPE), {}, "disagree about 'x'"),
        (noise()[:, :50].repeat(10, axis=1), {}, "effective draws: take more"),
        (noise()[:1], {}, "One chain"),
        (noise()[:2, :3], {}, "too few draws"),
        (np.ones(SHAPE), {}, "never moved"),
        (noise(), {"diverging": noise() > 3}, "Divergences"),
        (noise(), {"energy": noise().cumsum(axis=1)}, "BFMI"),
        (noise(), {"reached_max_treedepth": noise() > 0}, "tree depth"),
        (noise(), {"maxdepth_reached": noise() > 0}, "tree depth"),
    ],
)
def test_each_fault_is_named(x, stats, words):
    report = diagnose(x, **stats)
    assert report.warnings == ("sampler",)
    assert words in report["sampler"].message
