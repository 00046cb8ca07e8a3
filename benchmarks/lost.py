"""How often an interview says that it is lost, for people who fit its belief and for others.

python benchmarks/lost.py [PEOPLE]
"""

import sys

from measure import header, row

# isort: split
import numpy as np
from families import terrain_world

import askwise as aw
from askwise.evoi.vigilance import COLLAPSED, MISFIT


def cases():
    park, rng = aw.domains.park(), np.random.default_rng(0)
    mdp = park.mdp
    goals = mdp.on_entering(20 * np.eye(mdp.n_states)[~mdp.is_terminal]) - 0.5
    elsewhere, noisy = aw.Belief(mdp, goals, park.user), park.answering_as(aw.Boltzmann(0.3))
    ten = {"regret": 0, "max_questions": 10}
    yield "park", "fit", "default", park, park, {}
    yield "park", "fit", "10 questions", park, park, ten
    yield "park, rationality 0.3", "fit", "default", noisy, noisy, {}
    yield "park", "another goal", "default", park, elsewhere, {}
    yield "park", "another goal", "10 questions", park, elsewhere, ten

    mdp, features, user = terrain_world()
    draws, fresh = (
        aw.Belief(mdp, aw.Linear(features, rng.normal(size=(2000, 8))), user) for _ in range(2)
    )
    rules = {"default": {}, "0.1% of the regret": {"regret": draws.regret() / 1000}}
    for who, people in ("fit", draws), ("fresh draws", fresh):
        for rule, options in rules.items():
            yield "2,000 fixed draws", who, rule, draws, people, {"strategy": "pool", **options}


def main(count=100):
    columns = "Says lost", "Says small enough", "Their reported regret", "Their true loss"
    header("Knowing when it is lost", "Belief", "People", "Stopping", "Questions", *columns)
    for *names, belief, people, options in cases():
        results = []
        for seed in range(count):
            person = aw.SimulatedPerson(people, random_seed=seed)
            interview = aw.Interview(belief, **options)
            for query in interview:
                interview.answer(person.answer(query))
            after, small = interview.belief, "small enough" in interview.stop_reason
            lost = interview.warning in (MISFIT, COLLAPSED)
            results.append((len(interview.steps), lost, small, after.regret(), person.loss(after)))
        asked, lost, small, *losses = np.transpose(results)
        means = [f"{np.average(x, weights=small):.2g}" if small.any() else "" for x in losses]
        row(*names, f"{asked.mean():.1f}", f"{lost.mean():.0%}", f"{small.mean():.0%}", *means)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
