"""What the options say is already known: choices, saved answers, and where the agent is."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from askwise.cli.terminal import tell, working
from askwise.files.answers import read_answers
from askwise.files.choices import read_choices
from askwise.files.problem import Problem, load_problem
from askwise.files.text import blaming, tidy
from askwise.inference.arrays import Seed
from askwise.models.beliefs.belief import Belief
from askwise.models.inputs.labels import Labels
from askwise.models.inputs.words import counted, listed
from askwise.models.queries.record import Record
from askwise.models.worlds.mdp import MDP

_DECISIVE = 100  # A Bayes factor that subjects who agree pass at most once in this many studies.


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
    with working("Reading the problem"):
        return load_problem(source)


def read_recorded(
    mdp: MDP, choices: Path | None, answers: Sequence[Path] | None, subject: str | None = None
) -> Recorded:
    """Read both kinds of file. A ``.jsonl`` file given as `choices` holds saved answers."""
    saved, table, record = list(answers or ()), None, Record.of(mdp)
    source = " and ".join(str(path) for path in (choices, *saved) if path)
    check_distinct(choices, *saved)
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


def check_distinct(*paths: Path | None) -> None:
    """Refuse a file that is given twice, under any names."""
    seen = set()
    for path in paths:
        if path and path.exists():
            status = path.stat()
            identity = (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
            if identity in seen:
                raise ValueError(f"{path} is given twice, so each answer would count double")
            seen.add(identity)


def learn(problem: Problem, recorded: Recorded, random_seed: Seed, pool: bool = False) -> Belief:
    """The problem's belief, after what was recorded.

    Subjects who plainly want different things are refused, unless the aim is to `pool` them.
    """
    note_pooling(recorded)
    with working("Sampling the weights" if problem.continuous else "Planning for each hypothesis"):
        belief = problem.belief(random_seed)
        if not len(recorded.record):
            return belief
        with blaming(recorded.source):
            if not (pool or problem.continuous):
                _check_one_person(belief, recorded)
            return belief.observe_record(recorded.record)


def steady_evidence(belief: Belief, records: Iterable[Record]) -> float:
    """The log-probability of some records, if each came from one reward of its own."""
    return float(sum(logsumexp(belief.log_prior + belief.hypotheses.total(x)) for x in records))


def _check_one_person(belief: Belief, recorded: Recorded) -> None:
    if recorded.choices is None or len(recorded.subjects) < 2:
        return
    rows = recorded.choices.groupby("subject").indices.values()
    apart = steady_evidence(belief, map(recorded.record.take, rows))
    together = steady_evidence(belief, [recorded.record.take(slice(len(recorded.choices)))])
    if apart > together + np.log(_DECISIVE):
        raise ValueError(
            f"its subjects ({listed(recorded.subjects)}) want different things, so together their "
            "choices describe nobody; pick one with --subject"
        )


def note_pooling(recorded: Recorded) -> None:
    """Say when several people's choices are taken to share one reward."""
    if len(subjects := recorded.subjects) > 1:
        tell(f"Finding one reward for {counted(len(subjects), 'subject')}; --subject picks one.")


def find_state(mdp: MDP, text: str | None) -> Any:
    """The label that ``--state`` names, or None for the start."""
    with blaming("--state"):
        return None if text is None else mdp.state_labels.spelt(tidy(text))
