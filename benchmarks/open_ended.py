"""Takes POET runs further, and checks them: on Box2D, and against ES on the first task alone."""

import argparse
import time

from common import print_header, print_row  # isort: skip
import psutil

import evergym
from evergym.runs.trainer import Trainer
from evergym.storage.arrays import pack

PUSHES, STRETCH = 200, 25_000_000


def challenge(runs):
    """Resumes each, on one thread, until a stretch ends with a challenging course solved."""
    for run in runs:
        while not any(
            course["solved"] and course["level"] for course in run.summary["courses"].values()
        ):
            steps = (run.summary["steps"] // STRETCH + 1) * STRETCH
            run = evergym.resume(run, steps=steps, threads=1, report=False)
        print_row(run.path.name, f"{run.summary['steps']:,}", f"{run.summary['seconds']:.0f} s")


def box2d(runs):
    """The hardest solved course of each run, and every challenging one."""
    print_header("run", "course", "solved at", "contains", "fast", "Box2D")
    for run in runs:
        for place, name in enumerate(run.summary["ranking"]):
            course = run.summary["courses"][name]
            if course["solved"] and (course["level"] or not place):
                numbers = course["contains"].items()
                contains = [f"{k} {v:.2f}" for k, v in numbers if v and not k.endswith("low")]
                rates = [
                    evergym.evaluate(run, PUSHES, policy=name, engine=engine)["success_rate"]
                    for engine in ("fast", "box2d")
                ]
                when = f"{(course['solved_at'] or run.summary['steps']) / 1e6:.0f}M"
                print_row(run.path.name, name, when, ", ".join(contains), *rates)


def against(runs):
    """The first run is POET's. Each other plays its solved courses."""
    poet, *others = runs
    print_header("run", "seconds", "steps", "of POET's solved courses, it solves")
    for run in others:
        tests = evergym.evaluate(run, 50, suite=poet)["tests"].values()
        solved = f"{sum(test['success_rate'] >= 0.5 for test in tests)} of {len(tests)}"
        print_row(run.path.name, round(run.summary["seconds"]), f"{run.summary['steps']:,}", solved)


def growth(runs):
    """Repeats each run's start, and measures it after some iterations and ten times as many."""
    print_header("run", "iterations", "courses", "memory, MB", "checkpoint, kB", "ms to pack")
    for run in runs:
        trainer = Trainer(run.config, 1)
        for iterations in 300, 3000:
            while trainer.iteration < iterations:
                trainer.iterate()
            start, size = time.perf_counter(), len(pack(trainer.state()))
            costs = psutil.Process().memory_info().rss / 1e6, size / 1e3
            costs = *costs, 1000 * (time.perf_counter() - start)
            print_row(run.path.name, iterations, len(trainer.algorithm.pairs), *map(round, costs))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "check",
        choices=(
            checks := {check.__name__: check for check in (challenge, box2d, against, growth)}
        ),
    )
    parser.add_argument("runs", nargs="+", type=evergym.Run)
    given = parser.parse_args()
    checks[given.check](given.runs)
