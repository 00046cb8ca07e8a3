"""Which model predicts the same observations best."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from askwise.assessment.scoring.evidence import Evidence, by_itself, evidence
from askwise.inference.arrays import Seed
from askwise.inference.bayes.weights import normalise
from askwise.models.beliefs.belief import Belief
from askwise.models.inputs import checks
from askwise.models.scores.observations import require_same

if TYPE_CHECKING:
    import pymc as pm

    from askwise.models.scores.predictive import LeaveFutureOut, LeaveOut

type Method = Literal["auto", "loo", "lfo", "evidence"]


def loo(
    result: Any,
    groups: Iterable[Any] | None = None,
    *,
    model: "pm.Model | None" = None,
    var_name: str | None = None,
    max_refits: int = 10,
    random_seed: Seed = None,
    progressbar: bool = False,
) -> "LeaveOut":
    """Predict each observation, or each group of them, from all the rest.

    A finite belief is scored exactly. A fit's draws are reweighted, and where Pareto k shows that
    this fails, the model is fitted again without that part. Any failure that is left is warned of.

    Parameters
    ----------
    result
        A `Belief`, what ``pm.sample`` returned, or a pair ``(idata, model)``.
    groups
        A label per observation, such as its subject or episode. A time series needs groups that
        hold whole sequences.
    model
        For a fit, the model behind it; by default the one in context. Without it the fit needs a
        ``log_likelihood`` group, and there are no refits.
    var_name
        The observed variable to score. By default all of them.
    max_refits
        The most refits to spend, on the worst parts first.

    Returns
    -------
    ELPDData
        As from ``az.loo``, with ``.elpd``, ``.se``, ``.elpd_i`` and ``.pareto_k``.
    """
    max_refits = checks.whole_number("max_refits", max_refits, 0)
    if isinstance(result, Belief):
        return result.loo(groups)
    from askwise.assessment.fit import Fit
    from askwise.assessment.scoring.reweighting import leave_out

    fit = Fit.of(result, model, var_name)
    return leave_out(fit, groups, max_refits, np.random.default_rng(random_seed), progressbar)


def lfo(
    result: Any,
    start: int | None = None,
    *,
    model: "pm.Model | None" = None,
    var_name: str | None = None,
    random_seed: Seed = None,
    progressbar: bool = False,
) -> "LeaveFutureOut":
    """Predict each observation from the earlier ones alone, parameters included.

    A belief is scored exactly. A fit's model is fitted to the first `start` observations, and
    again whenever reweighting those draws fails.

    Parameters
    ----------
    start
        How many observations are only learned from. By default none for a belief, which makes the
        score its log evidence, and a quarter for a fit.

    The other parameters are those of `loo`, and a fit needs its model.
    """
    result = _entry(result, model, var_name)
    count = len(result.observations)
    start = _default_start([result]) if start is None else checks.whole_number("start", start, 0)
    if start >= count:
        raise ValueError(f"start must be under the number of observations, {count}, not {start}")
    if isinstance(result, Belief):
        from askwise.models.scores.predictive import LeaveFutureOut

        ahead, fitted = result.one_step_terms()[start:], result.fitted_terms()[start:]
        return LeaveFutureOut.of(ahead, fitted, result.observations)
    from askwise.assessment.scoring.reweighting import leave_future_out

    return leave_future_out(result, start, np.random.default_rng(random_seed), progressbar)


def compare(
    models: Mapping[Any, Any],
    method: Method = "auto",
    *,
    groups: Iterable[Any] | None = None,
    start: int | None = None,
    var_name: str | None = None,
    random_seed: Seed = None,
    progressbar: bool = False,
) -> pd.DataFrame:
    """Rank models of the same observations, best first. Different observations are refused.

    Parameters
    ----------
    models
        By name: a `Belief`, a pair ``(idata, model)``, an ``idata`` with a log-likelihood, or what
        `loo`, `lfo` or `evidence` returned.
    method
        Which of those three to use. ``"auto"`` is `lfo` if any model is a time series and there
        are no `groups`, and `loo` otherwise.
    groups, start, var_name, progressbar
        Passed to `loo` or `lfo`.

    Returns
    -------
    DataFrame
        For `loo` and `lfo`, the table of ``az.compare``, unrounded. For `evidence`: ``rank``,
        ``log_evidence``, ``se``, ``log_bayes_factor`` against the best, and the ``probability`` of
        each model if all were equally likely beforehand. ``.attrs["method"]`` names the method.
    """
    if not isinstance(models, Mapping) or len(models) < 2:
        raise ValueError("models must be a dict of two or more models by name")
    if method not in ("auto", "loo", "lfo", "evidence"):
        raise ValueError(f"method must be 'auto', 'loo', 'lfo' or 'evidence', not {method!r}")
    if method == "evidence" and var_name is not None:
        raise ValueError("the evidence is that of all observed variables, so it takes no var_name")
    entries = {name: _entry(by_itself(result), None, var_name) for name, result in models.items()}
    require_same({name: entry.observations for name, entry in entries.items()})
    method = _method(entries, method, groups is not None)
    for option, value, owner in ("groups", groups, "loo"), ("start", start, "lfo"):
        if value is not None and method != owner:
            raise ValueError(f"{option} is for method={owner!r}, but the method is {method!r}")

    rng = np.random.default_rng(random_seed)
    if groups is not None and not hasattr(groups, "__len__"):
        groups = list(groups)
    start = _default_start(entries.values()) if start is None else start
    score: Any = {
        "loo": lambda entry: loo(entry, groups, random_seed=rng, progressbar=progressbar),
        "lfo": lambda entry: lfo(entry, start, random_seed=rng, progressbar=progressbar),
        "evidence": lambda entry: evidence(entry, random_seed=rng),
    }[method]
    scores = {name: one if _scored_by(one) else score(one) for name, one in entries.items()}
    table = _by_evidence(scores) if method == "evidence" else _by_prediction(scores)
    table.attrs["method"] = method
    return table


def _entry(result: Any, model: "pm.Model | None", var_name: str | None) -> Any:
    """A belief, a finished score, or a `Fit`."""
    if isinstance(result, Belief) or _scored_by(result):
        return result
    if hasattr(result, "elpd"):
        raise TypeError("an ArviZ score does not record its observations: use aw.loo, or the fit")
    from askwise.assessment.fit import Fit

    return Fit.of(result, model, var_name)


def _scored_by(entry: Any) -> Method | None:
    if isinstance(entry, Evidence):
        return "evidence"
    if hasattr(entry, "elpd") and hasattr(entry, "observations"):
        return "loo" if entry.kind == "loo" else "lfo"
    return None


def _method(entries: Mapping[Any, Any], method: Method, grouped: bool) -> Method:
    used = {_scored_by(entry) or method for entry in entries.values()} | {method}
    if len(used := used - {"auto"}) > 1:
        raise ValueError(f"scores from different methods cannot be compared: {sorted(used)}")
    in_time = any(getattr(entry, "is_time_series", False) for entry in entries.values())
    return used.pop() if used else "lfo" if in_time and not grouped else "loo"


def _default_start(entries: Iterable[Any]) -> int:
    """That of a finished score if there is one, so that the others match it."""
    entries = list(entries)
    for entry in entries:
        if _scored_by(entry) == "lfo":
            return entry.min_observations
    exact = all(isinstance(entry, Belief) for entry in entries)
    return 0 if exact else len(entries[0].observations) // 4


def _by_evidence(scores: Mapping[Any, Evidence]) -> pd.DataFrame:
    logs = np.array([score.log_evidence for score in scores.values()])
    columns = {
        "log_evidence": logs,
        "se": [score.se for score in scores.values()],
        "log_bayes_factor": logs - logs.max(),
        "probability": np.exp(normalise(logs)[0]),
    }
    table = pd.DataFrame(columns, pd.Index(scores, tupleize_cols=False))
    table = table.sort_values("log_evidence", ascending=False, kind="stable")
    table.insert(0, "rank", range(len(table)))
    return table


def _by_prediction(scores: Mapping[Any, Any]) -> pd.DataFrame:
    import arviz_stats

    (name, first), *others = scores.items()
    for other, score in others:
        if not np.array_equal(_parts(first), _parts(score)):
            raise ValueError(f"{name!r} and {other!r} were scored with different groups or starts")
    # Stacking exponentiates the terms, and a whole subject's would underflow. Only their
    # differences between models matter.
    best = np.max([score.elpd_i for score in scores.values()], axis=0)
    shifted = {
        str(number): replace(score, elpd_i=score.elpd_i - best, observations=None)
        for number, score in enumerate(scores.values())
    }
    with np.errstate(all="ignore"):
        table = arviz_stats.compare(shifted, round_to="none")
    return table.set_axis(pd.Index(scores, tupleize_cols=False).take(table.index.astype(int)))


def _parts(score: Any) -> np.ndarray:
    folds = getattr(score, "folds", None)
    return folds.numbers if folds else score.elpd_i["step"].to_numpy()
