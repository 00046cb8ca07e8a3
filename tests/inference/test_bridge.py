import numpy as np
import pytest
from scipy import signal, stats

from askwise.inference.bayes.bridge import log_ratio


@pytest.mark.parametrize("memory", [0.0, 0.8])
def test_the_standard_error_is_the_spread_of_the_estimates(memory, rng):
    def gap(x):
        return 700 + stats.norm.logpdf(x) - stats.norm.logpdf(x, 0.8, 1.3)

    scores, repeats = [], 200
    for _ in range(repeats):
        noise = rng.normal(size=3100) * np.sqrt(1 - memory**2)
        chain = signal.lfilter([1], [1, -memory], noise)[100:]
        estimate, se = log_ratio(gap(chain), gap(rng.normal(0.8, 1.3, 1000)))
        scores.append((estimate - 700) / se)
    assert abs(np.mean(scores)) < 4 / np.sqrt(repeats)
    assert abs(np.std(scores) - 1) < 4 / np.sqrt(2 * repeats)


def test_draws_outside_the_first_density_count_against_it(rng):
    estimate, se = log_ratio(np.zeros(2000), np.where(rng.normal(size=2000) > 0, 0, -np.inf))
    assert abs(estimate - np.log(0.5)) < 4 * se


def test_equal_densities_give_their_ratio_exactly():
    assert log_ratio(np.full(10, -3.0), np.full(30, -3.0)) == pytest.approx((-3, 0))


def test_draws_that_barely_overlap_have_no_finite_error():
    assert log_ratio(np.full(10, 900.0), np.full(10, -900.0))[1] == np.inf


@pytest.mark.parametrize("second", [-np.inf, np.nan])
def test_draws_that_do_not_overlap_are_refused(second):
    with pytest.raises(ValueError, match="do not overlap"):
        log_ratio(np.zeros(10), np.full(10, second))
