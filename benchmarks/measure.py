"""Timing and reporting. Import this first: it holds every library to one thread."""

import os
import subprocess
import sys
import time
import tracemalloc

for _library in "OMP", "OPENBLAS", "MKL", "NUMBA":
    os.environ[f"{_library}_NUM_THREADS"] = "1"


def seconds(function, clock=time.process_time, patience=1.0):
    """The best time of up to seven calls, stopping once `patience` seconds have gone."""
    times = []
    while len(times) < 7 and sum(times) < patience:
        began = clock()
        function()
        times.append(clock() - began)
    return min(times)


def duration(time):
    if time >= 0.9995:
        return f"{time:.3g} s"
    return f"{time * 1e3:.3g} ms" if time >= 0.9995e-3 else f"{time * 1e6:.3g} µs"


def header(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def value_and_gradient(model):
    """The function that NUTS calls, on a flat point."""
    function = model.logp_dlogp_function(ravel_inputs=True)
    function.set_extra_values({})
    return function


def size(count):
    return f"{count / 1e6:.3g} MB" if count < 1e9 else f"{count / 1e9:.2f} GB"


def peak_bytes(function):
    """The most memory that a call holds at once, beyond what was there before."""
    tracemalloc.start()
    function()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def command(*arguments, **options):
    """Run askwise as a user would; return the seconds and the process's peak memory in bytes."""
    # A child's peak starts from its parent's, so a small process stands between the two.
    line = [sys.executable, "-c", _WATCHER, sys.executable, "-m", "askwise", *map(str, arguments)]
    done = subprocess.run(line, input="", capture_output=True, text=True, **options)
    assert not done.returncode, done.stderr
    spent, peak = map(float, done.stdout.split())
    return spent, peak * (1 if sys.platform == "darwin" else 1024)


_WATCHER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
