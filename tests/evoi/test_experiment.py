import json
import os
import shutil
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import distributed
import numpy as np
import pandas as pd
import pytest

import askwise as aw
from askwise.evoi.workers import run_tasks
from fixtures.experiments import EXPERIMENTS
from oracles import random_world

WORLD = random_world(5, states=6, hypotheses=6, rationality=1.0)


def assert_same(left, right):
    pd.testing.assert_frame_equal(
        *(t.drop(columns="seconds") for t in (left, right)), check_exact=True
    )


def tree_losses(agent, truth, depth, asked=()):
    """Walk the tree by brute force. The weights of `truth` are left unnormalised."""
    policy = agent.belief().policy()
    committed = replace(truth, allowed=np.eye(3, dtype=bool)[policy] & truth.allowed)
    loss = truth.weights @ [
        truth.optimal_values(r)[0] - committed.optimal_values(r)[0] for r in truth.rewards
    ]
    if not depth:
        return np.array([loss])
    offered = [aw.ActionQuery(s) for s in agent.live if s not in asked]
    state = aw.best_query(agent.belief(), offered).query.state
    onward = sum(
        tree_losses(
            *(replace(w, weights=w.weights * w.likelihood()[:, state, a]) for w in (agent, truth)),
            depth - 1,
            (*asked, state),
        )
        for a in np.flatnonzero(agent.allowed[state])
    )
    return np.array([loss, *onward])


@pytest.mark.parametrize("rationality", [None, 0.2])
def test_the_tree_is_exact_and_trials_agree_with_it(rationality):
    truth = replace(WORLD, rationality=rationality or WORLD.rationality)
    options = {"questions": 2, "person": rationality and truth.user(), "random_seed": 0}
    exact = aw.simulate(WORLD.belief(), "emg-aqs", **options)
    assert set(exact.method) == {"exact"}
    np.testing.assert_allclose(exact.loss, tree_losses(WORLD, truth, 2), atol=1e-8)
    trials = aw.simulate(WORLD.belief(), "emg-aqs", method="trials", trials=400, **options)
    assert (abs(trials.loss - exact.loss) < 2 * (trials.upper - trials.loss)).all()


def test_trials_are_paired():
    table = aw.simulate(
        WORLD.belief(), {"a": "emg-aqs", "b": "emg-aqs"}, 3, method="trials", trials=20
    )
    assert (table[["excess", "excess_margin"]] == 0).all(axis=None)


def test_an_agent_that_expects_no_mistakes_survives_them():
    agent = replace(WORLD, rationality=np.inf).belief()
    for method in "exact", "trials":
        table = aw.simulate(agent, "emg-aqs", 3, person=aw.Boltzmann(0.0), method=method, trials=20)
        assert np.isfinite(table.loss).all()


def test_puddle_world_losses():
    table = aw.simulate(
        aw.domains.puddle_world(0.9), ["emg-aqs", "active-sampling"], 3, method="exact"
    )
    expected = [1.88, 0.938, 0.108, 1.88, 1.15, 0.462]
    np.testing.assert_allclose(table.query("questions != 2").loss, expected, rtol=0.005)


def strategy_that(fail, counter, fail_at):
    class Failing(aw.strategies.Random):
        def choose(self, turn):
            with counter.open("ab", buffering=0) as file:
                file.write(b".")
                if file.tell() == fail_at:
                    fail()
            return super().choose(turn)

    return {"random": Failing()}


def interrupt():
    raise KeyboardInterrupt


def test_an_interrupted_experiment_resumes(tmp_path):
    belief, counter = WORLD.belief(), tmp_path / "uses"
    strategies = strategy_that(interrupt, counter, fail_at=25)
    options = {"questions": 2, "method": "trials", "trials": 20, "checkpoint": tmp_path / "run"}
    with pytest.raises(KeyboardInterrupt):
        aw.simulate(belief, strategies, random_seed=3, **options)
    resumed = aw.simulate(belief, strategies, **options)
    assert counter.stat().st_size == 41
    assert_same(
        resumed, aw.simulate(belief, "random", 2, method="trials", trials=20, random_seed=3)
    )
    with pytest.raises(ValueError, match="another problem"):
        aw.simulate(belief.observe(aw.ActionQuery(0), 0), strategies, **options)


