"""How long a person waits, by the wall clock."""

import os
import statistics
import tempfile
import time

from measure import command, duration, header, row, size

# isort: split
import numba
from families import CORE

import askwise as aw

QUESTIONS = 5


def wait(belief, threads):
    """The median and longest time from an answer to the next question, over three people."""
    numba.config.NUMBA_NUM_THREADS, waits = threads, []
    for seed in range(3):
        person = aw.SimulatedPerson(belief, random_seed=seed)
        interview = aw.Interview(belief, max_questions=QUESTIONS)
        for query in interview:
            answer, began = person.answer(query), time.perf_counter()
            interview.answer(answer)
            if interview.ask():
                waits.append(time.perf_counter() - began)
    return (
        f"{duration(statistics.median(waits))}, {duration(max(waits))}" if waits else "one question"
    )


def between_questions():
    header("From an answer to the next question", "Domain", "One thread", "Two threads")
    domains = {**aw.domains.BUILT_IN, "50×50 grid of noise": lambda: CORE["grid 50×50"]().belief()}
    for name, make in domains.items():
        row(name, *(wait(make(), threads) for threads in (1, 2)))


def start_up():
    header("Starting", "Command", "Cold compile cache", "Warm", "Memory, warm")
    for line in "--help", "ask", "ask puddle-world", "ask grid-50":
        with tempfile.TemporaryDirectory() as scratch:
            fresh = {"NUMBA_CACHE_DIR": scratch, "NUMBA_NUM_THREADS": "2"}
            saving = ["--answers", "answers.jsonl"] * line.startswith("ask")
            cold, *warm = (
                command(*line.split(), *saving, cwd=scratch, env=os.environ | fresh)
                for _ in range(4)
            )
        row(f"`askwise {line}`", duration(cold[0]), duration(min(warm)[0]), size(min(warm)[1]))


if __name__ == "__main__":
    start_up()
    between_questions()
