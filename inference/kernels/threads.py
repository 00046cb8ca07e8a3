"""Running kernels side by side."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor

import numba

_this_thread = threading.local()


def thread_map[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Apply `function` to each item, on as many threads as ``NUMBA_NUM_THREADS`` allows.

    The threads last for one call. numba's own pool would outlive it, and that pool is unsafe
    either after a fork or under concurrent callers, depending on which backend is installed.
    """
    workers = min(numba.config.NUMBA_NUM_THREADS, len(items))
    if workers <= 1 or hasattr(_this_thread, "cancelled"):
        return [function(item) for item in items]
    cancelled = threading.Event()
    pool = ThreadPoolExecutor(
        workers, initializer=setattr, initargs=(_this_thread, "cancelled", cancelled)
    )
    try:
        return list(pool.map(function, items))
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def stop_if_cancelled() -> None:
    """End a long piece of `thread_map`'s work early if its caller has left, as on Ctrl-C."""
    if hasattr(_this_thread, "cancelled") and _this_thread.cancelled.is_set():
        raise CancelledError
