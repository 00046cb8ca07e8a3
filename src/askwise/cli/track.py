"""``askwise track``."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from askwise import plots
from askwise.cli.compiling import announcing_compilation
from askwise.cli.options import TrackOptions
from askwise.cli.output import Output, writing
from askwise.cli.reading import Recorded, open_problem, read_recorded, steady_evidence
from askwise.cli.terminal import console, number, print_json, table, working
from askwise.cli.views import uncertain_weights
from askwise.files.text import blaming
from askwise.inference.arrays import Ints
from askwise.models.beliefs.belief import Belief
from askwise.models.beliefs.changing import ChangingBelief
from askwise.models.inputs import limits
from askwise.models.inputs.words import percent
from askwise.models.queries.record import Record
from askwise.plots import canvas

_RATES = (0.0001, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3)
_STAGES = 6  # Continuous weights drift, so they are reported for stretches of equal length.
_MOST_SHOWN = 40


@dataclass(frozen=True)
class History:
    """Observations in order, with each subject's together.

    Attributes
    ----------
    steps
        For each, its ``step`` within the subject, and its row of the choices if it came from one.
    """

    record: Record
    steps: pd.DataFrame

    @classmethod
    def of(cls, recorded: Recorded) -> "History":
        steps = pd.DataFrame(index=range(len(recorded.record)))
        if recorded.choices is not None:
            steps = recorded.choices.reset_index()
        who = pd.factorize(steps["subject"])[0] if "subject" in steps else np.zeros(len(steps), int)
        steps["step"] = steps.groupby(who).cumcount() + 1
        order = np.argsort(who, kind="stable")
        return cls(recorded.record.take(order), steps.iloc[order].reset_index(drop=True))

    @property
    def starts(self) -> Ints:
        """Where each subject begins."""
        return np.flatnonzero(self.steps["step"] == 1)

    def subjects(self) -> list[Record]:
        """Each subject's observations."""
        spans = itertools.pairwise([*self.starts, len(self.record)])
        return [self.record.take(slice(*span)) for span in spans]

    def follow(self, belief: Belief, switch_rate: float) -> ChangingBelief:
        changing = ChangingBelief(belief, switch_rate=switch_rate)
        if len(self.starts) == 1:
            return changing.observe_record(self.record)
        lengths = np.diff([*self.starts, len(self.record)])
        return changing.observe_actions(self.steps["state"], self.steps["action"], lengths)


@announcing_compilation()
def run(options: TrackOptions) -> None:
    """Follow the reward through a history, and print and write what was found."""
    problem = open_problem(options.problem)
    recorded = read_recorded(problem.mdp, options.choices, None, options.subject)
    recorded.require_some()
    history = History.of(recorded)
    with writing("track", options.out, ("track.csv", "track.png"), options.force) as output:
        with working("Following the history"), blaming(options.choices):
            belief = problem.belief(options.seed)
            steps, cases = len(history.record), len(belief.hypotheses)
            limits.check_size("following this history", steps=steps, hypotheses=cases, copies=4)
            rates = _RATES if options.switch_rate is None else (options.switch_rate,)
            fits = [history.follow(belief, rate) for rate in rates]
            scores = [fit.log_evidence for fit in fits]
            best = int(np.argmax(scores))
            # Averaging over the rates, rather than taking the best, keeps the comparison fair.
            support = logsumexp(scores, b=1 / len(rates)) - steady_evidence(
                belief, history.subjects()
            )
            describe = _weights if belief.sampled else _hypotheses
            periods = describe(belief, fits[best], history, output)
        output.publish()
        if options.json:
            found = {"switch_rate": rates[best], "log_evidence": scores[best]}
            print_json(
                {**found, "log_bayes_factor": support, "periods": periods, "folder": output.folder}
            )
        else:
            _show(periods, rates[best], support)


def _hypotheses(
    belief: Belief, changing: ChangingBelief, history: History, output: Output
) -> list[dict[str, Any]]:
    """Write the probabilities, and cut the history where the likeliest path changes."""
    smoothed, labels = changing.smooth(), belief.hypotheses.rewards.labels
    path, chances = labels.positions(changing.viterbi().to_numpy()), smoothed.to_numpy()
    columns = pd.DataFrame(chances, columns=[f"P({name})" for name in labels])
    likeliest = history.steps.assign(likeliest=labels.index.take(path))
    output.table("track.csv", pd.concat([likeliest, columns], axis=1))
    with output.plot("track.png", (9, 3.5)) as ax:
        sequence = ("time", np.cumsum(history.steps["step"] == 1))
        plots.hidden_states(smoothed.assign_coords(sequence=sequence), ax=ax)
        canvas.titled(ax, "What the person wanted")
    cuts = np.union1d(history.starts, np.flatnonzero(np.diff(path)) + 1)
    return [
        {
            **_span(history, first, end),
            "hypothesis": str(labels[path[first]]),
            "probability": chances[first:end, path[first]].mean(),
        }
        for first, end in itertools.pairwise([*cuts, len(path)])
    ]


def _weights(
    belief: Belief, changing: ChangingBelief, history: History, output: Output
) -> list[dict[str, Any]]:
    """Write the mean of each weight at each step, and average those over a few stages."""
    draws = uncertain_weights(belief)
    means = pd.DataFrame(changing.smooth().to_numpy() @ draws.to_numpy(), columns=draws.columns)
    output.table("track.csv", pd.concat([history.steps, means.add_prefix("weight of ")], axis=1))
    with output.plot("track.png", (9, 3.5)) as ax:
        canvas.legend(ax, ax.plot(means.to_numpy()), means.columns)
        ax.set(xlabel="time", ylabel="mean weight")
    spans = itertools.pairwise([*history.starts, len(means)])
    cuts = np.unique([np.linspace(*span, _STAGES + 1).astype(int) for span in spans])
    return [
        {**_span(history, first, end), "weights": means[first:end].mean().to_dict()}
        for first, end in itertools.pairwise(cuts)
    ]


def _span(history: History, first: int, end: int) -> dict[str, Any]:
    steps = history.steps
    who = {"subject": steps["subject"][first]} if "subject" in steps else {}
    return {**who, "first_step": steps["step"][first], "last_step": steps["step"][end - 1]}


def _row(period: dict[str, Any]) -> list[tuple[str, Any]]:
    """A period's cells, each with its heading."""
    row = [("Subject", period["subject"])] if "subject" in period else []
    row.append(("Steps", f"{period['first_step']:,} to {period['last_step']:,}"))
    if "weights" in period:
        return row + [(name, number(mean)) for name, mean in period["weights"].items()]
    chance = percent(period["probability"])
    return [*row, ("Likeliest", period["hypothesis"]), ("Probability", chance)]


def _show(periods: list[dict[str, Any]], rate: float, support: float) -> None:
    screen, rows = console(), [_row(period) for period in periods[:_MOST_SHOWN]]
    header = [name for name, _ in rows[0]]
    words = [at for at, name in enumerate(header) if name in ("Subject", "Steps", "Likeliest")]
    screen.print(table(header, ([cell for _, cell in row] for row in rows), words))
    if len(periods) > len(rows):
        screen.print(f"and {len(periods) - len(rows):,} more periods", style="dim")
    verdict = "The history does not show clearly whether preferences changed"
    if abs(support) > np.log(10):
        verdict = "Preferences changed" if support > 0 else "Preferences stayed the same"
    screen.print(
        f"\n{verdict}: the log Bayes factor for change is {number(support)}. "
        f"This uses a switch rate of {rate:g} per step."
    )
