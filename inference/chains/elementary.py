"""The exponential and the logarithm. Unlike with libm's, a loop over them vectorises."""

import math
from typing import Any

import numpy as np

from askwise.inference.kernels.compiled import inlined

_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_ATANH_SERIES = tuple(1 / power for power in range(19, 0, -2))
_LOG2_HEAD = 0.693145751953125  # few enough bits that its multiples are exact
_LOG2_TAIL = 1.4286068203094172e-06
_ROOT_HALF_BITS = np.float64(math.sqrt(0.5)).view(np.int64)


@inlined
def exp(x: float) -> Any:
    """For x between −708 and 709."""
    doublings = np.rint(x * (1 / math.log(2)))
    rest = x - doublings * _LOG2_HEAD - doublings * _LOG2_TAIL
    # Adding 2^52 leaves the biased exponent in the low bits, to be shifted into place.
    exponent = np.float64(doublings + (2.0**52 + 1023)).view(np.int64)
    return _polynomial(_EXP_SERIES, rest) * np.int64(exponent << 52).view(np.float64)


@inlined
def log(x: float) -> Any:
    """For x between 1e-307 and 1e308."""
    bits = np.float64(x).view(np.int64)
    doublings = (bits - _ROOT_HALF_BITS) >> 52
    rest = np.int64(bits - (doublings << 52)).view(np.float64)  # Between √½ and √2.
    ratio = (rest - 1) / (rest + 1)
    return np.int32(doublings) * math.log(2) + 2 * ratio * _polynomial(_ATANH_SERIES, ratio * ratio)


@inlined
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """Of odd degree, highest power first. Two sums halve the wait for each multiplication."""
    odd, even = coefficients[:2]
    for term in range(2, len(coefficients), 2):
        odd = odd * (x * x) + coefficients[term]
        even = even * (x * x) + coefficients[term + 1]
    return odd * x + even
