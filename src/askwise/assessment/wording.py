"""The words for what the checks find."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from askwise.assessment.checks.verdict import Verdict
from askwise.assessment.report import Finding
from askwise.models.inputs.words import counted, listed

_LACKS = {
    "answers": "There are no answers yet.",
    "choices": "Only Choices and Answers variables are checked.",
    "model": "Pass model= to run this check.",
    "more answers": "It cannot tell from the {counted} whether the model beats guessing: a typical "
    "one has probability {typical_probability:.2g}, and {guessing_probability:.2g} by guessing.",
    "person": "Pass model= or user= to check the reward's scale against the rationality.",
    "prior": "It takes a proper prior, without potentials or constraints, to see what the data did "
    "not identify.",
    "reward": "It takes an MDP, and draws of one reward named {var_name!r}, to check the decision "
    "and to look for a shift, shaping or a free scale.",
}

_FAULTS = {
    "short": "That is too few draws to judge.",
    "stuck": "The sampler never moved.",
    "unmixed": "The chains disagree about {least_mixed!r}: run longer, or look for modes.",
    "scarce": "{scarcest!r} has too few effective draws: take more.",
    "lone": "One chain cannot show that it found every mode: run several.",
    "divergent": "Divergences bias the draws: raise target_accept, or reparameterise.",
    "tails": "The tails were poorly explored (BFMI {bfmi:.2f}).",
    "deep": "{at_max_depth:.0%} of the draws hit the tree depth limit: reparameterise.",
    "depleted": "That is too few: renew them with refresh(), or start with more.",
    "unexplained": "A reward may be missing, the rationality may be wrong, or the person may have "
    "changed.",
    "shift": "A constant shift of the reward is not identified: it keeps {spread_left:.0%} of its "
    "prior spread. Read only differences between rewards.",
    "shaping": "Shaping, which moves reward between states without changing any choice, is not "
    "identified: it keeps {spread_left:.0%} of its prior spread. The policy is safe here, but may "
    "not be in a world with other dynamics.",
    "any scale": "The reward's scale is not identified: an optimal person acts alike at any scale.",
    "product": "The reward's scale and the rationality are not identified apart: the rationality "
    "is known to within a factor of {rationality_factor:.2f}, but their product to within "
    "{product_factor:.2f}. Fix one of them.",
    "doubt": "Ask more questions.",
}

type Details = Mapping[str, Any]


def findings(verdicts: Iterable[Verdict]) -> tuple[Finding, ...]:
    """One finding for each check. Of several verdicts, the worst gives the status and details."""
    by_check: dict[str, list[Verdict]] = {}
    for verdict in verdicts:
        by_check.setdefault(verdict.check, []).append(verdict)
    found = []
    for check, several in by_check.items():
        worst, *_ = several = sorted(several, key=lambda one: (not one.faults, bool(one.lacks)))
        status: Any = "warning" if worst.faults else "skipped" if worst.lacks else "ok"
        found.append(Finding(check, status, "\n".join(map(_message, several)), worst.details))
    return tuple(found)


def _message(verdict: Verdict) -> str:
    """What was measured, and then what to make of each fault."""
    check, faults, details, lacks = verdict
    if lacks:
        return _LACKS[lacks].format(counted=counted(details.get("answers", 0), "answer"), **details)
    summary = [_SUMMARIES[check](faults, details)] if check in _SUMMARIES else []
    return " ".join(summary + [_FAULTS[one].format(**details) for one in faults if one in _FAULTS])


def _sampler(_: tuple[str, ...], found: Details) -> str:
    if "chains" not in found:
        return "The {draws:,} weighted draws are worth {effective_draws:,.0f}.".format(**found)
    parts = [f"{counted(found['chains'], 'chain')} of {counted(found['draws'], 'draw')}"]
    if "r_hat" in found:
        parts.append(f"R-hat at most {found['r_hat']:.3f}")
        parts.append(f"at least {found['effective_draws']:,.0f} effective draws")
    if "divergences" in found:
        parts.append(counted(found["divergences"] or "no", "divergence"))
    return ", ".join(parts) + "."


def _fit(faults: tuple[str, ...], found: Details) -> str:
    answers = counted(found["answers"], "answer")
    opening = f"The model can explain the {answers}."
    if "unexplained" in faults:
        opening = (
            f"No hypothesis explains the {answers}: under 1% of people who follow the model stray "
            "this far from it."
        )
    elif "guesswork" in faults:
        opening = f"The model predicts the {answers} no better than chance."
    typical, guess = _chance(found["typical_probability"]), _chance(found["guessing_probability"])
    return f"{opening} A typical answer has probability {typical}, and {guess} by guessing."


def _surprises(faults: tuple[str, ...], found: Details) -> str:
    if not found["answers"]:
        return "No answer had a probability under 0.05."
    lines = ["Some answers are too unlikely to be chance:" if faults else "The least expected:"]
    for one in found["answers"]:
        question = f" to {one['question']}" if one["question"] else ""
        times = f" (given {one['times']:,} times)" if one["times"] > 1 else ""
        lines.append(
            f"answer {one['position']}, {one['answer']!r}{question}, had probability "
            f"{_chance(one['probability'])}{times}"
        )
    return "\n".join(lines)


def _learning(faults: tuple[str, ...], found: Details) -> str:
    sentences, unmoved, left = [], found["unidentified"], found["spread_left"]
    if found["nats"] is not None:
        moved = "barely moved the belief:" if "unmoved" in faults else "moved the belief by"
        sentences.append(f"The answers {moved} {found['nats'] / np.log(2):.2f} bits.")
    if unmoved:
        sentences.append(f"The data did not identify {listed(unmoved)}: the prior still decides.")
    elif left:
        widest = max(left, key=left.get)
        sentences.append(
            f"Every parameter moved from its prior; {widest} keeps the most of its spread, "
            f"{left[widest]:.0%}."
        )
    return " ".join(sentences) or "The prior left nothing to learn."


def _decision(faults: tuple[str, ...], found: Details) -> str:
    regret, before = found["regret"], found["prior_regret"]
    earlier = "" if before in (None, regret) else f" ({before:.3g} under the prior)"
    return (
        f"The remaining doubt {'matters' if faults else 'does not matter'} for the decision: the "
        f"expected regret is {regret:.3g}{earlier}, and the policy loses at most "
        f"{found['loss_95']:.3g} with 95% probability; {found['acceptable_loss']:.3g} is "
        "acceptable."
    )


_SUMMARIES: dict[str, Callable[[tuple[str, ...], Details], str]] = {
    "sampler": _sampler,
    "fit": _fit,
    "surprises": _surprises,
    "learning": _learning,
    "decision": _decision,
}


def _chance(probability: float) -> str:
    if probability >= 0.001:
        return f"{probability:.2g}"
    return f"{probability:.0e}" if probability > 0 else "under 1e-300"