def test_a_file_that_is_no_checkpoint_is_left_alone(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("my notes\n" * 99)
    with pytest.raises(ValueError, match="cannot resume"):
        aw.simulate(WORLD.belief(), checkpoint=notes)
    assert notes.read_text() == "my notes\n" * 99


@pytest.mark.parametrize(
    "pool", [ThreadPoolExecutor, lambda n: ProcessPoolExecutor(n, get_context("spawn"))]
)
def test_any_executor_gives_the_same_results(pool):
    belief, options = (
        aw.domains.random_sparse(300),
        {"method": "trials", "trials": 6, "random_seed": 1},
    )
    with pool(2) as executor:
        assert_same(
            *(aw.simulate(belief, "random", 2, executor=e, **options) for e in (executor, None))
        )
        pd.testing.assert_frame_equal(
            aw.rank_queries(belief, executor=executor), aw.rank_queries(belief), check_exact=True
        )


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        host="127.0.0.1", dashboard_address=None, n_workers=2, threads_per_worker=1, processes=True
    ) as cluster:
        yield cluster


def test_dask_gives_the_same_results_also_when_a_worker_dies(cluster, tmp_path):
    belief, options = WORLD.belief(), {"method": "trials", "trials": 30, "random_seed": 1}
    strategies = strategy_that(lambda: os._exit(1), tmp_path / "uses", fail_at=20)
    there = aw.simulate(belief, strategies, 2, executor=cluster.scheduler_address, **options)
    assert (tmp_path / "uses").stat().st_size > 60
    assert_same(there, aw.simulate(belief, "random", 2, **options))


def test_dask_ranks_as_this_process_does(cluster):
    belief = aw.domains.random_sparse(300)
    with distributed.Client(cluster, set_as_default=False) as client:
        pd.testing.assert_frame_equal(
            aw.rank_queries(belief, executor=client), aw.rank_queries(belief), check_exact=True
        )
        assert aw.best_query(belief, executor=client.get_executor()) == aw.best_query(belief)


def test_a_dask_executor_keeps_its_options(cluster):
    with distributed.Client(cluster, set_as_default=False) as client:
        address, process = next(iter(client.run(os.getpid).items()))
        executor = client.get_executor(workers=[address])
        found = dict(run_tasks(lambda *_: os.getpid(), None, range(20), executor))
    assert found == dict.fromkeys(range(20), process)


def test_dask_workers_each_receive_the_problem_once(cluster, tmp_path):
    def arrive(path):
        with path.open("a") as file:
            print(os.getpid(), file=file)
        return 10

    class Problem:
        def __reduce__(self):
            return arrive, (tmp_path / "arrivals",)

    results = run_tasks(pow, Problem(), range(40), cluster.scheduler_address)
    assert dict(results) == {power: 10**power for power in range(40)}
    arrivals = (tmp_path / "arrivals").read_text().split()
    assert len(arrivals) == len(set(arrivals)) <= 2


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_checkpoints_of_the_first_release_open_whole(name, tmp_path):
    stored = Path(__file__).parents[1] / "fixtures" / "version-1"
    belief, options = EXPERIMENTS[name]()
    checkpoint = shutil.copy(stored / f"kept-{name}.db", tmp_path)
    table = aw.simulate(belief, checkpoint=checkpoint, **options)
    # The times would differ if any trial had been run again.
    for column, values in json.loads((stored / "losses.json").read_text())[name].items():
        np.testing.assert_allclose(table[column], values, rtol=1e-12)


def test_a_checkpoint_of_a_problems_pymc_draws_resumes_on_those_draws(tmp_path):
    (tmp_path / "problem.toml").write_text(
        'discount = 0.9\nmap = "a.S.b"\ndraws = 100\n'
        '[weights]\na = { distribution = "normal", mean = 1, sd = 1 }\nb = 1'
    )
    problem, options = aw.load_problem(tmp_path), {"trials": 3, "checkpoint": tmp_path / "a.db"}
    model, user = problem.model()
    first = aw.Belief.from_model(problem.mdp, model, user=user, draws=100, random_seed=0)
    stored = aw.simulate(first, "random", 1, **options)
    assert aw.simulate(problem.belief(), "random", 1, **options).equals(stored)
    with pytest.raises(ValueError, match="another problem"):
        aw.simulate(problem.belief(random_seed=1), "random", 1, **options)
