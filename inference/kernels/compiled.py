"""How kernels are compiled and kept on disk."""

import contextlib
import functools
import hashlib
import inspect
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import register_jitable
from numpy.typing import ArrayLike

from askwise.inference.arrays import frozen


def source_digest(function: Callable[..., Any]) -> str:
    """Fingerprint all the code that a kernel can call: its folder and the shared modules."""
    return _digest(Path(inspect.getfile(inspect.unwrap(function))).parent)


@functools.cache
def _digest(folder: Path) -> str:
    files = sorted(folder.glob("*.py")) + sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


class _Files(IndexDataCacheFile):
    """Files that count as absent unless they are whole, and of this signature and source."""

    def _load_index(self) -> dict[Any, str]:
        with contextlib.suppress(Exception):  # Unpickling damaged bytes can raise anything.
            return super()._load_index()
        return {}

    def load(self, key: Any) -> Any:
        with contextlib.suppress(Exception):
            seal, code = super().load(key)
            if seal == self._seal(key, code):
                return pickle.loads(code)
        return None

    def save(self, key: Any, data: Any) -> None:
        code = self._dump(data)
        super().save(key, (self._seal(key, code), code))

    def _seal(self, key: Any, code: bytes) -> tuple[Any, ...]:
        return key, self._source_stamp, hashlib.sha256(code).digest()


class _Cache(FunctionCache):
    """numba watches a kernel's own file only, and would keep stale code for what it calls."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = numba.__version__, source_digest(function)
        self._cache_file = _Files(self.cache_path, self._impl.filename_base, stamp)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # A full disk costs only another compilation.
            super().save_overload(signature, compiled)


# Fused multiply-adds only: the other fast-math flags assume away infinities or reorder sums.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls, and cache it on disk. It runs without the GIL."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # No folder is writable, so each process compiles.
        dispatcher._cache = _Cache(function)
    return dispatcher


def driver[F: Callable[..., Any]](function: F) -> F:
    """Let kernels call a function that stays Python for Python, compiling only what it reaches."""
    return register_jitable(no_cfunc_wrapper=True, **_OPTIONS)(function)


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


def read_only(array: ArrayLike, dtype: type = float) -> np.ndarray:
    """A contiguous view for a kernel, which would compile again for each mix of writable ones."""
    return frozen(np.ascontiguousarray(array, dtype).view())
