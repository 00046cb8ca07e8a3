"""Finding the best query without valuing the others in full.

A query is out once its upper bound falls under another's lower bound. The `Screen` puts most of
them out cheaply. Which of its stages will do so depends on the belief, so each is first tried on
a few queries. These trials decide only where work is spent: every bound is a valid one.
"""

import numpy as np

from askwise.evoi.mixtures.posteriors import Posteriors
from askwise.inference.arrays import Floats, Ints, Mask
from askwise.inference.kernels.lanes import SINGLE, WIDE
from askwise.inference.planning.bracket import Bracket
from askwise.inference.planning.planner import BATCH_WORK
from askwise.inference.planning.screen import Screen, Stage

_TRIAL = 8  # Queries.
_ENOUGH_PUT_OUT = 0.4  # Of a trial, for its stage to be used: the next costs twice as much.


class Race:
    """Narrows `bracket` until each query is either fully valued or out.

    Parameters
    ----------
    value
        That of asking nothing.
    costs : (n,)
    bar
        A value net of cost that some other query is known to reach.
    slack
        Values this close are tied.
    """

    def __init__(
        self,
        posteriors: Posteriors,
        bracket: Bracket,
        value: float,
        costs: Floats,
        bar: float,
        slack: float,
    ) -> None:
        self._posteriors, self._bracket = posteriors, bracket
        self._value, self._costs, self._bar, self._slack = value, costs, bar, slack
        self._unfinished = np.ones(len(costs), bool)
        self._unsolved = np.ones(len(posteriors.coefficients), bool)
        self._per_block = max(len(WIDE) // posteriors.chances.shape[1], 1)

    def run(self, screen: Screen, most_columns: int) -> None:
        """Screen while that pays, then finish the rest, the most promising first."""
        columns = max(len(WIDE), BATCH_WORK / self._bracket.planner.work)
        if len(self._unsolved) > columns:
            self._screen(screen)
        while len(running := self._running()):
            count = min(columns, most_columns) // self._posteriors.chances.shape[1]
            self._finish(running[: max(int(count), 1)])
            columns = min(4 * columns, most_columns)

    def _screen(self, screen: Screen) -> None:
        solve_work, spent = self._bracket.planner.work, 0.0
        for number, stage in enumerate(screen.stages()):
            running = self._running()
            left = len(self._posteriors.reached_by(running))
            if left <= len(WIDE) or stage.work > solve_work * min(left / (4 * len(SINGLE)), 0.4):
                return
            if number == 0 and self._bar == -np.inf:
                self._apply(screen, stage, running)
                self._set_first_mark()
                continue
            trial = running[:: max(len(running) // _TRIAL, 1)][-_TRIAL:]
            self._apply(screen, stage, trial)
            if (self._margins()[trial] < 0).mean() >= _ENOUGH_PUT_OUT:
                spent += self._apply(screen, stage, np.setdiff1d(self._running(), trial))
            if spent > 2 * len(WIDE) * solve_work:  # Now and then, try to raise the mark.
                self._finish(self._running()[: self._per_block])
                spent = 0.0

    def _set_first_mark(self) -> None:
        """Finish the leaders. If the bounds are too loose to go by, try the most informative."""
        self._finish(self._running()[: self._per_block])
        if 2 * len(running := self._running()) > len(self._costs):
            order = np.argsort(-self._posteriors.information[running], kind="stable")
            self._finish(running[order[: self._per_block]])

    def _apply(self, screen: Screen, stage: Stage, queries: Ints) -> float:
        posteriors = self._posteriors
        if len(columns := posteriors.reached_by(queries)):
            bounds = screen.bounds(
                stage, posteriors.coefficients[columns], posteriors.shares[columns]
            )
            self._bracket.tighten(columns, *bounds)
        return len(columns) * stage.work

    def _finish(self, queries: Ints) -> None:
        columns = self._posteriors.reached_by(queries)
        if len(columns := columns[self._unsolved[columns]]):
            self._bracket.close(columns, self._wanted)
        self._unfinished[queries] = self._unsolved[columns] = False

    def _margins(self) -> Floats:
        """By how much each query might yet beat the best so far. Below zero it is out."""
        lower, upper = (
            np.maximum(self._posteriors.expected(values) - self._value, 0) - self._costs
            for values in (self._bracket.lower, self._bracket.upper)
        )
        return upper - max(lower.max(), self._bar) + self._slack

    def _running(self) -> Ints:
        """The queries that are neither out nor finished, the most promising first."""
        margins = self._margins()
        running = np.flatnonzero(self._unfinished & (margins >= 0))
        promise = np.rint(margins[running] / self._slack)
        return running[np.lexsort((-self._posteriors.information[running], -promise))]

    def _wanted(self) -> Mask:
        wanted = np.zeros(len(self._unsolved), bool)
        wanted[self._posteriors.leads_to[self._margins() >= 0]] = True
        return wanted
