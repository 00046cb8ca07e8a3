"""Numbers that compiled code leaves for its next call on the same thread.

nutpie runs its chains on threads that share every input, so this is the one place where a chain
can keep something to itself. The system frees a thread's memory when the thread ends.
"""

import ctypes
import os
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import carray, types
from numba.core import cgutils
from numba.extending import intrinsic

from askwise.inference.arrays import Floats
from askwise.inference.kernels.compiled import subroutine

_SLOTS = 13
_KEYS = (ctypes.c_uint64 * _SLOTS)()
_BLOCK = types.CPointer(types.float64)

_get = types.ExternalFunction("pthread_getspecific", _BLOCK(types.uint64))
_set = types.ExternalFunction("pthread_setspecific", types.intc(types.uint64, _BLOCK))
_allocate = types.ExternalFunction("calloc", _BLOCK(types.intp, types.intp))
_free = types.ExternalFunction("free", types.void(_BLOCK))


def _create_keys() -> bool:
    """Set up thread-local storage, and say whether this system has it."""
    if os.name != "posix":
        return False
    system = ctypes.CDLL(None)
    for slot in range(_SLOTS):
        if system.pthread_key_create(ctypes.byref(_KEYS, 8 * slot), system.free):
            raise OSError("the process has run out of thread-local storage")
    # The keys differ between processes, so cached code has to find them by name.
    binding.add_symbol("askwise_thread_keys", ctypes.addressof(_KEYS))
    return True


_AVAILABLE = _create_keys()


@intrinsic
def _key(context: Any, slot: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.ArrayType(ir.IntType(64), _SLOTS)
        keys = ir.GlobalVariable(builder.module, kind, "askwise_thread_keys")
        return builder.load(builder.gep(keys, [values[0].type(0), values[0]]))

    return types.uint64(types.intp), generate


@intrinsic
def _is_null(context: Any, block: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.is_null(builder, values[0])

    return types.boolean(block), generate


@subroutine
def _remembered(topic: int, rows: int, columns: int) -> Floats:
    key, size = _key(topic % _SLOTS), rows * columns
    block = _get(key)  # Its first number is its size.
    if _is_null(block) or block[0] != size:
        new = _allocate(1 + size, 8)
        if _is_null(new) or _set(key, new):
            _free(new)
            raise MemoryError("there is no room for the planner's values")
        _free(block)
        block = new
        block[0] = size
    return carray(block, 1 + size)[1:].reshape(rows, columns)


@subroutine
def _blank(topic: int, rows: int, columns: int) -> Floats:
    return np.zeros((rows, columns))


#: ``recall(topic, rows, columns)`` is this thread's table for a topic, zero at first, and valid
#: until the next call. Topics may collide, so what it holds can serve only as a guess.
recall = _remembered if _AVAILABLE else _blank
