"""How long a person waits, by the wall clock."""

import os
import statistics
import tempfile
import threading
import time

from measure import command, duration, header, row, size

# isort: split
import numba
from families import write_terrain_problem

import askwise as aw

QUESTIONS = 5
THOUGHT = 5.0  # Seconds.


def waits(belief, threads, strategy, people=3, thinking=False):
    """The times from an answer to the next question."""
    numba.config.NUMBA_NUM_THREADS, found = threads, []
    for seed in range(people):
        person = aw.SimulatedPerson(belief, random_seed=seed)
        interview = aw.Interview(belief, strategy=strategy, max_questions=QUESTIONS)
        for query in interview:
            if thinking:
                interview.think_ahead()
                # Thinking on after the work is done would change nothing.
                deadline = time.perf_counter() + THOUGHT
                for thread in set(threading.enumerate()) - {threading.current_thread()}:
                    thread.join(max(deadline - time.perf_counter(), 0))
            answer, began = person.answer(query), time.perf_counter()
            interview.answer(answer)
            interview.ask()
            found.append(time.perf_counter() - began)
    return found


def between_questions():
    header(
        "From an answer to the next question",
        "Domain",
        "Exact, median",
        "Exact, longest",
        "As `ask`, median",
        "As `ask`, longest",
        "After thought, longest",
    )
    for name, make in {**aw.domains.BUILT_IN, "continuous": continuous_problem}.items():
        belief, cells = make(), []
        for strategy in "emg-aqs", "auto":
            found = waits(belief, 1, strategy)
            cells += [statistics.median(found), max(found)]
        row(name, *map(duration, [*cells, max(waits(belief, 1, "auto", thinking=True))]))


def continuous_problem():
    with tempfile.TemporaryDirectory() as scratch:
        return aw.load_problem(write_terrain_problem(scratch)).belief()


def start_up():
    header("Starting", "Command", "Cold compile cache", "Warm", "Memory, warm")
    lines = {line: line for line in ("--help", "ask", "ask puddle-world", "ask grid-50")}
    lines |= {"ask .": "ask, continuous", "ask . --regret 0": "ask, continuous, resuming after 20"}
    for line, name in lines.items():
        with tempfile.TemporaryDirectory() as scratch:
            problem = aw.load_problem(write_terrain_problem(scratch))
            if "resuming" in name:
                answer_twenty(problem.belief(), os.path.join(scratch, "answers.jsonl"))
            fresh = {"NUMBA_CACHE_DIR": scratch, "NUMBA_NUM_THREADS": "2"}
            saving = ["--answers", "answers.jsonl"] if line.startswith("ask") else []
            cold, *warm = (
                command(*line.split(), *saving, cwd=scratch, env=os.environ | fresh)
                for _ in range(4)
            )
        row(f"`{name}`", duration(cold[0]), duration(min(warm)[0]), size(min(warm)[1]))


def answer_twenty(belief, path):
    person = aw.SimulatedPerson(belief, random_seed=0)
    with aw.Conversation(aw.Interview(belief, regret=0, max_questions=20), path) as talk:
        while talk.ask():
            talk.answer(person.answer(talk.interview.open_query))


if __name__ == "__main__":
    start_up()
    between_questions()
