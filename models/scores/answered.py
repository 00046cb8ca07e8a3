"""Answers beside what a model predicts for them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from askwise.inference.arrays import Floats, Ints
from askwise.models.queries.record import Record


@dataclass(frozen=True, eq=False)
class Answered:
    """Answers beside what J weighted cases predict for them.

    Attributes
    ----------
    rows, given : (n,)
        Each answer's row of the table, and its position in that row.
    tables
        Gives the table a piece at a time: some rows, and their log-probabilities (rows, A, J).
    weights : (J,)
    log_predictive : (n,)
        Each answer's log-probability, judged without that answer.
    record
        The questions and answers by name, if they are known.
    """

    rows: Ints
    given: Ints
    tables: Callable[[], Iterable[tuple[Ints, Floats]]]
    weights: Floats
    log_predictive: Floats
    record: Record | None

    @classmethod
    def of_draws(
        cls, rows: Ints, given: Ints, table: Floats, weights: Floats, record: Record | None
    ) -> Self:
        """Answers that posterior draws have seen. Reweighting the draws takes each one back."""
        table, weights = table[..., weights > 0], weights[weights > 0]
        steps, pairs = pd.factorize(rows * table.shape[1] + given)
        terms = table.reshape(-1, len(weights))[pairs]
        predictive = -logsumexp(-terms, axis=1, b=weights)[steps]
        pieces = [(np.arange(len(table)), table)]
        return cls(rows, given, lambda: pieces, weights, predictive, record)
