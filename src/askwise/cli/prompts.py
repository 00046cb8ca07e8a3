"""Showing a question on the terminal, and understanding what is typed."""

from typing import Any

from rich.columns import Columns
from rich.console import Console, Group, RenderableType
from rich.text import Text

from askwise.cli.maps import draw
from askwise.cli.terminal import paragraphs, plain, table
from askwise.files.text import tidy
from askwise.models.queries.wording import Option, Question
from askwise.models.worlds.mdp import MDP

COMMANDS = ("undo", "skip", "quit")


def view(question: Question, mdp: MDP, screen: Console) -> RenderableType:
    """Any pictures, then the question, then a menu."""
    options, scene = question.options, question.scene
    above: list[RenderableType] = []
    if scene and (picture := draw(mdp, screen, scene.state, scene.route)):
        above += [picture, ""]
    routes = [
        Text.assemble(plain(f"  Route {option.name}", "cyan"), "\n", picture)
        for option in options
        if option.scene and mdp.layout
        if (picture := draw(mdp, screen, option.scene.state, option.scene.route))
    ]
    if routes:
        above += [Columns(routes, padding=(0, 3)), ""]
    names = [
        Text.assemble((f"{number} ", "bold cyan"), plain(option.name))
        if _numbered(question)
        else plain(option.name, "bold cyan")
        for number, option in enumerate(options, 1)
    ]
    menu: RenderableType = Text("  ") + Text("   ").join(names)
    if any(option.detail for option in options):
        rows = zip(names, options, strict=True)
        menu = table(["", ""], [(Text("  ") + n, plain(o.detail, "dim")) for n, o in rows], (0, 1))
    return Group(*above, paragraphs(question.text, "bold"), menu)


def understand(question: Question, typed: str) -> Option | str | None:
    """The option or the command that was meant, or None if that is not clear.

    Answers come before commands, so that ``u`` is ``up``. A slash forces a command.
    """
    options, numbered, typed = question.options, _numbered(question), tidy(typed)
    folded = typed.casefold()
    readings: list[list[Any]] = [
        [option for option in options if option.name == typed],
        [option for option in options if option.name.casefold() == folded],
        [option for n, option in enumerate(options, 1) if numbered and str(n) == typed],
        [o for o in options if isinstance(o.answer, str) and o.answer.casefold() == folded],
        [command for command in COMMANDS if command == folded],
        [option for option in options if numbered and option.name.casefold().startswith(folded)],
        [command for command in COMMANDS if command.startswith(folded.removeprefix("/"))],
    ]
    meant = next(filter(None, readings), [])
    return meant[0] if typed and len(meant) == 1 else None


def _numbered(question: Question) -> bool:
    """Answers whose names are numbers get no menu numbers, which would clash with them."""
    return not any(option.name.lstrip("+-").isdecimal() for option in question.options)
