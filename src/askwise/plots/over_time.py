"""How beliefs, losses and hidden states change from step to step."""

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from askwise.evoi.interview import Interview
from askwise.inference.arrays import Floats
from askwise.plots import canvas

if TYPE_CHECKING:
    import xarray as xr

_COLOURS = [f"C{number}" for number in (0, 1, 2, 3, 4, 5, 6, 8, 9)]  # Grey is for the rest.
_MOST_STEPS = 2000  # More than a picture has pixels for.


def belief_history(interview: Interview, *, ax: Axes | None = None) -> Axes:
    """Show the probabilities of the hypotheses after each answer, with the expected loss.

    The nine leading hypotheses are named, and the rest are pooled.
    """
    if not isinstance(interview, Interview):
        raise TypeError(f"expected an Interview, but got {type(interview).__name__}")
    beliefs = [interview.prior, *(step.belief for step in interview.steps if not step.skipped)]
    regrets = np.array([belief.regret(interview.state) for belief in beliefs])
    ax, counts = canvas.axes(ax, width=8.0), np.arange(len(beliefs))
    if interview.prior.sampled:  # Draws have no names, and are replaced along the way.
        ax.plot(counts, regrets, "o-", color="black")
        ax.set(ylabel="expected loss", ylim=(0, None))
    else:
        table = np.array([belief.probabilities.to_numpy() for belief in beliefs])
        edges = np.arange(len(beliefs) + 1) - 0.5
        order = np.argsort(-(table.max(axis=0) + table[-1]), kind="stable")
        names = [interview.prior.probabilities.index[k] for k in order]
        handles, names = _stack(ax, edges, table[:, order], names)
        if (worst := regrets.max()) > 0:
            handles += ax.plot(counts, regrets / worst, "o-", color="black", clip_on=False)
            names.append(f"expected loss, as a share of {worst:.3g}")
        canvas.legend(ax, handles, names)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set_xlabel("questions answered")
    return canvas.titled(ax, "Belief over the interview")


def loss_curves(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Show each strategy's loss against questions asked, with 95% bands, from `simulate`."""
    needed = ["strategy", "questions", "loss", "lower", "upper"]
    if not isinstance(table, pd.DataFrame) or not set(needed) <= set(table.columns):
        raise ValueError(f"expected a table from simulate, with the columns {needed}")
    ax, lines, names = canvas.axes(ax), [], []
    markers = itertools.cycle("os^Dv")  # Curves often coincide, and hollow marks show them all.
    for name, group in table.groupby("strategy", sort=False):
        rows = group.sort_values("questions")
        [line] = ax.plot(rows["questions"], rows["loss"], marker=next(markers), fillstyle="none")
        band = rows["questions"], rows["lower"], rows["upper"]
        ax.fill_between(*band, color=line.get_color(), alpha=0.2, linewidth=0)
        lines.append(line)
        names.append(name)
    canvas.legend(ax, lines, names)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="questions asked", ylabel="expected loss of the policy")
    return canvas.titled(ax, "Loss against questions asked")


def hidden_states(probabilities: "xr.DataArray", *, ax: Axes | None = None) -> Axes:
    """Show the probability of each hidden state over time, stacked.

    Parameters
    ----------
    probabilities : (time, state)
        From ``filter``, ``smooth`` or ``predict``. Any ``chain`` and ``draw`` axes are averaged.
        Beyond nine states the least likely are pooled, and beyond 2,000 steps neighbours are
        averaged. Lines part the sequences.
    """
    if not hasattr(probabilities, "dims"):
        raise TypeError(f"expected a DataArray, but got {type(probabilities).__name__}")
    if draws := [dim for dim in ("chain", "draw") if dim in probabilities.dims]:
        probabilities = probabilities.mean(draws)
    if probabilities.ndim != 2 or not probabilities.size:
        raise ValueError(
            "expected probabilities over (time, state), such as smooth() returns, but the "
            f"dimensions are {dict(probabilities.sizes)}"
        )
    if probabilities.dims[0] in ("state", "hypothesis"):
        probabilities = probabilities.T
    if (probabilities.to_numpy().sum(axis=1) > 1.01).any():
        raise ValueError(
            f"the probabilities sum to more than 1 over {probabilities.dims[1]!r}; transpose them "
            "so that the states come last"
        )
    time, state = probabilities.dims
    table, names = probabilities.to_numpy(), probabilities[state].to_numpy().tolist()
    if len(names) > len(_COLOURS):
        order = np.argsort(-table.sum(axis=0), kind="stable")
        table, names = table[:, order], [names[k] for k in order]
    ax, edges = canvas.axes(ax, 3.0, 8.0), _edges(probabilities[time].to_numpy())
    cuts = np.linspace(0, len(table), min(len(table), _MOST_STEPS) + 1).astype(int)
    averaged = np.add.reduceat(table, cuts[:-1]) / np.diff(cuts)[:, None]
    canvas.legend(ax, *_stack(ax, edges[cuts], averaged, names))
    if "sequence" in probabilities.coords and probabilities["sequence"].ndim:
        sequence = probabilities["sequence"].to_numpy()
        starts = np.flatnonzero(sequence[1:] != sequence[:-1]) + 1
        if len(starts) <= 50:
            ax.vlines(edges[starts], 0, 1, color="black", linewidth=0.8)
    if edges.dtype.kind == "f" and edges[1] - edges[0] >= 1:
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.set_xlabel(canvas.printable(time), **canvas.LITERAL)
    return canvas.titled(ax, "Hidden states")


def _stack(ax: Axes, edges: Any, table: Floats, names: list[Any]) -> tuple[list[Any], list[Any]]:
    """Stack the columns of `table` (steps, n), pooling the last. Return a legend's entries."""
    if (rest := len(names) - len(_COLOURS)) > 0:
        table = np.column_stack([table[:, :-rest], table[:, -rest:].sum(axis=1)])
        names = [*names[:-rest], f"{rest:,} others" if rest > 1 else names[-1]]
    heights = np.vstack([table, table[-1]]).T  # A step plot wants a value at the last edge too.
    layers = ax.stackplot(edges, heights, colors=[*_COLOURS, "0.85"], step="post", linewidth=0)
    ax.set(xlim=(edges[0], edges[-1]), ylim=(0, 1), ylabel="probability")
    return list(layers), names


def _edges(times: np.ndarray) -> np.ndarray:
    """Where each step begins and ends: by its time if times increase, and else by its position."""
    if len(times) < 2 or times.dtype.kind not in "iufM" or not (times[1:] > times[:-1]).all():
        return np.arange(len(times) + 1) - 0.5
    times = times.astype("datetime64[us]" if times.dtype.kind == "M" else float)
    halves = np.diff(times) / 2
    return np.concatenate([times[:1] - halves[0], times[:-1] + halves, times[-1:] + halves[-1]])
