"""Cross-validation of a fit: reweight its draws, and fit again where the weights fail."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pymc as pm
import pytensor
from arviz_stats.base import array_stats
from scipy.special import logsumexp

from askwise.assessment.fit import Fit
from askwise.assessment.unconstrained import Unconstrained
from askwise.evoi.progress import progress
from askwise.inference.arrays import Floats, Mask
from askwise.inference.bayes.bridge import log_ratio
from askwise.inference.bayes.loo import group_counts
from askwise.inference.bayes.weights import normalise
from askwise.models.distributions.graphs import copied
from askwise.models.distributions.sampling import MOST_RHAT, is_optimal, worst_rhat
from askwise.models.scores.observations import require_whole_sequences
from askwise.models.scores.predictive import LeaveFutureOut, LeaveOut, Sampling, good_k

_FEWEST_DRAWS = 100
_REFIT_CHAINS, _REFIT_DRAWS, _REFIT_TUNE = 2, 1000, 400
_MOST_DIVERGED = 0.01
_ROUGH = 1.0  # A standard error, in nats.
_FLAT = 0.1  # Log weights that rise less than this above their median have no tail to fit.


def leave_out(
    fit: Fit,
    groups: Iterable[Any] | None,
    max_refits: int,
    rng: np.random.Generator,
    progressbar: bool,
) -> LeaveOut:
    """Implement `loo` for a fit."""
    observations = fit.observations
    folds = None if groups is None else fit.folds(groups)
    if fit.is_time_series:
        require_whole_sequences(folds, fit.sequences)
    columns, table = _terms(fit)
    parts = columns if folds is None else folds.numbers
    if folds:  # From here on, a column of the table is a whole group.
        table = table @ group_counts(columns, parts, table.shape[1]).T
    scores, pareto_k = np.zeros((2, table.shape[1]))
    for part in np.unique(parts):
        log_weights, pareto_k[part] = smoothed(-table[:, part])
        scores[part] = logsumexp(log_weights + table[:, part])

    failed = np.argsort(-pareto_k, kind="stable")[: (pareto_k > good_k(len(table))).sum()]
    refitter, refits = Refitter(fit, rng), []
    failed = failed[: max_refits if refitter.possible else 0]
    with progress("Fitting again", len(failed), progressbar) as advance:
        for part in failed:
            # Without folds, one of the equal answers that share a column stands for them all.
            first = int((parts == part).argmax())
            left_out = parts == part if folds else np.arange(len(parts)) == first
            without = refitter.without(left_out)[:, columns[left_out]].sum(axis=1)
            # The fits with and without the part differ by a constant: its predictive density.
            estimate, error = log_ratio(table[:, part], without)
            if error < _ROUGH:
                scores[part], pareto_k[part] = estimate, 0
            else:  # The two hardly overlap. The refit alone at least does not flatter the model.
                scores[part] = _log_mean(without)
            refits.append(part if folds else first)
            advance()

    each = slice(None) if folds else parts
    sampling = Sampling(len(table), pareto_k[each], refits, refitter.mixed)
    score = LeaveOut.of(scores[each], _log_mean(table)[each], observations, folds, sampling)
    if count := (sampling.pareto_k > score.good_k).sum():
        remedy = "pass the model so that it can be fitted again without them"
        if fit.model is not None:
            remedy = f"{len(refits)} refits did not settle them; raise max_refits, or the draws"
        warnings.warn(
            f"{count} of {len(sampling.pareto_k)} {'groups' if folds else 'observations'} are too "
            f"influential to be left out by reweighting (Pareto k above {score.good_k:.2f}), so "
            f"the score is unreliable: {remedy}",
            stacklevel=3,
        )
    refitter.warn_if_unmixed()
    return score


def leave_future_out(
    fit: Fit, start: int, rng: np.random.Generator, progressbar: bool
) -> LeaveFutureOut:
    """Implement `lfo` for a fit: fit the past, and reweight forwards for as long as that holds."""
    fit.require_model("predicting from the past")
    if len(fit.names) > 1:
        raise ValueError(f"say which of {fit.names} is the time series, with var_name")
    columns, table = _terms(fit)
    fitted, refitter, refits = _log_mean(table)[columns], Refitter(fit, rng), list[int]()
    scores, pareto_k = np.zeros((2, len(columns)))
    since = np.zeros(0)  # The log-likelihood of what has come since the last fit.
    with progress("Predicting from the past", len(columns) - start, progressbar) as advance:
        for step in range(start, len(columns)):
            log_weights, pareto_k[step] = smoothed(since) if refits else (since, np.inf)
            if pareto_k[step] > good_k(len(table)):
                table = refitter.without(np.arange(len(columns)) >= step)
                since = np.zeros(len(table))
                log_weights, pareto_k[step] = smoothed(since)
                refits.append(step)
            scores[step] = logsumexp(log_weights + table[:, columns[step]])
            since = since + table[:, columns[step]]
            advance()
    refitter.warn_if_unmixed()
    sampling = Sampling(len(table), pareto_k[start:], refits, refitter.mixed)
    return LeaveFutureOut.of(scores[start:], fitted[start:], fit.observations, sampling)


def smoothed(log_ratios: Floats) -> tuple[Floats, float]:
    """Pareto-smoothed log weights, and their k, also where ArviZ finds no tail to fit."""
    if not np.isfinite(log_ratios).all():
        return np.full(len(log_ratios), -np.log(len(log_ratios))), np.inf
    if log_ratios.max() - np.median(log_ratios) > _FLAT:
        try:
            with np.errstate(all="ignore"):
                log_weights, k = array_stats.psislw(-log_ratios)
            return log_weights, float(np.nan_to_num(k, nan=np.inf, posinf=np.inf))
        except ValueError:  # The largest weights are all equal, as with a discrete parameter.
            pass
    return normalise(log_ratios)[0], 0.0


class Refitter:
    """Fits a model again with some observations hidden, compiling it only once.

    Attributes
    ----------
    mixed
        Whether the chains have agreed in every refit.
    """

    def __init__(self, fit: Fit, rng: np.random.Generator) -> None:
        self._fit, self._rng, self.mixed = fit, rng, True
        self._hidden = pytensor.shared(np.zeros(len(fit.observations.present), bool))
        self._masked: Unconstrained | None = None

    @property
    def possible(self) -> bool:
        model = self._fit.model
        return model is not None and not model.discrete_value_vars and not is_optimal(model)

    def without(self, left_out: Mask) -> Floats:
        """The table of `Fit.terms` for draws that have not seen the observations `left_out`."""
        fit, hidden = self._fit, self._fit.observations.present.copy()
        self._masked = self._masked or self._mask()
        hidden[hidden] = left_out
        self._hidden.set_value(hidden)
        starts = self._rng.choice(fit.points, _REFIT_CHAINS)
        chains, diverged = self._masked.sample(starts, _REFIT_DRAWS, _REFIT_TUNE, self._rng)
        self.mixed &= worst_rhat(chains) <= MOST_RHAT and diverged <= _MOST_DIVERGED
        return fit.likelihood[1](np.concatenate(chains))

    def warn_if_unmixed(self) -> None:
        if not self.mixed:
            message = "the chains of a refit disagreed or diverged, so the score is unreliable"
            warnings.warn(message, stacklevel=4)

    def _mask(self) -> Unconstrained:
        """A copy of the model with a potential that cancels the hidden terms."""
        with copied(self._fit.model) as model:
            variables = [model[name] for name in self._fit.names]
            terms = [pm.logp(rv, model.rvs_to_values[rv]).ravel() for rv in variables]
            pm.Potential("left_out_", -pm.math.where(self._hidden, pm.math.concatenate(terms), 0))
        return Unconstrained(model, self._fit.draws)


def _terms(fit: Fit) -> tuple[np.ndarray, Floats]:
    columns, table = fit.terms()
    if len(table) < _FEWEST_DRAWS:
        raise ValueError(f"cross-validation needs {_FEWEST_DRAWS} draws or more, not {len(table)}")
    return columns, table


def _log_mean(table: Floats) -> Floats:
    return logsumexp(table, axis=0) - np.log(len(table))
