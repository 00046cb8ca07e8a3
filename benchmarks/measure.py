"""Timing and reporting. Import this first: it holds every library to one thread."""

import os
import time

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
    if time >= 1:
        return f"{time:.3g} s"
    return f"{time * 1e3:.3g} ms" if time >= 1e-3 else f"{time * 1e6:.3g} µs"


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
