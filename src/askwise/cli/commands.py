"""The commands, their options and their help.

Each imports its work only when it runs, so that ``--help`` does not wait for NumPy.
"""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Problem = Annotated[
    str, Argument(metavar="PROBLEM", help="A TOML problem file, or a built-in such as park.")
]
History = Annotated[
    Path,
    Argument(metavar="CHOICES", help="A table with columns state and action, or saved answers."),
]
Choices = Annotated[
    Path | None, Option(metavar="FILE", help="Learn first from a table of states and actions.")
]
Answers = Annotated[
    Path | None, Option(metavar="FILE", help="Learn also from the answers that `ask` saved.")
]
Subject = Annotated[
    str | None, Option(metavar="NAME", help="Use only the choices of this subject.")
]
State = Annotated[
    str | None, Option(metavar="LABEL", help="Where the agent is now, if not at the start.")
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Seed = Annotated[int, Option(min=0, metavar="N", help="The seed for anything random.")]
Out = Annotated[
    Path | None,
    Option(metavar="FOLDER", help="Where to write files. By default a new folder here."),
]
Force = Annotated[bool, Option("--force", help="Replace files that are already in --out.")]
Dask = Annotated[
    str | None, Option(metavar="ADDRESS", help="Share the work on this Dask scheduler.")
]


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


@app.command()
def ask(
    problem: Problem = "park",
    answers: Annotated[
        Path | None,
        Option(metavar="FILE", help="Save answers here, and resume from any that it holds."),
    ] = None,
    undo: Annotated[
        bool, Option("--undo", help="First take back the last answer in --answers.")
    ] = False,
    choices: Choices = None,
    subject: Subject = None,
    state: State = None,
    questions: Annotated[
        int | None, Option(min=0, metavar="N", help="Stop after this many answers in all.")
    ] = None,
    regret: Annotated[
        float | None,
        Option(
            min=0, metavar="LOSS", help="Stop at this expected loss. By default 1% of the first."
        ),
    ] = None,
    strategy: Annotated[str, Option(metavar="NAME", help="How to pick questions.")] = "emg-aqs",
    simulate: Annotated[bool, Option("--simulate", help="Let a simulated person answer.")] = False,
    truth: Annotated[
        str | None,
        Option(metavar="HYPOTHESIS", help="Simulate a person who holds this hypothesis."),
    ] = None,
    seed: Annotated[
        int | None, Option(min=0, metavar="N", help="The seed for anything random.")
    ] = None,
    json: Json = False,
) -> None:
    """Interview a person, best question first.

    Each answer is saved before the next question appears. Type undo, skip or quit at any time.

    \b
    Examples:
      askwise ask
      askwise ask study/problem.toml --answers ada.jsonl
      askwise ask taxi --simulate
    """
    if undo and answers is None:
        raise typer.BadParameter("--undo needs --answers, the file to take an answer back from")
    from askwise.cli.ask import run

    run(
        problem,
        answers=answers,
        choices=choices,
        subject=subject,
        state=state,
        questions=questions,
        regret=regret,
        strategy=strategy,
        undo=undo,
        simulate=simulate or truth is not None,
        truth=truth,
        seed=seed,
        as_json=json,
    )


@app.command()
def rank(
    problem: Problem,
    choices: Choices = None,
    answers: Answers = None,
    subject: Subject = None,
    state: State = None,
    top: Annotated[
        int | None, Option(min=1, metavar="N", help="How many to list: 10, or all with --json.")
    ] = None,
    dask: Dask = None,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """List the most valuable questions.

    \b
    Examples:
      askwise rank park
      askwise rank study/problem.toml --choices study/choices.csv --json
    """
    from askwise.cli.rank import run

    run(
        problem,
        choices=choices,
        answers=answers,
        subject=subject,
        state=state,
        top=top,
        dask=dask,
        seed=seed,
        as_json=json,
    )


@app.command()
def fit(
    problem: Problem,
    choices: Annotated[
        Path | None,
        Argument(
            metavar="CHOICES", help="A table with columns state and action, or saved answers."
        ),
    ] = None,
    answers: Answers = None,
    subject: Subject = None,
    draws: Annotated[int, Option(min=10, metavar="N", help="Draws in each of four chains.")] = 1000,
    target_accept: Annotated[
        float, Option(min=0.5, max=0.999, metavar="P", help="Raise it if the sampler diverges.")
    ] = 0.9,
    out: Out = None,
    force: Force = False,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Infer the reward behind recorded behaviour.

    Prints a summary and a diagnosis, and writes plots and a netCDF file for ArviZ.

    \b
    Examples:
      askwise fit study/problem.toml study/choices.csv
      askwise fit park --answers ada.jsonl --out ada
    """
    if choices is None and answers is None:
        raise typer.BadParameter("give a CHOICES file, --answers or both")
    from askwise.cli.fit import run

    run(
        problem,
        choices=choices,
        answers=answers,
        subject=subject,
        draws=draws,
        target_accept=target_accept,
        out=out,
        force=force,
        seed=seed,
        as_json=json,
    )


@app.command()
def track(
    problem: Problem,
    choices: History,
    subject: Subject = None,
    switch_rate: Annotated[
        float | None,
        Option(
            min=0,
            max=1,
            metavar="CHANCE",
            help="The chance of a change at each step. By default the one that fits best.",
        ),
    ] = None,
    out: Out = None,
    force: Force = False,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Show how preferences changed over a history.

    Rows are taken in the order of the file, and each subject is followed separately.

    \b
    Example:
      askwise track study/problem.toml study/choices.csv
    """
    from askwise.cli.track import run

    run(
        problem,
        choices,
        subject=subject,
        switch_rate=switch_rate,
        out=out,
        force=force,
        seed=seed,
        as_json=json,
    )


@app.command()
def simulate(
    problem: Problem,
    strategy: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help="Repeat for each. By default emg-aqs, active-sampling, random."
        ),
    ] = None,
    questions: Annotated[int, Option(min=1, metavar="N", help="Questions per person.")] = 5,
    trials: Annotated[int, Option(min=2, metavar="N", help="People to simulate.")] = 100,
    method: Annotated[
        Literal["auto", "exact", "trials"], Option(help="exact walks the whole tree of answers.")
    ] = "auto",
    rationality: Annotated[
        float | None,
        Option(min=0, metavar="R", help="The people's rationality, if not what the agent assumes."),
    ] = None,
    state: State = None,
    checkpoint: Annotated[
        Path | None, Option(metavar="FILE", help="Keep finished work here, and resume from it.")
    ] = None,
    dask: Dask = None,
    out: Out = None,
    force: Force = False,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Compare strategies on simulated people.

    Prints the loss after each number of questions, and writes it as a table and a plot.

    \b
    Examples:
      askwise simulate park
      askwise simulate grid --strategy emg-aqs --strategy hybrid --checkpoint grid.db
    """
    from askwise.cli.simulate import run

    run(
        problem,
        strategies=strategy,
        questions=questions,
        trials=trials,
        method=method,
        rationality=rationality,
        state=state,
        checkpoint=checkpoint,
        dask=dask,
        out=out,
        force=force,
        seed=seed,
        as_json=json,
    )


@app.command()
def init(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Where to write it.")] = Path(),
    kind: Annotated[
        Literal["tables", "map", "continuous", "gymnasium"], Option(help="Which example.")
    ] = "tables",
) -> None:
    """Write a commented example problem to start from.

    \b
    Examples:
      askwise init study
      askwise init garden --kind map
    """
    from askwise.cli.init import run

    run(folder, kind)


@app.command()
def check(
    problem: Annotated[
        str | None,
        Argument(metavar="PROBLEM", help="A problem file or a built-in. Without it, list those."),
    ] = None,
    choices: Annotated[Path | None, Option(metavar="FILE", help="Check these choices too.")] = None,
    answers: Annotated[Path | None, Option(metavar="FILE", help="Check these answers too.")] = None,
    json: Json = False,
) -> None:
    """Say what a problem holds, or what is wrong with it.

    \b
    Example:
      askwise check study/problem.toml --choices study/choices.csv
    """
    from askwise.cli.check import run

    run(problem, choices=choices, answers=answers, as_json=json)
