"""The commands: each is a class of options, and a module of its name whose ``run`` takes them.

The module is imported only when it runs, so that ``--help`` does not wait for NumPy.
"""

import functools
from importlib import import_module
from typing import Annotated, Any

import typer
from typer import Option

from askwise.cli import options

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"askwise {version('askwise')}")
        raise typer.Exit


@app.callback()
def askwise(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version and exit.")
    ] = False,
) -> None:
    """Learn what a person wants, and ask the question most worth asking.

    \b
    Examples:
      askwise ask              be interviewed about a walk in a park
      askwise init study       start a problem of your own
      askwise check            list the built-in problems
    """


def _add_command(name: str, kind: type) -> None:
    @app.command(name)
    @functools.wraps(kind, updated=())  # Typer reads the options from the class's signature.
    def command(**given: Any) -> None:
        chosen = kind(**given)
        import_module(f"askwise.cli.{name}").run(chosen)


_add_command("ask", options.AskOptions)
_add_command("rank", options.RankOptions)
_add_command("fit", options.FitOptions)
_add_command("track", options.TrackOptions)
_add_command("simulate", options.SimulateOptions)
_add_command("init", options.InitOptions)
_add_command("check", options.CheckOptions)
