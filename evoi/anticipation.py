"""Working out what follows the likely answers, while the person is still thinking."""

import contextlib
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from askwise.inference.kernels.threads import cancel_on, stop_if_cancelled


class Anticipation[R]:
    """Runs ``prepare(answer)`` in the background, for each of `answers` in turn."""

    def __init__(self, answers: Sequence[Any], prepare: Callable[[Any], R]) -> None:
        def run(answer: Any, unwanted: threading.Event) -> R:
            cancel_on(unwanted)
            stop_if_cancelled()
            return prepare(answer)

        self._answers, self._unwanted = list(answers), [threading.Event() for _ in answers]
        self._thread = ThreadPoolExecutor(1)
        self._futures: list[Future[R]] = [
            self._thread.submit(run, *task) for task in zip(answers, self._unwanted, strict=True)
        ]
        self._thread.shutdown(wait=False)

    def result(self, answer: Any) -> R | None:
        """What was prepared for `answer`, waiting if that has begun. All other work is dropped.

        It is None where there is nothing, or where preparing failed: the caller meets that fault
        itself.
        """
        wanted = self._answers.index(answer) if answer in self._answers else None
        try:
            self._drop(but=wanted)
            if wanted is not None and not self._futures[wanted].cancel():
                with contextlib.suppress(Exception):
                    return self._futures[wanted].result()
            return None
        finally:
            self._drop()

    def close(self) -> None:
        """Drop all the work, and wait for it to end."""
        self._drop()
        self._thread.shutdown()

    def _drop(self, but: int | None = None) -> None:
        for place, unwanted in enumerate(self._unwanted):
            if place != but:
                unwanted.set()
