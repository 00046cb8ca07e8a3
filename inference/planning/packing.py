"""A planner as one flat array, which is the only way into a compiled PyTensor graph.

One array and not several, since each shared variable adds half a second to nutpie's compiling.
"""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from askwise.inference.kernels.compiled import subroutine
from askwise.inference.planning.dynamics import Dynamics
from askwise.inference.planning.elimination import Elimination
from askwise.inference.planning.iteration import Method

type Packed = NDArray[np.int64]


def pack(dynamics: Dynamics, method: Method, soft: bool) -> Packed:
    """Lay out a checksum, the first word and the length of each part, and then the parts."""
    pattern, *numbers = method
    settings = np.array([*numbers, soft, dynamics.allowed.shape[1]], float)
    parts = [np.ravel(part) for part in (*dynamics, *pattern, settings)]
    words = [-(-part.nbytes // 8) for part in parts]
    firsts = np.cumsum([1 + 2 * len(parts), *words])
    packed = np.zeros(firsts[-1], np.int64)
    for number, part in enumerate(parts):
        packed[1 + 2 * number : 3 + 2 * number] = firsts[number], len(part)
        packed[firsts[number] :].view(part.dtype)[: len(part)] = part
    packed[0] = zlib.crc32(packed.data)
    return packed


@subroutine
def unpack(packed: Packed) -> tuple[Dynamics, Method, bool]:
    """What `pack` was given, as views."""
    numbers = _part(packed, 9, np.float64)
    doubling, relaxations, horizon, rounding, patience, soft, n_actions = numbers
    dynamics = Dynamics(
        _part(packed, 0, np.uint64),
        _part(packed, 1, np.uint32),
        _part(packed, 2, np.float64),
        _part(packed, 3, np.bool_).reshape(-1, int(n_actions)),
    )
    pattern = Elimination(
        _part(packed, 4, np.uint32),
        _part(packed, 5, np.uint64),
        _part(packed, 6, np.uint32),
        _part(packed, 7, np.uint64),
        _part(packed, 8, np.uint32),
    )
    method = Method(pattern, doubling > 0, int(relaxations), horizon, rounding, int(patience))
    return dynamics, method, soft > 0


@subroutine
def checksum(packed: Packed) -> int:
    """A number that tells most planners apart."""
    return packed[0]


@subroutine
def _part(packed: Packed, number: int, dtype: Any) -> Any:
    first, length = packed[1 + 2 * number], packed[2 + 2 * number]
    return packed[first:].view(dtype)[:length]
