"""What the options say is already known: choices, saved answers, and where the agent is."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from askwise.cli.terminal import tell, working
from askwise.files.answers import read_answers
from askwise.files.choices import read_choices
from askwise.files.problem import Problem, load_problem
from askwise.files.text import blaming, tidy
from askwise.inference.arrays import Seed
from askwise.models.beliefs.belief import Belief
from askwise.models.inputs.labels import Labels
from askwise.models.inputs.words import counted
from askwise.models.queries.record import Record
from askwise.models.worlds.mdp import MDP


@dataclass(frozen=True)
class Recorded:
    """Recorded choices and then saved answers.

    Attributes
    ----------
    choices
        The table behind the first part of `record`, if there is one.
    """

    record: Record
    choices: pd.DataFrame | None
    source: str

    @property
    def subjects(self) -> list[str]:
        """Whose choices these are, if the table says."""
        if self.choices is None or "subject" not in self.choices:
            return []
        return list(self.choices["subject"].unique())

    def require_some(self) -> None:
        """Refuse files that hold nothing to learn from."""
        if not len(self.record):
            raise ValueError(f"{self.source}: it holds no answers")


def open_problem(source: str) -> Problem:
    """Load a problem, and keep PyMC's running commentary out of the output."""
    with working("Reading the problem"):
        problem = load_problem(source)
        if problem.continuous:
            import pymc

            logging.getLogger(pymc.__name__).setLevel(logging.ERROR)
    return problem


def read_recorded(
    mdp: MDP, choices: Path | None, answers: Path | None, subject: str | None = None
) -> Recorded:
    """Read both kinds of file. A ``.jsonl`` file given as `choices` holds saved answers."""
    source = " and ".join(str(path) for path in (choices, answers) if path)
    saved, table, record = [answers] if answers else [], None, Record.of(mdp)
    check_distinct(choices, answers)
    if choices and choices.suffix.lower() == ".jsonl":
        saved.insert(0, choices)
    elif choices:
        with working("Reading the choices"):
            table = read_choices(choices, mdp)
    if subject is not None:
        if table is None or "subject" not in table:
            raise ValueError("--subject needs a table of choices with a column 'subject'")
        names = table["subject"].unique()
        with blaming(source):
            Labels("subject", len(names), names).position(tidy(subject))
        table = table[table["subject"] == tidy(subject)]
    if table is not None:
        record = Record.of_actions(mdp, table["state"], table["action"])
    for path in saved:
        record += Record.of(mdp, read_answers(path, mdp))
    return Recorded(record, table, source)


def check_distinct(choices: Path | None, answers: Path | None) -> None:
    """Refuse one file in both roles."""
    if choices and answers and choices.resolve() == answers.resolve():
        raise ValueError(f"{answers} is given twice, so each answer would count double")


def learn(problem: Problem, recorded: Recorded, random_seed: Seed) -> Belief:
    """The problem's belief, after what was recorded."""
    note_pooling(recorded)
    with working("Sampling the weights" if problem.continuous else "Planning for each hypothesis"):
        belief = problem.belief(random_seed)
        if not len(recorded.record):
            return belief
        with blaming(recorded.source):
            return belief.observe_record(recorded.record)


def note_pooling(recorded: Recorded) -> None:
    """Say when several people's choices are taken to share one reward."""
    if len(subjects := recorded.subjects) > 1:
        tell(f"Finding one reward for {counted(len(subjects), 'subject')}; --subject picks one.")


def find_state(mdp: MDP, text: str | None) -> Any:
    """The label that ``--state`` names, or None for the start."""
    with blaming("--state"):
        return None if text is None else mdp.state_labels.spelt(tidy(text))
