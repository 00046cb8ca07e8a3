"""``askwise fit``."""

import contextlib
import signal
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd
import xarray as xr
from rich.padding import Padding

from askwise import plots
from askwise.assessment.diagnosis import diagnose
from askwise.assessment.report import Diagnosis
from askwise.cli.compiling import announcing_compilation
from askwise.cli.options import FitOptions
from askwise.cli.output import Output, writing
from askwise.cli.reading import Recorded, learn, note_pooling, open_problem, read_recorded
from askwise.cli.terminal import (
    console,
    number,
    paragraphs,
    plain,
    print_json,
    table,
    tell,
    working,
)
from askwise.cli.views import belief_json, feature_weights, hypotheses_view, route_words
from askwise.files.problem import Problem
from askwise.models.beliefs.belief import Belief
from askwise.models.inputs.words import counted
from askwise.models.worlds.rewards import check_belief_size

_FILES = (
    "posterior.nc",
    "summary.csv",
    "diagnosis.txt",
    "reward.png",
    "reward-sd.png",
    "policy.png",
)
_MOST_TERMS = 20_000_000  # Pointwise log-likelihoods to store.
_HEADINGS = {"eti89_lb": "5.5%", "eti89_ub": "94.5%"}


@dataclass(frozen=True)
class Fitted:
    """The posterior in each of the forms that the output needs.

    Attributes
    ----------
    summary
        A row for each hypothesis, or for each continuous variable.
    """

    belief: Belief
    tree: xr.DataTree
    summary: pd.DataFrame
    diagnosis: Diagnosis


@announcing_compilation()
def run(options: FitOptions) -> None:
    """Fit, diagnose, and print and write the results."""
    problem = open_problem(options.problem)
    recorded = read_recorded(problem.mdp, options.choices, options.answers, options.subject)
    recorded.require_some()
    with writing("fit", options.out, _FILES, options.force) as output:
        if problem.continuous:
            fit = _sample(problem, recorded, options.draws, options.target_accept, options.seed)
        else:
            fit = _enumerate(problem, recorded, options.draws, options.seed)
        with working("Writing the results"):
            _write(fit, output)
        output.publish()
        if options.json:
            print_json(_result(fit, recorded, output))
        else:
            _show(fit, problem, recorded)


def _enumerate(problem: Problem, recorded: Recorded, draws: int, seed: int) -> Fitted:
    belief = learn(problem, recorded, seed, pool=True)
    with working("Checking the fit"):
        summary = belief.probabilities.sort_values(ascending=False, kind="stable").to_frame()
        return Fitted(
            belief, belief.to_datatree(draws, seed), summary, diagnose(belief, random_seed=seed)
        )


def _sample(
    problem: Problem, recorded: Recorded, draws: int, target_accept: float, seed: int
) -> Fitted:
    import arviz_stats
    import pymc as pm

    from askwise.models.beliefs.draws import note_user
    from askwise.models.distributions.choices import Answers
    from askwise.models.distributions.sampling import CHAINS, sample

    mdp, record = problem.mdp, recorded.record
    check_belief_size(mdp, CHAINS * draws)
    note_pooling(recorded)
    tell("Compiling the model, then sampling.")
    model, user = problem.model()
    queries, given = zip(*record, strict=True)
    # PyMC draws its progress bar on stdout, which is for results.
    with model, contextlib.redirect_stdout(sys.stderr), _exit_on_interrupt():
        Answers("answer", mdp, model["reward"], queries, user, observed=given)
        try:
            tree = sample(
                model,
                draws,
                target_accept=target_accept,
                random_seed=seed,
                progressbar=sys.stderr.isatty(),
            )
        except pm.exceptions.SamplingError:
            raise ValueError(
                "the sampler found no weights that allow all of these choices; a finite "
                "rationality or a lapse rate allows for mistakes"
            ) from None
    rationality = getattr(user.rationality, "name", user.rationality)
    note_user(tree["posterior"], rationality, user.backup, user.lapse)
    with working("Checking the fit"):
        if CHAINS * draws * len(record) <= _MOST_TERMS:
            pm.compute_log_likelihood(tree, model=model, progressbar=False)
        names = [name for name in ("weight", "rationality") if name in model.named_vars]
        summary = arviz_stats.summary(tree, var_names=names, round_to="none").rename_axis(
            "variable"
        )
        report = diagnose(tree, mdp, "reward", user, model=model, random_seed=seed)
        return Fitted(Belief.from_draws(mdp, tree, "reward", user), tree, summary, report)


@contextlib.contextmanager
def _exit_on_interrupt() -> Iterator[None]:
    """On Ctrl-C PyMC returns the draws so far, which would be reported as a finished fit."""
    previous = signal.signal(signal.SIGINT, lambda *_: sys.exit(130))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def _write(fit: Fitted, output: Output) -> None:
    fit.tree.to_netcdf(output.scratch / "posterior.nc", engine="h5netcdf")
    output.table("summary.csv", fit.summary.reset_index())
    (output.scratch / "diagnosis.txt").write_text(f"{fit.diagnosis}\n", encoding="utf-8")
    with output.plot("reward.png") as ax:
        plots.reward(fit.belief, ax=ax)
    with output.plot("reward-sd.png") as ax:
        plots.reward(fit.belief, "sd", ax=ax)
    with output.plot("policy.png") as ax:
        plots.policy(fit.belief, ax=ax)


def _result(fit: Fitted, recorded: Recorded, output: Output) -> dict[str, Any]:
    sampled = {"summary": fit.summary.to_dict("index")}
    return {
        "observations": len(recorded.record),
        **belief_json(fit.belief),
        **(sampled if fit.belief.sampled else {"log_evidence": fit.belief.log_evidence}),
        "diagnosis": fit.diagnosis.to_dict(),
        "folder": str(output.folder),
    }


def _show(fit: Fitted, problem: Problem, recorded: Recorded) -> None:
    screen, belief = console(), fit.belief
    screen.print(plain(f"{problem.title}: {counted(len(recorded.record), 'observation')}", "bold"))
    if belief.sampled:
        shown = fit.summary[["mean", "sd", *_HEADINGS, "ess_bulk", "r_hat"]].rename(
            columns=_HEADINGS
        )
        parts = [_numbers(shown)]
    else:
        parts = [hypotheses_view(belief, screen, rows=10)]
        if len(weights := feature_weights(belief)):
            parts.append(_numbers(weights.rename_axis("weight")))
        if belief.hypotheses.grid:
            parts.append(_numbers(belief.rationality_probabilities.to_frame()))
    for part in parts:
        screen.print("", Padding.indent(part, 2), sep="\n")
    words = route_words(belief.solution, belief.solution.route(), problem.wording)
    screen.print("", plain(f"The best route: {words}"), sep="\n")
    findings = [
        (
            plain(f.status, "bold yellow" if f.status == "warning" else "dim"),
            f.check,
            paragraphs(f.message),
        )
        for f in fit.diagnosis.findings
    ]
    screen.print(
        "",
        plain("Diagnosis", "bold"),
        Padding.indent(table([""] * 3, findings, (0, 1, 2)), 2),
        sep="\n",
    )


def _numbers(frame: pd.DataFrame) -> Any:
    rows = [(name, *map(number, values)) for name, *values in frame.itertuples()]
    return table([str(frame.index.name), *frame.columns], rows)
