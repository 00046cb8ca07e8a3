"""Ask, answer, undo, stop."""

import copy
import functools
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from askwise.evoi.anticipation import Anticipation
from askwise.evoi.candidates import candidates
from askwise.evoi.stopping import check_question, next_question
from askwise.evoi.strategies import Strategy, Turn, resolve
from askwise.evoi.vigilance import Misgiving, misgiving_about
from askwise.inference.arrays import Seed
from askwise.models.beliefs.base import BaseBelief
from askwise.models.inputs import checks
from askwise.models.inputs.words import counted
from askwise.models.queries.base import Query, checked

#: Questions, or a function of the belief and the state that proposes some.
type Offer = Iterable[Query] | Callable[[Any, Any], Iterable[Query]]


@dataclass(frozen=True)
class Step[B: BaseBelief]:
    """A question that was put, and the belief afterwards."""

    query: Query
    answer: Any
    _after: B | Callable[[], B] = field(repr=False)
    skipped: bool = False

    @functools.cached_property
    def belief(self) -> B:
        return self._after() if callable(self._after) else self._after


class Interview[B: BaseBelief]:
    """A conversation that goes on until enough is known.

    Iterating yields each question in turn; call `answer` or `skip` for each.

    Parameters
    ----------
    belief
        What is known at the outset.
    queries
        The questions on offer, by default the belief's own. A function of the belief and the state
        proposes them afresh at each turn.
    state
        Where the agent is. Set the attribute if it moves.
    strategy
        A `Strategy` or its name.
    regret
        Stop once the expected loss is this small. By default 1% of what it is at the outset, or
        0 if `risk` is given.
    risk
        ``(loss, chance)``: stop once the chance of losing more than `loss` is at most `chance`.
    max_questions
        Stop after this many answers.
    repeat
        Whether a question may be put twice. People tend to repeat themselves, which the model
        would count as fresh evidence.

    Attributes
    ----------
    steps
        What has been answered or skipped, in order.
    """

    def __init__(
        self,
        belief: B,
        queries: Offer | None = None,
        state: Any = None,
        *,
        strategy: str | Strategy = "emg-aqs",
        regret: float | None = None,
        risk: tuple[float, float] | None = None,
        max_questions: int | None = None,
        repeat: bool = False,
        random_seed: Seed = None,
    ) -> None:
        self.queries = queries if callable(queries) else candidates(belief, queries)
        self.prior, self.state, self.repeat = belief, state, repeat
        self.strategy = resolve(strategy)
        if risk is not None and np.shape(risk) != (2,):
            raise ValueError(f"risk must be a pair (loss, chance), but is {risk!r}")
        if regret is None:
            regret = 0.0 if risk else belief.regret(state) / 100
        self.regret = checks.number("regret", regret, 0)
        self.risk = risk and (
            checks.number("the loss in risk", risk[0], 0),
            checks.number("the chance in risk", risk[1], 0, 1),
        )
        if max_questions is not None:
            checks.whole_number("max_questions", max_questions, 0)
        self.max_questions = max_questions
        self.steps: list[Step[B]] = []
        self._rng = np.random.default_rng(random_seed)
        self._next: Query | str | None = None  # The open question, or why there is none.
        self._next_from: Any = None
        self._anticipation: Anticipation[Interview[B]] | None = None

    @property
    def belief(self) -> B:
        """What is known now."""
        return self.steps[-1].belief if self.steps else self.prior

    @property
    def open_query(self) -> Query:
        """As `ask`, but it is an error if there is none."""
        if (query := self.ask()) is None:
            raise ValueError(f"no question is open: {self._next}")
        return query

    @property
    def stop_reason(self) -> str | None:
        """Why there is no next question, or None if there is one."""
        return None if self.ask() else str(self._next)

    @property
    def warning(self) -> str | None:
        """Why the regret cannot be trusted, if it cannot."""
        misgiving = self._misgiving()
        # A collapse counts until it is cleared, and a misfit once it is proved.
        serious = misgiving and (misgiving.proved or self.belief.collapsed)
        return misgiving.reason if misgiving and serious else None

    @property
    def history(self) -> pd.DataFrame:
        """The ``query``, ``answer``, ``regret`` and ``value`` after each number of questions."""
        rows = [(None, None, self.prior), *((s.query, s.answer, s.belief) for s in self.answered)]
        queries, answers, beliefs = zip(*rows, strict=True)
        return pd.DataFrame(
            {
                "query": pd.Series(queries, dtype=object),
                "answer": pd.Series(answers, dtype=object),
                "regret": [belief.regret(self.state) for belief in beliefs],
                "value": [belief.value(self.state) for belief in beliefs],
            }
        ).rename_axis("questions")

    def ask(self) -> Query | None:
        """The open question, or None when it is time to stop."""
        if self._next is None or self._next_from is not self.state:
            self._open(self._decide())
        return self._next if isinstance(self._next, Query) else None

    def answer(self, answer: Any, query: Query | None = None) -> B:
        """Learn from the answer to the open question, or to `query`. A bad one changes nothing."""
        query = self.open_query if query is None else checked(query)
        foreseen = query is self._next and self._next_from is self.state
        if self._anticipation and foreseen and (future := self._anticipation.result(answer)):
            self._rng.bit_generator.state = future._rng.bit_generator.state
            self.steps.append(future.steps[-1])
            self._open(future._next)
        else:
            self.steps.append(Step(query, answer, self.belief.observe(query, answer)))
            self._open(None)
        return self.belief

    def skip(self, query: Query | None = None) -> None:
        """Pass over the open question, or `query`. It is not put again."""
        query = self.open_query if query is None else checked(query)
        self.steps.append(Step(query, None, self.belief, skipped=True))
        self._open(None)

    def replay(self, steps: Sequence[tuple[Query, Any, bool]]) -> None:
        """Take up earlier (query, answer, skipped) steps at once, as when resuming.

        Draws are renewed once and not again and again. The beliefs on the way are worked out only
        if they are asked for.
        """
        final = self.belief.observe_all((query, given) for query, given, skip in steps if not skip)
        first, done = self.belief, list[Step[B]]()
        for place, (query, answer, skipped) in enumerate(steps):
            later = functools.partial(_after, first, done, place)
            done.append(Step(query, answer, final if place == len(steps) - 1 else later, skipped))
        self.steps += done
        self._open(None)

    def undo(self) -> Step[B]:
        """Take back the last answer or skip, and open that question again."""
        if not self.steps:
            raise ValueError("there is nothing to undo")
        step = self.steps.pop()
        self._open(step.query)
        return step

    def stop(self) -> None:
        """End the interview."""
        self._open("it was stopped")

    def fork(self) -> Self:
        """A copy that goes on by itself, though it shares the random numbers."""
        fork = copy.copy(self)
        fork.steps = list(self.steps)
        return fork

    def think_ahead(self) -> None:
        """Work out in the background what follows each answer to the open question.

        The likeliest come first, and `answer` takes up that work. It changes how soon the next
        question comes, and never which.
        """
        if self._anticipation or (query := self.ask()) is None or not self.belief.enumerable:
            return
        present = self.fork()
        present._rng = copy.deepcopy(self._rng)

        def prepare(answer: Any) -> Interview[B]:
            future = present.fork()
            future._rng = copy.deepcopy(present._rng)
            future.answer(answer)
            future.ask()
            return future

        outcomes = sorted(self.belief.outcomes(query), key=lambda outcome: -outcome.chance)
        self._anticipation = Anticipation([outcome.answer for outcome in outcomes], prepare)

    def stop_thinking(self) -> None:
        """Drop what `think_ahead` began."""
        if self._anticipation:
            self._anticipation.close()
        self._anticipation = None

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a pickle leaves the thinking behind."""
        return vars(self) | {"_anticipation": None}

    def __iter__(self) -> Iterator[Query]:
        return iter(self.ask, None)

    def __repr__(self) -> str:
        answers, regret = counted(len(self.answered), "answer"), self.belief.regret(self.state)
        return f"Interview({answers}, regret {regret:.4g})"

    @property
    def answered(self) -> list[Step[B]]:
        """The steps that were not skipped."""
        return [step for step in self.steps if not step.skipped]

    def _open(self, question: Query | str | None) -> None:
        self.stop_thinking()
        self._next, self._next_from = question, self.state

    def _decide(self) -> Query | str:
        """The next question, or why there is none."""
        enough = self._enough()
        misgiving = self._misgiving() if enough else None
        if enough and (misgiving is None or misgiving.proved):
            return misgiving.reason if misgiving else enough
        remaining = None if self.max_questions is None else self.max_questions - len(self.answered)
        if remaining is not None and remaining <= 0:
            return "the limit on questions was reached"
        turn = self._turn(remaining, self.belief.settled())
        if enough:
            return check_question(turn) or self.warning or enough
        return next_question(turn, self.strategy, complete=not callable(self.queries))

    def _enough(self) -> str | None:
        if self.belief.regret(self.state) <= self.regret:
            return "the expected loss is small enough"
        if self.risk and self.belief.loss_quantile(1 - self.risk[1], self.state) <= self.risk[0]:
            return "a large loss is unlikely enough"
        return None

    def _misgiving(self) -> Misgiving | None:
        before = itertools.chain([self.prior], (step.belief for step in self.answered))
        steps = ((b, s.query, s.answer) for s, b in zip(self.answered, before, strict=False))
        return misgiving_about(self.belief, steps)

    def _turn(self, remaining: int | None, settled: set[Hashable]) -> Turn:
        spent = {step.query.identity for step in self.steps if step.skipped}
        spent |= set() if self.repeat else settled
        queries = self.queries(self.belief, self.state) if callable(self.queries) else self.queries
        offered = [query for query in queries if query.identity not in spent]
        return Turn(self.belief, offered, self.state, remaining, self.repeat, self._rng)


def _after[B: BaseBelief](first: B, steps: Sequence[Step[B]], place: int) -> B:
    """The belief after one of the `steps` that follow `first`."""
    *_, before = first, *(step.belief for step in steps[:place])
    step = steps[place]
    return before if step.skipped else before.observe(step.query, step.answer)
