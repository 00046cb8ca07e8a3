"""``askwise ask``."""

import contextlib
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from rich.padding import Padding
from rich.rule import Rule
from rich.text import Text

from askwise.cli.compiling import announcing_compilation
from askwise.cli.dialogue import Dialogue
from askwise.cli.maps import draw
from askwise.cli.options import AskOptions
from askwise.cli.reading import check_distinct, find_state, learn, open_problem, read_recorded
from askwise.cli.terminal import console, number, paragraphs, plain, print_json, tell, working
from askwise.cli.views import belief_json, belief_view, route_words
from askwise.conversation import Conversation
from askwise.evoi.interview import Interview
from askwise.evoi.person import SimulatedPerson
from askwise.evoi.strategies import Turn, resolve
from askwise.evoi.strategies.auto import Auto
from askwise.evoi.vigilance import COLLAPSED, MISFIT
from askwise.files.events import saved_form
from askwise.files.journal import default_path
from askwise.files.problem import Problem
from askwise.files.text import blaming, tidy
from askwise.models.beliefs.belief import Belief
from askwise.models.inputs.words import counted

_WARNINGS = {
    MISFIT: "the answers fit none of the hypotheses, so what you want may be missing from them.",
    COLLAPSED: "only a few of the draws are left, and what you want may lie between them.",
}


@announcing_compilation()
def run(options: AskOptions) -> None:
    """Interview a person. With ``--json``, the conversation goes to stderr."""
    chooser, rng = resolve(options.strategy), np.random.default_rng(options.seed)
    problem = open_problem(options.problem)
    here = find_state(problem.mdp, options.state)
    recorded = read_recorded(problem.mdp, options.choices, None, options.subject)
    check_distinct(options.choices, options.answers)
    # The same first draws on every run, so that a resumed interview starts where it began.
    belief = learn(problem, recorded, options.seed or 0)
    interview = Interview(
        belief,
        problem.queries,
        here,
        strategy=chooser,
        regret=options.regret,
        max_questions=options.questions,
        random_seed=rng,
    )
    person = None
    if options.simulated:
        with blaming("--truth"):
            held = options.truth and belief.hypotheses.rewards.labels.spelt(tidy(options.truth))
        person = SimulatedPerson(belief, held, rng)
    path = options.answers or (None if person else default_path(problem.name))
    with working("Going through the saved answers"):
        talk = Conversation(
            interview, path, problem.wording, name=problem.name, simulated=bool(person)
        )
    with _saying_where(path, wanted=options.answers is not None), talk:
        dialogue = Dialogue(talk, console(stderr=options.json), person, path is not None)
        _welcome(problem, dialogue, path)
        if options.undo:
            dialogue.undo()
        reason = dialogue.run()
        if options.json:
            print_json(_result(interview, person, path, reason))
        else:
            _conclude(dialogue, reason)


@contextlib.contextmanager
def _saying_where(path: Path | None, wanted: bool) -> Iterator[None]:
    """However the interview ends, say where its answers are."""
    size = path and path.stat().st_size
    try:
        yield
    finally:
        if path and not wanted and path.is_file() and path.stat().st_size == size:
            path.unlink()  # Nobody asked for this file, and it holds no answer.
        elif path:
            tell(f"\nTo resume, or to --undo, run again with --answers {shlex.quote(str(path))}")


def _welcome(problem: Problem, dialogue: Dialogue, path: Path | None) -> None:
    screen, interview = dialogue.screen, dialogue.talk.interview
    belief = interview.belief
    screen.print(plain(problem.title, "bold"))
    if problem.description:
        screen.print(paragraphs(problem.description))
    if interview.steps:
        screen.print(f"\nResuming after {counted(len(interview.answered), 'answer')}.")
    screen.print(
        "\nI will ask a few questions, then plan a route for you. The expected loss, which is what "
        f"my doubts about you would cost, is {number(belief.regret(interview.state))} now."
    )
    if isinstance(strategy := interview.strategy, Auto) and not strategy.is_exact(
        Turn(belief, problem.queries(belief, interview.state))
    ):
        screen.print(
            "This problem is large, so I will pick nearly the best question from a pool of "
            "policies. --strategy emg-aqs finds the very best, more slowly.",
            style="dim",
        )
    if dialogue.person:
        screen.print("A simulated person will answer.", style="dim")
    else:
        screen.print("Answer by number or name. You can also type undo, skip or quit.", style="dim")
    if path:
        screen.print(plain(f"Saving answers in {path}", "dim"), soft_wrap=True)


def _conclude(dialogue: Dialogue, reason: str) -> None:
    screen, person, interview = dialogue.screen, dialogue.person, dialogue.talk.interview
    belief, state = interview.belief, interview.state
    route = belief.solution.route(state)
    screen.print("", Rule(Text("Result", "bold"), align="left", style="dim"), "", sep="\n")
    if picture := draw(belief.mdp, screen, route[0][0] if route else state, route):
        screen.print(picture, "", sep="\n")
    words = route_words(belief.solution, route, dialogue.talk.wording)
    screen.print(Text.assemble(("The route I would take: ", "bold"), plain(words)))
    screen.print("", Padding.indent(belief_view(belief, screen), 2), "", sep="\n")
    first, last = interview.prior.regret(state), belief.regret(state)
    screen.print(
        f"Finished after {counted(len(interview.answered), 'answer')}, as {reason}. "
        f"The expected loss went from {number(first)} to {number(last)}."
    )
    if warning := interview.warning:
        why = _WARNINGS[warning]
        screen.print(f"Do not rely on this plan or its expected loss: {why}", style="yellow")
    if person:
        held = person.hypothesis
        who = f"held hypothesis {held}" if isinstance(held, int) else f'was "{held}"'
        loss = number(person.loss(belief, state))
        screen.print(plain(f"The simulated person {who}, and loses {loss} by this plan."))


def _result(
    interview: Interview[Belief], person: SimulatedPerson | None, path: Path | None, reason: str
) -> dict[str, Any]:
    belief, state = interview.belief, interview.state
    result = {
        "answers": [
            {
                **saved_form(step.query, step.answer, step.skipped),
                "regret": step.belief.regret(state),
            }
            for step in interview.steps
        ],
        "stop_reason": reason,
        "warning": interview.warning,
        **belief_json(belief, state),
        "route": [{"state": str(s), "action": str(a)} for s, a in belief.solution.route(state)],
        "file": path and str(path),
    }
    if person:
        loss = person.loss(belief, state)
        result["simulated"] = {"hypothesis": str(person.hypothesis), "loss": loss}
    return result
