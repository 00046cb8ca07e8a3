"""What renewing draws costs, and whether the regret that they report is the true loss.

python benchmarks/renewal.py [PEOPLE]
"""

import sys
import time

from measure import duration, header, row, seconds

# isort: split
import numpy as np
import pymc as pm
from families import terrain_world
from scipy import stats

import askwise as aw

QUESTIONS = 20


def main(people=200):
    mdp, features, user = terrain_world()
    with pm.Model() as model:
        weights = pm.Normal("weights", shape=8)
        pm.Deterministic("reward", (features.reshape(-1, 8) @ weights).reshape(mdp.allowed.shape))
    prior = aw.Belief.from_model(mdp, model, user=user, random_seed=0)
    prior.refresh()  # Compile.
    building = seconds(lambda: aw.Belief.from_draws(mdp, prior.draws, user=user))

    rng, renewals, results = np.random.default_rng(1), [], []
    for _ in range(people):
        truth = aw.Belief(mdp, [features @ rng.normal(size=8)], user)
        person = aw.SimulatedPerson(truth, random_seed=rng)
        interview = aw.Interview(prior, strategy="pool", regret=0, max_questions=QUESTIONS)
        for query in interview:
            before, answer, began = interview.belief, person.answer(query), time.process_time()
            if interview.answer(answer).draws is not before.draws:
                renewals.append(time.process_time() - began)
        belief, loss = interview.belief, person.loss(interview.belief)
        held = loss <= belief.loss_quantile(0.95) + belief.rounding
        results.append((belief.regret(), loss, held, interview.warning is not None))

    header(f"{len(renewals)} renewals", "", "Time", "Times building the belief")
    for name, level in ("Median", 0.5), ("99th percentile", 0.99), ("Longest", 1):
        spent = np.quantile(renewals, level)
        row(name, duration(spent), f"{spent / building:.1f}×")
    regret, loss, held, warned = np.transpose(results)
    header(f"{people} people after {QUESTIONS} questions", "Figure", "Value")
    row("Mean reported regret", f"{regret.mean():.3f}")
    row("Mean true loss", f"{loss.mean():.3f}")
    row("Standard error of their difference", f"{stats.sem(loss - regret):.3f}")
    row("People within their 95% bound", f"{held.mean():.1%}")
    row("People warned of", f"{warned.mean():.1%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
