"""Ask, answer, undo, stop."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from askwise.evoi.candidates import NO_INFORMATION, candidates, costs_of
from askwise.evoi.lookahead import Search
from askwise.evoi.strategies import Strategy, Turn, resolve
from askwise.inference.arrays import Floats, Seed
from askwise.inference.bayes.weights import entropy_terms
from askwise.models.beliefs.belief import Belief
from askwise.models.inputs import checks
from askwise.models.inputs.words import counted
from askwise.models.queries.base import Query, checked


@dataclass(frozen=True)
class Step:
    """A question that was put, and the belief afterwards."""

    query: Query
    answer: Any
    belief: Belief
    skipped: bool = False


class Interview:
    """A conversation that goes on until enough is known.

    Iterating yields each question in turn; call `answer` or `skip` for each.

    Parameters
    ----------
    belief
        What is known at the outset.
    queries
        The questions on offer. By default one `ActionQuery` per non-terminal state.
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
        belief: Belief,
        queries: Iterable[Query] | None = None,
        state: Any = None,
        *,
        strategy: str | Strategy = "emg-aqs",
        regret: float | None = None,
        risk: tuple[float, float] | None = None,
        max_questions: int | None = None,
        repeat: bool = False,
        random_seed: Seed = None,
    ) -> None:
        self.queries, self.strategy = candidates(belief, queries), resolve(strategy)
        self.prior, self.state, self.repeat = belief, state, repeat
        if risk is not None and np.shape(risk) != (2,):
            raise ValueError(f"risk must be a pair (loss, chance), but is {risk!r}")
        default = 0.0 if risk else belief.regret(state) / 100
        self.regret = default if regret is None else checks.number("regret", regret, 0)
        self.risk = risk and (
            checks.number("the loss in risk", risk[0], 0),
            checks.number("the chance in risk", risk[1], 0, 1),
        )
        self.max_questions = (
            None
            if max_questions is None
            else checks.whole_number("max_questions", max_questions, 0)
        )
        self.steps: list[Step] = []
        self._rng = np.random.default_rng(random_seed)
        self._next: Query | str | None = None  # The open question, or why there is none.
        self._next_from: Any = None

    @property
    def belief(self) -> Belief:
        """What is known now."""
        return self.steps[-1].belief if self.steps else self.prior

    @property
    def stop_reason(self) -> str | None:
        """Why there is no next question, or None if there is one."""
        return None if self.ask() else str(self._next)

    @property
    def history(self) -> pd.DataFrame:
        """The ``query``, ``answer``, ``regret`` and ``value`` after each number of questions."""
        rows = [(None, None, self.prior), *((s.query, s.answer, s.belief) for s in self._answered)]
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
            self._open(self._enough() or self._choose())
        return self._next if isinstance(self._next, Query) else None

    def answer(self, answer: Any, query: Query | None = None) -> Belief:
        """Learn from the answer to the open question, or to `query`. A bad one changes nothing."""
        query = self._subject(query)
        self.steps.append(Step(query, answer, self.belief.observe(query, answer)))
        self._open(None)
        return self.belief

    def skip(self, query: Query | None = None) -> None:
        """Pass over the open question, or `query`. It is not put again."""
        self.steps.append(Step(self._subject(query), None, self.belief, skipped=True))
        self._open(None)

    def undo(self) -> Step:
        """Take back the last answer or skip, and open that question again."""
        if not self.steps:
            raise ValueError("there is nothing to undo")
        step = self.steps.pop()
        self._open(step.query)
        return step

    def stop(self) -> None:
        """End the interview."""
        self._open("it was stopped")

    def __iter__(self) -> Iterator[Query]:
        return iter(self.ask, None)

    def __repr__(self) -> str:
        answers, regret = counted(len(self._answered), "answer"), self.belief.regret(self.state)
        return f"Interview({answers}, regret {regret:.4g})"

    @property
    def _answered(self) -> list[Step]:
        return [step for step in self.steps if not step.skipped]

    @property
    def _remaining(self) -> int | None:
        return (
            None if self.max_questions is None else max(self.max_questions - len(self._answered), 0)
        )

    def _open(self, question: Query | str | None) -> None:
        self._next, self._next_from = question, self.state

    def _subject(self, query: Query | None) -> Query:
        if query is None and (query := self.ask()) is None:
            raise ValueError(f"no question is open: {self._next}")
        return checked(query)

    def _enough(self) -> str | None:
        if self.belief.regret(self.state) <= self.regret:
            return "the expected loss is small enough"
        if self.risk and self.belief.loss_quantile(1 - self.risk[1], self.state) <= self.risk[0]:
            return "a large loss is unlikely enough"
        if self._remaining == 0:
            return "the limit on questions was reached"
        return None

    def _choose(self) -> Query | str:
        spent = {step.query for step in self.steps if step.skipped}
        if not self.repeat:
            spent |= self.belief.settled_queries()
        offered = [query for query in self.queries if query not in spent]
        information = self.belief.compact().information_gain(offered)
        useful = information > NO_INFORMATION
        if not useful.any():
            return "no question that is left could teach anything"
        offered = [offered[position] for position in np.flatnonzero(useful)]
        if costs_of(offered).all():
            return self._choose_at_a_cost(offered, information[useful])
        return self._by_strategy(offered)

    def _by_strategy(self, offered: list[Query]) -> Query:
        turn = Turn(self.belief, offered, self.state, self._remaining, self.repeat, self._rng)
        return self.strategy.choose(turn)

    def _choose_at_a_cost(self, offered: list[Query], information: Floats) -> Query | str:
        """Questions can pay together when none pays alone, so look further before stopping."""
        regret, costs, most = (
            self.belief.regret(self.state),
            costs_of(offered),
            self._remaining or np.inf,
        )
        search = Search(self.state, repeat=self.repeat)
        for depth in (1, 2) if regret > costs.min() else ():
            plan = search.plan(self.belief, offered, int(min(depth, most)))
            if plan.gain > plan.cost:
                return self._by_strategy(offered) if depth == 1 else plan.query
        # Longer plans are too many to search. Go on if settling everything, at the present price
        # of information, would cost less than the regret.
        needed = np.maximum(entropy_terms(self.belief.weights).sum() / information, 1)
        cheapest = np.argmin(needed * costs)
        possible = min(most, np.inf if self.repeat else len(offered))
        if 2 < needed[cheapest] <= possible + 1e-9 and needed[cheapest] * costs[cheapest] < regret:
            return offered[cheapest]
        return "asking is no longer worth its cost"
