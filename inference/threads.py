"""Running kernels side by side."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numba


def thread_map[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Apply `function` to each item, on as many threads as ``NUMBA_NUM_THREADS`` allows.

    The threads last for one call. numba's own pool would outlive it, and that pool is unsafe
    either after a fork or under concurrent callers, depending on which backend is installed.
    """
    workers = min(numba.config.NUMBA_NUM_THREADS, len(items))
    if workers <= 1:
        return [function(item) for item in items]
    pool = ThreadPoolExecutor(workers)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
