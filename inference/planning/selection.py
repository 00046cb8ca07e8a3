"""Choosing a method from the dynamics.

Sweeps win where the chain mixes fast, and direct evaluation where it does not and the factors
stay sparse. Work is counted in multiply-adds for one reward.
"""

import math
from collections.abc import Iterator

import numpy as np

from askwise.inference.planning.batch import Batch
from askwise.inference.planning.dynamics import Dynamics
from askwise.inference.planning.elimination import NO_ELIMINATION, analyse
from askwise.inference.planning.iteration import Method

_MOST_FILL = 4_000_000  # 1 GB of factors per thread
_DOUBLING_WORK = 400  # Per state.
_ROUNDS = 6  # Of policy iteration, in a typical solve.
_FEW_SWEEPS = 60


def choose_method(dynamics: Dynamics, plain: Method, deterministic: bool) -> tuple[Method, float]:
    """Either `plain`, which only sweeps, or a direct method; and the work of one solve.

    `deterministic` says that each state has one successor under the policies to be evaluated.
    """
    size, sweep = len(dynamics.allowed), dynamics.sweep_work
    forecasts, watched = _forecast_sweeps(dynamics, plain), size > 64 and not deterministic
    tried, sweeps = next(forecasts) if watched else (math.inf, math.inf)
    if sweeps >= _FEW_SWEEPS or size <= 256:
        direct, work = _best_direct(dynamics, plain, deterministic, sweeps * sweep)
        # Another reward may mix worse than the one tried, which costs more the longer the horizon.
        break_even = work / sweep / max(1.5, math.log10(1 + plain.horizon))
        # Some chains mix only after a while. Watch for as long as the wrong choice would justify.
        while direct and 8 * tried < break_even < sweeps:
            tried, sweeps = next(forecasts)
        if direct and break_even < sweeps:
            return direct, work
    return plain, sweep * min(sweeps, _FEW_SWEEPS)


def _best_direct(
    dynamics: Dynamics, plain: Method, deterministic: bool, most: float
) -> tuple[Method | None, float]:
    """Evaluation by elimination or by following paths, unless both cost more than `most`."""
    size, sweep = len(dynamics.allowed), dynamics.sweep_work
    budget = most / _ROUNDS - 6 * sweep
    doubling = _DOUBLING_WORK * size if deterministic else math.inf
    pattern = None
    if size < 3000 or not deterministic:  # With more states, following paths nearly always wins.
        most_fill = math.sqrt(max(min(budget, doubling), 0) * size)
        pattern = analyse(dynamics, int(min(_MOST_FILL, size * size, most_fill)))
    evaluation = min(doubling, math.inf if pattern is None else pattern.work)
    if evaluation >= budget:
        return None, math.inf
    relaxations = 2 * int(np.clip(0.4 * evaluation / sweep, 2, 16))
    method = plain._replace(
        pattern=NO_ELIMINATION if pattern is None or evaluation == doubling else pattern,
        doubling=evaluation == doubling,
        relaxations=relaxations,
    )
    return method, _ROUNDS * (evaluation + relaxations * sweep)


def _forecast_sweeps(dynamics: Dynamics, plain: Method) -> Iterator[tuple[float, float]]:
    """Sweep an arbitrary reward for ever longer; give the sweeps so far and the likely total."""
    rewards = np.random.default_rng(0).random((len(dynamics.allowed), 1))
    probe, rounds, before = Batch.of(dynamics, rewards, np.zeros_like(rewards)), range(6), math.nan
    unmixed = 1 - 1 / (1 + plain.horizon)
    while True:
        low, high, excess = probe.advance(plain, rounds)[:, 0]
        if excess <= 0:
            yield math.inf, rounds.stop
        elif rounds.start:
            # Unless the gap is closing briskly, it may come to close by the discount alone.
            shrinkage = (high - low) / before
            rate = min(shrinkage ** (1 / len(rounds)), unmixed) if shrinkage < 0.18 else unmixed
            yield rounds.stop, math.log(1e-9) / math.log(rate)
        rounds, before = range(rounds.stop, 2 * rounds.stop), high - low
