"""``askwise rank``."""

import sys
from typing import Any

from askwise.cli.compiling import announcing_compilation
from askwise.cli.options import RankOptions
from askwise.cli.reading import find_state, learn, open_problem, read_recorded
from askwise.cli.terminal import console, number, print_json, table
from askwise.evoi.ranking import rank_queries
from askwise.models.inputs.words import counted
from askwise.models.queries.base import Query

_SHOWN = 10


@announcing_compilation()
def run(options: RankOptions) -> None:
    """Value every question on offer, and print the best."""
    problem = open_problem(options.problem)
    here = find_state(problem.mdp, options.state)
    recorded = read_recorded(problem.mdp, options.choices, options.answers, options.subject)
    belief = learn(problem, recorded, options.seed)
    queries = problem.queries(belief, here)
    ranking = rank_queries(
        belief, queries, here, executor=options.dask, progressbar=sys.stderr.isatty()
    )
    if options.json:
        print_json([_entry(**row) for row in ranking[: options.top].to_dict("records")])
        return

    best = ranking[: options.top or _SHOWN]
    columns = {"evoi": "EVOI", "mcse": "Std. error", "cost": "Cost", "information_gain": "Nats"}
    shown = [name for name in columns if name in best and (name != "cost" or ranking[name].any())]
    rows = [
        (place, row["query"].headline(problem.wording), *(number(row[name]) for name in shown))
        for place, row in enumerate(best.to_dict("records"), 1)
    ]
    screen = console()
    screen.print(table(["", "Question", *(columns[name] for name in shown)], rows, left=1))
    screen.print(
        f"\nThe best {len(best)} of {counted(len(ranking), 'question')}. No question can be worth "
        f"more than the expected loss, {number(belief.regret(here))}.",
        style="dim",
    )


def _entry(query: Query, **scores: float) -> dict[str, Any]:
    return {"state": None, "kind": query.saved_as, **query.to_saved(), **scores}
