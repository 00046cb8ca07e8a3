"""Each command's options and help. A class's docstring is what ``--help`` prints."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Option

_HISTORY = "A table with columns state and action, or saved answers."
_SEED = "The seed for anything random."

Source = Annotated[
    str, Argument(metavar="PROBLEM", help="A TOML problem file, or a built-in such as park.")
]
ChoicesFile = Annotated[
    Path | None, Option(metavar="FILE", help="Learn first from a table of states and actions.")
]
AnswersFiles = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="Learn also from the answers that `ask` saved. Repeat for more."),
]
Subject = Annotated[
    str | None, Option(metavar="NAME", help="Use only the choices of this subject.")
]
State = Annotated[
    str | None, Option(metavar="LABEL", help="Where the agent is now, if not at the start.")
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
SeedNumber = Annotated[int, Option(min=0, metavar="N", help=_SEED)]
Out = Annotated[
    Path | None,
    Option(metavar="FOLDER", help="Where to write files. By default a new folder here."),
]
Force = Annotated[bool, Option("--force", help="Replace files that are already in --out.")]
Dask = Annotated[
    str | None, Option(metavar="ADDRESS", help="Share the work on this Dask scheduler.")
]


@dataclass(frozen=True)
class AskOptions:
    """Interview a person, best question first.

    Each answer is saved before the next question appears. Type undo, skip or quit at any time.

    \b
    Examples:
      askwise ask
      askwise ask study/problem.toml --answers ada.jsonl
      askwise ask taxi --simulate
    """

    problem: Source = "park"
    answers: Annotated[
        Path | None,
        Option(metavar="FILE", help="Save answers here, and resume from any that it holds."),
    ] = None
    undo: Annotated[
        bool, Option("--undo", help="First take back the last answer in --answers.")
    ] = False
    choices: ChoicesFile = None
    subject: Subject = None
    state: State = None
    questions: Annotated[
        int | None, Option(min=0, metavar="N", help="Stop after this many answers in all.")
    ] = None
    regret: Annotated[
        float | None,
        Option(
            min=0, metavar="LOSS", help="Stop at this expected loss. By default 1% of the first."
        ),
    ] = None
    strategy: Annotated[str, Option(metavar="NAME", help="How to pick questions.")] = "auto"
    simulate: Annotated[bool, Option("--simulate", help="Let a simulated person answer.")] = False
    truth: Annotated[
        str | None,
        Option(metavar="HYPOTHESIS", help="Simulate a person who holds this hypothesis."),
    ] = None
    seed: Annotated[int | None, Option(min=0, metavar="N", help=_SEED)] = None
    json: Json = False

    def __post_init__(self) -> None:
        if self.undo and self.answers is None:
            raise BadParameter("--undo needs --answers, the file to take an answer back from")

    @property
    def simulated(self) -> bool:
        """Whether a simulated person answers, which ``--truth`` implies."""
        return self.simulate or self.truth is not None


@dataclass(frozen=True)
class RankOptions:
    """List the most valuable questions.

    \b
    Examples:
      askwise rank park
      askwise rank study/problem.toml --choices study/choices.csv --json
    """

    problem: Source
    choices: ChoicesFile = None
    answers: AnswersFiles = None
    subject: Subject = None
    state: State = None
    top: Annotated[
        int | None, Option(min=1, metavar="N", help="How many to list: 10, or all with --json.")
    ] = None
    dask: Dask = None
    seed: SeedNumber = 0
    json: Json = False


@dataclass(frozen=True)
class FitOptions:
    """Infer the reward behind recorded behaviour.

    Prints a summary and a diagnosis, and writes plots and a netCDF file for ArviZ.

    \b
    Examples:
      askwise fit study/problem.toml study/choices.csv
      askwise fit park --answers ada.jsonl --out ada
    """

    problem: Source
    choices: Annotated[Path | None, Argument(metavar="CHOICES", help=_HISTORY)] = None
    answers: AnswersFiles = None
    subject: Subject = None
    draws: Annotated[int, Option(min=10, metavar="N", help="Draws in each of four chains.")] = 1000
    target_accept: Annotated[
        float, Option(min=0.5, max=0.999, metavar="P", help="Raise it if the sampler diverges.")
    ] = 0.9
    out: Out = None
    force: Force = False
    seed: SeedNumber = 0
    json: Json = False

    def __post_init__(self) -> None:
        if not (self.choices or self.answers):
            raise BadParameter("give a CHOICES file, --answers or both")


@dataclass(frozen=True)
class TrackOptions:
    """Show how preferences changed over a history.

    Rows are taken in the order of the file, and each subject is followed separately.

    \b
    Example:
      askwise track study/problem.toml study/choices.csv
    """

    problem: Source
    choices: Annotated[Path, Argument(metavar="CHOICES", help=_HISTORY)]
    subject: Subject = None
    switch_rate: Annotated[
        float | None,
        Option(
            min=0,
            max=1,
            metavar="CHANCE",
            help="The chance of a change at each step. By default the one that fits best.",
        ),
    ] = None
    out: Out = None
    force: Force = False
    seed: SeedNumber = 0
    json: Json = False


@dataclass(frozen=True)
class SimulateOptions:
    """Compare strategies on simulated people.

    Prints the loss after each number of questions, and writes it as a table and a plot.

    \b
    Examples:
      askwise simulate park
      askwise simulate grid --strategy emg-aqs --strategy hybrid --checkpoint grid.db
    """

    problem: Source
    strategy: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help="Repeat for each. By default emg-aqs, active-sampling, random."
        ),
    ] = None
    questions: Annotated[int, Option(min=1, metavar="N", help="Questions per person.")] = 5
    trials: Annotated[int, Option(min=2, metavar="N", help="People to simulate.")] = 100
    method: Annotated[
        Literal["auto", "exact", "trials"], Option(help="exact walks the whole tree of answers.")
    ] = "auto"
    rationality: Annotated[
        float | None,
        Option(min=0, metavar="R", help="The people's rationality, if not what the agent assumes."),
    ] = None
    state: State = None
    checkpoint: Annotated[
        Path | None, Option(metavar="FILE", help="Keep finished work here, and resume from it.")
    ] = None
    dask: Dask = None
    out: Out = None
    force: Force = False
    seed: SeedNumber = 0
    json: Json = False


@dataclass(frozen=True)
class InitOptions:
    """Write a commented example problem to start from.

    \b
    Examples:
      askwise init study
      askwise init garden --kind map
    """

    folder: Annotated[Path, Argument(metavar="FOLDER", help="Where to write it.")] = Path()
    kind: Annotated[
        Literal["tables", "map", "continuous", "gymnasium"], Option(help="Which example.")
    ] = "tables"


@dataclass(frozen=True)
class CheckOptions:
    """Say what a problem holds, or what is wrong with it.

    \b
    Example:
      askwise check study/problem.toml --choices study/choices.csv
    """

    problem: Annotated[
        str | None,
        Argument(metavar="PROBLEM", help="A problem file or a built-in. Without it, list those."),
    ] = None
    choices: Annotated[Path | None, Option(metavar="FILE", help="Check these choices too.")] = None
    answers: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Check these answers too. Repeat for more.")
    ] = None
    json: Json = False
