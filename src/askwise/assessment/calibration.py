"""Simulation-based calibration: whether a model's fits are right about data that it made itself."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
from scipy import stats

from askwise.assessment.unconstrained import Unconstrained, forward_draws
from askwise.evoi.progress import progress
from askwise.inference.arrays import Seed
from askwise.models.distributions.graphs import copied, stacked, thawed
from askwise.models.inputs import checks
from askwise.models.inputs.words import counted

_LEVEL = 0.01
_RANKED = 100  # Draws to rank among. Thinning to so many leaves them nearly independent.


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """Where the truth fell among the posterior draws, which is uniform if all is well.

    Attributes
    ----------
    ranks
        From 0 to 1, with a row per simulation. The columns are the unconstrained parameters and
        the log-likelihood, which also catches a fit that ignores its data.
    divergences
        The share of all draws that diverged.
    """

    ranks: pd.DataFrame
    divergences: float

    @property
    def p_values(self) -> pd.Series:
        """Each column's test of uniformity, corrected for the number of tests.

        Kolmogorov-Smirnov tests of the ranks and of their distance from the middle find a
        posterior that is off centre, and one that is too narrow or too wide.
        """
        ranks = self.ranks.to_numpy()
        tests = [stats.ks_1samp(some, stats.uniform.cdf) for some in (ranks, abs(2 * ranks - 1))]
        least = np.minimum(*(test.pvalue for test in tests))
        return pd.Series(np.minimum(2 * len(least) * least, 1), self.ranks.columns, name="p_value")

    @property
    def ok(self) -> bool:
        """Whether every test passes. A correct model fails at most 1% of the time."""
        return bool(self.p_values.min() >= _LEVEL)

    def __repr__(self) -> str:
        p_values = self.p_values
        return (
            f"Calibration({'passed' if self.ok else 'FAILED'} over "
            f"{counted(len(self.ranks), 'simulation')}: least p-value {p_values.min():.2g}, for "
            f"{p_values.idxmin()}; {self.divergences:.2%} of draws diverged)"
        )


def calibrate(
    model: pm.Model,
    simulations: int = 200,
    *,
    simulator: pm.Model | None = None,
    draws: int = 300,
    tune: int = 200,
    random_seed: Seed = None,
    progressbar: bool = False,
) -> Calibration:
    """Draw parameters from the prior and data from them, fit that data, and rank the truth.

    Parameters
    ----------
    model
        Its observed values only set the shape of the data. It is compiled once, and left unchanged.
    simulator
        Another model, with the same variables, to make the data. It shows what a wrong likelihood
        would do.
    draws, tune
        For the one NUTS chain of each fit.
    """
    model, rng = thawed(model), np.random.default_rng(random_seed)
    source = model if simulator is None else thawed(simulator)
    for one in model, source:
        if not isinstance(one, pm.Model):
            raise TypeError(f"calibration needs a pm.Model, not {type(one).__name__}")
    simulations = checks.whole_number("simulations", simulations, 2)
    draws, tune = checks.whole_number("draws", draws, 10), checks.whole_number("tune", tune, 0)
    if not model.observed_RVs or not model.free_RVs:
        raise ValueError("calibration needs a model with both free and observed variables")
    if source.potentials:
        raise ValueError("data cannot be drawn from a model with potentials")
    if absent := [rv.name for rv in model.basic_RVs if rv.name not in source.named_vars]:
        raise ValueError(f"the simulator lacks the model's variables {absent}")
    made = forward_draws([source[rv.name] for rv in model.basic_RVs], simulations, rng)

    model, data = copied(model), {}
    for rv in model.observed_RVs:
        data[rv.name] = pytensor.shared(stacked(made[rv.name])[0].astype(rv.dtype), rv.name)
        model.rvs_to_values[rv] = data[rv.name]
        model.values_to_rvs[data[rv.name]] = rv
    space = Unconstrained(model, made)
    truths = space.points(made)
    if not np.isfinite(truths).all():
        raise ValueError(
            "prior draws break a constraint that a transform imposes; for an ordered parameter, "
            "use HiddenMarkov.ordered"
        )
    log_likelihood = space.function(pt.as_tensor(model.observedlogp))

    ranks, divergences = [], 0.0
    with progress("Calibrating", simulations, progressbar) as advance:
        for number, truth in enumerate(truths):
            for name, shared in data.items():
                shared.set_value(stacked(made[name])[number].astype(shared.dtype))
            # The chain starts from another simulation's truth, so that it knows nothing of its own.
            [chain], diverged = space.sample(truths[None, number - 1], draws, tune, rng)
            points = np.vstack([truth, chain[:: max(draws // _RANKED, 1)]])
            true, *drawn = np.column_stack([points, log_likelihood(points)])
            below, tied = (drawn < true).sum(axis=0), (drawn == true).sum(axis=0)
            ranks.append((below + (tied + 1) * rng.random(len(true))) / len(points))
            divergences += diverged / simulations
            advance()
    table = pd.DataFrame(ranks, columns=[*space.names, "log-likelihood"])
    return Calibration(table.rename_axis("simulation"), divergences)
