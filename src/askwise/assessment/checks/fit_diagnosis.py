"""The parts of a diagnosis that read a PyMC model."""

from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from askwise.assessment.checks.adequacy import Answered, adequacy, surprises
from askwise.assessment.checks.identification import Sample, learning
from askwise.assessment.checks.sampler import sampler_health
from askwise.assessment.fit import Fit
from askwise.assessment.report import Finding
from askwise.assessment.unconstrained import forward_draws
from askwise.inference.arrays import Floats
from askwise.models.beliefs.belief import Belief
from askwise.models.beliefs.draws import Draws
from askwise.models.distributions.graphs import stacked
from askwise.models.distributions.survey import surveys
from askwise.models.distributions.tabular import TabularRV
from askwise.models.people.boltzmann import Boltzmann, check_user, is_symbolic
from askwise.models.worlds.mdp import MDP

_DRAWS = 2000
_LARGEST = 30_000_000  # Numbers in a table with a column per draw.


def of_fit(
    idata: Any,
    mdp: MDP | None,
    var_name: str,
    user: Boltzmann | None,
    model: pm.Model | None,
    rng: np.random.Generator,
) -> tuple[list[Finding], Belief | None, Belief | None]:
    """Findings about a fit, and its prior and posterior as beliefs where those can be had."""
    whole = Fit.of(idata, model)
    idata, model = whole.idata, whole.model
    stats = idata["sample_stats"].to_dataset() if "sample_stats" in idata.children else None
    findings, posterior, prior = [sampler_health(whole.draws, stats)], None, None
    mdp = _own_mdp(whole, var_name) if mdp is None else mdp

    count = _DRAWS if mdp is None else int(np.clip(_LARGEST // mdp.allowed.size, 300, _DRAWS))
    stride = -(-whole.draws.sizes["chain"] * whole.draws.sizes["draw"] // count)
    fit = Fit(idata.isel(draw=slice(None, None, stride), missing_dims="ignore"), model)
    if mdp is not None:
        user = _planning_user(fit, user)
        posterior = Belief.of_sample(mdp, Draws(fit.draws, var_name, user))
    size = fit.draws.sizes["chain"] * fit.draws.sizes["draw"]
    weights = np.full(size, 1 / size)

    if model is None:
        findings.append(Finding("fit", "skipped", "Pass model= to check the answers."))
    else:
        findings += _answer_findings(_answers(fit, weights), rng)
    if "prior" in idata.children:
        before: xr.Dataset | None = idata["prior"].to_dataset()
    else:
        before = _prior_draws(fit, count, rng, var_name, user)
    findings.append(_learning(fit, before, weights))
    if mdp is not None and user is not None and before is not None and var_name in before:
        prior = Belief.of_sample(mdp, Draws(before, var_name, user))
    if mdp is None and (model is None or _questions(fit)):
        reason = (
            f"It takes an MDP, and draws of one reward named {var_name!r}, to check the decision "
            "and to look for a shift, shaping or a free scale."
        )
        findings.append(Finding("decision", "skipped", reason))
    return findings, prior, posterior


def of_drawn_belief(
    belief: Any, answers: list[Answered], rng: np.random.Generator
) -> tuple[list[Finding], Belief | None]:
    """Findings about a belief made of draws that knows its model, and its prior as a belief."""
    source = belief.sample.source
    fit = Fit(xr.DataTree.from_dict({"posterior": belief.draws}), source.model())
    answers = [*answers, *_answers(fit, belief.weights)]
    if not answers and not fit.names and not source.earlier:
        return [Finding("fit", "skipped", "There are no answers yet.")], belief
    user = _planning_user(fit, source.user)
    before = _prior_draws(fit, _DRAWS, rng, source.var_name, user)
    findings = [*_answer_findings(answers, rng), _learning(fit, before, belief.weights)]
    if before is None:
        return findings, None
    return findings, Belief.of_sample(belief.mdp, Draws(before, source.var_name, user))


def _questions(fit: Fit) -> list[Any]:
    """What the model's `Choices` and `Answers` variables remember of their MDP and their user."""
    return list(surveys(fit.model).values())


def _own_mdp(fit: Fit, var_name: str) -> MDP | None:
    """The MDP that the answers were given in, if the draws hold a single reward for it."""
    tags = _questions(fit)
    if not tags or var_name not in fit.draws:
        return None
    mdp = tags[0].mdp
    return mdp if fit.draws[var_name].shape[2:] in [(mdp.n_states,), mdp.allowed.shape] else None


def _planning_user(fit: Fit, user: Boltzmann | None) -> Boltzmann:
    """Only the rationality bears on scale and regret, so the backup and the lapse are dropped."""
    if user is None and (tags := _questions(fit)):
        user = tags[0].user
    rationality: Any = 1.0 if user is None else check_user(user).rationality
    if is_symbolic(rationality) and rationality.name not in fit.draws:
        return Boltzmann()
    return Boltzmann(1.0 if getattr(rationality, "ndim", 0) else rationality)


def _answers(fit: Fit, weights: Floats) -> list[Answered]:
    """What the draws predict for each `Choices` or `Answers` variable of the model."""
    model, found = fit.require_model("this"), []
    for name in (name for name in fit.names if isinstance(model[name].owner.op, TabularRV)):
        table, rows = fit.answer_table(name)
        observations = Fit(fit.idata, model, name).observations
        points, at = fit.points, fit.compiled.function(table)
        some = slice(None, None, -(-len(points) * at(points[:1]).size // _LARGEST))
        predicted = np.moveaxis(at(points[some]), 0, -1)
        shares = weights[some] / weights[some].sum()
        found.append(
            Answered.of_draws(rows, observations.values, predicted, shares, observations.record)
        )
    return found


def _answer_findings(answers: list[Answered], rng: np.random.Generator) -> list[Finding]:
    """Check each set of answers, and join the findings under one name per check."""
    if not answers:
        return [Finding("fit", "skipped", "Only Choices and Answers variables are checked.")]
    joined = []
    for found in [adequacy(some, rng) for some in answers], [surprises(some) for some in answers]:
        found.sort(key=lambda finding: finding.status != "warning")
        joined.append(replace(found[0], message="\n".join(one.message for one in found)))
    return joined


def _prior_draws(
    fit: Fit, count: int, rng: np.random.Generator, var_name: str, user: Boltzmann | None
) -> xr.Dataset | None:
    """Prior draws of the parameters, the reward and the rationality, if there can be any."""
    if fit.model is None:
        return None
    derived = {var_name, user and getattr(user.rationality, "name", None)}
    variables = [*fit.model.free_RVs, *(d for d in fit.model.deterministics if d.name in derived)]
    try:
        return forward_draws(variables, count, rng)
    except NotImplementedError:  # A flat prior, or a density without a sampler.
        return None


def _learning(fit: Fit, before: xr.Dataset | None, weights: Floats) -> Finding:
    if before is None:
        reason = "Pass model= to" if fit.model is None else "It takes a proper prior to"
        return Finding("learning", "skipped", f"{reason} see what the data did not identify.")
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
    return learning(quantities, None)
