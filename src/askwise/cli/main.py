"""The ``askwise`` program: its entry point, and how it fails."""

import io
import logging
import signal
import sys
from collections.abc import Sequence

from askwise.cli.interrupts import ending_quietly

# What bad input, a missing extra or a full disk raises. Anything else is a bug: let it show.
_EXPECTED = (ValueError, OSError, ModuleNotFoundError, MemoryError, ArithmeticError, RuntimeError)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit: 0 on success, 1 on an error, 2 on wrong usage, 130 on Ctrl-C."""
    for stream in sys.stdin, sys.stdout:
        if isinstance(stream, io.TextIOWrapper) and stream.errors != "replace":
            stream.reconfigure(errors="replace")
    # PyMC adds a handler for its running commentary unless it finds one.
    logging.getLogger("pymc").handlers = [logging.NullHandler()]
    try:
        with ending_quietly():
            from askwise.cli.commands import app

            app(arguments, prog_name="askwise")
    except _EXPECTED as error:
        from askwise.cli.terminal import complain

        complain(error)
        sys.exit(1)
    finally:
        if arguments is None:  # The work is over, and a late Ctrl-C would print a traceback.
            signal.signal(signal.SIGINT, signal.SIG_IGN)
