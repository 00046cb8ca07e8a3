"""One call that says whether a belief or a fit can be trusted."""

from typing import TYPE_CHECKING, Any

import numpy as np

from askwise.assessment import wording
from askwise.assessment.checks import identification
from askwise.assessment.checks.adequacy import answer_checks
from askwise.assessment.checks.verdict import Verdict
from askwise.assessment.report import Diagnosis
from askwise.inference.arrays import Seed
from askwise.models.beliefs.belief import Belief
from askwise.models.inputs import checks
from askwise.models.people.boltzmann import Boltzmann
from askwise.models.worlds.mdp import MDP

if TYPE_CHECKING:
    import pymc as pm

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
        verdicts, prior, belief = _of_belief(result, rng)
    else:
        from askwise.assessment.checks.of_fits import of_fit

        verdicts, prior, belief = of_fit(result, mdp, var_name, user, model, rng)
    if belief is not None:
        if prior is not None and prior is not belief:
            verdicts += identification.invariances(prior, belief, rng)
            verdicts += identification.scale(prior, belief)
        verdicts.append(_decision(belief, prior, state, acceptable_loss))
    return Diagnosis(wording.findings(verdicts))


def _of_belief(
    belief: Belief, rng: np.random.Generator
) -> tuple[list[Verdict], Belief | None, Belief | None]:
    """The verdicts that come before the invariances, and the belief before and after any data."""
    verdicts = []
    if belief.sample:
        size, draws = belief.effective_size, len(belief.probabilities)
        tests = {"depleted": size < _FEWEST_EFFECTIVE}
        verdicts.append(Verdict.of("sampler", tests, draws=draws, effective_draws=size))
        if belief.sample.source:
            from askwise.assessment.checks.of_fits import of_sample

            more, prior, _ = of_sample(belief, belief.sample, belief.sample.source.in_pymc(), rng)
            return verdicts + more, prior, belief
    if not len(belief.history):
        return [*verdicts, Verdict("fit", lacks="answers")], belief, belief
    prior = belief.before_answers()
    verdicts += answer_checks([belief.answered()], rng)
    return [*verdicts, identification.reweighting(prior, belief)], prior, belief


def _decision(
    belief: Belief, prior: Belief | None, state: Any, acceptable: float | None
) -> Verdict:
    regret, worst = belief.regret(state), belief.loss_quantile(0.95, state)
    before = None if prior is None else prior.regret(state)
    if acceptable is None:
        acceptable = min(belief.value_scale, np.inf if before is None else before) / 10
    details = {"regret": regret, "prior_regret": before, "loss_95": worst}
    tests = {"doubt": max(regret, worst) > acceptable}
    return Verdict.of("decision", tests, acceptable_loss=acceptable, **details)
