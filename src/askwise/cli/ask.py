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
from askwise.cli.conversation import Conversation
from askwise.cli.maps import draw
from askwise.cli.options import AskOptions
from askwise.cli.reading import check_distinct, find_state, learn, open_problem, read_recorded
from askwise.cli.terminal import console, number, paragraphs, plain, print_json, tell
from askwise.cli.views import belief_json, belief_view, route_words
from askwise.evoi.interview import Interview
from askwise.evoi.person import SimulatedPerson
from askwise.evoi.strategies import resolve
from askwise.files.events import Codec
from askwise.files.journal import Journal, default_path
from askwise.files.problem import Problem
from askwise.files.text import blaming, tidy
from askwise.models.inputs.words import counted


@announcing_compilation()
def run(options: AskOptions) -> None:
    """Interview a person. With ``--json``, the conversation goes to stderr."""
    chooser, rng = resolve(options.strategy), np.random.default_rng(options.seed)
    problem = open_problem(options.problem)
    here = find_state(problem.mdp, options.state)
    recorded = read_recorded(problem.mdp, options.choices, None, options.subject)
    check_distinct(options.choices, options.answers)
    with _saving(problem, options.answers, options.simulated) as journal:
        # The same draws on every run, so that a resumed interview goes on as it would have.
        belief = learn(problem, recorded, options.seed or 0)
        interview = Interview(
            belief,
            problem.queries(belief, here),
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
        talk = Conversation(problem, interview, console(stderr=options.json), journal, person)
        talk.replay()
        _welcome(talk)
        if options.undo:
            talk.undo()
        reason = talk.run()
        if options.json:
            print_json(_result(talk, reason))
        else:
            _conclude(talk, reason)


@contextlib.contextmanager
def _saving(problem: Problem, answers: Path | None, simulate: bool) -> Iterator[Journal | None]:
    """Open the answers file, and however the interview ends, say where it is."""
    if simulate and answers is None:
        yield None
        return
    path = answers or default_path(problem.name)
    with Journal(path, problem.mdp, problem.name, simulate) as journal:
        size = path.stat().st_size
        try:
            yield journal
        finally:
            if answers is None and path.is_file() and path.stat().st_size == size:
                path.unlink()  # Nobody asked for this file, and it holds no answer.
            else:
                tell(
                    f"\nTo resume, or to --undo, run again with --answers {shlex.quote(str(path))}"
                )


def _welcome(talk: Conversation) -> None:
    problem, screen, belief = talk.problem, talk.screen, talk.interview.belief
    screen.print(plain(problem.title, "bold"))
    if problem.description:
        screen.print(paragraphs(problem.description))
    if talk.interview.steps:
        screen.print(f"\nResuming after {counted(talk.answered, 'answer')}.")
    screen.print(
        "\nI will ask a few questions, then plan a route for you. The expected loss, which is what "
        f"my doubts about you would cost, is {number(belief.regret(talk.interview.state))} now."
    )
    if talk.person:
        screen.print("A simulated person will answer.", style="dim")
    else:
        screen.print("Answer by number or name. You can also type undo, skip or quit.", style="dim")
    if talk.journal:
        screen.print(plain(f"Saving answers in {talk.journal.path}", "dim"), soft_wrap=True)


def _conclude(talk: Conversation, reason: str) -> None:
    screen, belief, state = talk.screen, talk.interview.belief, talk.interview.state
    route = belief.solution.route(state)
    screen.print("", Rule(Text("Result", "bold"), align="left", style="dim"), "", sep="\n")
    if picture := draw(talk.problem.mdp, screen, route[0][0] if route else state, route):
        screen.print(picture, "", sep="\n")
    screen.print(
        Text.assemble(
            ("The route I would take: ", "bold"), plain(route_words(talk.problem, route)), "."
        )
    )
    screen.print("", Padding.indent(belief_view(belief, screen), 2), "", sep="\n")
    first, last = talk.interview.prior.regret(state), belief.regret(state)
    screen.print(
        f"Finished after {counted(talk.answered, 'answer')}, as {reason}. "
        f"The expected loss went from {number(first)} to {number(last)}."
    )
    if talk.person:
        held = talk.person.hypothesis
        who = f"held hypothesis {held}" if isinstance(held, int) else f'was "{held}"'
        loss = number(talk.person.loss(belief, state))
        screen.print(plain(f"The simulated person {who}, and loses {loss} by this plan."))


def _result(talk: Conversation, reason: str) -> dict[str, Any]:
    belief, state = talk.interview.belief, talk.interview.state
    result = {
        "answers": [
            {**Codec.fields(step.query, step.answer), "regret": step.belief.regret(state)}
            for step in talk.interview.steps
        ],
        "stop_reason": reason,
        **belief_json(belief, state),
        "route": [{"state": str(s), "action": str(a)} for s, a in belief.solution.route(state)],
        "file": talk.journal and str(talk.journal.path),
    }
    if talk.person:
        loss = talk.person.loss(belief, state)
        result["simulated"] = {"hypothesis": str(talk.person.hypothesis), "loss": loss}
    return result
