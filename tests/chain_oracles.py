"""Slow, obviously right answers about hidden Markov chains."""

import itertools

import numpy as np
from hmmlearn.base import BaseHMM
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import logsumexp, softmax


def log(values):
    with np.errstate(divide="ignore"):
        return np.log(np.asarray(values, dtype=float))


class Enumeration:
    """Every path of a chain whose order is the number of axes of `initial`."""

    def __init__(self, initial, transition, table):
        self.initial, self.transition, self.table = map(np.asarray, (initial, transition, table))
        self.steps, self.states = self.table.shape
        self.paths = np.array(list(itertools.product(range(self.states), repeat=self.steps)))
        self.joints = np.array([self.joint(tuple(path)) for path in self.paths])
        self.log_likelihood = logsumexp(self.joints)

    def joint(self, path):
        order = self.initial.ndim
        factors = [self.initial[path[:order]].sum()]
        for step in range(order, self.steps):
            varies = self.transition.ndim > order + 1
            matrix = self.transition[step - 1] if varies else self.transition
            factors.append(matrix[path[step - order : step + 1]])
        return log(factors).sum() + self.table[range(self.steps), path].sum()

    @property
    def posterior(self):
        return softmax(self.joints)

    @property
    def smoothed(self):
        return np.tensordot(self.posterior, np.eye(self.states)[self.paths], 1)

    @property
    def prefixes(self):
        ends = range(1, self.steps + 1)
        return [Enumeration(self.initial, self.transition, self.table[:end]) for end in ends]

    @property
    def filtered(self):
        return np.array([prefix.smoothed[-1] for prefix in self.prefixes])

    @property
    def terms(self):
        return np.diff([prefix.log_likelihood for prefix in self.prefixes], prepend=0)

    def assert_drawn_from_posterior(self, paths):
        codes = np.ravel_multi_index(np.transpose(paths), [self.states] * self.steps)
        assert_frequencies(codes, self.posterior)


def assert_frequencies(draws, probabilities):
    """Counts must lie within five standard errors, and impossible values must never occur."""
    draws, probabilities = np.ravel(draws).astype(int), np.asarray(probabilities)
    counts, expected = np.bincount(draws, minlength=len(probabilities)), len(draws) * probabilities
    allowed = np.where(expected > 0, 5 * np.sqrt(expected * (1 - probabilities)) + 2, 0)
    assert (abs(counts - expected) <= allowed).all(), (counts, expected)


class Hmmlearn(BaseHMM):
    """hmmlearn's log implementation, whose observations here are their own log-likelihoods."""

    @classmethod
    def of(cls, initial, transition):
        model = cls(len(initial), implementation="log")
        model.startprob_, model.transmat_ = np.asarray(initial), np.asarray(transition)
        return model

    def _compute_log_likelihood(self, table):
        return table


def random_chain(rng, states, steps, *, order=1, varies=False, zeros=0.0, spread=1.0):
    """Draw (initial, transition, log-likelihoods), with a share `zeros` of impossible entries."""

    def probabilities(*shape):
        weights = rng.dirichlet(np.ones(shape[-1]), shape[:-1])
        weights[(rng.random(shape) < zeros) & (weights < weights.max(-1, keepdims=True))] = 0
        return weights / weights.sum(axis=-1, keepdims=True)

    initial = probabilities(states**order).reshape([states] * order)
    transition = probabilities(*[steps - 1] * varies, *[states] * (order + 1))
    return initial, transition, spread * rng.normal(size=(steps, states))


@st.composite
def small_chains(draw):
    """Chains small enough to enumerate, with zeros and evidence strong enough to underflow."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    steps = draw(st.integers(1, 5))
    return random_chain(
        rng,
        states=draw(st.integers(1, 4)),
        steps=steps,
        varies=steps > 1 and draw(st.booleans()),
        zeros=draw(st.sampled_from([0, 0.5])),
        spread=draw(st.sampled_from([1, 100, 2000])),
    )


def double_well(states, noise=0.01):
    """A birth-death chain that drifts to both ends, and its distribution by detailed balance."""
    side = np.sign(np.arange(states) - states // 2)
    up = np.choose(side + 1, [noise, 0.5, 1 - noise])
    down = up[::-1]
    stay = np.zeros(states)
    stay[[0, -1]] = 1 - noise
    transition = sparse.diags_array([down[1:], stay, up[:-1]], offsets=[-1, 0, 1], format="csr")
    return transition, softmax(np.cumsum([0, *np.log(up[:-1] / down[1:])]))


def conformists(people=20, noise=0.01):
    """One person at a time joins the majority, or now and then tosses a coin: how many say yes."""
    count = np.arange(people + 1)
    yes = np.choose(np.sign(2 * count - people) + 1, [noise / 2, 0.5, 1 - noise / 2])
    up, down = (1 - count / people) * yes, count / people * (1 - yes)
    return np.diag(up[:-1], 1) + np.diag(down[1:], -1) + np.diag(1 - up - down)


#: One state's share underflows, and the evidence then returns to it.
UNDERFLOW = {"initial": [1, 0], "transition": [[0.99, 0.01], [0, 1]]}
UNDERFLOW_EMISSION = [[0.9, 0.1], [0.1, 0.9]]
UNDERFLOW_Y = np.repeat([1, 0], [400, 1000])
UNDERFLOW_LOG_LIKELIHOOD = -1040.453709

#: Rates, transition and log-likelihood of Zucchini and MacDonald's fits to the earthquake counts.
EARTHQUAKE_FITS = [
    ([19.364], [[1.0]], -391.9189),
    ([15.472, 26.125], [[0.934039, 0.065961], [0.12851, 0.87149]], -342.31827),
    (
        [13.146, 19.721, 29.714],
        [[0.9546, 0.0244, 0.0209], [0.0498, 0.8994, 0.0509], [0, 0.1966, 0.8034]],
        -329.46028,
    ),
]

#: Runs PyTensor graphs in Python. The chain's kernels are the same, and no graph is compiled.
UNCOMPILED = "FAST_COMPILE"


def numeric_gradient(function, point, step=1e-6):
    """Central differences of a scalar function of an array."""
    gradient = np.empty(np.shape(point))
    for index in np.ndindex(gradient.shape):
        nudge = np.zeros(gradient.shape)
        nudge[index] = step
        gradient[index] = (function(point + nudge) - function(point - nudge)) / (2 * step)
    return gradient
