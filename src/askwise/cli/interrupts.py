"""Ending on Ctrl-C with no traceback, wherever in other libraries it lands."""

import contextlib
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

_STOPS = (signal.SIGINT, signal.SIGTERM)


@contextlib.contextmanager
def ending_quietly() -> Iterator[None]:
    """Exit with 128 plus the number of any signal to stop, after the usual cleaning up.

    Compiled code may turn the interruption into another error, or swallow it in a callback.
    """
    received: list[int] = []
    usual_hook = sys.unraisablehook

    def stop(number: int, _: Any) -> None:
        received.append(number)
        raise KeyboardInterrupt

    def unraisable(report: Any) -> None:
        if not isinstance(report.exc_value, KeyboardInterrupt | SystemExit):
            usual_hook(report)
            return
        again = threading.Timer(0.05, signal.raise_signal, received[-1:] or [signal.SIGINT])
        again.daemon = True
        again.start()

    sys.unraisablehook = unraisable
    try:
        with _handled_by(stop):
            yield
    finally:
        sys.unraisablehook = usual_hook
        if received:
            sys.exit(128 + received[0])


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back a signal to stop until the block has ended."""
    received: list[int] = []
    with _handled_by(lambda number, _: received.append(number)):
        yield
    if received:
        signal.raise_signal(received[0])


@contextlib.contextmanager
def _handled_by(handler: Callable[[int, Any], None]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in _STOPS:
                if signal.getsignal(number) != signal.SIG_IGN:  # As it is in a background job.
                    stack.callback(signal.signal, number, signal.signal(number, handler))
        yield
