import numba
import numpy as np

from askwise.inference.chains import elementary


def each(function, values):
    return numba.njit(lambda values: np.array([function(value) for value in values]))(values)


def test_exp_is_within_a_few_roundings_of_numpy(rng):
    x = np.concatenate([rng.uniform(-708, 709, 10_000), rng.normal(size=10_000), [0.0]])
    np.testing.assert_array_max_ulp(each(elementary.exp, x), np.exp(x), 4)


def test_log_is_within_a_few_roundings_of_numpy(rng):
    near_one = 1 + rng.normal(size=1000) * 10 ** rng.uniform(-15, -2, 1000)
    x = np.concatenate(
        [10 ** rng.uniform(-307, 308, 10_000), rng.uniform(0.2, 3, 10_000), near_one]
    )
    np.testing.assert_array_max_ulp(each(elementary.log, x), np.log(x), 4)
    assert each(elementary.log, np.ones(1)) == 0
