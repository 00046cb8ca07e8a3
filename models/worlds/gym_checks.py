"""Refusing a Gymnasium environment that does not behave as its ``P`` table says."""

import copy
from typing import Any

import numpy as np

# These only watch, draw, check or restart. `TimeLimit` is judged by its limit.
_HARMLESS = {
    "AddWhiteNoise",
    "Autoreset",
    "HumanRendering",
    "ObstructView",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "TimeLimit",
    "Wrapper",
}
_TRIAL_STEPS = 3000


def check_described(env: Any, steps_needed: int) -> None:
    """Refuse a wrapper, an option or a ``step`` method that ``P`` knows nothing of.

    `steps_needed` is the least time limit within which every state can be acted in.
    """
    if not hasattr(env, "unwrapped"):
        return
    layer, core = env, env.unwrapped
    while layer is not core:
        authors = {_author(layer, "step"), _author(layer, "reset")}
        if not all(_is_gymnasium(x) and x.__name__ in _HARMLESS for x in authors):
            raise ValueError(
                f"the table P does not describe {env}, as {type(layer).__name__} may change its "
                "actions, states or rewards. Pass env.unwrapped for the environment without it"
            )
        limit = getattr(layer, "_max_episode_steps", steps_needed)
        if limit < steps_needed and limit != _usual_limit(core):
            raise ValueError(
                f"the table P does not describe {env}, whose episodes are cut off after {limit} "
                "steps, before some states can be reached. Raise max_episode_steps"
            )
        layer = layer.env
    if getattr(core, "fickle_passenger", False) and getattr(core, "fickle_probability", 1):
        raise ValueError(
            f"the table P does not describe {env}: it leaves out that the passenger changes "
            "destination. Turn fickle_passenger off"
        )
    from_gymnasium = [_is_gymnasium(kind) for kind in type(core).__mro__]
    if any(from_gymnasium) and not from_gymnasium[0] and _author(core, "step").__name__ != "Env":
        _try_out(core)


def _usual_limit(core: Any) -> int | None:
    """The limit that comes with an id, which is a safeguard and no part of the task."""
    import gymnasium

    return getattr(gymnasium.registry.get(getattr(core.spec, "id", "")), "max_episode_steps", None)


def _author(env: Any, method: str) -> type:
    """The class that defines one of an environment's methods."""
    return next((kind for kind in type(env).__mro__ if method in vars(kind)), object)


def _is_gymnasium(kind: type) -> bool:
    return kind.__module__.startswith("gymnasium.")


def _try_out(core: Any) -> None:
    """Act at random in a copy of a user's own environment, and compare each step with ``P``."""
    try:
        env = copy.deepcopy(core)
    except TypeError:  # It holds a window or a file, and the original must not be disturbed.
        return
    env.render_mode, rng, surprises = None, np.random.default_rng(0), []
    state = _start(env, seed=0)
    for _ in range(_TRIAL_STEPS):
        action = int(rng.integers(len(core.P[state])))
        listed = core.P[state][action]
        successor, reward, ended, truncated, _ = env.step(action)
        alike = [
            paid for chance, to, paid, end in listed if chance and (to, end) == (successor, ended)
        ]
        if not alike:
            raise ValueError(
                f"the table P does not describe {core}: action {action} in state {state} led to "
                f"state {successor} with terminated={ended}, which P does not list. Correct P"
            )
        surprises.append(min((reward - paid for paid in alike), key=abs))
        state = _start(env) if ended or truncated else successor
    # P may well give the mean of a noisy reward.
    if abs(np.mean(surprises)) > 5 * np.std(surprises) / np.sqrt(_TRIAL_STEPS) + 1e-6:
        raise ValueError(
            f"the table P does not describe {core}: its steps pay {np.mean(surprises):+.3g} on "
            "average, compared with P. Correct the rewards in P"
        )


def _start(env: Any, seed: int | None = None) -> int:
    state = env.reset(seed=seed)[0]
    if hasattr(env, "initial_state_distrib") and not env.initial_state_distrib[state]:
        raise ValueError(
            f"{env} starts in state {state}, to which its initial_state_distrib gives no chance. "
            "Correct that"
        )
    return int(state)
