"""People whose rewards are random variables."""

import functools
from types import SimpleNamespace
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad, zero_grad

from askwise.inference.arrays import Ints, Mask
from askwise.inference.bayes.choice import log_choice
from askwise.models.distributions.graphs import known_shape
from askwise.models.distributions.planning import optimal_q
from askwise.models.inputs.arranging import arrange
from askwise.models.people.boltzmann import Boltzmann, Grid, check_user, is_symbolic
from askwise.models.worlds.mdp import MDP
from askwise.models.worlds.rewards import check_shape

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
    """

    def __init__(self, mdp: MDP, reward: Any, user: Boltzmann, batched: bool) -> None:
        if isinstance(check_user(user).rationality, Grid):
            raise TypeError("in a PyMC model, give the rationality a prior instead of a Grid")
        self.mdp, self.user = mdp, user
        if not is_symbolic(reward):
            axes = [None, *mdp.axes] if batched and np.ndim(reward) > 1 else mdp.axes
            reward = np.array(arrange("reward", reward, axes, missing=0.0), float)
        shape = known_shape(reward := pt.as_tensor(reward))
        if not batched and shape[:1] != shape[1:2] == (mdp.n_states,):
            raise ValueError(
                f"reward has shape {shape}, but the {mdp.n_states} states must come first; "
                "for one reward per person, pass subject="
            )
        several = batched and len(shape) > 1
        check_shape(mdp, "reward", shape, leading="subjects" if several else None)
        sizes = {"rationality": known_shape(user.rationality), "lapse": known_shape(user.lapse)}
        self.count = shape[0] if several else max(*sizes.values(), (1,))[0] if batched else 1
        for name, size in sizes.items():
            if size not in [(), (self.count,)]:
                raise ValueError(
                    f"{name} must be one number or one per subject ({self.count}), not {size}"
                )
        # The kernels trust their shapes, so hold later changes of data to this one.
        reward = pt.specify_shape(reward, shape).reshape(
            (shape[0] if several else 1, mdp.n_states, -1)
        )
        self._rewards = pt.broadcast_to(reward.transpose(1, 2, 0), (*mdp.allowed.shape, self.count))
        self._optimal = not is_symbolic(user.rationality) and np.isinf(user.rationality).any()
        if self._optimal and np.isfinite(user.rationality).any():
            raise ValueError(
                "in a PyMC model, either all subjects have infinite rationality or none"
            )
        rationality = pt.broadcast_to(pt.as_tensor(user.rationality), (self.count,))
        self._rationality = pt.where(rationality >= 0, rationality, np.nan)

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
