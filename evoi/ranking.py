"""Which question is worth most."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from askwise.evoi.candidates import candidates, ranked, valuation_of
from askwise.evoi.lookahead import Search
from askwise.evoi.valuation import TOLERANCE, costs_of
from askwise.evoi.workers import Workers
from askwise.models.beliefs.base import BaseBelief
from askwise.models.inputs import checks


@dataclass(frozen=True)
class BestQuery:
    """The question to ask.

    Attributes
    ----------
    evoi
        Its expected value of information, before cost. With a lookahead, that of the whole plan.
    error
        A bound on the numerical error of `evoi`.
    mcse
        Its Monte Carlo standard error where the belief is a sample; NaN with a lookahead.
    """

    query: Any
    evoi: float
    error: float
    mcse: float = 0.0

    def __repr__(self) -> str:
        spread = f" ± {self.mcse:.2g}" if self.mcse > 0 else ""
        return f"BestQuery({self.query}, evoi={self.evoi:.6g}{spread})"


def rank_queries(
    belief: BaseBelief,
    queries: Iterable[Any] | None = None,
    state: Any = None,
    *,
    tolerance: float = TOLERANCE,
    executor: Workers | None = None,
    progressbar: bool = False,
) -> pd.DataFrame:
    """Value every query, and list them best first.

    The order is by EVOI less cost. Ties go to the more informative query, then the earlier one.

    Parameters
    ----------
    queries
        Any mix of kinds. By default the belief's own: for a `Belief`, an `ActionQuery` per state.
    state
        Where the agent is now, as a label or a distribution. By default the start.
    tolerance
        The largest error, as a share of ``belief.value_scale``.
    executor
        A `concurrent.futures.Executor`, a Dask client or a scheduler's address to share the work.

    Returns
    -------
    DataFrame
        Columns ``query``, ``evoi``, ``cost``, ``information_gain`` (nats) and ``error``, a
        guaranteed bound. A sampled belief adds ``mcse``, the Monte Carlo standard error.
    """
    queries = candidates(belief, queries)
    valuation = valuation_of(belief, state, tolerance)
    order, scores = ranked(valuation, queries, executor=executor, progressbar=progressbar)
    table = pd.DataFrame(
        {
            "query": pd.Series(queries, dtype=object),
            "evoi": scores.evoi,
            "cost": costs_of(queries),
            "information_gain": scores.information,
            "error": scores.error,
        }
    )
    if belief.sampled:
        table["mcse"] = valuation.monte_carlo_error(queries)
    return table.iloc[order].reset_index(drop=True)


def best_query(
    belief: BaseBelief,
    queries: Iterable[Any] | None = None,
    state: Any = None,
    lookahead: int = 1,
    *,
    tolerance: float = TOLERANCE,
    executor: Workers | None = None,
    progressbar: bool = False,
) -> BestQuery:
    """Find the top row of `rank_queries`, faster: work on a query stops once bounds rule it out.

    Parameters
    ----------
    lookahead
        The number of questions that will be asked, this one included. Above 1 the result is the
        first question of the best plan found, and the search runs in this process.

    The other parameters are those of `rank_queries`.
    """
    lookahead = checks.whole_number("lookahead", lookahead)
    queries = candidates(belief, queries)
    if not queries:
        raise ValueError("there is no query to choose from")
    valuation = valuation_of(belief, state, tolerance)
    if lookahead > 1:
        plan = Search(state, tolerance).plan(belief, queries, lookahead)
        mcse = float("nan") if belief.sampled else 0.0
        return BestQuery(plan.query, plan.gain, lookahead * valuation.slack, mcse)
    [best, *_], scores = ranked(
        valuation, queries, prune=True, executor=executor, progressbar=progressbar
    )
    mcse = float(valuation.monte_carlo_error([queries[best]])[0]) if belief.sampled else 0.0
    return BestQuery(queries[best], float(scores.evoi[best]), float(scores.error[best]), mcse)
