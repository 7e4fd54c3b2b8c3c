"""What the benchmark scripts share."""

import argparse
import os
import platform
import time
from pathlib import Path

# A threaded BLAS would spin on the cores that the environments need.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

TERRAINS = {
    "normal": ("evergym/BipedalWalker-v0", "BipedalWalker-v3"),
    "hardcore": ("evergym/BipedalWalkerHardcore-v0", "BipedalWalkerHardcore-v3"),
}
TURNS = 5
SIZES = [(24, 40), (40, 40), (40, 4)]


def numpy_network(weights):
    """The 24-40-40-4 tanh network, as one would write it without evergym."""
    layers = []
    for inputs, outputs in SIZES:
        matrix, bias, weights = np.split(weights, [inputs * outputs, (inputs + 1) * outputs])
        layers.append((matrix.reshape(inputs, outputs), bias))

    def act(x):
        for matrix, bias in layers:
            x = np.tanh(x @ matrix + bias)
        return x

    return act


def print_machine():
    info = Path("/proc/cpuinfo")
    names = (
        [line for line in info.read_text().splitlines() if "model name" in line]
        if info.exists()
        else []
    )
    cpu = names[0].partition(": ")[2] if names else platform.processor()
    print(f"{cpu}, {os.cpu_count()} cores, Python {platform.python_version()}\n")


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells):
    print_row(*cells)
    print("|---" * len(cells) + "|")


def stepper(env, act):
    """A function that takes some steps, and returns the seconds in `step` and `reset`."""
    seen = env.reset()
    seen = seen[0] if isinstance(seen, tuple) else seen

    def run(steps):
        nonlocal seen
        seconds = 0.0
        for _ in range(steps):
            action = act(seen)
            start = time.perf_counter()
            seen, _, *ends = env.step(action)
            if seen.ndim == 1 and (ends[0] or ends[1]):
                seen, _ = env.reset()
            seconds += time.perf_counter() - start
        return seconds

    return run


def compare(label, ours, peer, lanes, steps, digits=1):
    """Steppers take turns, so that a slow spell of the machine falls on all.

    `peer` may be a list, of one peer with different settings. The fastest counts.
    """
    sides = [ours, *(peer if isinstance(peer, list) else [peer])]
    for side in sides:
        side(20)
    seconds = np.sum([[side(steps // TURNS) for side in sides] for _ in range(TURNS)], axis=0)
    own, other = lanes * steps / seconds[0], lanes * steps / seconds[1:].min()
    print_row(
        *label, f"{lanes * steps:,}", f"{own:,.0f}", f"{other:,.0f}", f"{own / other:.{digits}f}x"
    )


def run_parts(description, *parts):
    """Call the functions that the command line names, or all of them."""
    named = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", default=list(named))
    print_machine()
    for name in parser.parse_args().parts:
        named[name]()
        print()
