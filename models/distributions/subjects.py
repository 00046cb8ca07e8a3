"""People whose rewards are random variables."""

import functools
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad, zero_grad

from askwise.inference.arrays import Ints, Mask
from askwise.inference.bayes.choice import log_choice
from askwise.models.distributions.dims import in_order, labels_now
from askwise.models.distributions.graphs import known_shape
from askwise.models.distributions.planning import optimal_q
from askwise.models.inputs.arranging import arrange, depth, names_along, rows_of
from askwise.models.inputs.labels import Labels
from askwise.models.people.boltzmann import Boltzmann, Grid, check_user, is_symbolic
from askwise.models.worlds.mdp import MDP
from askwise.models.worlds.rewards import check_shape, one_reward

_OPERATIONS = SimpleNamespace(
    # The maximum only keeps the softmax from overflowing, and cancels out of the gradient.
    max=lambda x, **options: disconnected_grad(pt.max(x, **options)),
    **{name: getattr(pt, name) for name in ("exp", "log", "log1p", "logaddexp", "sum", "where")},
)


class Subjects:
    """A `Person` made of PyTensor arrays, with one case per subject.

    Parameters
    ----------
    reward
        ``(S,)`` or ``(S, A)``; if `batched`, ``(subjects, S)``, ``(subjects, S, A)``, or ``(S,)``
        for a reward that all share.

    Attributes
    ----------
    labels
        The subjects' names: the reward's, or else those that the person or the model gives them.
    """

    def __init__(self, mdp: MDP, reward: Any, user: Boltzmann, batched: bool) -> None:
        if isinstance(check_user(user).rationality, Grid):
            raise TypeError("in a PyMC model, give the rationality a prior instead of a Grid")
        several = batched and depth(reward) > 1
        rewards, names = _rewards(mdp, reward, several)
        numbers = {"rationality": user.rationality, "lapse": user.lapse}
        each = {name: value for name, value in numbers.items() if known_shape(value)}
        sizes = [known_shape(value)[0] for value in each.values()] if batched else []
        self.count = known_shape(rewards)[0] if several else max(sizes, default=1)
        self._coded = names is None or is_symbolic(reward)
        names = _model_names(each.values(), self.count) if names is None else names
        if names is None and batched and not several:
            names = next(filter(None, (names_along(value, 0) for value in each.values())), None)
            self._coded = False
        self.labels = Labels("subject", self.count, names)
        user = replace(user, **{name: self._one_each(name, x) for name, x in each.items()})
        self.mdp, self.user = mdp, user
        self._rewards = pt.broadcast_to(
            rewards.transpose(1, 2, 0), (*mdp.allowed.shape, self.count)
        )
        self._optimal = not is_symbolic(user.rationality) and np.isinf(user.rationality).any()
        if self._optimal and np.isfinite(user.rationality).any():
            raise ValueError(
                "in a PyMC model, either all subjects have infinite rationality or none"
            )
        rationality = pt.broadcast_to(pt.as_tensor(user.rationality), (self.count,))
        self._rationality = pt.where(rationality >= 0, rationality, np.nan)

    def positions(self, subject: Any) -> Ints:
        """Find subjects by name, or else by position.

        Numbers that could be either are positions in a model's coords, as ``factorize`` gives them.
        """
        numbered = Labels("subject", self.count)
        kinds = [numbered, self.labels] if self._coded else [self.labels, numbered]
        subject = labels_now(subject, kinds[0])
        held = set(np.ravel(subject).tolist()) if hasattr(subject, "dims") else set(subject)
        fitting = (labels for labels in kinds if all(one in labels for one in held))
        return next(fitting, self.labels).positions(subject)

    def _one_each(self, name: str, value: Any) -> Any:
        if (shape := known_shape(value)) != (self.count,):
            raise ValueError(
                f"{name} must be one number or one per subject ({self.count}), not {shape}"
            )
        if is_symbolic(value):
            return in_order(name, value, [self.labels])[0]
        return np.asarray(arrange(name, value, [self.labels]))

    @functools.cached_property
    def _q(self) -> Any:
        soft = self.user.backup == "soft" and not self._optimal
        return optimal_q(self.mdp, self._rewards, self._rationality if soft else None, self.count)

    def q(self, states: Ints) -> Any:
        return self._q[states]

    def reward(self, states: Ints, actions: Ints) -> Any:
        return self._rewards[states, actions]

    def choose(self, utilities: Any, available: Mask | None = None) -> Any:
        lapse, tie = self.user.lapse, None
        if not is_symbolic(lapse) and not np.any(lapse):
            lapse = None
        if self._optimal:
            sizes = pt.where(pt.isinf(self._q), 0, abs(self._q))
            utilities, tie = zero_grad(utilities), 1e-10 * disconnected_grad(sizes.max(axis=(0, 1)))
        return log_choice(utilities, self._rationality, lapse, available, tie, _OPERATIONS)


def _rewards(mdp: MDP, reward: Any, several: bool) -> tuple[Any, Any]:
    """The rewards as a tensor (subjects or 1, S, 1 or A), and any names of the subjects."""
    axes: Any = ["subject", *mdp.axes] if several else mdp.axes
    if not is_symbolic(reward):
        if not several:
            return pt.as_tensor(one_reward(mdp, reward)[None]), None
        reward = arrange("reward", reward, axes, missing=0.0)
        each = np.broadcast_arrays(*(one_reward(mdp, row) for row in rows_of(reward)))
        return pt.as_tensor(np.array(each)), names_along(reward, 0)
    reward, coords = in_order("reward", reward, axes)
    shape = known_shape(reward)
    if not several and shape[:1] != shape[1:2] == (mdp.n_states,):
        raise ValueError(
            f"reward has shape {shape}, but the {mdp.n_states} states must come first; "
            "for one reward per person, pass subject="
        )
    check_shape(mdp, "reward", shape, leading="subjects" if several else None)
    # The kernels trust their shapes, so hold later changes of data to this one.
    rewards = pt.specify_shape(reward, shape).reshape(
        (shape[0] if several else 1, mdp.n_states, -1)
    )
    return rewards, coords[0] if several else None


def _model_names(numbers: Any, count: int) -> Any:
    """The coords of a variable with one number per subject, or else the model's ``subject``."""
    own = [in_order("", value, [None])[1][0] for value in numbers if is_symbolic(value)]
    found = [*own, pm.modelcontext(None).coords.get("subject")]
    return next((names for names in found if names is not None and len(names) == count), None)
