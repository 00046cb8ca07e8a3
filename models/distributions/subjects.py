"""People whose rewards are random variables."""

import functools
from collections.abc import Iterable
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.compile.ops import TypeCastingOp
from pytensor.gradient import disconnected_grad
from pytensor.graph.basic import Apply

from askwise.inference.arrays import Ints, Mask
from askwise.inference.bayes.choice import log_choice
from askwise.models.distributions.dims import in_order, labels_now
from askwise.models.distributions.graphs import at_any_point, known_shape
from askwise.models.distributions.planning import optimal_q
from askwise.models.inputs.arranging import arrange, depth, names_along, rows_of
from askwise.models.inputs.labels import Labels
from askwise.models.people.boltzmann import Boltzmann, Grid, check_user, is_symbolic
from askwise.models.worlds.mdp import MDP
from askwise.models.worlds.rewards import check_shape, one_reward
from askwise.models.worlds.unpaid import check_terminal_rewards, never_paid

_OPERATIONS = SimpleNamespace(
    # The maximum only keeps the softmax from overflowing, and cancels out of the gradient.
    max=lambda x, **options: disconnected_grad(pt.max(x, **options)),
    # The sum is positive. Without `abs`, PyTensor would add a second maximum, slow to compile.
    sum=lambda x, **options: abs(pt.sum(x, **options)),
    **{name: getattr(pt, name) for name in ("exp", "log", "log1p", "logaddexp", "where")},
)


class _Cliffs(TypeCastingOp):
    """The identity, for utilities whose best option is always taken: it refuses a gradient."""

    def make_node(self, utilities: Any) -> Apply:
        return Apply(self, [utilities], [utilities.type()])

    def infer_shape(self, node: Apply, shapes: Any) -> Any:
        return shapes

    def pullback(self, *_: Any) -> Any:
        raise ValueError(
            "an infinite rationality leaves no gradient for NUTS to follow: use a finite one, or "
            "Belief.from_model, or pm.sample(step=pm.Slice()) with initvals that fit the answers"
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
        rationality = pt.broadcast_to(self._held(user.rationality), (self.count,))
        self._rationality = pt.where(rationality >= 0, rationality, np.nan)

    def positions(self, subject: Any) -> Ints:
        """Find subjects by name, or else by position.

        Numbers that could be either are positions in a model's coords, as ``factorize`` gives them.
        """
        numbered = Labels("subject", self.count)
        kinds = [numbered, self.labels] if self._coded else [self.labels, numbered]
        subject = labels_now(subject, kinds[0])
        if not isinstance(subject, Iterable):
            raise TypeError(f"subject must hold one entry for each choice, but is {subject!r}")
        held = set(np.asarray(subject) if hasattr(subject, "dims") else subject)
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

    def _held(self, number: Any) -> Any:
        """Hold later changes of data to one number for each subject."""
        number = pt.as_tensor(number)
        return pt.specify_shape(number, self.count) if number.ndim else number

    @functools.cached_property
    def _level(self) -> Any:
        """A constant in each reward that changes no plan, and would hide small gaps among ties."""
        if not (self._optimal and self.mdp.endless):
            return None
        return self._rewards[np.nonzero(self.mdp.allowed)].min(axis=0)

    @functools.cached_property
    def _planned(self) -> Any:
        soft = self.user.backup == "soft" and not self._optimal
        rewards = self._rewards if self._level is None else self._rewards - self._level
        return optimal_q(self.mdp, rewards, self._rationality if soft else None, self.count)

    @functools.cached_property
    def _q(self) -> Any:
        if self._level is None:
            return self._planned
        return self._planned + self._level / (1 - self.mdp.discount)

    @functools.cached_property
    def _tie(self) -> Any:
        """The gap between two values that the planner's error, or rounding, could explain."""
        live = np.nonzero(self.mdp.allowed)
        planned, whole = (abs(q[live]).max(axis=0) for q in (self._planned, self._q))
        return 1e-10 * planned + 8 * np.finfo(float).eps * whole

    def q(self, states: Ints) -> Any:
        return self._q[states]

    def reward(self, states: Ints, actions: Ints) -> Any:
        return self._rewards[states, actions]

    def choose(self, utilities: Any, available: Mask | None = None) -> Any:
        lapse, tie = self.user.lapse, None
        lapse = self._held(lapse) if is_symbolic(lapse) or np.any(lapse) else None
        if self._optimal:
            utilities, tie = _Cliffs()(utilities), disconnected_grad(self._tie)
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
    if mdp.is_terminal.any():
        _check_paid(mdp, rewards)
    return rewards, coords[0] if several else None


def _check_paid(mdp: MDP, rewards: Any) -> None:
    """Refuse a reward on a terminal state, and a weight that has no effect anywhere else."""
    # A variable with about as many elements as there are states is a free reward.
    value, moves = at_any_point(rewards, few=min(int((~mdp.is_terminal).sum()) // 2, 16))
    check_terminal_rewards(mdp, np.moveaxis(value, 0, -1), "reward")
    for name, moved in moves.items():
        states = np.flatnonzero(moved.any(axis=(0, 2)))
        if len(states) and mdp.is_terminal[states].all():
            raise never_paid(mdp, "reward", states[0], f"share of {name}")


def _model_names(numbers: Any, count: int) -> Any:
    """The coords of a variable with one number per subject, or else the model's ``subject``."""
    own = [in_order("", value, [None])[1][0] for value in numbers if is_symbolic(value)]
    found = [*own, pm.modelcontext(None).coords.get("subject")]
    return next((names for names in found if names is not None and len(names) == count), None)
