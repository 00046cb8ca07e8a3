"""Names for the array types used throughout."""

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.intp]
type Mask = NDArray[np.bool_]
type Seed = int | np.random.Generator | None


def frozen[T: np.ndarray](array: T) -> T:
    """Make an array read-only, so that objects can share it."""
    array.flags.writeable = False
    return array
