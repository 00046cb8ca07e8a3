"""The turns of an interview at the terminal."""

import sys
from dataclasses import dataclass
from typing import Any

from rich.console import Console
from rich.padding import Padding
from rich.rule import Rule
from rich.text import Text

from askwise.cli.prompts import Option, Prompt, prompt_for
from askwise.cli.reading import allows
from askwise.cli.terminal import describe, number, plain, tell, working
from askwise.cli.views import belief_view
from askwise.evoi.interview import Interview
from askwise.evoi.person import SimulatedPerson
from askwise.files.journal import Journal
from askwise.files.problem import Problem
from askwise.files.text import blaming
from askwise.models.beliefs.belief import Belief
from askwise.models.inputs.words import spelt_out
from askwise.models.queries.base import Query


@dataclass(frozen=True)
class Conversation:
    """An interview, the file that keeps it, and who answers: `person`, or else the keyboard."""

    problem: Problem
    interview: Interview
    screen: Console
    journal: Journal | None
    person: SimulatedPerson | None

    @property
    def answered(self) -> int:
        return sum(not step.skipped for step in self.interview.steps)

    def replay(self) -> None:
        """Learn again from what the file already holds."""
        if self.journal is None:
            return
        with working("Going through the saved answers"):
            for step in self.journal.earlier:
                with blaming(f"{self.journal.path}, line {step.line}"):
                    if step.answer is None:
                        self.interview.skip(step.query)
                    else:
                        self.interview.answer(step.answer, step.query)

    def run(self) -> str:
        """Ask until it is time to stop, and say why it was."""
        while True:
            with working("Finding the best question"):
                if self.problem.offer.comparisons:
                    self.interview.queries = self.problem.queries(
                        self.interview.belief, self.interview.state
                    )
                query = self.interview.ask()
            if query is None:
                return str(self.interview.stop_reason)
            if not self._put(query):
                return "it was stopped"

    def undo(self) -> bool:
        """Take back the last answer or skip, if there is one."""
        if not self.interview.steps:
            return self._refuse("There is nothing to undo.")
        if self.journal:
            self.journal.undo()
        self.interview.undo()
        self.screen.print("Undone.")
        return True

    def _put(self, query: Query) -> bool:
        """Put one question until something comes of it. False means that the person quit."""
        prompt = prompt_for(query, self.problem, self.screen)
        title = Text(f"Question {self.answered + 1}", "bold")
        self.screen.print("", Rule(title, align="left", style="dim"), "", prompt.view(), sep="\n")
        if self.person:
            answer = self.person.answer(query)
            self.screen.print(plain(f"> {prompt.name_of(answer)}"))
            return self._answer(query, answer, prompt)
        while (meant := prompt.understand(self._read())) != "quit":
            try:
                if self._act(meant, query, prompt):
                    return True
            except OSError as error:
                # The later lines of a script would answer the wrong questions.
                if not sys.stdin.isatty():
                    raise
                tell(
                    f"Not saved: {describe(error)}. Put that right and answer again, or quit.",
                    "red",
                )
        return False

    def _act(self, meant: Option | str | None, query: Query, prompt: Prompt) -> bool:
        if isinstance(meant, Option):
            return self._answer(query, meant.answer, prompt)
        if meant == "undo":
            return self.undo()
        if meant == "skip":
            if self.journal:
                self.journal.skip(query)
            self.interview.skip(query)
            self.screen.print("Skipped.")
            return True
        names = ", ".join(option.name for option in prompt.options)
        return self._refuse(f"Please type one of {names}; or undo, skip or quit.")

    def _answer(self, query: Query, answer: Any, prompt: Prompt) -> bool:
        before = self.interview.belief
        if not allows(before, query, answer):
            return self._refuse(
                "No hypothesis that is left would do that. Choose again, skip or undo."
            )
        # Saving comes first: updating a continuous belief can take long enough to be interrupted.
        if self.journal:
            self.journal.answer(query, answer)
            self.screen.print(plain(f"Saved: {prompt.name_of(answer)}", "green"))
        with working("Updating the belief"):
            self.interview.answer(answer, query)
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
        belief, state = self.interview.belief, self.interview.state
        regret = Text.assemble(
            "Expected loss ",
            (number(belief.regret(state)), "bold"),
            (f"  was {number(before.regret(state))}", "dim"),
        )
        for part in belief_view(belief, self.screen, before), regret:
            self.screen.print("", Padding.indent(part, 2), sep="\n")
