"""Whether the model explains the answers, and which answers it explains least."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, xlogy

from askwise.assessment.checks.verdict import Verdict
from askwise.inference.arrays import Floats
from askwise.models.scores.answered import Answered

_ALARM = 0.01  # How often a check may warn about a model that is right.
_NOTABLE = 0.05
_NAMED = 3
_FEW = 30
_BUDGET = 4_000_000  # Counts to simulate in all.
_BLOCK = 200_000
_ENOUGH_FOR_TAILS = 400


def answer_checks(answers: list[Answered], rng: np.random.Generator) -> list[Verdict]:
    """Both checks, of each set of answers."""
    return [_adequacy(some, rng) for some in answers] + [_surprises(some) for some in answers]


def _adequacy(answered: Answered, rng: np.random.Generator) -> Verdict:
    """A posterior predictive check: do people who follow the model stray from it this far?

    The measure is the deviance of the counts of answers to each question, which also sees a
    person who is more consistent than the model allows.
    """
    rows, given, count = answered.rows, answered.given, len(answered.rows)
    n_rows, width = rows.max() + 1, given.max() + 1
    counts = np.bincount(rows * width + given, minlength=n_rows * width).reshape(n_rows, width)
    replicates = int(np.clip(_BUDGET // counts.size, 20, 2000))
    cases = rng.choice(len(answered.weights), replicates, p=answered.weights)
    excess = np.zeros(replicates)
    for positions, table in answered.tables():
        size = max(_BLOCK // (table.shape[1] * replicates), 1)
        for block in (slice(first, first + size) for first in range(0, len(table), size)):
            seen = np.zeros(table[block].shape[:2], int)
            seen[:, :width] = counts[positions[block], : table.shape[1]]
            totals = seen.sum(axis=1, keepdims=True)
            logs = table[block][..., cases].transpose(0, 2, 1)
            chances = np.exp(logs)
            simulated = rng.multinomial(totals, chances / chances.sum(axis=-1, keepdims=True))
            excess += _deviance(seen[:, None], logs) - _deviance(simulated, logs)

    if replicates >= _ENOUGH_FOR_TAILS:
        p_value = float((excess <= 1e-9 * count).mean())
    else:  # So many questions add up to something normal.
        p_value = float(ndtr(-excess.mean() / max(excess.std(), 1e-300)))
    predicted, guessing = answered.log_predictive.sum(), np.log(_guessing(answered)).sum()
    # A rationality near 0 fits random answers well, and explains nothing.
    guesswork = count >= _FEW and guessing < 0 and predicted < guessing + 1
    verdict = Verdict.of(
        "fit",
        {"unexplained": p_value < _ALARM, "guesswork": guesswork},
        answers=count,
        p_value=p_value,
        typical_probability=np.exp(predicted / count),
        guessing_probability=np.exp(guessing / count),
    )
    # So few answers clear the model only if guessing would hardly ever do as well.
    unclear = count < _FEW and not verdict.faults and predicted < guessing - np.log(_ALARM)
    return verdict._replace(lacks="more answers") if unclear else verdict


def _surprises(answered: Answered) -> Verdict:
    """Name the least expected answers, and warn if one is too rare for this many."""
    record, predictive = answered.record, answered.log_predictive
    rows = answered.rows if record is None else record.asked
    pairs = rows * (answered.given.max() + 1) + answered.given
    notable = np.flatnonzero(predictive < np.log(_NOTABLE))
    notable = notable[np.argsort(predictive[notable], kind="stable")]
    named = []
    for step in notable[~pd.Index(pairs[notable]).duplicated()][:_NAMED].tolist():
        question, answer = record.pair(step) if record else (None, answered.given[step])
        chance, times = np.exp(predictive[step]), int((pairs == pairs[step]).sum())
        words = {"question": question and str(question), "answer": str(answer)}
        named.append({"position": step, **words, "probability": chance, "times": times})
    too_rare = predictive.min() < np.log(_ALARM / len(rows))
    return Verdict.of("surprises", {"too rare": too_rare}, answers=named)


def _deviance(counts: np.ndarray, logs: Floats) -> Floats:
    """Half the deviance (R,) of counts (rows, R, A), but for a term that only the totals set."""
    return (xlogy(counts, counts) - counts * np.maximum(logs, -1e100)).sum(axis=(0, 2))


def _guessing(answered: Answered) -> Floats:
    """The chance of each answer from a person who picks at random."""
    if answered.record is not None:
        return answered.record.guessing()
    [(_, table)] = answered.tables()
    return 1 / np.isfinite(table).any(axis=-1).sum(axis=1)[answered.rows]
