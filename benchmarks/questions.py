"""`rank_queries` and `best_query` against one QuantEcon solve per answer.

Both sides start from arrays, so building the belief is included. The baseline's time is
extrapolated from a random sample of its solves. Name problems to run only those.
"""

import sys
import time
from statistics import geometric_mean

from measure import duration, header, peak_bytes, row, seconds, size

# isort: split
import numba
import numpy as np
from families import CORE, OTHERS
from quantecon.markov import DiscreteDP
from scipy import sparse

import askwise as aw

SAMPLE = 48


def peer_solver(mdp):
    """A function that solves a reward with QuantEcon, in sparse form."""
    states, actions = np.nonzero(np.ones(mdp.allowed.shape))
    ends = np.flatnonzero(mdp.is_terminal[states])
    holds = sparse.csr_array((np.ones(len(ends)), (ends, states[ends])), mdp.transitions.shape)
    moves = sparse.csr_matrix(mdp.transitions + holds)
    solver = DiscreteDP(np.zeros(len(states)), moves, mdp.discount, states, actions)

    def solve(method, reward, guess, accuracy):
        solver.R.reshape(mdp.allowed.shape)[:] = reward.reshape(mdp.n_states, -1)
        solver.R[ends] = 0
        # Policy iteration can cycle between tied actions, by when its values are right.
        limit = 60 if method == "pi" else 10**5
        return solver.solve(method, v_init=guess, epsilon=accuracy, max_iter=limit).v

    return solve


def baseline(belief):
    """Seconds for a tuned loop: sparse, warm-started, by the faster method, at equal accuracy."""
    mdp, hypotheses, rng = belief.mdp, belief.hypotheses, np.random.default_rng(0)
    basis, weights = hypotheses.rewards.flat_basis, hypotheses.rewards.weights
    accuracy, prior = 1e-8 * belief.value_scale, belief.solution.values.to_numpy()
    solver = peer_solver(mdp)

    def solve(method, shares):
        reward = basis @ (shares if weights is None else shares @ weights)
        return solver(method, reward, prior, accuracy)

    def each(sample):
        """Seconds per solve, after a short race between the two methods."""
        race = {m: seconds(lambda m=m: solve(m, sample[0]), patience=0.3) for m in ("pi", "mpi")}
        close = [method for method in race if race[method] < 3 * min(race.values())]
        return min(
            seconds(lambda m=m: [solve(m, s) for s in sample], patience=0.3) for m in close
        ) / len(sample)

    queries = aw.ActionQuery.everywhere(mdp)
    asked = [queries[k] for k in rng.choice(len(queries), SAMPLE)]
    branches = [belief.outcomes(query) for query in asked]
    # The loop may skip answers that cannot matter, as askwise does.
    likely = [[after.weights for _, chance, after in some if chance > 1e-10] for some in branches]
    posteriors = [some[rng.integers(len(some))] for some in likely]
    answers = len(queries) * np.mean([len(some) for some in likely])

    exact = sum(p * mdp.start @ solve("pi", after.weights) for _, p, after in branches[0])
    assert abs(exact - belief.value() - aw.best_query(belief, asked[:1]).evoi) <= accuracy
    singles = [np.eye(1, len(hypotheses), k)[0] for k in rng.choice(len(hypotheses), SAMPLE)]
    return len(hypotheses) * each(singles) + answers * each(posteriors)


def main(names):
    header(
        "The best question",
        "Problem",
        "QuantEcon",
        "`rank_queries`",
        "ratio",
        "`best_query`",
        "ratio",
        "Memory",
        "Gain from two threads: rank, best",
    )
    ratios = []
    for group, problems in ("the five above", CORE), ("all sixteen", OTHERS):
        for name, make in problems.items():
            if not names or any(part in name for part in names):
                ratios.append(compare(name, make()))
        if not names:
            rank, best = (f"**{geometric_mean(r):.0f}×**" for r in zip(*ratios, strict=True))
            row(f"Geometric mean of {group}", "", "", rank, "", best, "", "")


def compare(name, problem):
    slow, cells, ratios, gains = baseline(problem.belief()), [], [], []
    for function in aw.rank_queries, aw.best_query:
        times = []
        for numba.config.NUMBA_NUM_THREADS in 1, 2:
            times.append(seconds(lambda f=function: f(problem.belief()), time.perf_counter))
        ratios.append(slow / times[0])
        cells += [duration(times[0]), f"{ratios[-1]:.0f}×"]
        gains.append(f"{times[0] / times[1]:.1f}×")
    numba.config.NUMBA_NUM_THREADS = 1
    memory = peak_bytes(lambda: aw.rank_queries(problem.belief()))
    row(name, duration(slow), *cells, size(memory), ", ".join(gains))
    return ratios


if __name__ == "__main__":
    main(sys.argv[1:])
