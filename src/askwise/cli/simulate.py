"""``askwise simulate``."""

import sys
from dataclasses import replace

import pandas as pd

from askwise import plots
from askwise.cli.compiling import announcing_compilation
from askwise.cli.options import SimulateOptions
from askwise.cli.output import writing
from askwise.cli.reading import find_state, learn, open_problem, read_recorded
from askwise.cli.terminal import console, number, print_json, table
from askwise.evoi.experiment import simulate
from askwise.evoi.strategies import resolve
from askwise.models.inputs.words import counted

_STRATEGIES = ("emg-aqs", "active-sampling", "random")


@announcing_compilation()
def run(options: SimulateOptions) -> None:
    """Run the experiment, and print and write its results."""
    named = {name: resolve(name) for name in options.strategy or _STRATEGIES}
    problem = open_problem(options.problem)
    here = find_state(problem.mdp, options.state)
    person = None
    if options.rationality is not None:
        person = replace(problem.user, rationality=options.rationality)
    with writing("simulate", options.out, ("losses.csv", "losses.png"), options.force) as output:
        belief = learn(problem, read_recorded(problem.mdp, None, None), options.seed)
        results = simulate(
            belief,
            named,
            options.questions,
            queries=problem.queries,
            state=here,
            person=person,
            method=options.method,
            trials=options.trials,
            random_seed=options.seed,
            executor=options.dask,
            checkpoint=options.checkpoint,
            progressbar=sys.stderr.isatty(),
        )
        output.table("losses.csv", results)
        with output.plot("losses.png") as ax:
            plots.loss_curves(results, ax=ax)
        output.publish()
        if options.json:
            print_json(results.to_dict("records"))
        else:
            _show(results, options.trials)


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
