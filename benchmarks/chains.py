"""Time hidden Markov inference against hmmlearn, dynamax and a PyTensor scan.

Everything gets one thread and float64, starts from the same observations, is warmed up first, and
must give the same answer. hmmlearn uses its faster "scaling" implementation, and dynamax is jitted
together with its emission.
"""

import os
from dataclasses import dataclass
from functools import partial

from measure import duration, header, row, seconds, value_and_gradient

os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"
if hasattr(os, "sched_setaffinity"):  # XLA sizes its thread pools by the cores it may use.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

import jax
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from dynamax.hidden_markov_model import inference as dynamax
from hmmlearn import hmm as hmmlearn
from scipy import stats

import askwise as aw

jax.config.update("jax_enable_x64", True)

#: States, steps per sequence, sequences.
SIZES = [(2, 1_000_000, 1), (8, 100_000, 1), (64, 10_000, 1), (256, 10_000, 1), (8, 100, 1000)]
TASKS = ["likelihood", "smoothing", "Viterbi"]
SYMBOLS = 16


def measure(function):
    """Warm up, then return the answer and the best time."""
    return function(), seconds(function)


@dataclass
class Case:
    family: str
    states: int
    steps: int
    sequences: int

    def __post_init__(self):
        rng = np.random.default_rng(0)
        self.initial = rng.dirichlet(np.ones(self.states))
        self.transition = (
            np.eye(self.states) + rng.dirichlet(np.ones(self.states), self.states)
        ) / 2
        self.matrix = rng.dirichlet(np.ones(SYMBOLS), self.states)
        self.means, self.scales = rng.normal(0, 2, self.states), rng.uniform(0.5, 1.5, self.states)
        emission = stats.norm(self.means, self.scales) if self.family == "normal" else self.matrix
        self.hmm = aw.HMM(self.initial, self.transition, emission)
        self.lengths = [self.steps] * self.sequences if self.sequences > 1 else None
        self.y = self.hmm.simulate(self.lengths or self.steps, random_seed=rng).observations.values

    def askwise(self):
        methods = self.hmm.log_likelihood, self.hmm.smooth, self.hmm.viterbi
        return [partial(method, self.y, self.lengths) for method in methods]

    def hmmlearn(self):
        if self.family == "normal":
            model = hmmlearn.GaussianHMM(self.states, implementation="scaling")
            model.means_, model.covars_ = self.means[:, None], self.scales[:, None] ** 2
        else:
            model = hmmlearn.CategoricalHMM(self.states, implementation="scaling")
            model.emissionprob_ = self.matrix
        model.startprob_, model.transmat_ = self.initial, self.transition
        methods = model.score, model.predict_proba, model.predict
        return [partial(method, self.y[:, None], self.lengths) for method in methods]

    def dynamax(self):
        def compiled(task):
            def run(initial, transition, matrix, means, scales, y):
                if self.family == "normal":
                    table = jax.scipy.stats.norm.logpdf(y[:, None], means, scales)
                else:
                    table = jax.numpy.log(matrix.T)[y]
                return task(initial, transition, table)

            several = self.sequences > 1
            function = jax.jit(jax.vmap(run, [None] * 5 + [0]) if several else run)
            y = self.y.reshape(self.sequences, -1) if several else self.y
            inputs = self.initial, self.transition, self.matrix, self.means, self.scales, y
            inputs = jax.device_put(inputs)
            return lambda: function(*inputs).block_until_ready()

        return [
            compiled(lambda *chain: dynamax.hmm_filter(*chain).marginal_loglik),
            compiled(lambda *chain: dynamax.hmm_smoother(*chain).smoothed_probs),
            compiled(dynamax.hmm_posterior_mode),
        ]

    def check(self, task, ours, theirs):
        ours, theirs = np.asarray(ours), np.asarray(theirs)
        if task == "likelihood":
            np.testing.assert_allclose(theirs.sum(), ours, rtol=1e-9)
        elif task == "smoothing":
            np.testing.assert_allclose(theirs.reshape(ours.shape), ours, atol=1e-8)
        else:  # Paths can tie, so compare how likely they are.
            scores = [self.hmm.log_joint(p.ravel(), self.y, self.lengths) for p in (ours, theirs)]
            np.testing.assert_allclose(*scores, rtol=1e-12)


def compare_passes(family):
    header(
        f"Passes, {family} emissions",
        "States × steps",
        "Task",
        "askwise",
        "hmmlearn",
        "dynamax",
        "Ratio",
    )
    ratios = []
    for states, steps, sequences in SIZES:
        case = Case(family, states, steps, sequences)
        size = f"{states} × {steps:,}" + (f", {sequences:,} sequences" if sequences > 1 else "")
        for task, *runs in zip(TASKS, case.askwise(), case.hmmlearn(), case.dynamax(), strict=True):
            (ours, *theirs), times = zip(*map(measure, runs), strict=True)
            for answer in theirs:
                case.check(task, ours, answer)
            ratios.append(min(times[1:]) / times[0])
            row(size, task, *map(duration, times), f"{ratios[-1]:.1f}×")
    print(f"\nGeometric mean {stats.gmean(ratios):.1f}×, least {min(ratios):.1f}×.")


def compare_lengths():
    header("Ten times the length", "8 states, normal", "100,000 steps", "1,000,000 steps", "Ratio")
    short, long = (Case("normal", 8, steps, 1).askwise() for steps in (100_000, 1_000_000))
    for task, *runs in zip(TASKS, short, long, strict=True):
        first, second = (measure(run)[1] for run in runs)
        row(task, duration(first), duration(second), f"{second / first:.1f}×")


def scan_likelihood(initial, transition, emission, y):
    """The scaled forward pass, which is faster under `scan` than the one on logs."""

    def step(likelihoods, predicted, transition):
        joint = predicted * likelihoods
        return (joint / joint.sum()) @ transition, joint.sum()

    _, evidence = pytensor.scan(
        step,
        sequences=pt.exp(pm.logp(emission, y[:, None])),
        outputs_info=[pt.as_tensor(initial), None],
        non_sequences=transition,
        return_updates=False,
    )
    pm.Potential("y", pt.log(evidence).sum())


def askwise_likelihood(initial, transition, emission, y):
    aw.HiddenMarkov("y", initial, transition, emission, observed=y)


def compare_gradients(states=3, steps=2000, calls=20):
    case = Case("normal", states, steps, 1)

    def timed(likelihood):
        with pm.Model() as model:
            transition = pm.Dirichlet("transition", np.ones((states, states)))
            means = pm.Normal("means", 0, 3, shape=states)
            scales = pm.HalfNormal("scales", 2, shape=states)
            likelihood(case.initial, transition, pm.Normal.dist(means, scales), case.y)
        function = value_and_gradient(model)
        point = np.random.default_rng(0).normal(0, 0.5, states * (states + 1))
        answers, spent = measure(lambda: [function(point) for _ in range(calls)])
        return np.hstack(answers[0]), spent / calls

    (ours, fast), (theirs, slow) = timed(askwise_likelihood), timed(scan_likelihood)
    np.testing.assert_allclose(ours, theirs, rtol=1e-8)
    header("PyMC logp and gradient", "States × steps", "HiddenMarkov", "scan", "Ratio")
    row(f"{states} × {steps:,}", duration(fast), duration(slow), f"{slow / fast:.1f}×")


if __name__ == "__main__":
    compare_passes("categorical")
    compare_passes("normal")
    compare_lengths()
    compare_gradients()
