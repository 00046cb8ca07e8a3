"""The commands: each is a class of options, and a module of its name whose ``run`` takes them.

The module is imported only when it runs, so that ``--help`` does not wait for NumPy.
"""

import functools
from importlib import import_module
from typing import Annotated, Any

import typer
from typer import Option
from typer.core import TyperCommand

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


class _OnceEach(TyperCommand):
    """Refuses an option that is given twice, where Typer would keep the last value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given: list[Any] = self.make_parser(ctx).parse_args(list(args))[2]
        for option in given:
            if given.count(option) > 1 and not (option.multiple or option.is_flag):
                ctx.fail(f"{option.opts[0]} takes one value, but is given more than once")
        return super().parse_args(ctx, args)


def _add_command(name: str, kind: type) -> None:
    @app.command(name, cls=_OnceEach)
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
