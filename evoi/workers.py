"""Running tasks that share one large problem, here or on other workers."""

import contextlib
import functools
import pickle
import sys
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from typing import Any

#: Any `concurrent.futures.Executor`, a Dask client, or the address of a Dask scheduler.
type Workers = Executor | str | Any

_IN_FLIGHT = 256
_KEPT = 4
_ABSENT = object()
_problems: dict[str, Any] = {}  # What this process has been sent, oldest first.


def run_tasks[S, T, R](
    function: Callable[[S, T], R], problem: S, tasks: Sequence[T], executor: Workers | None
) -> Generator[tuple[int, R]]:
    """Yield each task's position and ``function(problem, task)``, in any order.

    Tasks carry only a key. Workers keep the problem, and one that lacks it is sent it.
    """
    if executor is None:
        yield from enumerate(function(problem, task) for task in tasks)
        return
    import cloudpickle

    key, payload = uuid.uuid4().hex, cloudpickle.dumps(problem)
    waiting, sent, missed = deque(range(len(tasks))), 0, False
    running: dict[Future[Any], tuple[int, int]] = {}
    with _connect(executor, key, payload) as submit:
        try:
            while waiting or running:
                while waiting and len(running) < _IN_FLIGHT:
                    position, attached = waiting.popleft(), payload if missed else None
                    sent, missed = sent + missed, False
                    future = submit(_run, function, key, attached, tasks[position])
                    running[future] = position, sent
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    position, sent_before = running.pop(future)
                    if outcome := future.result():
                        yield position, outcome[0]
                    else:  # A copy sent since this task left may well have reached that worker.
                        missed |= sent_before == sent
                        waiting.appendleft(position)
        finally:
            for future in running:
                future.cancel()
            _forget(key)


def _keep(key: str, payload: bytes) -> None:
    if key not in _problems:
        _problems[key] = pickle.loads(payload)
    for old in list(_problems)[:-_KEPT]:
        _forget(old)


def _run(
    function: Callable[..., Any], key: str, payload: bytes | None, task: Any
) -> tuple[Any, ...]:
    if payload is not None:
        _keep(key, payload)
    problem = _problems.get(key, _ABSENT)
    return () if problem is _ABSENT else (function(problem, task),)


@contextlib.contextmanager
def _connect(executor: Workers, key: str, payload: bytes) -> Iterator[Callable[..., Future[Any]]]:
    """Give the function that submits a task."""
    if isinstance(executor, Executor) and not _is_dask(executor):
        yield executor.submit
        return
    if not isinstance(executor, str) and "distributed" not in sys.modules:
        raise TypeError(f"executor must be an Executor or a Dask address, not {executor!r}")
    try:
        import distributed
    except ModuleNotFoundError:
        raise ModuleNotFoundError(
            "a cluster needs Dask: install askwise with its [dask] extra"
        ) from None

    class Preload(distributed.WorkerPlugin):
        """Dask hands a plugin once to every worker, also to one that replaces a dead one."""

        def setup(self, worker: Any) -> None:
            _keep(key, payload)

        def teardown(self, worker: Any) -> None:
            _forget(key)

    with contextlib.ExitStack() as stack:
        pool: Any = executor
        if not isinstance(pool, Executor):
            if not isinstance(pool, distributed.Client):
                pool = stack.enter_context(distributed.Client(pool, set_as_default=False))
            pool = pool.get_executor()
        # A plugin goes to every worker, also to those that the user has ruled out.
        if not pool._kwargs.keys() & {"workers", "resources"}:
            pool._client.register_plugin(Preload(), name=key)
            stack.callback(pool._client.unregister_worker_plugin, key)
        yield functools.partial(pool.submit, pure=False)


def _is_dask(executor: Executor) -> bool:
    module = sys.modules.get("distributed.cfexecutor")
    return module is not None and isinstance(executor, module.ClientExecutor)


def _forget(key: str) -> None:
    _problems.pop(key, None)
