"""The optimal plan for one reward."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from askwise.inference.arrays import Floats, Ints
from askwise.inference.planning.planner import Plans
from askwise.models.inputs import checks
from askwise.models.inputs.labels import Labels
from askwise.models.worlds.gym_policy import GymAction, GymPolicy
from askwise.models.worlds.mdp import MDP
from askwise.models.worlds.rewards import RewardSet, one_reward


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """Optimal values, action values and policy, labelled by state."""

    mdp: MDP
    plans: Plans
    #: The policy, where it is not simply greedy in `plans`.
    chosen: Ints | None = None

    @property
    def values(self) -> pd.Series:
        """The optimal value of each state."""
        return pd.Series(self.plans.values[:, 0], self.mdp.state_labels.index, name="value")

    @property
    def q(self) -> pd.DataFrame:
        """The value of each action: minus infinity where not allowed, and 0 in terminal states."""
        q = np.where(self.mdp.is_terminal[:, None], 0.0, self.plans.q[..., 0])
        return pd.DataFrame(q, self.mdp.state_labels.index, self.mdp.action_labels.index)

    @property
    def policy(self) -> pd.Series:
        """The first of the best actions in each state. It means nothing in a terminal state."""
        actions = self.mdp.action_labels.index.take(self.choices)
        if not isinstance(self.mdp.actions[0], GymAction):
            return pd.Series(actions, self.mdp.state_labels.index, name="action")
        policy = GymPolicy(actions, self.mdp.state_labels.index, name="action")
        policy.actions = self.mdp.actions
        return policy

    @property
    def error(self) -> float:
        """A bound on the error of every value."""
        return float(self.plans.error[0])

    @functools.cached_property
    def choices(self) -> Ints:
        """The policy as action positions."""
        return first_best(self.plans.q[..., 0], self.error) if self.chosen is None else self.chosen

    def on(self, mdp: MDP) -> Ints:
        """`choices` in an MDP that has the same labels, in any order."""
        choices = self.choices
        if (mdp.states, mdp.actions) != (self.mdp.states, self.mdp.actions):
            actions = mdp.action_labels.positions(self.mdp.actions)
            choices = actions[choices[self.mdp.state_labels.positions(mdp.states)]]
        if not (mdp.allowed[range(mdp.n_states), choices] | mdp.is_terminal).all():
            raise ValueError("the plan takes an action that this world does not allow")
        return choices

    def raised(self, level: float) -> "Solution":
        """The same plan, with a constant added to each value."""
        if not level:
            return self
        values, q, error = self.plans
        values = values + level * ~self.mdp.is_terminal[:, None]
        plans = Plans(values, q + level, error + 2 * np.spacing(abs(level)))
        return Solution(self.mdp, plans, self.choices)

    def route(self, state: Any = None, steps: int = 100) -> list[tuple[Any, Any]]:
        """The (state, action) pairs that the policy follows if the likeliest outcome always occurs.

        The route ends on reaching a terminal state, on coming back to a state, or after `steps`.
        """
        mdp, here = self.mdp, int(self.mdp.distribution(state).argmax())
        taken: dict[int, int] = {}
        while here not in taken and not mdp.is_terminal[here] and len(taken) < steps:
            taken[here] = self.choices[here]
            here = self.likeliest_after(here)
        return [(mdp.states[state], mdp.actions[action]) for state, action in taken.items()]

    def likeliest_after(self, state: int) -> int:
        """The position to which the policy most likely leads from a position."""
        successors, chances = self.mdp.outcomes(state, self.choices[state])
        # Among equally likely outcomes, show the one that the action is aiming for.
        return int(successors[np.lexsort((self.plans.values[successors, 0], chances.round(9)))[-1]])

    def __repr__(self) -> str:
        value = self.mdp.start @ self.plans.values[:, 0]
        return f"Solution(value {value:.6g} from the start, error at most {self.error:.1g})"


def first_best(q: Floats, error: Floats | float) -> Ints:
    """Pick the first action of `q` (S, A, ...) that is best to within the error of the values."""
    return (q >= q.max(axis=1, keepdims=True) - 2 * error).argmax(axis=1)


def solve(mdp: MDP, reward: Any, soft: float | None = None) -> Solution:
    """Find the optimal values and policy, as exactly as floating point allows.

    Parameters
    ----------
    mdp
        The world.
    reward : (S,) or (S, A)
        Paid for acting in a state. A dict by state label leaves the other states at 0.
    soft
        A rationality, to plan with the soft (log-sum-exp) backup.
    """
    rewards = RewardSet(Labels("hypothesis", 1), one_reward(mdp, reward)[..., None])
    rewards, [level] = rewards.centred(mdp)
    if soft is not None and checks.number("soft", soft, 0) == 0:
        raise ValueError("the soft backup needs a rationality above 0")
    rationality = None if soft in (None, np.inf) else np.array([soft], float)
    return Solution(mdp, mdp.planner.solve(rewards.columns, 1, rationality)).raised(level)
