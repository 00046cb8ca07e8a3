"""The pool of policies: as a strategy, and in looking two questions ahead."""

import time

from measure import duration, header, row, seconds

# isort: split
import numpy as np
from families import chain, grid, maze, scattered

import askwise as aw
from askwise.strategies import Pool, Turn

SMALL = {
    "park": aw.domains.park,
    "slippery grid 15×15, 576 hypotheses": lambda: aw.domains.slippery_grid(15, 576, 7),
    "grid of noise 13×13": lambda: grid(13, 80).belief(),
    "random 220": lambda: scattered(220).belief(),
    "maze": lambda: maze(10).belief(),
    "chain 300": lambda: chain(300).belief(),
    "12 actions": lambda: scattered(40, actions=12).belief(),
}
LARGE = {
    "random 100,000": lambda: aw.domains.random_sparse(100_000, hypotheses=200),
    "grid 316×316": lambda: aw.domains.slippery_grid(316, 200),
}


def strategy():
    header("The pool's question", "Domain", "Median time", "Mean share of the best EVOI", "Least")
    for name, make in aw.domains.BUILT_IN.items():
        times, shares, prior = [], [], make()
        for seed in range(2):
            belief, person = prior, aw.SimulatedPerson(prior, random_seed=seed)
            for _ in range(4):
                if not (best := aw.best_query(belief)).evoi:
                    break
                began = time.process_time()
                query = aw.Interview(belief, strategy="pool", regret=0, repeat=True).ask()
                times.append(time.process_time() - began)
                shares.append(aw.best_query(belief, [query]).evoi / best.evoi)
                belief = belief.observe(query, person.answer(query))
        row(name, duration(np.median(times)), f"{np.mean(shares):.1%}", f"{min(shares):.1%}")
    for name, make in LARGE.items():
        turn = Turn(belief := make(), belief.default_queries())
        row(name, duration(seconds(lambda turn=turn: Pool().choose(turn))), "", "")


def two_ahead():
    header("Two questions ahead", "Problem", "Time", "Times a plain question", "Share of the best")
    for name, make in SMALL.items():
        belief = make()
        exhaustive = max(
            sum(p * (b.value() + aw.best_query(b).evoi) for _, p, b in belief.outcomes(query))
            for query in belief.default_queries()
        )
        share = aw.best_query(belief, lookahead=2).evoi / (exhaustive - belief.value())
        plain, ahead = (
            seconds(lambda b=belief, n=n: aw.best_query(b, lookahead=n)) for n in (1, 2)
        )
        row(name, duration(ahead), f"{ahead / plain:.0f}×", f"{share:.2%}")


if __name__ == "__main__":
    two_ahead()
    strategy()
