"""What the benchmark scripts share."""

import argparse
import os
import platform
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


def run_parts(description, *parts):
    """Call the functions that the command line names, or all of them."""
    named = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", default=list(named))
    print_machine()
    for name in parser.parse_args().parts:
        named[name]()
        print()
