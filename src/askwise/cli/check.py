"""``askwise check``."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from askwise.cli.compiling import announcing_compilation
from askwise.cli.maps import draw
from askwise.cli.options import CheckOptions
from askwise.cli.reading import read_recorded
from askwise.cli.terminal import console, plain, print_json, table, working
from askwise.files.events import fingerprint
from askwise.files.problem import Problem, built_in_description, load_problem
from askwise.models.domains import BUILT_IN
from askwise.models.inputs.words import counted
from askwise.models.people.boltzmann import Grid
from askwise.models.worlds.rewards import RewardSet

_NAMED = 6


@announcing_compilation()
def run(options: CheckOptions) -> None:
    """Load everything that was named, which finds any fault, and say what it holds."""
    if options.problem is None:
        if options.choices or options.answers:
            raise ValueError("name the PROBLEM that those files belong to")
        _list_built_in(options.json)
        return
    with working("Reading the problem"):
        problem = load_problem(options.problem)
    facts = _facts(problem)
    if options.choices or options.answers:
        recorded = read_recorded(problem.mdp, options.choices, options.answers)
        facts |= {"observations": len(recorded.record), "subjects": recorded.subjects}
    if options.json:
        print_json(facts)
        return
    screen = console()
    screen.print(plain(problem.title, "bold"), "", sep="\n")
    if picture := draw(problem.mdp, screen):
        screen.print(picture, "", sep="\n")
    screen.print(table(["", ""], _rows(facts), left=(0, 1)))
    screen.print("\nNo faults found.", style="green")


def _list_built_in(as_json: bool) -> None:
    descriptions = {name: built_in_description(name) for name in BUILT_IN}
    if as_json:
        print_json(descriptions)
    else:
        console().print(table(["Built-in", "Problem"], descriptions.items(), left=(0, 1)))


def _facts(problem: Problem) -> dict[str, Any]:
    mdp, rewards, user = problem.mdp, problem.rewards, problem.user
    questions = Counter(query.saved_as for query in problem.offer.fixed)
    if problem.offer.comparisons:
        questions["comparison"] = problem.offer.comparisons.count
    rationality = (
        user.rationality.values.tolist() if isinstance(user.rationality, Grid) else user.rationality
    )
    if isinstance(rewards, RewardSet):
        cases = len(rewards)
        wants: dict[str, Any] = {
            "hypotheses": [*map(str, rewards.labels)],
            "features": [*(rewards.features or ())],
        }
    else:
        cases, rationality = rewards.draws, rewards.rationality
        wants = {"weights": rewards.weights, "features": [*rewards.weights]}
    return {
        "title": problem.title,
        "world": fingerprint(mdp),
        "states": [*map(str, mdp.states)],
        "actions": [*map(str, mdp.actions)],
        "terminal": [*map(str, mdp.terminal)],
        "start": {str(mdp.states[s]): mdp.start[s] for s in np.flatnonzero(mdp.start)},
        "transitions": mdp.transitions.nnz,
        "discount": mdp.discount,
        **wants,
        "rationality": rationality,
        "backup": user.backup,
        "lapse": user.lapse,
        "questions": dict(questions),
        "q_value_bytes": 8 * mdp.allowed.size * cases,
    }


def _rows(facts: dict[str, Any]) -> list[tuple[str, str]]:
    listed = ("states", "actions", "terminal", "start", "hypotheses", "features", "subjects")
    rows = [(key.capitalize(), _some(list(facts[key]))) for key in listed if facts.get(key)]
    rows += [(f"Weight of {name}", str(prior)) for name, prior in facts.get("weights", {}).items()]
    rows += [
        ("Transitions", f"{facts['transitions']:,}"),
        ("Discount", f"{facts['discount']:.12g}"),
        (
            "Answering",
            "rationality {rationality}, {backup} backup, lapse {lapse:g}".format(**facts),
        ),
        ("Questions", ", ".join(f"{n:,} {kind}" for kind, n in facts["questions"].items())),
        ("Memory", f"{max(facts['q_value_bytes'] / 1e6, 0.1):,.1f} MB for the Q-values"),
    ]
    if "observations" in facts:
        rows.append(
            ("Data", counted(facts["observations"], "choice or answer", "choices or answers"))
        )
    return rows


def _some(names: Sequence[Any]) -> str:
    shown = " | ".join(names[:_NAMED])
    return f"{len(names):,}: {shown}" + (" | ..." if len(names) > _NAMED else "")
