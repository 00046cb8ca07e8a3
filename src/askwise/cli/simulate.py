"""``askwise simulate``."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Literal

import pandas as pd

from askwise import plots
from askwise.cli.compiling import announcing_compilation
from askwise.cli.evidence import find_state, learn, open_problem, read_evidence
from askwise.cli.output import writing
from askwise.cli.terminal import console, number, print_json, table
from askwise.evoi.experiment import simulate
from askwise.evoi.strategies import resolve
from askwise.models.inputs.words import counted

_STRATEGIES = ("emg-aqs", "active-sampling", "random")


@announcing_compilation()
def run(
    source: str,
    *,
    strategies: list[str] | None,
    questions: int,
    trials: int,
    method: Literal["auto", "exact", "trials"],
    rationality: float | None,
    state: str | None,
    checkpoint: Path | None,
    dask: str | None,
    out: Path | None,
    force: bool,
    seed: int,
    as_json: bool,
) -> None:
    """Run the experiment, and print and write its results."""
    named = {name: resolve(name) for name in strategies or _STRATEGIES}
    problem = open_problem(source)
    here = find_state(problem.mdp, state)
    with writing("simulate", out, ("losses.csv", "losses.png"), force) as output:
        belief = learn(problem, read_evidence(problem.mdp, None, None), seed)
        results = simulate(
            belief,
            named,
            questions,
            queries=problem.queries(belief, here),
            state=here,
            person=None if rationality is None else replace(problem.user, rationality=rationality),
            method=method,
            trials=trials,
            random_seed=seed,
            executor=dask,
            checkpoint=checkpoint,
            progressbar=sys.stderr.isatty(),
        )
        output.table("losses.csv", results)
        with output.plot("losses.png") as ax:
            plots.loss_curves(results, ax=ax)
        if as_json:
            print_json(results.to_dict("records"))
        else:
            _show(results, trials)


def _show(results: pd.DataFrame, trials: int) -> None:
    screen = console()
    within = "+/-" if screen.options.ascii_only else "±"
    cells = [
        number(row.loss)
        + (f" {within} {row.upper - row.loss:.2g}" if row.upper > row.loss * (1 + 1e-9) else "")
        for row in results.itertuples()
    ]
    names = list(results["strategy"].unique())
    wide = results.assign(cell=cells).pivot(index="questions", columns="strategy", values="cell")
    screen.print(table(["Questions", *names], wide[names].itertuples(), left=()))
    exact = (results["method"] == "exact").all()
    how = (
        "over the whole tree of answers"
        if exact
        else f"of {counted(trials, 'simulated person', 'simulated people')}"
    )
    screen.print(f"\nMean loss {how}. Any {within} is a 95% interval.", style="dim")
