"""A side is a function that does one unit of work, and gives the seconds that count."""

import contextlib
import itertools
import time
from unittest import mock

import numpy as np

TURNS = 4


def timed(call):
    def side():
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    return side


def race(*sides, seconds=0.2):
    """Each side's units a second. They take turns, so that a slow spell falls on all."""
    counts, totals = np.zeros((2, len(sides)))
    for _, (index, side) in itertools.product(range(TURNS), enumerate(sides)):
        if totals[index] < 2 * seconds:
            end = time.perf_counter() + seconds / TURNS
            while True:
                counts[index], totals[index] = counts[index] + 1, totals[index] + side()
                if time.perf_counter() > end:
                    break
    return counts / totals


@contextlib.contextmanager
def stopwatch(*methods):
    """Gives a list whose one entry is the seconds so far in any of these (class, name)."""
    spent, inside = [0.0], []

    def watched(method):
        def call(*given, **named):
            inside.append(time.perf_counter())
            try:
                return method(*given, **named)
            finally:
                start = inside.pop()
                spent[0] += 0 if inside else time.perf_counter() - start

        return call

    with contextlib.ExitStack() as stack:
        for kind, name in methods:
            stack.enter_context(mock.patch.object(kind, name, watched(getattr(kind, name))))
        yield spent


def short(number):
    for size, unit in (1e6, "M"), (1e3, "k"), (1, ""):
        if number >= 0.9995 * size or not unit:
            return f"{number / size:.3g}{unit}"


def beside(ours, other, is_limit=False):
    ratio = ours / other
    return f"{short(ours)} ({f'{ratio:.0%}' if is_limit else f'{ratio:.{int(ratio < 10)}f}x'})"
