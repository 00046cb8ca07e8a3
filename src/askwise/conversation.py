"""Ask, save, undo and resume, for any face: there is no terminal here, and no markup."""

from pathlib import Path
from typing import Any, Self

from askwise.evoi.interview import Interview
from askwise.files.journal import Journal
from askwise.files.text import FilePath, blaming
from askwise.models.beliefs.base import BaseBelief
from askwise.models.queries.wording import Question, Wording


class Conversation[B: BaseBelief]:
    """An interview whose every step is on disk before it counts. Use it in a ``with`` block.

    Parameters
    ----------
    interview
        A new one. Any steps that the file already holds are replayed in it.
    path
        The file of saved answers, which is locked until the block ends. None saves nothing.
    wording
        What the person reads in place of labels, such as a problem's ``wording``.
    name, simulated
        What the file records of the problem, and whether a simulated person answers.
    """

    def __init__(
        self,
        interview: Interview[B],
        path: FilePath | None,
        wording: Wording | None = None,
        *,
        name: str = "",
        simulated: bool = False,
    ) -> None:
        if interview.steps:
            raise ValueError("the interview has steps that the file would lack: pass a new one")
        self.interview, self.wording = interview, wording or Wording(interview.prior.mdp)
        self._journal = None
        if path is not None:
            self._journal = Journal(Path(path), interview.prior.mdp, name, simulated)
            try:
                self._replay(self._journal)
            except BaseException:
                self.close()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop any thinking ahead, and release the file."""
        self.interview.stop_thinking()
        if self._journal:
            self._journal.close()

    def ask(self) -> Question | None:
        """The open question, or None when it is time to stop."""
        query = self.interview.ask()
        return None if query is None else query.pose(self.wording)

    def allows(self, answer: Any) -> bool:
        """Whether any hypothesis that is left could answer the open question so."""
        return self.interview.belief.allows(self.interview.open_query, answer)

    def answer(self, answer: Any) -> None:
        """Save the answer to the open question, and learn from it. A bad one changes nothing."""
        query, allowed = self.interview.open_query, self.allows(answer)
        # Saving comes first, since learning can take long enough to be interrupted.
        if self._journal and allowed:
            self._journal.answer(query, answer)
        try:
            self.interview.answer(answer)
        except ValueError:
            if self._journal and allowed:
                self._journal.undo()
            raise

    def skip(self) -> None:
        """Pass over the open question."""
        if self._journal:
            self._journal.skip(self.interview.open_query)
        self.interview.skip()

    def undo(self) -> None:
        """Take back the last answer or skip, and open that question again."""
        if self._journal and self.interview.steps:
            self._journal.undo()
        self.interview.undo()

    def _replay(self, journal: Journal) -> None:
        with blaming(journal.path):
            self.interview.replay([(x.query, x.answer, x.skipped) for x in journal.earlier])
