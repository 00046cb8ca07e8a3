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
    if workers <= 1 or hasattr(_this_thread, "is_worker"):
        return [function(item) for item in items]
    left, signals = threading.Event(), getattr(_this_thread, "signals", ())

    def begin() -> None:
        _this_thread.is_worker = True
        cancel_on(left, *signals)

    pool = ThreadPoolExecutor(workers, initializer=begin)
    try:
        return list(pool.map(function, items))
    finally:
        left.set()
        pool.shutdown(cancel_futures=True)


def cancel_on(*signals: threading.Event) -> None:
    """Let this thread's work, and what it shares out, end early once any of `signals` is set."""
    _this_thread.signals = signals


def stop_if_cancelled() -> None:
    """End a long piece of work early if nobody waits for it any more, as after Ctrl-C."""
    if any(signal.is_set() for signal in getattr(_this_thread, "signals", ())):
        raise CancelledError
