"""How kernels are compiled and kept on disk."""

import functools
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache


def source_digest(function: Callable[..., Any]) -> str:
    """Fingerprint all the code that a kernel can call: its folder and the shared modules."""
    return _digest(Path(inspect.getfile(inspect.unwrap(function))).parent)


@functools.cache
def _digest(folder: Path) -> str:
    files = sorted(folder.glob("*.py")) + sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


class _Cache(FunctionCache):
    """numba watches a kernel's own file only, and would keep stale code for what it calls."""

    def _index_key(self, sig: Any, codegen: Any) -> tuple[Any, ...]:
        return (*super()._index_key(sig, codegen), source_digest(self._py_func))


# Fused multiply-adds only: the other fast-math flags assume away infinities or reorder sums.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls, and cache it on disk. It runs without the GIL."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = _Cache(function)
    return dispatcher


def subroutine[F: Callable[..., Any]](function: F, **options: bool) -> F:
    """Compile a function that only kernels call. Having no Python entry halves the work."""
    compiler = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS, **options)
    return compiler(function)


def loop[F: Callable[..., Any]](function: F) -> F:
    """Compile a subroutine that allocates nothing, without reference counting.

    numba cannot always prove the counts needless, and one left in an inner loop costs tenfold.
    """
    return subroutine(function, _nrt=False)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Compile a `loop` so small that calling it would cost more than running it."""
    return subroutine(function, _nrt=False, forceinline=True)
