"""The checks that read a PyMC model or its draws."""

from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from askwise.assessment.checks.adequacy import answer_checks
from askwise.assessment.checks.identification import Sample, learning
from askwise.assessment.checks.sampler import sampler_health
from askwise.assessment.checks.verdict import Verdict
from askwise.assessment.fit import Fit
from askwise.assessment.unconstrained import forward_draws
from askwise.inference.arrays import Floats
from askwise.models.beliefs.belief import Belief
from askwise.models.beliefs.draws import Draws
from askwise.models.distributions.graphs import at_draws, constrained, stacked
from askwise.models.distributions.renewal import ModelSource
from askwise.models.distributions.survey import surveys
from askwise.models.people.boltzmann import Boltzmann, check_user, is_symbolic
from askwise.models.scores.answered import Answered
from askwise.models.worlds.mdp import MDP

_DRAWS = 2000
_LARGEST = 30_000_000  # Numbers in a table with a column per draw.

#: Verdicts, and the prior and the posterior as beliefs where those can be had.
type Checked = tuple[list[Verdict], Belief | None, Belief | None]


def of_fit(
    result: Any,
    mdp: MDP | None,
    var_name: str,
    user: Boltzmann | None,
    model: pm.Model | None,
    rng: np.random.Generator,
) -> Checked:
    """Check what ``pm.sample`` returned."""
    whole = Fit.of(result, model)
    idata, asked = whole.idata, list(surveys(whole.model).values())
    if asked and user is None:
        user = asked[0].user
    if len({survey.mdp for survey in asked}) == 1 and mdp is None and var_name in whole.draws:
        own, shape = asked[0].mdp, whole.draws[var_name].shape[2:]
        mdp = own if sorted(shape) in ([own.n_states], sorted(own.allowed.shape)) else None

    count = _DRAWS if mdp is None else int(np.clip(_LARGEST // mdp.allowed.size, 300, _DRAWS))
    stride = -(-whole.size // count)
    fit = Fit(idata.isel(draw=slice(None, None, stride), missing_dims="ignore"), whole.model)
    verdicts, before = _of_model(fit, np.full(fit.size, 1 / fit.size), [], var_name, rng)
    verdicts.insert(0, sampler_health(whole.draws, idata.children.get("sample_stats", {})))
    if mdp is not None:
        prior = _as_belief(mdp, before, var_name, user) if var_name in before else None
        if prior is not None and user is None:  # The rationality may have been free.
            verdicts.append(Verdict("scale", lacks="person"))
        return verdicts, prior, _as_belief(mdp, fit.draws, var_name, user)
    if fit.model is None or asked:
        verdicts.append(Verdict("decision", details={"var_name": var_name}, lacks="reward"))
    return verdicts, None, None


def of_sample(
    belief: Belief, sample: Draws, source: ModelSource, rng: np.random.Generator
) -> Checked:
    """Check a belief made of draws, on its own answers and those in the model at its `source`."""
    fit = Fit(xr.DataTree.from_dict({"posterior": belief.draws.drop_attrs()}), source.model())
    answers = [belief.answered()] if len(belief.history) else []
    if not answers and not fit.names and not sample.earlier:
        return [Verdict("fit", lacks="answers")], belief, belief
    verdicts, before = _of_model(fit, belief.weights, answers, source.var_name, rng)
    prior = _as_belief(belief.mdp, before, source.var_name, source.user) if before else None
    return verdicts, prior, belief


def _of_model(
    fit: Fit, weights: Floats, later: list[Answered], var_name: str, rng: np.random.Generator
) -> tuple[list[Verdict], xr.Dataset]:
    """Check the answers and what they taught. Also give prior draws, which may be empty."""
    answers = later + [_answered(fit, name, weights) for name in fit.names if fit.is_tabular(name)]
    verdicts = answer_checks(answers, rng)
    if not verdicts:
        verdicts = [Verdict("fit", lacks="choices" if fit.model else "model")]
    if not (before := _prior_draws(fit, var_name, rng)):
        return [*verdicts, Verdict("learning", lacks="prior" if fit.model else "model")], before
    names = [rv.name for rv in fit.model.free_RVs] if fit.model else list(fit.draws)
    quantities: dict[str, tuple[Sample, Sample]] = {}
    for name in (name for name in names if name in before and name in fit.draws):
        variable = fit.draws[name].transpose("chain", "draw", ...)
        prior, posterior = stacked(before[name]).astype(float), stacked(variable).astype(float)
        coords = [variable[dim].to_numpy() for dim in variable.dims[2:]]
        for index in np.ndindex(posterior.shape[1:]):
            entry = ", ".join(str(labels[k]) for labels, k in zip(coords, index, strict=True))
            quantities[f"{name}[{entry}]" if index else str(name)] = (
                (prior[:, *index], np.ones(len(prior))),
                (posterior[:, *index], weights),
            )
    return [*verdicts, learning(quantities, None)], before


def _answered(fit: Fit, name: str, weights: Floats) -> Answered:
    """What the draws predict for a `Choices` or `Answers` variable."""
    table, rows = fit.answer_table(name)
    at = fit.unconstrained.function(table)
    some = slice(None, None, -(-fit.size * at(fit.points[:1]).size // _LARGEST))
    predicted, shares = np.moveaxis(at(fit.points[some]), 0, -1), weights[some]
    return Answered.of_draws(
        rows, fit.data(name), predicted, shares / shares.sum(), fit.record(name)
    )


def _prior_draws(fit: Fit, var_name: str, rng: np.random.Generator) -> xr.Dataset:
    """The parameters and the reward under the prior, if it can be drawn from."""
    if fit.model is not None and constrained(fit.model):
        return xr.Dataset()
    if "prior" in fit.idata.children:
        return fit.idata["prior"].to_dataset()
    if fit.model is None:
        return xr.Dataset()
    rewards = [one for one in fit.model.deterministics if one.name == var_name]
    try:
        return forward_draws([*fit.model.free_RVs, *rewards], max(fit.size, 300), rng, fit.draws)
    except NotImplementedError:  # A flat prior, or a density without a sampler.
        return xr.Dataset()


def _as_belief(mdp: MDP, draws: xr.Dataset, var_name: str, user: Boltzmann | None) -> Belief:
    """Only the rationality bears on scale and regret, so the backup and the lapse are dropped."""
    rationality = 1.0 if user is None else check_user(user).rationality
    if is_symbolic(rationality):
        rationality = at_draws(rationality, draws)
        rationality = rationality.reshape(len(rationality), -1).mean(axis=1)  # Over subjects.
    elif np.ndim(rationality):
        rationality = np.mean(rationality)
    return Belief.of_sample(mdp, Draws(draws, var_name, Boltzmann(rationality)))
