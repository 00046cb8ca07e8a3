"""Saying why the first run is slow."""

import contextlib
from collections.abc import Iterator

from numba.core import event

from askwise.cli.terminal import tell


class _Notice(event.Listener):
    """numba raises this event only when its cache on disk cannot supply a kernel."""

    told = False

    def on_start(self, happening: event.Event) -> None:
        module = happening.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("askwise.") and not self.told:
            self.told = True
            tell("Compiling for this machine. The result is kept, so later runs start faster.")

    def on_end(self, happening: event.Event) -> None:
        """Nothing needs saying."""


@contextlib.contextmanager
def announcing_compilation() -> Iterator[None]:
    """Say so on stderr, once, if any of askwise's kernels has to be compiled."""
    with event.install_listener("numba:compile", _Notice()):
        yield
