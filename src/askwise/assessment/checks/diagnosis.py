"""One call that says whether a belief or a fit can be trusted."""

from typing import TYPE_CHECKING, Any

import numpy as np

from askwise.assessment.checks import identification
from askwise.assessment.checks.adequacy import adequacy, surprises
from askwise.assessment.report import Diagnosis, Finding
from askwise.inference.arrays import Seed
from askwise.models.beliefs.belief import Belief
from askwise.models.inputs import checks
from askwise.models.people.boltzmann import Boltzmann
from askwise.models.worlds.mdp import MDP

if TYPE_CHECKING:
    import pymc as pm

    from askwise.assessment.checks.identification import Sample

_FEWEST_EFFECTIVE = 100


def diagnose(
    result: Any,
    mdp: MDP | None = None,
    var_name: str = "reward",
    user: Boltzmann | None = None,
    *,
    model: "pm.Model | None" = None,
    state: Any = None,
    acceptable_loss: float | None = None,
    random_seed: Seed = 0,
) -> Diagnosis:
    """Check a belief or a fit, and report in plain words.

    The checks are of the sampler, of whether the model explains the answers and which are the most
    surprising, of what the data did not identify, and of whether the doubt matters to the decision.

    Parameters
    ----------
    result
        A `Belief`, or what ``pm.sample`` returned.
    mdp, var_name, user
        For a fit of a reward, as in `Belief.from_draws`. By default `mdp` and `user` are those in
        the model.
    model
        For a fit, the model behind it; by default the one in context. It supplies the answers and
        the prior, and the checks that need those are skipped without it.
    state
        Where the agent is. By default the start.
    acceptable_loss
        The loss that does not matter. By default a tenth of the expected loss under the prior, or
        of the values at stake if that is less.
    random_seed
        For the simulated people that the answers are set against.

    Returns
    -------
    Diagnosis
        Print it, or use ``.ok``, ``.warnings``, ``["fit"]`` and ``.to_dict()``.
    """
    rng = np.random.default_rng(random_seed)
    if acceptable_loss is not None:
        checks.number("acceptable_loss", acceptable_loss, 0)
    if isinstance(result, Belief):
        if mdp is not None or user is not None or model is not None:
            raise ValueError("a belief carries its own mdp, user and model: leave those out")
        belief: Belief | None = result
        findings, prior = _of_belief(result, rng)
    else:
        from askwise.assessment.checks.fit_diagnosis import of_fit

        findings, prior, belief = of_fit(result, mdp, var_name, user, model, rng)
    if belief is not None:
        if prior is not None and prior is not belief:
            findings += identification.invariances(prior, belief, rng)
            findings += identification.scale(prior, belief)
        findings.append(_decision(belief, prior, state, acceptable_loss))
    return Diagnosis(tuple(findings))


def _of_belief(belief: Belief, rng: np.random.Generator) -> tuple[list[Finding], Belief | None]:
    """The findings that come before the invariances, and the belief before any data."""
    findings, answers = [], []
    if belief.sampled:
        size = belief.effective_size
        few = size < _FEWEST_EFFECTIVE
        message = f"The {len(belief.hypotheses.rewards):,} weighted draws are worth {size:,.0f}."
        advice = " That is too few: renew them with refresh(), or start with more." * few
        findings.append(Finding.of("sampler", few, message + advice, effective_draws=size))
    if len(belief.history):
        answers.append(belief.answered())
    if belief.sample and belief.sample.source:
        from askwise.assessment.checks.fit_diagnosis import of_drawn_belief

        more, prior = of_drawn_belief(belief, answers, rng)
        return findings + more, prior
    if not answers:
        return [*findings, Finding("fit", "skipped", "There are no answers yet.")], belief

    prior = belief.before_answers()
    possible = belief.weights > 0
    nats = belief.weights[possible] @ (
        np.log(belief.weights[possible]) - belief.log_prior[possible]
    )
    moved = max(float(nats), 0.0) if np.count_nonzero(prior.weights) > 1 else None
    learning = identification.learning(_weights(prior, belief), moved)
    return [*findings, adequacy(answers[0], rng), surprises(answers[0]), learning], prior


def _weights(prior: Belief, posterior: Belief) -> dict[str, tuple["Sample", "Sample"]]:
    """The weight of each feature, before and after, if the rewards are `Linear`."""
    rewards = prior.hypotheses.rewards
    if rewards.weights is None or rewards.features is None:
        return {}
    before, after = prior.probabilities.to_numpy(), posterior.probabilities.to_numpy()
    return {
        f"the weight of {feature!r}": ((column, before), (column, after))
        for feature, column in zip(rewards.features, rewards.weights.T, strict=True)
    }


def _decision(
    belief: Belief, prior: Belief | None, state: Any, acceptable: float | None
) -> Finding:
    regret, worst = belief.regret(state), belief.loss_quantile(0.95, state)
    before = None if prior is None else prior.regret(state)
    if acceptable is None:
        acceptable = min(belief.value_scale, np.inf if before is None else before) / 10
    matters = max(regret, worst) > acceptable
    earlier = "" if before is None or prior is belief else f" ({before:.3g} under the prior)"
    message = (
        f"The remaining doubt {'matters' if matters else 'does not matter'} for the decision: the "
        f"expected regret is {regret:.3g}{earlier}, and the policy loses at most {worst:.3g} with "
        f"95% probability; {acceptable:.3g} is acceptable.{' Ask more questions.' * matters}"
    )
    details = {"regret": regret, "prior_regret": before, "loss_95": worst}
    return Finding.of("decision", matters, message, acceptable_loss=acceptable, **details)
