"""Short, slow and obviously right twins of the planner, Bayes' rule and EVOI."""

from dataclasses import dataclass, replace

import numpy as np
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax

import askwise as aw


def optimal_q(transitions, reward, discount, allowed=None, soft=None):
    """Policy iteration on dense arrays. A state with no allowed action is terminal."""
    n_states, n_actions, _ = transitions.shape
    allowed = np.ones((n_states, n_actions), bool) if allowed is None else allowed
    reward = np.broadcast_to(np.reshape(reward, (n_states, -1)), allowed.shape)
    live, values = allowed.any(axis=1), np.zeros(n_states)
    for _ in range(200):
        q = np.where(allowed, reward + discount * transitions @ values, -np.inf)
        policy, backed_up = np.zeros(q.shape), np.zeros(n_states)
        if soft:
            policy[live] = softmax(soft * q[live], axis=1)
            backed_up[live] = logsumexp(soft * q[live], axis=1) / soft
        else:
            policy[live, q[live].argmax(axis=1)] = 1
            backed_up[live] = q[live].max(axis=1)
        if abs(backed_up - values).max() <= 2e-15 * abs(values).max():
            break
        chain = np.einsum("sa,sat->st", policy, transitions)
        values = values + np.linalg.solve(np.eye(n_states) - discount * chain, backed_up - values)
    return q


@dataclass(frozen=True)
class World:
    """A whole problem as plain arrays, with everything worked out by brute force."""

    transitions: np.ndarray
    discount: float
    allowed: np.ndarray
    rewards: np.ndarray
    weights: np.ndarray
    rationality: float = 2.0
    backup: str = "hard"
    lapse: float = 0.0

    @property
    def live(self):
        return np.flatnonzero(self.allowed.any(axis=1))

    def mdp(self):
        terminal = np.flatnonzero(~self.allowed.any(axis=1))
        return aw.MDP(self.transitions, self.discount, 0, terminal=terminal, allowed=self.allowed)

    def user(self):
        return aw.Boltzmann(self.rationality, self.backup, self.lapse)

    def belief(self):
        return aw.Belief(self.mdp(), self.rewards, self.user(), self.weights)

    def optimal_values(self, reward):
        q = optimal_q(self.transitions, reward, self.discount, self.allowed)
        return np.where(self.allowed.any(axis=1), q.max(axis=1), 0)

    def likelihood(self):
        """P(action | state, hypothesis), as (K, S, A)."""
        soft = self.rationality if self.backup == "soft" and self.rationality < np.inf else None
        table = np.zeros((len(self.rewards), *self.allowed.shape))
        for k, reward in enumerate(self.rewards):
            q = optimal_q(self.transitions, reward, self.discount, self.allowed, soft)
            for state in self.live:
                offered = self.allowed[state]
                if self.rationality == np.inf:
                    slack = 1e-10 * abs(q[self.allowed]).max()
                    best = q[state, offered] >= q[state].max() - slack
                    chances = best / best.sum()
                else:
                    chances = softmax(self.rationality * q[state, offered])
                table[k, state, offered] = (1 - self.lapse) * chances + self.lapse / offered.sum()
        return table

    def value(self, weights=None, state=0):
        """The value of the best policy, times the total of the weights."""
        weights = self.weights if weights is None else weights
        return self.optimal_values(np.tensordot(weights, self.rewards, 1))[state]

    def regret(self, state=0):
        best = [self.optimal_values(reward)[state] for reward in self.rewards]
        return self.weights @ best - self.value(state=state)

    def worth(self, likelihood, state=0):
        """The EVOI of a query with P(answer | hypothesis) of shape (K, answers)."""
        after = sum(self.value(self.weights * column, state) for column in likelihood.T)
        return after - self.value(state=state)

    def evoi(self, state=0):
        table = self.likelihood()
        return {asked: self.worth(table[:, asked], state) for asked in self.live}

    def plan_values(self, depth):
        """The worth of each first question, when `depth` are asked as well as possible."""
        table = self.likelihood()

        def after(weights, asked, left):
            return sum(best(weights * column, left - 1) for column in table[:, asked].T)

        def best(weights, left):
            return max(after(weights, s, left) for s in self.live) if left else self.value(weights)

        return {s: after(self.weights, s, depth) - self.value() for s in self.live}


def random_world(seed, states=5, actions=3, hypotheses=4, discount=0.9, ties=False, **person):
    """With `ties`, moves are deterministic and rewards are small whole numbers."""
    rng = np.random.default_rng(seed)
    transitions = np.eye(states)[rng.integers(states, size=(states, actions))]
    shape = (hypotheses, states) if rng.random() < 0.5 else (hypotheses, states, actions)
    rewards = rng.integers(-1, 2, shape).astype(float)
    if not ties:
        transitions += rng.random(transitions.shape) * (rng.random(transitions.shape) < 2 / states)
        transitions /= transitions.sum(axis=2, keepdims=True)
        rewards = rng.normal(size=shape)
    allowed = rng.random((states, actions)) < 0.85
    allowed[:, 0] = True
    if states > 2 and rng.random() < 0.5:
        allowed[-1] = False
        rewards[:, -1] *= not ties  # A whole number there would read as a reward for arriving.
    weights = rng.dirichlet(np.ones(hypotheses))
    return World(transitions, discount, allowed, rewards, weights, **person)


def parity_world(bits):
    """Which action is right at the start is the parity of bits that other states each reveal."""
    patterns = (np.arange(2**bits)[:, None] >> np.arange(bits)) & 1
    rewards = np.eye(2)[np.column_stack([patterns.sum(axis=1) % 2, patterns])]
    transitions = np.repeat(np.eye(bits + 1)[:, None], 2, axis=1)
    uniform = np.full(2**bits, 0.5**bits)
    return replace(
        World(transitions, 0.5, np.ones((bits + 1, 2), bool), rewards, uniform), rationality=np.inf
    )


worlds = st.builds(
    random_world,
    seed=st.integers(0, 10**6),
    states=st.integers(1, 7),
    actions=st.integers(1, 4),
    hypotheses=st.integers(1, 6),
    discount=st.sampled_from([0, 0.3, 0.9, 0.99, 0.9999]),
    ties=st.booleans(),
    rationality=st.sampled_from([0.5, 5.0, np.inf]),
    backup=st.sampled_from(["hard", "soft"]),
    lapse=st.sampled_from([0, 0.1]),
)
