"""The turns of an interview at the terminal."""

import sys
from dataclasses import dataclass
from typing import Any

from rich.console import Console
from rich.padding import Padding
from rich.rule import Rule
from rich.text import Text

from askwise.cli.prompts import understand, view
from askwise.cli.terminal import describe, number, plain, tell, working
from askwise.cli.views import belief_view
from askwise.conversation import Conversation
from askwise.evoi.person import SimulatedPerson
from askwise.models.beliefs.belief import Belief
from askwise.models.inputs.words import spelt_out
from askwise.models.queries.wording import Option, Question


@dataclass(frozen=True)
class Dialogue:
    """A conversation on a screen, and who answers: `person`, or else the keyboard."""

    talk: Conversation[Belief]
    screen: Console
    person: SimulatedPerson | None
    saving: bool

    def run(self) -> str:
        """Ask until it is time to stop, and say why it was."""
        while True:
            with working("Finding the best question"):
                question = self.talk.ask()
            if question is None:
                return str(self.talk.interview.stop_reason)
            if not self._put(question):
                return "it was stopped"

    def undo(self) -> bool:
        """Take back the last answer or skip, if there is one."""
        if not self.talk.interview.steps:
            return self._refuse("There is nothing to undo.")
        self.talk.undo()
        self.screen.print("Undone.")
        return True

    def _put(self, question: Question) -> bool:
        """Put one question until something comes of it. False means that the person quit."""
        interview = self.talk.interview
        title = Text(f"Question {len(interview.answered) + 1}", "bold")
        shown = view(question, interview.prior.mdp, self.screen)
        self.screen.print("", Rule(title, align="left", style="dim"), "", shown, sep="\n")
        if self.person:
            answer = self.person.answer(interview.open_query)
            self.screen.print(plain(f"> {question.name_of(answer)}"))
            return self._answer(question, answer)
        interview.think_ahead()
        while (meant := understand(question, self._read())) != "quit":
            try:
                if self._act(question, meant):
                    return True
            except OSError as error:
                # The later lines of a script would answer the wrong questions.
                if not sys.stdin.isatty():
                    raise
                remedy = "Put that right and answer again, or quit."
                tell(f"Not saved: {describe(error)}. {remedy}", "red")
        return False

    def _act(self, question: Question, meant: Option | str | None) -> bool:
        if isinstance(meant, Option):
            return self._answer(question, meant.answer)
        if meant == "undo":
            return self.undo()
        if meant == "skip":
            self.talk.skip()
            self.screen.print("Skipped.")
            return True
        names = ", ".join(option.name for option in question.options)
        return self._refuse(f"Please type one of {names}; or undo, skip or quit.")

    def _answer(self, question: Question, answer: Any) -> bool:
        if not self.talk.allows(answer):
            return self._refuse(
                "No hypothesis that is left would do that. Choose again, skip or undo."
            )
        before = self.talk.interview.belief
        with working("Updating the belief"):
            self.talk.answer(answer)
        if self.saving:
            self.screen.print(plain(f"Saved: {question.name_of(answer)}", "green"))
        self._show_change(before)
        return True

    def _refuse(self, message: str) -> bool:
        self.screen.print(plain(message, "yellow"))
        return False

    def _read(self) -> str:
        self.screen.print(Text("> ", "bold cyan"), end="")
        line = sys.stdin.readline() if sys.stdin else ""
        if not line or not sys.stdin.isatty():
            self.screen.print(spelt_out(line.strip()))
        return line or "/quit"

    def _show_change(self, before: Belief) -> None:
        belief, state = self.talk.interview.belief, self.talk.interview.state
        regret = Text.assemble(
            "Expected loss ",
            (number(belief.regret(state)), "bold"),
            (f"  was {number(before.regret(state))}", "dim"),
        )
        for part in belief_view(belief, self.screen, before), regret:
            self.screen.print("", Padding.indent(part, 2), sep="\n")
